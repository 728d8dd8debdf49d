//! Runs of sectors across rayon threads.
#![forbid(unsafe_code)]

mod parallel;

pub use parallel::Parallel;
