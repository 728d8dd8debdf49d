//! The interface of the `xts-mode` crate: change the import, and old data decrypts. A tweak is a
//! `[u8; 16]` as in its version 0.5, or an [`Array`] as in 0.6.
//!
//! ```
//! use aes::{Aes128, cipher::KeyInit};
//! use sectorlock_modes::compat::{Xts128, get_tweak_default};
//!
//! let key: [u8; 32] = core::array::from_fn(|i| i as u8);
//! let half = |bytes| Aes128::new_from_slice(bytes).unwrap();
//! let xts = Xts128::new(half(&key[..16]), half(&key[16..]));
//!
//! let mut area = [5; 2048];
//! xts.encrypt_area(&mut area, 512, 40, get_tweak_default);
//! xts.decrypt_sector(&mut area[..512], 40_u128.to_le_bytes());
//! xts.encrypt_area(&mut area[..512], 512, 40, u128::to_le_bytes);
//!
//! // The further step is to the tuned type, which is several times as fast and never panics.
//! use sectorlock_modes::{SectorCipher, Tweaks, xts::XtsAes};
//!
//! XtsAes::new(&key)?.decrypt(&mut area, 512, Tweaks::counter(40))?;
//! assert_eq!(area, [5; 2048]);
//! # Ok::<(), sectorlock_modes::Error>(())
//! ```
//!
//! | Here | With [`XtsAes`](crate::xts::XtsAes) |
//! | --- | --- |
//! | A tweak closure of your own | [`Tweaks::list`](crate::Tweaks::list) |
//! | Equal key halves | [`new_allowing_equal_halves`](crate::xts::XtsAes::new_allowing_equal_halves) |
//! | A short last sector | A second call, with that sector's length as the unit size |

pub use cipher::array::{self, Array};
use cipher::consts::U16;
use cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockSizeUser};

use crate::Tweak;
use crate::support::{BLOCK, opaque_debug};
use crate::xts::over_ecb;

/// A tweak in the form of either version. With `Into`, the size of an `Array` could not be inferred.
pub trait IntoTweak {
    /// Its bytes.
    fn into_tweak(self) -> Tweak;
}

impl IntoTweak for Tweak {
    fn into_tweak(self) -> Tweak {
        self
    }
}

impl IntoTweak for Array<u8, U16> {
    fn into_tweak(self) -> Tweak {
        self.0
    }
}

/// XTS over a cipher with 128-bit blocks. Like its model, it panics on a bad length.
pub struct Xts128<C> {
    data: C,
    tweak: C,
}

opaque_debug!(Xts128<C>);

impl<C: BlockSizeUser<BlockSize = U16>> Xts128<C> {
    /// `cipher_1` encrypts the data and `cipher_2` the tweaks. Their keys may be equal.
    pub fn new(cipher_1: C, cipher_2: C) -> Self {
        Self { data: cipher_1, tweak: cipher_2 }
    }
}

impl<C: BlockCipherEncrypt<BlockSize = U16>> Xts128<C> {
    /// Encrypts one sector in place.
    ///
    /// # Panics
    /// If it is shorter than 16 bytes.
    pub fn encrypt_sector(&self, sector: &mut [u8], tweak: impl IntoTweak) {
        let tweak = tweak.into_tweak();
        self.encrypt_area(sector, sector.len(), 0, |_| tweak);
    }

    /// Encrypts sectors in place, each with the tweak of its index. The last may be short.
    ///
    /// # Panics
    /// If `sector_size` or the last sector is shorter than 16 bytes. Nothing is changed first.
    pub fn encrypt_area<T: IntoTweak>(
        &self,
        area: &mut [u8],
        sector_size: usize,
        first_sector_index: u128,
        get_tweak_fn: impl Fn(u128) -> T,
    ) {
        let mut tweaks = tweaks(first_sector_index, get_tweak_fn);
        for (run, size) in runs(area, sector_size) {
            over_ecb::encrypt(&self.data, &self.tweak, run, size, &mut tweaks);
        }
    }
}

impl<C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt> Xts128<C> {
    /// Undoes [`encrypt_sector`](Self::encrypt_sector), and panics as it does.
    pub fn decrypt_sector(&self, sector: &mut [u8], tweak: impl IntoTweak) {
        let tweak = tweak.into_tweak();
        self.decrypt_area(sector, sector.len(), 0, |_| tweak);
    }

    /// Undoes [`encrypt_area`](Self::encrypt_area), and panics as it does.
    pub fn decrypt_area<T: IntoTweak>(
        &self,
        area: &mut [u8],
        sector_size: usize,
        first_sector_index: u128,
        get_tweak_fn: impl Fn(u128) -> T,
    ) {
        let mut tweaks = tweaks(first_sector_index, get_tweak_fn);
        for (run, size) in runs(area, sector_size) {
            over_ecb::decrypt(&self.data, &self.tweak, run, size, &mut tweaks);
        }
    }
}

/// The standard's tweak: the index, little-endian.
pub fn get_tweak_default(sector_index: u128) -> Array<u8, U16> {
    Array(sector_index.to_le_bytes())
}

fn tweaks<T: IntoTweak>(first: u128, of_index: impl Fn(u128) -> T) -> impl Iterator<Item = Tweak> {
    (0..).map(move |sector| of_index(first.wrapping_add(sector)).into_tweak())
}

/// The whole sectors, and then the short one if there is one, each with its unit size.
fn runs(area: &mut [u8], sector_size: usize) -> impl Iterator<Item = (&mut [u8], usize)> {
    assert!(sector_size >= BLOCK, "an XTS sector needs 16 bytes, not {sector_size}");
    let short = area.len() % sector_size;
    assert!(short == 0 || short >= BLOCK, "the last XTS sector needs 16 bytes, not {short}");
    let (whole, last) = area.split_at_mut(area.len() - short);
    [(whole, sector_size), (last, short)].into_iter().filter(|(run, _)| !run.is_empty())
}
