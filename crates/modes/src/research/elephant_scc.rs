use super::SIZES;
use super::scc::Scc;
use crate::support::batches::{Group, Grouping, for_each_group};
use crate::support::{keyed, opaque_debug};
use crate::wide::Elephant;
use crate::wide::diffusers::Cycles;
use crate::wide::elephant::layers;
use crate::{Aes, Direction, Error, Result, Run, SectorCipher, UnitSizes};

/// Elephant+ and Elephant\*: [`Elephant`] with [`Scc`] in place of CBC (El-Fotouh and Diepold, 6.2).
///
/// The tweak serves both as Elephant's byte offset and as SCC's sector ID.
///
/// - **Protects** at least as well as SCC. The diffusers spread any change over the sector.
/// - **Leaks** which sectors changed, or returned to an earlier value, as far as is known.
/// - **Length:** 512 bytes.
/// - **Evidence:** a second, literal transcription, and the diffusers' own vectors.
#[derive(Clone)]
pub struct ElephantScc {
    scc: Scc,
    sector_key: Aes,
    cycles: Cycles,
}

opaque_debug!(ElephantScc);

impl ElephantScc {
    /// Elephant+, with five cycles of diffuser A and three of B.
    ///
    /// Takes SCC's three keys and then the key that makes sector keys, all of one length.
    ///
    /// # Errors
    /// If the key is not 64 or 128 bytes.
    pub fn plus(key: &[u8]) -> Result<Self> {
        if !matches!(key.len(), 64 | 128) {
            return Err(Error::KeyLength { length: key.len() });
        }
        let (scc, sector_key) = key.split_at(key.len() / 4 * 3);
        Ok(Self {
            scc: Scc::new(scc)?,
            sector_key: keyed(sector_key, key)?,
            cycles: Cycles::BITLOCKER,
        })
    }

    /// Elephant\*, with three cycles of each diffuser.
    ///
    /// # Errors
    /// As [`plus`](Self::plus).
    pub fn star(key: &[u8]) -> Result<Self> {
        Ok(Self::plus(key)?.with_cycles(3, 3))
    }

    /// Sets the cycles of diffusers A and B.
    #[must_use]
    pub fn with_cycles(self, a: u8, b: u8) -> Self {
        Self { cycles: Cycles { a, b }, ..self }
    }
}

impl SectorCipher for ElephantScc {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let scc = |group: Group<'_>| self.scc.process_group(direction, group);
        for_each_group(run, SIZES, Grouping::Cached, &mut |group| {
            layers(&self.sector_key, self.cycles, &scc, direction, group);
        })
    }
}

impl<C> Elephant<C> {
    /// Sets the cycles of diffusers A and B, which BitLocker has at 5 and 3. Only for research.
    #[must_use]
    pub fn with_cycles(mut self, a: u8, b: u8) -> Self {
        self.cycles = Cycles { a, b };
        self
    }
}
