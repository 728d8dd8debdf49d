//! Narrow-block modes other than XTS: a changed ciphertext bit garbles only a block or two.
//!
//! They are here to open old volumes and for comparison. For new data, choose
//! [`xts`](crate::xts) or a [`wide`](crate::wide) mode.

mod cbc;
mod cfb;
mod ecb;
#[cfg(feature = "lrw")]
mod lrw;
mod plumb;
mod xex;

pub use cbc::Cbc;
pub use cfb::Cfb;
pub use ecb::Ecb;
#[cfg(feature = "lrw")]
pub use lrw::{BitOrder, Lrw};
pub use plumb::PlumbCbc;
pub use xex::Xex;
