//! The AES key schedule (FIPS 197, 5.2 and 5.3.5), in the form that the AES instructions take.

use aes::hazmat::{cipher_round, inv_mix_columns};
use zeroize::Zeroize;

type Block = [u8; 16];

const MAX_ROUNDS: usize = 14;

/// The round keys for one direction, in the order of use.
#[derive(Clone)]
#[repr(C, align(16))]
pub(crate) struct RoundKeys {
    keys: [Block; MAX_ROUNDS + 1],
    rounds: usize,
}

impl RoundKeys {
    /// Expands a key of 16, 24 or 32 bytes.
    pub(crate) fn for_encryption(key: &[u8]) -> Self {
        let key_words = key.len() / 4;
        let mut schedule = Self { keys: [[0; _]; _], rounds: key_words + 6 };
        let bytes = schedule.keys[..=schedule.rounds].as_flattened_mut();
        bytes[..key.len()].copy_from_slice(key);
        let words = bytes.as_chunks_mut::<4>().0;
        let mut constants = [1, 2, 4, 8, 16, 32, 64, 128, 27, 54].into_iter();
        for i in key_words..words.len() {
            let mut word = u32::from_le_bytes(words[i - 1]);
            if i % key_words == 0 {
                word = sub_word(word.rotate_right(8)) ^ constants.next().expect("ten at most");
            } else if key_words == 8 && i % key_words == 4 {
                word = sub_word(word);
            }
            words[i] = (word ^ u32::from_le_bytes(words[i - key_words])).to_le_bytes();
        }
        schedule
    }

    /// The keys of the equivalent inverse cipher.
    pub(crate) fn inverted(&self) -> Self {
        let mut inverse = self.clone();
        inverse.keys[..=self.rounds].reverse();
        inverse.keys[1..self.rounds].iter_mut().for_each(|key| inv_mix_columns(key.into()));
        inverse
    }

    /// 10, 12 or 14.
    #[inline(always)]
    pub(crate) fn rounds(&self) -> usize {
        self.rounds.min(MAX_ROUNDS)
    }

    #[inline(always)]
    pub(crate) fn key(&self, round: usize) -> &Block {
        &self.keys[round]
    }
}

impl Drop for RoundKeys {
    fn drop(&mut self) {
        self.keys.zeroize();
    }
}

/// The S-box on each byte, with no table. When all columns are alike ShiftRows does nothing, so a
/// round with a zero key is SubBytes and then MixColumns, which can be undone.
fn sub_word(word: u32) -> u32 {
    let mut state = aes::Block::from_fn(|i| word.to_le_bytes()[i % 4]);
    cipher_round(&mut state, &aes::Block::default());
    inv_mix_columns(&mut state);
    let substituted = u32::from_le_bytes([state[0], state[1], state[2], state[3]]);
    state.as_mut_slice().zeroize();
    substituted
}
