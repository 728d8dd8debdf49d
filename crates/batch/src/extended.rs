use sectorlock_modes::xts::{Masks, UNIT_SIZES};
use sectorlock_modes::{Direction, Result, Run, SectorCipher, UnitSizes};

use crate::EcbEngine;

const BLOCK: usize = 16;
type Block = [u8; BLOCK];

/// XTS over an [`EcbEngine`] by extended requests (Demir et al., 2016).
///
/// A whole run takes one call for its tweaks and one for its blocks, and a third if its units steal.
/// The engine works on a copy, so a call needs twice the run's size in memory, and a failure of the
/// engine leaves the caller's buffers as they were.
///
/// ```
/// use sectorlock_batch::{CipherEngine, ExtendedXts};
/// use sectorlock_modes::{SectorCipher, Tweaks};
///
/// let key: [u8; 64] = std::array::from_fn(|i| i as u8);
/// let xts = ExtendedXts::new(CipherEngine::<aes::Aes256>::new(&key)?);
/// xts.encrypt(&mut [0; 8 * 520], 520, Tweaks::counter(0))?;
/// # Ok::<(), sectorlock_modes::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExtendedXts<E> {
    engine: E,
}

impl<E: EcbEngine> ExtendedXts<E> {
    /// Uses `engine`, whose two keys should differ.
    pub fn new(engine: E) -> Self {
        Self { engine }
    }

    /// The engine inside.
    pub fn get_ref(&self) -> &E {
        &self.engine
    }

    fn masked(&self, direction: Direction, blocks: &mut [Block], masks: &[Block]) -> Result<()> {
        xor(blocks, masks);
        self.engine.process(direction, blocks)?;
        xor(blocks, masks);
        Ok(())
    }
}

impl<E: EcbEngine> SectorCipher for ExtendedXts<E> {
    fn unit_sizes(&self) -> UnitSizes {
        UNIT_SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let (size, units) = (run.unit_size(), run.units());
        UNIT_SIZES.check(size)?;
        if units == 0 {
            return Ok(());
        }
        let (whole, partial) = (size / BLOCK, size % BLOCK);

        let mut of_units = Wiped(run.tweaks().collect());
        self.engine.encrypt_tweaks(&mut of_units.0)?;

        let buffers = run.into_buffers();
        let [mut blocks, mut masks] = [(); 2].map(|()| Wiped(Vec::with_capacity(units * whole)));
        for (unit, of_unit) in buffers.get_in().chunks_exact(size).zip(&mut of_units.0) {
            blocks.0.extend_from_slice(unit.as_chunks().0);
            let mut sequence = Masks::new(*of_unit);
            masks.0.extend((0..whole).map(|_| sequence.advance()));
            // From here on it is the mask of the stolen block, which decryption takes out of turn.
            *of_unit = sequence.advance();
            if partial > 0 && direction == Direction::Decrypt {
                std::mem::swap(of_unit, masks.0.last_mut().expect("a whole block"));
            }
        }
        self.masked(direction, &mut blocks.0, &masks.0)?;

        let mut stolen = Wiped(Vec::with_capacity(if partial > 0 { units } else { 0 }));
        if partial > 0 {
            for (unit, done) in buffers.get_in().chunks_exact(size).zip(blocks.0.chunks(whole)) {
                let mut block = done[whole - 1];
                block[..partial].copy_from_slice(&unit[size - partial..]);
                stolen.0.push(block);
            }
            self.masked(direction, &mut stolen.0, &of_units.0)?;
        }

        let output = buffers.into_out().chunks_exact_mut(size);
        for (index, (unit, done)) in output.zip(blocks.0.chunks(whole)).enumerate() {
            let (body, tail) = unit.as_chunks_mut();
            body.copy_from_slice(done);
            if let Some(block) = stolen.0.get(index) {
                tail.copy_from_slice(&done[whole - 1][..partial]);
                body[whole - 1] = *block;
            }
        }
        Ok(())
    }
}

fn xor(blocks: &mut [Block], masks: &[Block]) {
    let bytes = blocks.as_flattened_mut().iter_mut();
    bytes.zip(masks.as_flattened()).for_each(|(byte, mask)| *byte ^= mask);
}

/// Plaintext or masks, which must not linger on the heap. `Zeroizing` would go a byte at a time.
struct Wiped(Vec<Block>);

impl Drop for Wiped {
    fn drop(&mut self) {
        self.0.fill([0; BLOCK]);
        zeroize::optimization_barrier(self.0.as_slice());
    }
}
