//! XTS on every kernel, against published vectors and the `xts-mode` crate.

mod compat;
mod kernels;
mod reference;
mod refusals;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod registers;
mod vectors;

use sectorlock_modes::xts::{Kernel, XtsAes};

/// `key` on each kernel that this CPU has.
fn on_every_kernel(key: &[u8]) -> impl Iterator<Item = XtsAes> {
    Kernel::available().map(move |kernel| {
        XtsAes::builder().with_equal_halves(true).with_kernel(kernel).build(key).unwrap()
    })
}
