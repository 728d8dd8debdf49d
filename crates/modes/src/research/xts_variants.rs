//! Two changes to XTS that the IEEE P1619 group offered NIST (Alam's thesis, 4.2.3).

use cipher::KeyInit;

use crate::support::batches::{Group, Grouping, for_each_group};
use crate::support::{BLOCK, keyed};
use crate::xts::Xts;
use crate::{Direction, Result, Run, SectorCipher, Tweaks, UnitSizes};

/// XTS with one key for both the data and the tweak, and no other change.
///
/// - **Protects** less than XTS. Its first mask is `E(tweak)` itself, which a chosen ciphertext
///   reveals. [`Xex`](crate::narrow::Xex) is the sound one-key mode: it starts one doubling later.
/// - **Leaks** what XTS leaks.
/// - **Length:** 16 bytes to 16 MiB.
/// - **Evidence:** a second, literal transcription. IEEE 1619's first vector has equal keys.
///
/// # Errors
/// If the cipher takes no key of that length.
pub fn one_key_xts<C: KeyInit>(key: &[u8]) -> Result<Xts<C>> {
    Ok(Xts::from_ciphers(keyed(key, key)?, keyed(key, key)?))
}

/// XTS whose ciphertext stealing leaves the blocks in order: the short one comes before the last.
///
/// - **Protects** and **leaks** exactly as XTS does, whose bytes it only reorders.
/// - **Length:** that of the XTS inside. Whole blocks give the standard's ciphertext.
/// - **Evidence:** a second, literal transcription, and nothing more.
#[derive(Clone, Debug)]
pub struct Unswapped<X>(X);

impl<X: SectorCipher> Unswapped<X> {
    /// Takes [`XtsAes`](crate::xts::XtsAes) or an [`Xts`].
    pub const fn new(xts: X) -> Self {
        Self(xts)
    }
}

impl<X: SectorCipher> SectorCipher for Unswapped<X> {
    fn unit_sizes(&self) -> UnitSizes {
        self.0.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        if run.unit_size() < BLOCK || run.unit_size().is_multiple_of(BLOCK) {
            return self.0.process(direction, run);
        }
        let mut outcome = Ok(());
        for_each_group(run, self.unit_sizes(), Grouping::Widest, &mut |group| {
            outcome = outcome.and_then(|()| process(&self.0, direction, group));
        })?;
        outcome
    }
}

fn process(xts: &dyn SectorCipher, direction: Direction, group: Group<'_>) -> Result<()> {
    let Group { data, unit_size, tweaks } = group;
    let short = unit_size % BLOCK;
    let rotate_endings = |data: &mut [u8], by: usize| {
        for unit in data.chunks_exact_mut(unit_size) {
            unit[unit_size - short - BLOCK..].rotate_left(by);
        }
    };
    match direction {
        Direction::Encrypt => {
            xts.encrypt(data, unit_size, Tweaks::list(tweaks))?;
            rotate_endings(data, BLOCK);
            Ok(())
        }
        Direction::Decrypt => {
            rotate_endings(data, short);
            xts.decrypt(data, unit_size, Tweaks::list(tweaks))
        }
    }
}
