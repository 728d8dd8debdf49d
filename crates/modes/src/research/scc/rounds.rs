//! AES on eight blocks at once, with some round keys replaced in each.

use aes::hazmat::{
    Block8, cipher_round_par, equiv_inv_cipher_round_par, inv_mix_columns, mix_columns,
};

use crate::Direction;
use crate::round_keys::RoundKeys;
use crate::support::{Block, xor};

pub(super) const LANES: usize = 8;
pub(super) type Lanes = [Block; LANES];

/// A key schedule and its replacements.
pub(super) struct Substituted<'a> {
    /// For decryption, those of the equivalent inverse cipher.
    pub(super) keys: &'a RoundKeys,
    /// Inner rounds in the order of use, each with a key for every lane as encryption takes it.
    pub(super) substitutes: [(usize, &'a Lanes); 3],
}

impl Substituted<'_> {
    pub(super) fn encrypt(&self, states: &mut Lanes) {
        #[cfg(target_arch = "x86_64")]
        if super::x86::try_apply::<true>(self, states) {
            return;
        }
        self.apply_anywhere(Direction::Encrypt, states);
    }

    pub(super) fn decrypt(&self, states: &mut Lanes) {
        #[cfg(target_arch = "x86_64")]
        if super::x86::try_apply::<false>(self, states) {
            return;
        }
        self.apply_anywhere(Direction::Decrypt, states);
    }

    /// Through the `aes` crate's single rounds, which cost a call each.
    fn apply_anywhere(&self, direction: Direction, states: &mut Lanes) {
        let encrypts = direction == Direction::Encrypt;
        let round = if encrypts { cipher_round_par } else { equiv_inv_cipher_round_par };
        let unmix = if encrypts { inv_mix_columns } else { mix_columns };
        let last = self.keys.rounds();
        let mut blocks = Block8::from(states.map(aes::Block::from));
        blocks.iter_mut().for_each(|block| xor(block, self.keys.key(0)));
        for number in 1..last {
            let mut keys = Block8::from_fn(|_| (*self.keys.key(number)).into());
            if let Some((_, lanes)) = self.substitutes.iter().find(|(at, _)| *at == number) {
                keys = lanes.map(aes::Block::from).into();
                if !encrypts {
                    keys.iter_mut().for_each(inv_mix_columns);
                }
            }
            round(&mut blocks, &keys);
        }
        // The last round does not mix columns, and the crate has no such round.
        round(&mut blocks, &Block8::default());
        for (state, mut block) in states.iter_mut().zip(blocks) {
            unmix(&mut block);
            xor(&mut block, self.keys.key(last));
            *state = block.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use sectorlock_testkit::seeded_bytes;

    use super::*;

    #[test]
    fn the_fallback_agrees_with_the_chosen_path() {
        let bytes = seeded_bytes(1, 4 * LANES * 16);
        let [input, a, b, c] = bytes.as_chunks().0.as_chunks().0 else { unreachable!() };
        for key_length in [16, 32] {
            let keys = &RoundKeys::for_encryption(&seeded_bytes(2, key_length));
            let aes = Substituted { keys, substitutes: [(4, a), (5, b), (7, c)] };
            let [mut chosen, mut fallback] = [*input; 2];
            aes.encrypt(&mut chosen);
            aes.apply_anywhere(Direction::Encrypt, &mut fallback);
            assert_eq!(chosen, fallback);
            aes.decrypt(&mut chosen);
            aes.apply_anywhere(Direction::Decrypt, &mut fallback);
            assert_eq!(chosen, fallback);
        }
    }
}
