use core::fmt;

use crate::{Direction, Error, Result, Run, Tweaks};

/// A length-preserving cipher for runs of equal-sized data units, such as disk sectors.
///
/// Give each call as many units as you have: a mode works on several at once. A refused request
/// changes nothing. An implementation supplies [`unit_sizes`](Self::unit_sizes) and
/// [`process`](Self::process).
pub trait SectorCipher: Send + Sync {
    /// The sizes of data unit that this cipher takes.
    fn unit_sizes(&self) -> UnitSizes;

    /// Encrypts or decrypts `run`.
    ///
    /// # Errors
    /// [`Error::UnitSize`] if the run's unit size fails [`UnitSizes::check`], which every
    /// implementation calls first.
    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()>;

    /// Encrypts `data` in place, as units of `unit_size` bytes.
    ///
    /// # Errors
    /// If the cipher takes no such unit, `data` is not whole units, a list of tweaks has the wrong
    /// length, or a counter would wrap.
    #[inline]
    fn encrypt(&self, data: &mut [u8], unit_size: usize, tweaks: Tweaks<'_>) -> Result<()> {
        self.process(Direction::Encrypt, Run::in_place(data, unit_size, tweaks)?)
    }

    /// Decrypts `data` in place, as units of `unit_size` bytes.
    ///
    /// # Errors
    /// As [`encrypt`](Self::encrypt).
    #[inline]
    fn decrypt(&self, data: &mut [u8], unit_size: usize, tweaks: Tweaks<'_>) -> Result<()> {
        self.process(Direction::Decrypt, Run::in_place(data, unit_size, tweaks)?)
    }

    /// Encrypts `input` into `output`.
    ///
    /// # Errors
    /// As [`encrypt`](Self::encrypt), and if the buffers differ in length.
    #[inline]
    fn encrypt_to(
        &self,
        input: &[u8],
        output: &mut [u8],
        unit_size: usize,
        tweaks: Tweaks<'_>,
    ) -> Result<()> {
        self.process(Direction::Encrypt, Run::between(input, output, unit_size, tweaks)?)
    }

    /// Decrypts `input` into `output`.
    ///
    /// # Errors
    /// As [`encrypt_to`](Self::encrypt_to).
    #[inline]
    fn decrypt_to(
        &self,
        input: &[u8],
        output: &mut [u8],
        unit_size: usize,
        tweaks: Tweaks<'_>,
    ) -> Result<()> {
        self.process(Direction::Decrypt, Run::between(input, output, unit_size, tweaks)?)
    }
}

macro_rules! forward_through {
    ($pointer:ty) => {
        impl<C: SectorCipher + ?Sized> SectorCipher for $pointer {
            #[inline]
            fn unit_sizes(&self) -> UnitSizes {
                (**self).unit_sizes()
            }

            #[inline]
            fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
                (**self).process(direction, run)
            }
        }
    };
}

forward_through!(&C);
#[cfg(feature = "alloc")]
forward_through!(alloc::boxed::Box<C>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
forward_through!(alloc::sync::Arc<C>);

/// The sizes of data unit that a cipher takes, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitSizes {
    min: usize,
    max: usize,
    multiple: usize,
}

impl UnitSizes {
    /// Every size from `min` to `max`, both included.
    pub const fn new(min: usize, max: usize) -> Self {
        Self { min, max, multiple: 1 }
    }

    /// One size alone.
    pub const fn exactly(size: usize) -> Self {
        Self::new(size, size)
    }

    /// Only those of the sizes that are multiples of `multiple`.
    #[must_use]
    pub const fn multiples_of(self, multiple: usize) -> Self {
        Self { multiple, ..self }
    }

    /// The lower limit.
    pub const fn min(&self) -> usize {
        self.min
    }

    /// The upper limit.
    pub const fn max(&self) -> usize {
        self.max
    }

    /// What every size is a multiple of.
    pub const fn multiple(&self) -> usize {
        self.multiple
    }

    /// Accepts `size` if it is one of these.
    ///
    /// # Errors
    /// [`Error::UnitSize`] if it is not.
    #[inline]
    pub const fn check(&self, size: usize) -> Result<()> {
        if self.min <= size && size <= self.max && size.is_multiple_of(self.multiple) {
            Ok(())
        } else {
            Err(Error::UnitSize { size, allowed: *self })
        }
    }
}

impl fmt::Display for UnitSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { min, max, multiple } = *self;
        match multiple {
            _ if min == max => write!(f, "{min} bytes"),
            1 => write!(f, "{min} to {max} bytes"),
            _ => write!(f, "a multiple of {multiple} from {min} to {max} bytes"),
        }
    }
}
