//! The `sectorlock` program: it turns arguments into library calls, and results into words.
#![forbid(unsafe_code)]

#[cfg(sectorlock_fuzzing)]
compile_error!(
    "`--cfg sectorlock_fuzzing` weakens keys and checksums, so it is not for the program"
);

mod arguments;
mod cli;
mod commands;
mod control;
mod failure;
mod flags;
mod json;
mod keys;
mod make;
mod mount;
mod open;
mod output;
mod passphrase;
mod progress;
mod request;
mod signals;
mod start;
mod stdio;
mod terminal;
mod units;

#[doc(hidden)]
pub use start::run;
