use crate::support::{Engine, one_key_constructors, opaque_debug, whole_blocks};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// The bare block cipher (NIST SP 800-38A). It ignores the tweak.
///
/// - **Protects** next to nothing. Never choose it for new data.
/// - **Leaks** which blocks are equal, anywhere on the disk. Blocks can be moved at will.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** the known answers of Twofish, Serpent and RC6.
#[derive(Clone)]
pub struct Ecb<C>(C);

one_key_constructors!(Ecb);
opaque_debug!(Ecb<C>);

impl<C: BlockCipher> SectorCipher for Ecb<C> {
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(C::block_size())
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        self.unit_sizes().check(run.unit_size())?;
        self.0.apply(direction, run.into_data());
        Ok(())
    }
}
