//! The C libraries that we are compared with, each called in its own fastest way.
//!
//! A function gives `None`, and says so once, if its library is missing.
#![allow(unsafe_code)]

#[cfg(feature = "aws-lc")]
mod aws_lc;
mod libgcrypt;
mod openssl;
mod versions;

#[cfg(feature = "aws-lc")]
pub use aws_lc::{aws_lc, aws_lc_version};
pub use libgcrypt::{hide_from_libgcrypt, libgcrypt, libgcrypt_version};
use libloading::Library;
pub use openssl::{openssl, openssl_aead, openssl_sha256, openssl_version};
pub use versions::{flagged, versions};

/// Stands in for aws-lc when it is not compiled.
#[cfg(not(feature = "aws-lc"))]
pub fn aws_lc(_: crate::Job) -> Option<crate::Entrant> {
    static SAID: std::sync::Once = std::sync::Once::new();
    SAID.call_once(|| eprintln!("SKIPPED aws-lc: build with `--features aws-lc`"));
    None
}

/// Nothing, when aws-lc is not compiled.
#[cfg(not(feature = "aws-lc"))]
pub fn aws_lc_version() -> Option<String> {
    None
}

/// The first of `files` that loads, from where `scripts/install-peers` puts it or else the system.
fn load(name: &str, files: &[&str]) -> Option<Library> {
    let folders = [concat!(env!("CARGO_MANIFEST_DIR"), "/../target/peers/lib/"), ""];
    let mut paths =
        folders.iter().flat_map(|folder| files.iter().map(move |file| format!("{folder}{file}")));
    // SAFETY: these libraries' initialisers ask nothing of us.
    let library = paths.find_map(|path| unsafe { Library::new(path) }.ok());
    if library.is_none() {
        eprintln!("SKIPPED {name}: {} is not installed", files.join(" or "));
    }
    library
}

/// Looks up a C function in a `&'static Library`. The signature must be the one in its header.
macro_rules! function {
    ($library:expr, $name:ident($($argument:tt)*) $(-> $result:ty)?) => {
        *$library
            .get::<unsafe extern "C" fn($($argument)*) $(-> $result)?>(stringify!($name))
            .expect(stringify!($name))
    };
}
use function;
