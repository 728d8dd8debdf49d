//! Random work on a filesystem, checked against a model and cut short by power failures.
#![forbid(unsafe_code)]
#![allow(clippy::missing_errors_doc, reason = "an error here is a test's finding, in words")]

mod model;
mod power_cut;
mod tree;
mod workload;

pub use power_cut::{Device, Provisioned, Recording, Stack, run_power_cuts, save_image};
pub use tree::{Entry, Tree, read_tree};
pub use workload::Workload;
