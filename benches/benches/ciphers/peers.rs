//! OpenSSL's AEADs and SHA-256, and libgcrypt's XTS over other ciphers. Keys are expanded once.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;
use sectorlock_modes::Direction;

use crate::{SECTOR, Work};

type Handle = *mut c_void;

const EVP_CTRL_AEAD_GET_TAG: c_int = 0x10;
const EVP_CTRL_AEAD_SET_TAG: c_int = 0x11;
const GCRY_CIPHER_MODE_XTS: c_int = 13;
pub(crate) const GCRY_CIPHER_TWOFISH: c_int = 10;
pub(crate) const GCRY_CIPHER_SERPENT256: c_int = 306;

static OPENSSL: LazyLock<Option<Library>> =
    LazyLock::new(|| load(&["libcrypto.so.4", "libcrypto.so.3"]));
static LIBGCRYPT: LazyLock<Option<Library>> = LazyLock::new(|| load(&["libgcrypt.so.20"]));

fn load(files: &[&str]) -> Option<Library> {
    // SAFETY: these are the system's own libraries, whose initialisers ask nothing of us.
    files.iter().find_map(|file| unsafe { Library::new(*file) }.ok())
}

/// Looks up a C function. The signature must be the one in its header.
macro_rules! function {
    ($library:expr, $name:ident($($argument:tt)*) -> $result:ty) => {
        *$library
            .get::<unsafe extern "C" fn($($argument)*) -> $result>(stringify!($name))
            .expect(stringify!($name))
    };
}

/// Seals or opens as dm-crypt does. `tags` has a tag of 16 bytes and an IV of 12 for each sector.
/// Sealing uses those IVs again, so it is spared the cost of drawing new ones.
pub(crate) fn openssl_aead(
    name: &CStr,
    key: &[u8; 32],
    direction: Direction,
    mut tags: Vec<u8>,
) -> Option<Work> {
    let library = OPENSSL.as_ref()?;
    let seals = direction == Direction::Encrypt;
    // SAFETY: the signatures are the header's, and the context is never freed. The lengths of the
    // key and the IV are checked against the cipher's, and every other pointer has its length.
    unsafe {
        let init = function!(
            library,
            EVP_CipherInit_ex(Handle, Handle, Handle, *const u8, *const u8, c_int) -> c_int
        );
        let update = function!(
            library,
            EVP_CipherUpdate(Handle, *mut u8, *mut c_int, *const u8, c_int) -> c_int
        );
        let finish = function!(library, EVP_CipherFinal_ex(Handle, *mut u8, *mut c_int) -> c_int);
        let control =
            function!(library, EVP_CIPHER_CTX_ctrl(Handle, c_int, c_int, *mut u8) -> c_int);

        let cipher =
            function!(library, EVP_get_cipherbyname(*const c_char) -> Handle)(name.as_ptr());
        let context = function!(library, EVP_CIPHER_CTX_new() -> Handle)();
        assert!(!cipher.is_null() && !context.is_null(), "OpenSSL has no {name:?}");
        assert_eq!(function!(library, EVP_CIPHER_get_key_length(Handle) -> c_int)(cipher), 32);
        assert_eq!(function!(library, EVP_CIPHER_get_iv_length(Handle) -> c_int)(cipher), 12);
        assert_eq!(init(context, cipher, null_mut(), key.as_ptr(), null(), seals.into()), 1);

        Some(Box::new(move |input, data| {
            let sectors = input.chunks_exact(SECTOR).zip(data.chunks_exact_mut(SECTOR));
            for (((input, sector), tag), number) in
                sectors.zip(tags.chunks_exact_mut(28)).zip((0_u64..).step_by(SECTOR / 512))
            {
                let (mut extra, length) = ([0; 20], &mut 0);
                extra[..8].copy_from_slice(&number.to_le_bytes());
                extra[8..].copy_from_slice(&tag[16..]);
                let (to, tag) = (sector.as_mut_ptr(), tag.as_mut_ptr());
                let from = if seals { input.as_ptr() } else { to };
                assert_eq!(
                    init(context, null_mut(), null_mut(), null(), extra[8..].as_ptr(), -1),
                    1
                );
                assert_eq!(update(context, null_mut(), length, extra.as_ptr(), 20), 1);
                assert_eq!(update(context, to, length, from, SECTOR as c_int), 1);
                assert!(seals || control(context, EVP_CTRL_AEAD_SET_TAG, 16, tag) == 1);
                assert_eq!(finish(context, to, length), 1);
                assert!(!seals || control(context, EVP_CTRL_AEAD_GET_TAG, 16, tag) == 1);
            }
        }))
    }
}

/// Hashes each sector, and does nothing else.
pub(crate) fn openssl_sha256() -> Option<Work> {
    let library = OPENSSL.as_ref()?;
    // SAFETY: the signatures are the header's, the context is never freed, and a digest has room.
    unsafe {
        let init = function!(library, EVP_DigestInit_ex(Handle, Handle, Handle) -> c_int);
        let update = function!(library, EVP_DigestUpdate(Handle, *const u8, usize) -> c_int);
        let finish = function!(library, EVP_DigestFinal_ex(Handle, *mut u8, *mut c_uint) -> c_int);
        let fetch =
            function!(library, EVP_MD_fetch(Handle, *const c_char, *const c_char) -> Handle);
        let hash = fetch(null_mut(), c"SHA256".as_ptr(), null());
        let context = function!(library, EVP_MD_CTX_new() -> Handle)();
        assert!(!hash.is_null() && !context.is_null());
        Some(Box::new(move |_, data| {
            for sector in data.chunks_exact(SECTOR) {
                assert_eq!(init(context, hash, null_mut()), 1);
                assert_eq!(update(context, sector.as_ptr(), SECTOR), 1);
                assert_eq!(finish(context, [0; 32].as_mut_ptr(), null_mut()), 1);
            }
        }))
    }
}

/// XTS in place. libgcrypt counts sectors itself, so the tweak is set once for a run.
pub(crate) fn libgcrypt_xts(cipher: c_int, key: &[u8], direction: Direction) -> Option<Work> {
    let library = LIBGCRYPT.as_ref()?;
    // SAFETY: the signatures are the header's, the handle is never closed, and every pointer comes
    // with its length. A null input means "in place".
    unsafe {
        let open =
            function!(library, gcry_cipher_open(*mut Handle, c_int, c_int, c_uint) -> c_uint);
        let set_key = function!(library, gcry_cipher_setkey(Handle, *const u8, usize) -> c_uint);
        let set_iv = function!(library, gcry_cipher_setiv(Handle, *const u8, usize) -> c_uint);
        let process = match direction {
            Direction::Encrypt => function!(
                library,
                gcry_cipher_encrypt(Handle, *mut u8, usize, *const u8, usize) -> c_uint
            ),
            Direction::Decrypt => function!(
                library,
                gcry_cipher_decrypt(Handle, *mut u8, usize, *const u8, usize) -> c_uint
            ),
        };
        // This is how the library is initialised.
        function!(library, gcry_check_version(*const c_char) -> *const c_char)(null());
        let mut handle = null_mut();
        assert_eq!(open(&mut handle, cipher, GCRY_CIPHER_MODE_XTS, 0), 0);
        assert_eq!(set_key(handle, key.as_ptr(), key.len()), 0);
        Some(Box::new(move |_, data| {
            assert_eq!(set_iv(handle, [0; 16].as_ptr(), 16), 0);
            for sector in data.chunks_exact_mut(SECTOR) {
                assert_eq!(process(handle, sector.as_mut_ptr(), SECTOR, null(), 0), 0);
            }
        }))
    }
}
