//! The JBD2 journal, through which all metadata reaches the device.

mod log;
pub(crate) mod overlay;
mod records;
pub(crate) mod scan;
pub(crate) mod writer;

pub(crate) use log::Log;
