//! The interface of the `xts-mode` crate.
