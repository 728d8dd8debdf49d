//! The `sectorlock` program: it turns arguments into library calls, and results into words.

mod cli;
mod commands;
mod failure;
mod foreign;
mod given;
mod integrity;
mod json;
mod keys;
mod layout;
mod make;
mod mount;
mod open;
mod output;
mod passphrase;
mod progress;
mod start;
mod stdio;
mod terminal;
mod units;

fn main() -> std::process::ExitCode {
    start::run(mount::rewrite_fstab_arguments(std::env::args_os().collect()))
}
