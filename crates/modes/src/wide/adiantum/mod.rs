mod nh;
mod poly1305;

use chacha20::{XChaCha8, XChaCha12, XChaCha20};
use cipher::consts::U16;
use cipher::{KeyInit, KeyIvInit, StreamCipher};
use zeroize::Zeroizing;

use self::poly1305::Poly1305;
use super::{AnyTweak, Units, long_iv};
use crate::support::batches::GROUP;
use crate::support::{BLOCK, Block, Engine, MAX_UNIT, keyed, opaque_debug};
use crate::{BlockCipher, Direction, Error, Result, Run, SectorCipher, UnitSizes};

const SIZES: UnitSizes = UnitSizes::new(BLOCK, MAX_UNIT);

/// The stream cipher inside [`Adiantum`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum XChaCha {
    /// XChaCha8. Linux does not offer it.
    Rounds8,
    /// XChaCha12, the designers' choice.
    Rounds12,
    /// XChaCha20.
    Rounds20,
}

/// Adiantum (Crowley and Biggers, 2018): NH with Poly1305, XChaCha, and one block-cipher call.
///
/// A sector's tweak is padded with zeros to 32 bytes, so with a counter it is dm-crypt's
/// `xchacha12,aes-adiantum-plain64`. It is the mode to choose on a CPU without AES instructions.
///
/// - **Protects** each unit as one block, with a proof.
/// - **Leaks** which sectors changed, or returned to an earlier value.
/// - **Length:** 16 bytes to 16 MiB.
/// - **Evidence:** the designers' vectors, and the `adiantum` crate.
#[derive(Clone)]
pub struct Adiantum<C> {
    cipher: C,
    keys: Keys,
}

opaque_debug!(Adiantum<C>);

impl<C> Adiantum<C> {
    /// Takes the stream cipher's 32-byte key, from which the others are derived.
    ///
    /// # Errors
    /// If the key has another length, or the block cipher takes no 32-byte key.
    pub fn new(key: &[u8], stream: XChaCha) -> Result<Self>
    where
        C: KeyInit,
    {
        let stream_key = key.try_into().map_err(|_| Error::KeyLength { length: key.len() })?;
        let (cipher_key, keys) = Keys::derive(stream_key, stream);
        Ok(Self { cipher: keyed(cipher_key.as_flattened(), key)?, keys })
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Adiantum<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let work = |units: Units<'_>| self.keys.process(&self.cipher, direction, units);
        long_iv::for_each_group(run, SIZES, &work)
    }
}

impl<C> super::sealed::Sealed for Adiantum<C> {}

impl<C: BlockCipher<BlockSize = U16>> AnyTweak for Adiantum<C> {
    fn process_unit(&self, direction: Direction, unit: &mut [u8], tweak: &[u8]) -> Result<()> {
        SIZES.check(unit.len())?;
        self.keys.process(&self.cipher, direction, Units::one(unit, tweak));
        Ok(())
    }
}

impl XChaCha {
    fn apply(self, key: &[u8; 32], nonce_start: &[u8], data: &mut [u8]) {
        let mut nonce = [0; 24];
        nonce[..nonce_start.len()].copy_from_slice(nonce_start);
        nonce[nonce_start.len()] = 1;
        let (key, nonce) = (key.into(), &nonce.into());
        match self {
            Self::Rounds8 => XChaCha8::new(key, nonce).apply_keystream(data),
            Self::Rounds12 => XChaCha12::new(key, nonce).apply_keystream(data),
            Self::Rounds20 => XChaCha20::new(key, nonce).apply_keystream(data),
        }
    }
}

#[derive(Clone)]
struct Keys {
    stream: XChaCha,
    stream_key: Zeroizing<[u8; 32]>,
    tweak_hash: Zeroizing<Block>,
    message_hash: Zeroizing<Block>,
    nh: Zeroizing<[Block; nh::KEY_BLOCKS]>,
}

impl Keys {
    /// The block cipher's key, and the rest.
    fn derive(key: &[u8; 32], stream: XChaCha) -> (Zeroizing<[Block; 2]>, Self) {
        let mut derived = Zeroizing::new([[0; BLOCK]; 4 + nh::KEY_BLOCKS]);
        stream.apply(key, &[], derived.as_flattened_mut());
        let keys = Self {
            stream,
            stream_key: Zeroizing::new(*key),
            tweak_hash: Zeroizing::new(derived[2]),
            message_hash: Zeroizing::new(derived[3]),
            nh: Zeroizing::new(core::array::from_fn(|i| derived[4 + i])),
        };
        (Zeroizing::new([derived[0], derived[1]]), keys)
    }

    /// `P_M = P_R + H(P_L)`, `C_M = E(P_M)`, `C_L = P_L ⊕ S(C_M)`, `C_R = C_M - H(C_L)`, or its
    /// mirror image.
    fn process(&self, cipher: &dyn Engine, direction: Direction, mut units: Units<'_>) {
        let (count, left_size) = (units.count(), units.size - BLOCK);
        let mut tweak_hashes = [0; GROUP];
        let mut before = [[0; BLOCK]; GROUP];

        for (i, (unit, tweak)) in units.each().enumerate() {
            let (left, right) = unit.split_last_chunk().expect("at least one block");
            tweak_hashes[i] = self.hash_tweak(tweak, left_size);
            let hash = tweak_hashes[i].wrapping_add(self.hash_message(left));
            before[i] = u128::from_le_bytes(*right).wrapping_add(hash).to_le_bytes();
        }
        let mut after = before;
        cipher.apply(direction, after[..count].as_flattened_mut());
        let c_m = if direction == Direction::Encrypt { &after } else { &before };

        for (i, (unit, _)) in units.each().enumerate() {
            // A whole sector fills the stream cipher's batches. Its last block is overwritten.
            self.stream.apply(&self.stream_key, &c_m[i], unit);
            let (left, right) = unit.split_at_mut(left_size);
            let hash = tweak_hashes[i].wrapping_add(self.hash_message(left));
            right.copy_from_slice(&u128::from_le_bytes(after[i]).wrapping_sub(hash).to_le_bytes());
        }
    }

    fn hash_tweak(&self, tweak: &[u8], message_size: usize) -> u128 {
        let mut hash = Poly1305::new(&self.tweak_hash);
        hash.update(&(8 * message_size as u128).to_le_bytes());
        hash.update(tweak);
        hash.finish()
    }

    fn hash_message(&self, message: &[u8]) -> u128 {
        let mut hash = Poly1305::new(&self.message_hash);
        for chunk in message.chunks(nh::CHUNK) {
            hash.update(nh::nh(&self.nh, chunk).as_flattened());
        }
        hash.finish()
    }
}
