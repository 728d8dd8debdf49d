use crate::{Direction, Result, Run, Tweak, Tweaks, UnitSizes};

/// A length-preserving cipher for runs of equal-sized data units, such as disk sectors.
///
/// Give each call as many units as you have: a mode works on several at once. A request that is
/// refused for its lengths or its counter changes nothing. An implementation supplies
/// [`unit_sizes`](Self::unit_sizes) and [`process`](Self::process).
pub trait SectorCipher: Send + Sync {
    /// The sizes of data unit that this cipher takes.
    fn unit_sizes(&self) -> UnitSizes;

    /// How many bytes it uses, from the start of each tweak.
    fn tweak_size(&self) -> usize {
        size_of::<Tweak>()
    }

    /// Refuses what [`process`](Self::process) would refuse. A wrapper that hands a run on in parts
    /// asks first, so that a refusal changes nothing. A cipher that refuses tweaks overrides it.
    ///
    /// # Errors
    /// [`UnitSize`](crate::Error::UnitSize), or the cipher's own refusal.
    fn check(&self, run: &Run<'_>) -> Result<()> {
        self.unit_sizes().check(run.unit_size())
    }

    /// Encrypts or decrypts `run`.
    ///
    /// # Errors
    /// [`UnitSize`](crate::Error::UnitSize) if the run's unit size fails [`UnitSizes::check`], which every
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

            fn tweak_size(&self) -> usize {
                (**self).tweak_size()
            }

            fn check(&self, run: &Run<'_>) -> Result<()> {
                (**self).check(run)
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
