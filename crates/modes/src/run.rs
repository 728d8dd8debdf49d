use core::fmt;

use cipher::InOutBuf;

use crate::{Error, Result, Tweak, Tweaks};

/// Which way data goes through a cipher. There will never be a third, so a match may list both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From plaintext to ciphertext.
    Encrypt,
    /// From ciphertext to plaintext.
    Decrypt,
}

/// A checked request: whole data units of one size, each with its tweak.
///
/// Only those who implement or wrap a [`SectorCipher`](crate::SectorCipher) need this type.
pub struct Run<'a> {
    input: Option<&'a [u8]>,
    output: &'a mut [u8],
    unit_size: usize,
    units: usize,
    tweaks: Tweaks<'a>,
}

impl<'a> Run<'a> {
    /// A run whose result replaces `data`.
    ///
    /// # Errors
    /// If `data` is not whole units, a list has the wrong length, or a counter would wrap.
    #[inline]
    pub fn in_place(data: &'a mut [u8], unit_size: usize, tweaks: Tweaks<'a>) -> Result<Self> {
        let length = data.len();
        // A division would show in the time of a lone sector.
        let units = if length == unit_size && length > 0 {
            1
        } else if length.checked_rem(unit_size) == Some(0) {
            length / unit_size
        } else {
            return Err(Error::PartialUnit { length, unit_size });
        };
        tweaks.check(units)?;
        Ok(Self { input: None, output: data, unit_size, units, tweaks })
    }

    /// A run that reads `input` and writes `output`.
    ///
    /// # Errors
    /// As [`Run::in_place`], and if the buffers differ in length.
    #[inline]
    pub fn between(
        input: &'a [u8],
        output: &'a mut [u8],
        unit_size: usize,
        tweaks: Tweaks<'a>,
    ) -> Result<Self> {
        if input.len() != output.len() {
            return Err(Error::BufferLengths { input: input.len(), output: output.len() });
        }
        Ok(Self { input: Some(input), ..Self::in_place(output, unit_size, tweaks)? })
    }

    /// The size of each unit in bytes, which is never zero.
    #[inline]
    pub fn unit_size(&self) -> usize {
        self.unit_size
    }

    /// The number of units, which may be zero.
    #[inline]
    pub fn units(&self) -> usize {
        self.units
    }

    /// Each unit's tweak, in order. The iterator outlives the run.
    #[inline]
    pub fn tweaks(&self) -> impl ExactSizeIterator<Item = Tweak> + Clone + use<'a> {
        let tweaks = self.tweaks;
        (0..self.units).map(move |unit| tweaks.get(unit))
    }

    #[inline]
    pub(crate) fn checked_tweaks(&self) -> Tweaks<'a> {
        self.tweaks
    }

    /// The same data under other tweaks, as an IV scheme hands it to the mode beneath.
    ///
    /// # Errors
    /// If a list has the wrong length, or a counter would wrap.
    #[inline]
    pub fn with_tweaks(self, tweaks: Tweaks<'a>) -> Result<Self> {
        tweaks.check(self.units)?;
        Ok(Self { tweaks, ..self })
    }

    /// The first `units` units (or all, if there are fewer), and the rest.
    #[inline]
    pub fn split_at(self, units: usize) -> (Self, Self) {
        let Self { unit_size, .. } = self;
        let units = units.min(self.units);
        let inputs = self.input.map(|input| input.split_at(units * unit_size)).unzip();
        let outputs = self.output.split_at_mut(units * unit_size);
        let tweaks = self.tweaks.split_at(units);
        let rest = self.units - units;
        (
            Self { input: inputs.0, output: outputs.0, unit_size, units, tweaks: tweaks.0 },
            Self { input: inputs.1, output: outputs.1, unit_size, units: rest, tweaks: tweaks.1 },
        )
    }

    /// Consecutive runs of `units` units each (at least one); the last may be shorter.
    #[inline]
    pub fn chunks(self, units: usize) -> impl Iterator<Item = Self> + Send {
        let mut remaining = Some(self);
        core::iter::from_fn(move || {
            let (chunk, rest) =
                remaining.take().filter(|run| run.units > 0)?.split_at(units.max(1));
            remaining = Some(rest);
            Some(chunk)
        })
    }

    /// The output buffer, holding a copy of the input, for a mode that works in place.
    #[inline]
    pub fn into_data(self) -> &'a mut [u8] {
        if let Some(input) = self.input {
            self.output.copy_from_slice(input);
        }
        self.output
    }

    /// The input and the output, which may be one buffer, with nothing copied.
    #[inline]
    pub fn into_buffers(self) -> InOutBuf<'a, 'a, u8> {
        match self.input {
            Some(input) => InOutBuf::new(input, self.output).expect("lengths were checked"),
            None => self.output.into(),
        }
    }
}

/// Shows the shape of the run and none of its data.
impl fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("unit_size", &self.unit_size)
            .field("units", &self.units)
            .finish_non_exhaustive()
    }
}
