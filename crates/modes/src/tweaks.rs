use crate::{Error, Result};

/// What makes one data unit encrypt differently from another: its tweak, or IV.
///
/// A number is written little-endian, as IEEE 1619 and dm-crypt's `plain64` both do.
pub type Tweak = [u8; 16];

/// The tweaks of a run of data units: a counter, or a list.
#[derive(Clone, Copy, Debug)]
pub struct Tweaks<'a>(pub(crate) Source<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    Counter { start: u128, step: u64 },
    List(&'a [Tweak]),
}

impl<'a> Tweaks<'a> {
    /// `start` for the first unit, and one more for each after it.
    #[inline]
    pub const fn counter(start: u128) -> Self {
        Self::stepped(start, 1)
    }

    /// `start` for the first unit, and `step` more for each after it.
    ///
    /// LUKS2 numbers 4096-byte sectors in steps of 8. A step of 0 gives every unit the same tweak,
    /// which only old formats have a use for.
    #[inline]
    pub const fn stepped(start: u128, step: u64) -> Self {
        Self(Source::Counter { start, step })
    }

    /// Exactly one tweak for each unit, such as random IVs or the output of an IV scheme.
    #[inline]
    pub const fn list(tweaks: &'a [Tweak]) -> Self {
        Self(Source::List(tweaks))
    }

    #[inline]
    pub(crate) fn check(&self, units: usize) -> Result<()> {
        match self.0 {
            Source::Counter { start, step } => {
                let span = units.saturating_sub(1) as u128 * u128::from(step);
                start.checked_add(span).map(drop).ok_or(Error::CounterOverflow)
            }
            Source::List(list) if list.len() == units => Ok(()),
            Source::List(list) => Err(Error::TweakCount { tweaks: list.len(), units }),
        }
    }

    /// The tweak of a unit among those checked for.
    #[inline]
    pub(crate) fn get(&self, unit: usize) -> Tweak {
        match self.0 {
            Source::Counter { start, step } => advance(start, step, unit).to_le_bytes(),
            Source::List(list) => list[unit],
        }
    }

    /// Fills `out` with the first tweaks among those checked for, and gives back the rest.
    #[inline]
    pub(crate) fn take_into(self, out: &mut [Tweak]) -> Self {
        match self.0 {
            Source::Counter { mut start, step } => {
                for tweak in &mut *out {
                    *tweak = start.to_le_bytes();
                    start = start.wrapping_add(step.into());
                }
            }
            Source::List(list) => out.copy_from_slice(&list[..out.len()]),
        }
        self.split_at(out.len()).1
    }

    #[inline]
    pub(crate) fn split_at(self, units: usize) -> (Self, Self) {
        match self.0 {
            Source::Counter { start, step } => {
                (self, Self::stepped(advance(start, step, units), step))
            }
            Source::List(list) => (Self::list(&list[..units]), Self::list(&list[units..])),
        }
    }
}

/// Wraps only for the empty remainder of a run that ends at the last number.
#[inline]
fn advance(start: u128, step: u64, units: usize) -> u128 {
    start.wrapping_add(units as u128 * u128::from(step))
}
