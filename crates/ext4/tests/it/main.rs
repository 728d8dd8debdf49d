//! The filesystem against e2fsprogs, a model, and a device that loses power.

mod format;
mod image;
