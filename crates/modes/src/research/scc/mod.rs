mod rounds;
#[cfg(target_arch = "x86_64")]
mod x86;

use zeroize::Zeroizing;

use self::rounds::{LANES, Lanes, Substituted};
use super::{SECTOR_BLOCKS, SIZES, secret_table};
use crate::round_keys::RoundKeys;
use crate::support::batches::{Group, Grouping, for_each_group};
use crate::support::{BLOCK, Block, Engine, blocks_of, keyed, opaque_debug, xored};
use crate::{Aes, Direction, Error, Result, Run, SectorCipher, UnitSizes};

type Sector = [Block; SECTOR_BLOCKS];

/// El-Fotouh and Diepold's Substitution Cipher Chaining: AES with three round keys replaced.
///
/// For block `i`, rounds `x` and `z` take the secrets `BT[2i]` and `BT[2i+1]`, and round `y` takes
/// `T ⊕ C[i-1]`, where `T` is the encrypted tweak. In place of the paper's two-core pipeline, eight
/// sectors go through the rounds together, and `sectorlock-batch` spreads sectors over threads.
///
/// - **Protects** against CBC's bit flipping and moved blocks, by its authors' argument. It changes
///   AES, so no proof about AES applies.
/// - **Leaks** how long a rewritten sector's unchanged start is. A changed ciphertext block garbles
///   itself and the next.
/// - **Length:** 512 bytes.
/// - **Evidence:** a second, literal transcription, and nothing more.
#[derive(Clone)]
pub struct Scc {
    encrypt_keys: RoundKeys,
    decrypt_keys: RoundKeys,
    /// `x`, `y` and `z`.
    rounds: [usize; 3],
    tweak: Aes,
    /// `BT[2i]` for each block, and `BT[2i+1]`.
    block_secrets: Zeroizing<[Sector; 2]>,
}

opaque_debug!(Scc);

impl Scc {
    /// Takes the encryption key, the tweak key and the block key, of 16 or 32 bytes each.
    ///
    /// # Errors
    /// If the key is not 48 or 96 bytes.
    pub fn new(key: &[u8]) -> Result<Self> {
        let rounds = match key.len() {
            48 => [4, 5, 6],
            96 => [5, 7, 10],
            length => return Err(Error::KeyLength { length }),
        };
        let [ek, tk, bk] = [0, 1, 2].map(|i| &key[i * key.len() / 3..][..key.len() / 3]);
        let table = secret_table(&keyed::<Aes>(bk, key)?);
        let every_other = |first| core::array::from_fn(|i| table[first + 2 * i]);
        let encrypt_keys = RoundKeys::for_encryption(ek);
        Ok(Self {
            decrypt_keys: encrypt_keys.inverted(),
            encrypt_keys,
            rounds,
            tweak: keyed(tk, key)?,
            block_secrets: Zeroizing::new([0, 1].map(every_other)),
        })
    }

    pub(super) fn process_group(
        &self,
        direction: Direction,
        Group { data, tweaks, .. }: Group<'_>,
    ) {
        self.tweak.apply(Direction::Encrypt, tweaks.as_flattened_mut());
        let sectors: &mut [Sector] = blocks_of(data).as_chunks_mut().0;
        match direction {
            Direction::Encrypt => (sectors.chunks_mut(LANES).zip(tweaks.chunks(LANES)))
                .for_each(|(sectors, t)| self.encrypt_side_by_side(sectors, t)),
            Direction::Decrypt => sectors
                .iter_mut()
                .zip(tweaks)
                .for_each(|(sector, t)| self.decrypt_sector(sector, t)),
        }
    }

    /// Each block waits for the one before it, so each lane is a sector.
    fn encrypt_side_by_side(&self, sectors: &mut [Sector], t: &[Block]) {
        let [x, y, z] = self.rounds;
        let [at_x, at_z] = &*self.block_secrets;
        let [mut states, mut active]: [Lanes; 2] = [[[0; BLOCK]; LANES]; 2];
        for i in 0..SECTOR_BLOCKS {
            for (((state, active), sector), t) in
                states.iter_mut().zip(&mut active).zip(&*sectors).zip(t)
            {
                (*active, *state) = (xored(*t, state), sector[i]);
            }
            let substitutes = [(x, &[at_x[i]; LANES]), (y, &active), (z, &[at_z[i]; LANES])];
            Substituted { keys: &self.encrypt_keys, substitutes }.encrypt(&mut states);
            sectors.iter_mut().zip(&states).for_each(|(sector, state)| sector[i] = *state);
        }
    }

    /// All the ciphertext is at hand, so each lane is a block.
    fn decrypt_sector(&self, sector: &mut Sector, t: &Block) {
        let [x, y, z] = self.rounds.map(|round| self.decrypt_keys.rounds() - round);
        let mut active = [*t; SECTOR_BLOCKS];
        active[1..].iter_mut().zip(&*sector).for_each(|(tt, previous)| *tt = xored(*t, previous));
        let [at_x, at_z] = &*self.block_secrets;
        let [at_x, active, at_z] = [at_x, &active, at_z].map(|keys| keys.as_chunks().0);
        for (i, states) in sector.as_chunks_mut().0.iter_mut().enumerate() {
            let substitutes = [(z, &at_z[i]), (y, &active[i]), (x, &at_x[i])];
            Substituted { keys: &self.decrypt_keys, substitutes }.decrypt(states);
        }
    }
}

impl SectorCipher for Scc {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        for_each_group(run, SIZES, Grouping::Widest, &mut |group| {
            self.process_group(direction, group);
        })
    }
}
