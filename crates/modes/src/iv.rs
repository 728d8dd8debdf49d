//! dm-crypt's IV schemes, which turn sector numbers into a mode's tweaks.
//!
//! ```
//! use aes::{Aes128, Aes256, cipher::KeyInit};
//! use sectorlock_modes::iv::{Essiv, WithIv};
//! use sectorlock_modes::{SectorCipher, Tweaks, narrow::Cbc};
//! use sha2::{Digest, Sha256};
//!
//! // aes-cbc-essiv:sha256
//! let key = [7; 16];
//! let essiv = Essiv::from_cipher(Aes256::new(&Sha256::digest(key)));
//! let cipher = WithIv::new(Cbc::<Aes128>::new(&key)?, essiv);
//! cipher.encrypt(&mut [0; 4 * 512], 512, Tweaks::counter(2048))?;
//! # Ok::<(), sectorlock_modes::Error>(())
//! ```

use cipher::consts::U16;

use crate::support::batches::{GROUP, copy_tweaks};
use crate::support::{BLOCK, Engine, one_key_constructors, opaque_debug};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, Tweak, Tweaks, UnitSizes};

/// A rule that makes an IV from a sector's number.
pub trait IvScheme: Send + Sync {
    /// Replaces each little-endian sector number with its IV, of which the mode uses the first
    /// `size` bytes: 16, or 8 in CBC over a cipher with small blocks.
    fn generate(&self, tweaks: &mut [Tweak], size: usize);
}

macro_rules! forward_through {
    ($pointer:ty) => {
        impl<I: IvScheme + ?Sized> IvScheme for $pointer {
            fn generate(&self, tweaks: &mut [Tweak], size: usize) {
                (**self).generate(tweaks, size);
            }
        }
    };
}

forward_through!(&I);
#[cfg(feature = "alloc")]
forward_through!(alloc::boxed::Box<I>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
forward_through!(alloc::sync::Arc<I>);

/// A mode under an IV scheme. Its own tweaks are sector numbers.
#[derive(Clone, Debug)]
pub struct WithIv<M, I> {
    mode: M,
    scheme: I,
}

impl<M: SectorCipher, I: IvScheme> WithIv<M, I> {
    /// Gives `mode` the IVs of `scheme`.
    pub const fn new(mode: M, scheme: I) -> Self {
        Self { mode, scheme }
    }
}

impl<M: SectorCipher, I: IvScheme> SectorCipher for WithIv<M, I> {
    fn unit_sizes(&self) -> UnitSizes {
        self.mode.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.mode, &self.scheme, direction, run)
    }
}

fn process(
    mode: &dyn SectorCipher,
    scheme: &dyn IvScheme,
    direction: Direction,
    run: Run<'_>,
) -> Result<()> {
    mode.unit_sizes().check(run.unit_size())?;
    let mut buffer = [[0; BLOCK]; GROUP];
    run.chunks(GROUP).try_for_each(|group| {
        let ivs = copy_tweaks(&group, &mut buffer);
        scheme.generate(ivs, mode.tweak_size());
        mode.process(direction, group.with_tweaks(Tweaks::list(ivs))?)
    })
}

/// dm-crypt's sector numbers are 64 bits wide.
fn map_sectors(tweaks: &mut [Tweak], iv: impl Fn(u64) -> Tweak) {
    for tweak in tweaks {
        *tweak = iv(u128::from_le_bytes(*tweak) as u64);
    }
}

/// `number`, big-endian, at the end of an IV of `size` bytes.
fn at_end(number: u64, size: usize) -> Tweak {
    (u128::from(number) << (8 * (BLOCK - size.clamp(8, BLOCK)))).to_be_bytes()
}

/// `plain`: the sector number's low 32 bits, little-endian. IVs repeat after 2 TiB.
#[derive(Clone, Copy, Debug)]
pub struct Plain;

impl IvScheme for Plain {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        map_sectors(tweaks, |sector| u128::from(sector as u32).to_le_bytes());
    }
}

/// `plain64`: the sector number, little-endian. Below 2^64 a bare [`Tweaks::counter`] is the same.
#[derive(Clone, Copy, Debug)]
pub struct Plain64;

impl IvScheme for Plain64 {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        map_sectors(tweaks, |sector| u128::from(sector).to_le_bytes());
    }
}

/// `plain64be`: the sector number, big-endian, at the end of the IV.
#[derive(Clone, Copy, Debug)]
pub struct Plain64Be;

impl IvScheme for Plain64Be {
    fn generate(&self, tweaks: &mut [Tweak], size: usize) {
        map_sectors(tweaks, |sector| at_end(sector, size));
    }
}

/// `benbi`: the big-endian index, counted from 1, of a 512-byte sector's first cipher block.
#[derive(Clone, Copy, Debug)]
pub struct Benbi;

impl IvScheme for Benbi {
    fn generate(&self, tweaks: &mut [Tweak], size: usize) {
        let blocks = 512 / size.clamp(8, BLOCK) as u64;
        map_sectors(tweaks, |sector| at_end(sector.wrapping_mul(blocks).wrapping_add(1), size));
    }
}

/// `null`: zero for every sector, so that equal sectors encrypt alike.
#[derive(Clone, Copy, Debug)]
pub struct Null;

impl IvScheme for Null {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        tweaks.fill([0; BLOCK]);
    }
}

/// `essiv`: the sector number, encrypted under a second key.
///
/// In dm-crypt that key is the whole hash of the volume key, so `essiv:sha256` makes its IVs with
/// AES-256 even for AES-128 data. The caller does the hashing.
#[derive(Clone)]
pub struct Essiv<C>(C);

one_key_constructors!(Essiv);
opaque_debug!(Essiv<C>);

impl<C: BlockCipher<BlockSize = U16>> IvScheme for Essiv<C> {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        self.0.apply(Direction::Encrypt, tweaks.as_flattened_mut());
    }
}

/// `eboiv`: the sector's byte offset, encrypted under the data key, as in BitLocker's CBC.
#[derive(Clone)]
pub struct Eboiv<C> {
    cipher: C,
    sector_size: u64,
}

opaque_debug!(Eboiv<C>);

impl<C> Eboiv<C> {
    /// Takes a cipher under the data key. The offset is the sector number times `sector_size`.
    pub const fn from_cipher(cipher: C, sector_size: u64) -> Self {
        Self { cipher, sector_size }
    }
}

impl<C: BlockCipher<BlockSize = U16>> IvScheme for Eboiv<C> {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        let offset = |sector: u64| sector.wrapping_mul(self.sector_size);
        map_sectors(tweaks, |sector| u128::from(offset(sector)).to_le_bytes());
        self.cipher.apply(Direction::Encrypt, tweaks.as_flattened_mut());
    }
}
