use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::{function, load};
use crate::{Entrant, Job};

type Handle = *mut c_void;

const MODE_XTS: c_int = 13;
const DISABLE_HARDWARE_FEATURE: c_int = 63;

static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| load("libgcrypt", &["libgcrypt.so.20"]));

/// Makes libgcrypt run as if the CPU lacked `feature`. Call it before anything else here.
pub fn hide_from_libgcrypt(feature: &CStr) {
    let Some(library) = LIBRARY.as_ref() else { return };
    // SAFETY: the signature is the header's, and this command takes a name and a null pointer.
    unsafe {
        let control = function!(library, gcry_control(c_int, ...) -> c_uint);
        control(DISABLE_HARDWARE_FEATURE, feature.as_ptr(), null::<c_void>());
    }
}

/// Such as `libgcrypt 1.10.1`. Asking for it is also how the library is initialised.
pub fn libgcrypt_version() -> Option<String> {
    let library = LIBRARY.as_ref()?;
    // SAFETY: the signature is the header's, and the result is a static string.
    let number = unsafe {
        let version = function!(library, gcry_check_version(*const c_char) -> *const c_char);
        CStr::from_ptr(version(null()))
    };
    Some(format!("libgcrypt {}", number.to_string_lossy()))
}

/// libgcrypt's XTS over a cipher such as `AES256`. It counts sectors itself, so the tweak is set
/// once for a run.
pub fn libgcrypt(cipher: &CStr, job: Job) -> Option<Entrant> {
    libgcrypt_version()?;
    let library = LIBRARY.as_ref()?;
    let key = job.key();
    // SAFETY: the signatures are the header's, the handle is never closed, and every pointer
    // comes with its length. A null input means "in place".
    unsafe {
        let open =
            function!(library, gcry_cipher_open(*mut Handle, c_int, c_int, c_uint) -> c_uint);
        let set_key = function!(library, gcry_cipher_setkey(Handle, *const u8, usize) -> c_uint);
        let set_iv = function!(library, gcry_cipher_setiv(Handle, *const u8, usize) -> c_uint);
        let process = if job.encrypts() {
            function!(
                library,
                gcry_cipher_encrypt(Handle, *mut u8, usize, *const u8, usize) -> c_uint
            )
        } else {
            function!(
                library,
                gcry_cipher_decrypt(Handle, *mut u8, usize, *const u8, usize) -> c_uint
            )
        };
        let by_name = function!(library, gcry_cipher_map_name(*const c_char) -> c_int);

        let mut handle = null_mut();
        assert_eq!(open(&mut handle, by_name(cipher.as_ptr()), MODE_XTS, 0), 0);
        assert_eq!(set_key(handle, key.as_ptr(), key.len()), 0);
        Some(Entrant::new("libgcrypt", move |data| {
            assert_eq!(set_iv(handle, [0; 16].as_ptr(), 16), 0);
            for sector in data.chunks_exact_mut(job.unit_size) {
                assert_eq!(process(handle, sector.as_mut_ptr(), sector.len(), null(), 0), 0);
            }
        }))
    }
}
