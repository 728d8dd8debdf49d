//! The `sectorlock` program: it turns arguments into library calls, and results into words.

#[cfg(sectorlock_fuzzing)]
compile_error!(
    "`--cfg sectorlock_fuzzing` weakens keys and checksums, so it is not for the program"
);

#[forbid(unsafe_code)]
mod arguments;
#[forbid(unsafe_code)]
mod cli;
#[forbid(unsafe_code)]
mod commands;
#[forbid(unsafe_code)]
mod failure;
#[forbid(unsafe_code)]
mod flags;
#[forbid(unsafe_code)]
mod given;
mod heap;
#[forbid(unsafe_code)]
mod json;
#[forbid(unsafe_code)]
mod keys;
#[forbid(unsafe_code)]
mod mount;
#[forbid(unsafe_code)]
mod output;
#[forbid(unsafe_code)]
mod passphrase;
#[forbid(unsafe_code)]
mod progress;
#[forbid(unsafe_code)]
mod signals;
#[forbid(unsafe_code)]
mod start;
#[forbid(unsafe_code)]
mod stdio;
#[forbid(unsafe_code)]
mod terminal;
#[forbid(unsafe_code)]
mod units;
#[forbid(unsafe_code)]
mod unlock;

fn main() -> std::process::ExitCode {
    heap::share_between_threads();
    start::run()
}
