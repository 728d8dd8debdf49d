//! What the fuzz targets need. It exists only under `--cfg sectorlock_fuzzing`.
//!
//! Such a build also cuts every key derivation short, so it opens no real volume and must make none.

use crate::Kdf;
#[cfg(feature = "freeotfe")]
pub use crate::freeotfe::fuzzing::seal_freeotfe;
#[cfg(feature = "truecrypt")]
pub use crate::truecrypt::fuzzing::seal_truecrypt;

/// The same function at next to no cost, unless it has that already.
pub(crate) fn cheaper(kdf: &Kdf) -> Option<Kdf> {
    let parallel = kdf.parallel.map(|lanes| lanes.min(1));
    let memory_kib = kdf.memory_kib.map(|kib| kib.min(8));
    Some(Kdf { iterations: 1, memory_kib, parallel, ..kdf.clone() }).filter(|cheap| cheap != kdf)
}
