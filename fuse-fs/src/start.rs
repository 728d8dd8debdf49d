//! What happens before and after every command.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use sectorlock_container::volume;

use crate::cli::Cli;
use crate::failure::Exit;

/// Parses `arguments`, runs the command and reports its failure. Starts no thread before that.
pub(crate) fn run(arguments: Vec<OsString>) -> ExitCode {
    keep_memory_private();
    match Cli::try_parse_from(arguments) {
        Ok(command) => {
            command.run().map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
        }
        Err(error) => {
            let _ = error.print();
            // clap's own code for wrong usage, 2, means a wrong passphrase here.
            if error.use_stderr() { Exit::Usage.into() } else { ExitCode::SUCCESS }
        }
    }
}

fn keep_memory_private() {
    volume::forbid_core_dumps();
    // A core handler behind a pipe may ignore the size limit, but cannot ignore this.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::leaf_commands;

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        for command in leaf_commands() {
            let name = command.get_bin_name().unwrap();
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help
                .lines()
                .flat_map(|line| line.split(['|', '>', '<']))
                .map(str::trim)
                .filter(|part| part.starts_with(name))
                .collect();
            assert!(!examples.is_empty(), "{name} has no example");
            for example in examples {
                if let Err(error) = Cli::try_parse_from(example.split_whitespace()) {
                    panic!("{example}: {error}");
                }
            }
        }
    }
}
