use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A path inside a container, given as text, as a [`Path`] or as bytes. On every host, only `/`
/// separates its names.
pub trait AsPath {
    /// The path as the filesystem stores it.
    fn path_bytes(&self) -> &[u8];
}

macro_rules! as_path {
    ($($type:ty),+ => $bytes:expr) => {$(
        impl AsPath for $type {
            fn path_bytes(&self) -> &[u8] {
                $bytes(self)
            }
        }
    )+};
}

as_path!(str, String, [u8], Vec<u8> => AsRef::<[u8]>::as_ref);
as_path!(Path, PathBuf, OsStr, OsString => os_bytes);

fn os_bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_encoded_bytes()
}

impl<const N: usize> AsPath for [u8; N] {
    fn path_bytes(&self) -> &[u8] {
        self
    }
}

impl<T: AsPath + ?Sized> AsPath for &T {
    fn path_bytes(&self) -> &[u8] {
        T::path_bytes(self)
    }
}

impl<T: AsPath + ?Sized> AsPath for Box<T> {
    fn path_bytes(&self) -> &[u8] {
        T::path_bytes(self)
    }
}

impl<T: AsPath + ToOwned + ?Sized> AsPath for Cow<'_, T> {
    fn path_bytes(&self) -> &[u8] {
        T::path_bytes(self)
    }
}
