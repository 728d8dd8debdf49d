use core::fmt;

use crate::{Error, Result};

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
