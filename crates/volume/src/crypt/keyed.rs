//! From a specification and a key to a working cipher, with every key schedule in guarded memory.

use cipher::KeyInit;
use cipher::consts::U16;
use sectorlock_modes::iv::{self, Eboiv, Essiv, IvScheme, WithIv};
use sectorlock_modes::narrow::{BitOrder, Cbc, Ecb, Lrw};
use sectorlock_modes::wide::{Adiantum, Hctr2, XChaCha};
use sectorlock_modes::xts::{Xts, XtsAes};
use sectorlock_modes::{
    Aes, BlockCipher, Direction, Error, Result, Run, SectorCipher, Tweak, UnitSizes,
};

use super::spec::{Cipher, CipherSpec, Iv, Mode};
use crate::secret::{Protected, SecretBytes, with_cipher_stack_wiped, with_stack_wiped};

/// A block cipher that every narrow mode takes.
trait Narrow: BlockCipher<BlockSize = U16> + KeyInit + 'static {}

impl<C: BlockCipher<BlockSize = U16> + KeyInit + 'static> Narrow for C {}

/// Calls `$function` with the type of `$cipher` that takes a key of `$bits`.
macro_rules! with_cipher {
    ($cipher:expr, $bits:expr, $function:ident($($argument:expr),*)) => {
        match ($cipher, $bits) {
            (Cipher::Aes, _) => $function::<Aes>($($argument),*),
            #[cfg(feature = "legacy-ciphers")]
            (Cipher::Camellia, 128) => $function::<camellia::Camellia128>($($argument),*),
            #[cfg(feature = "legacy-ciphers")]
            (Cipher::Camellia, 192) => $function::<camellia::Camellia192>($($argument),*),
            #[cfg(feature = "legacy-ciphers")]
            (Cipher::Camellia, _) => $function::<camellia::Camellia256>($($argument),*),
            #[cfg(feature = "legacy-ciphers")]
            (Cipher::Serpent, _) => $function::<sectorlock_ciphers::Serpent>($($argument),*),
            #[cfg(feature = "legacy-ciphers")]
            (Cipher::Twofish, _) => $function::<sectorlock_ciphers::Twofish>($($argument),*),
            #[cfg(not(feature = "legacy-ciphers"))]
            _ => unreachable!("no specification that names it parses"),
        }
    };
}

/// A cipher whose tweaks are sector numbers. `plain64` cuts them to 64 bits only if `wrapping`.
pub(super) fn cipher(
    spec: &CipherSpec,
    key: &[u8],
    sector_size: usize,
    wrapping: bool,
) -> Result<Box<dyn SectorCipher>> {
    Ok(Box::new(StackWiping::new(assemble(spec, key, sector_size, wrapping)?)))
}

fn assemble(
    spec: &CipherSpec,
    key: &[u8],
    sector_size: usize,
    wrapping: bool,
) -> Result<Box<dyn SectorCipher>> {
    let bits = spec.cipher_bits_in(8 * key.len());
    let mode = match (spec.mode, spec.cipher) {
        // Equal halves are refused when a volume is made, but data that has them must still open.
        (Mode::Xts, Cipher::Aes) => guarded(XtsAes::new_allowing_equal_halves(key)?),
        (Mode::Xts, _) => with_cipher!(spec.cipher, bits, xts(key))?,
        (Mode::Cbc, _) => with_cipher!(spec.cipher, bits, cbc(key))?,
        (Mode::Lrw, _) => with_cipher!(spec.cipher, bits, lrw(key))?,
        (Mode::Ecb, _) => return with_cipher!(spec.cipher, bits, ecb(key)),
        (Mode::Aead(_), _) => unreachable!("callers have refused it"),
        (Mode::Hctr2, _) => guarded(Hctr2::<Aes>::new(key)?),
        (Mode::Adiantum12, _) => guarded(Adiantum::<Aes>::new(key, XChaCha::Rounds12)?),
        (Mode::Adiantum20, _) => guarded(Adiantum::<Aes>::new(key, XChaCha::Rounds20)?),
    };
    let scheme: Box<dyn IvScheme> = match spec.iv {
        Iv::Random => unreachable!("callers have refused it"),
        Iv::Plain64 if !wrapping => return Ok(mode),
        Iv::Plain64 => Box::new(iv::Plain64),
        Iv::Plain => Box::new(iv::Plain),
        Iv::Plain64Be => Box::new(iv::Plain64Be),
        Iv::Benbi => Box::new(iv::Benbi),
        Iv::Null => Box::new(iv::Null),
        Iv::Eboiv => with_cipher!(spec.cipher, bits, eboiv(key, sector_size))?,
        Iv::Essiv(hash, length) => {
            let mut digest = SecretBytes::zeroed(length);
            hash.digest(&[key], &mut digest);
            with_cipher!(spec.cipher, 8 * length, essiv(&digest))?
        }
    };
    Ok(Box::new(WithIv::new(mode, scheme)))
}

fn guarded(mode: impl SectorCipher + 'static) -> Box<dyn SectorCipher> {
    Box::new(Protected::new(mode))
}

fn xts<C: Narrow>(key: &[u8]) -> Result<Box<dyn SectorCipher>> {
    Xts::<C>::new_allowing_equal_halves(key).map(guarded)
}

fn cbc<C: Narrow>(key: &[u8]) -> Result<Box<dyn SectorCipher>> {
    Cbc::<C>::new(key).map(guarded)
}

fn lrw<C: Narrow>(key: &[u8]) -> Result<Box<dyn SectorCipher>> {
    Lrw::<C>::new(key, BitOrder::Linux).map(guarded)
}

fn ecb<C: Narrow>(key: &[u8]) -> Result<Box<dyn SectorCipher>> {
    Ecb::<C>::new(key).map(guarded)
}

fn essiv<C: Narrow>(digest: &[u8]) -> Result<Box<dyn IvScheme>> {
    Ok(Box::new(Protected::new(Essiv::<C>::new(digest)?)))
}

fn eboiv<C: Narrow>(key: &[u8], sector_size: usize) -> Result<Box<dyn IvScheme>> {
    let cipher = C::new_from_slice(key).map_err(|_| Error::KeyLength { length: key.len() })?;
    Ok(Box::new(Protected::new(Eboiv::from_cipher(cipher, sector_size as u64))))
}

/// A cipher that wipes the round keys which it spills to the stack of whichever thread runs it.
pub(crate) struct StackWiping<C> {
    cipher: C,
    is_deep: bool,
}

impl<C> StackWiping<C> {
    pub(crate) fn new(cipher: C) -> Self {
        Self { cipher, is_deep: false }
    }

    /// For a cipher that keeps whole sectors on its stack.
    #[cfg(feature = "bitlocker")]
    pub(crate) fn deep(cipher: C) -> Self {
        Self { cipher, is_deep: true }
    }
}

impl<C: SectorCipher> SectorCipher for StackWiping<C> {
    fn unit_sizes(&self) -> UnitSizes {
        self.cipher.unit_sizes()
    }

    fn tweak_size(&self) -> usize {
        self.cipher.tweak_size()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let work = || self.cipher.process(direction, run);
        if self.is_deep { with_stack_wiped(work) } else { with_cipher_stack_wiped(work) }
    }
}

impl<C: SectorCipher> SectorCipher for Protected<C> {
    fn unit_sizes(&self) -> UnitSizes {
        (**self).unit_sizes()
    }

    fn tweak_size(&self) -> usize {
        (**self).tweak_size()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        (**self).process(direction, run)
    }
}

impl<I: IvScheme> IvScheme for Protected<I> {
    fn generate(&self, tweaks: &mut [Tweak], size: usize) {
        (**self).generate(tweaks, size);
    }
}
