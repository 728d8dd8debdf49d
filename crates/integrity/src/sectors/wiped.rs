//! Wiping a value whose type cannot wipe itself.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Deref;

use zeroize::Zeroize;

/// A value whose every byte is zeroed on drop.
///
/// That includes padding and the unused part of an enum, which hold whatever lay on the stack when
/// the value was made, and so can hold the key.
pub(super) struct Wiped<T>(MaybeUninit<T>);

impl<T> Wiped<T> {
    pub(super) fn new(value: T) -> Self {
        Self(MaybeUninit::new(value))
    }
}

impl<T> Deref for Wiped<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `new` put a value there, and only `drop` ends it.
        unsafe { self.0.assume_init_ref() }
    }
}

impl<T> Drop for Wiped<T> {
    fn drop(&mut self) {
        // SAFETY: `new` put a value there, and nothing reads it after this.
        unsafe { self.0.assume_init_drop() };
        // Zeroizing a slice writes bytes, where zeroizing one value may skip its padding.
        std::slice::from_mut(&mut self.0).zeroize();
    }
}
