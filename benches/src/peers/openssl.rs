use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::{function, load};
use crate::{Entrant, Job};

type Handle = *mut c_void;
type Init = unsafe extern "C" fn(Handle, Handle, Handle, *const u8, *const u8, c_int) -> c_int;

const CTRL_AEAD_GET_TAG: c_int = 0x10;
const CTRL_AEAD_SET_TAG: c_int = 0x11;

static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| load("OpenSSL", &["libcrypto.so.4", "libcrypto.so.3"]));

/// Such as `OpenSSL 3.0.22 25 Aug 2026`.
pub fn openssl_version() -> Option<String> {
    let library = LIBRARY.as_ref()?;
    // SAFETY: the signature is the header's, and the result is a static string.
    let text =
        unsafe { CStr::from_ptr(function!(library, OpenSSL_version(c_int) -> *const c_char)(0)) };
    Some(text.to_string_lossy().into_owned())
}

/// A context with its key expanded, which is never freed, and the function that gives it an IV.
fn keyed(
    library: &Library,
    algorithm: &str,
    key: &[u8],
    iv_size: c_int,
    job: Job,
) -> (Handle, Init) {
    let algorithm = CString::new(algorithm).expect("a name with no NUL");
    // SAFETY: the signatures are the header's. The key and IV lengths are checked against the
    // cipher's, and no cipher here has an IV of more than 16 bytes.
    unsafe {
        let by_name = function!(library, EVP_get_cipherbyname(*const c_char) -> Handle);
        let key_length = function!(library, EVP_CIPHER_get_key_length(Handle) -> c_int);
        let iv_length = function!(library, EVP_CIPHER_get_iv_length(Handle) -> c_int);
        let init = *library.get::<Init>("EVP_CipherInit_ex").expect("EVP_CipherInit_ex");

        let cipher = by_name(algorithm.as_ptr());
        assert!(!cipher.is_null(), "OpenSSL has no {algorithm:?}");
        assert_eq!((key_length(cipher) as usize, iv_length(cipher)), (key.len(), iv_size));
        let context = function!(library, EVP_CIPHER_CTX_new() -> Handle)();
        assert!(!context.is_null());
        let (none, encrypts) = (null_mut(), job.encrypts().into());
        assert_eq!(init(context, cipher, none, key.as_ptr(), [0; 16].as_ptr(), encrypts), 1);
        (context, init)
    }
}

/// A cipher with a 16-byte IV, such as `AES-256-XTS`, with each sector's number as its IV.
///
/// The IV is written straight into the context where OpenSSL allows it, because setting it through
/// `EVP_CipherInit_ex` costs as much as a small sector.
pub fn openssl(algorithm: &str, key: &[u8], job: Job) -> Option<Entrant> {
    let library = LIBRARY.as_ref()?;
    let ((context, init), none) = (keyed(library, algorithm, key, 16, job), null_mut());
    // SAFETY: the signatures are the header's, and each call is given a sector and its length.
    unsafe {
        let process = function!(library, EVP_Cipher(Handle, *mut u8, *const u8, c_uint) -> c_int);
        let iv_slot = library
            .get::<unsafe extern "C" fn(Handle) -> *mut [u8; 16]>("EVP_CIPHER_CTX_iv_noconst")
            .map_or(null_mut(), |find| find(context));

        Some(Entrant::new("OpenSSL", move |data| {
            for (sector, number) in data.chunks_exact_mut(job.unit_size).zip(0u128..) {
                let iv = number.to_le_bytes();
                match iv_slot.as_mut() {
                    Some(slot) => *slot = iv,
                    None => assert_eq!(init(context, none, none, none.cast(), iv.as_ptr(), -1), 1),
                }
                let bytes = sector.as_mut_ptr();
                assert!(process(context, bytes, bytes, sector.len() as c_uint) > 0);
            }
        }))
    }
}

/// Seals from one buffer into another, or opens the second in place, as dm-crypt does.
///
/// `tags` has a tag of 16 bytes and an IV of 12 for each sector. Sealing uses those IVs again, so it
/// is spared the cost of drawing new ones.
pub fn openssl_aead(
    algorithm: &str,
    key: &[u8],
    job: Job,
    mut tags: Vec<u8>,
) -> Option<impl FnMut(&[u8], &mut [u8]) + use<>> {
    let library = LIBRARY.as_ref()?;
    let ((context, init), none) = (keyed(library, algorithm, key, 12, job), null_mut());
    let (seals, size) = (job.encrypts(), job.unit_size);
    // SAFETY: the signatures are the header's, and every pointer but the IV comes with its length.
    unsafe {
        let update = function!(
            library,
            EVP_CipherUpdate(Handle, *mut u8, *mut c_int, *const u8, c_int) -> c_int
        );
        let finish = function!(library, EVP_CipherFinal_ex(Handle, *mut u8, *mut c_int) -> c_int);
        let control =
            function!(library, EVP_CIPHER_CTX_ctrl(Handle, c_int, c_int, *mut u8) -> c_int);

        Some(move |input: &[u8], data: &mut [u8]| {
            let sectors = input.chunks_exact(size).zip(data.chunks_exact_mut(size));
            for (((input, sector), tag), number) in
                sectors.zip(tags.chunks_exact_mut(28)).zip((0_u64..).step_by(size / 512))
            {
                let (mut extra, length) = ([0; 20], &mut 0);
                extra[..8].copy_from_slice(&number.to_le_bytes());
                extra[8..].copy_from_slice(&tag[16..]);
                let (to, tag) = (sector.as_mut_ptr(), tag.as_mut_ptr());
                let from = if seals { input.as_ptr() } else { to };
                assert_eq!(init(context, none, none, null(), extra[8..].as_ptr(), -1), 1);
                assert_eq!(update(context, null_mut(), length, extra.as_ptr(), 20), 1);
                assert_eq!(update(context, to, length, from, size as c_int), 1);
                assert!(seals || control(context, CTRL_AEAD_SET_TAG, 16, tag) == 1);
                assert_eq!(finish(context, to, length), 1);
                assert!(!seals || control(context, CTRL_AEAD_GET_TAG, 16, tag) == 1);
            }
        })
    }
}

/// Hashes each sector, and does nothing else.
pub fn openssl_sha256(sector_size: usize) -> Option<Entrant> {
    let library = LIBRARY.as_ref()?;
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
        Some(Entrant::new("OpenSSL", move |data| {
            for sector in data.chunks_exact(sector_size) {
                assert_eq!(init(context, hash, null_mut()), 1);
                assert_eq!(update(context, sector.as_ptr(), sector_size), 1);
                assert_eq!(finish(context, [0; 32].as_mut_ptr(), null_mut()), 1);
            }
        }))
    }
}
