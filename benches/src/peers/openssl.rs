use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;

use super::{function, load};
use crate::{Entrant, Job};

type Handle = *mut c_void;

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

/// A cipher with a 16-byte IV, such as `AES-256-XTS`, with each sector's number as its IV.
///
/// The key is expanded once. The IV is written straight into the context where OpenSSL allows it,
/// because setting it through `EVP_CipherInit_ex` costs as much as a small sector.
pub fn openssl(algorithm: &str, key: &[u8], job: Job) -> Option<Entrant> {
    let library = LIBRARY.as_ref()?;
    let algorithm = CString::new(algorithm).expect("a name with no NUL");
    // SAFETY: the signatures are the header's. The key and IV lengths are checked against the
    // cipher's, the context is never freed, and each call is given a sector and its length.
    unsafe {
        let by_name = function!(library, EVP_get_cipherbyname(*const c_char) -> Handle);
        let key_length = function!(library, EVP_CIPHER_get_key_length(Handle) -> c_int);
        let iv_length = function!(library, EVP_CIPHER_get_iv_length(Handle) -> c_int);
        let init = function!(
            library,
            EVP_CipherInit_ex(Handle, Handle, Handle, *const u8, *const u8, c_int) -> c_int
        );
        let process = function!(library, EVP_Cipher(Handle, *mut u8, *const u8, c_uint) -> c_int);

        let cipher = by_name(algorithm.as_ptr());
        assert!(!cipher.is_null(), "OpenSSL has no {algorithm:?}");
        assert_eq!((key_length(cipher) as usize, iv_length(cipher)), (key.len(), 16));
        let context = function!(library, EVP_CIPHER_CTX_new() -> Handle)();
        assert!(!context.is_null());
        let (none, encrypts) = (null_mut(), job.encrypts().into());
        assert_eq!(init(context, cipher, none, key.as_ptr(), [0; 16].as_ptr(), encrypts), 1);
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
