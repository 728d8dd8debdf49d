//! The list of commands.

use crate::commands;
use crate::failure::Result;
use crate::mount;

const AFTER_HELP: &str = "\
Example:
  sectorlock create vault.img --size 1G --mount vault
  sectorlock unmount vault

Exit codes:
  0  success
  1  wrong usage
  2  wrong passphrase or key
  3  not enough memory
  4  missing, unrecognised or unsupported container
  5  in use, or exists already
  6  damaged data or failed authentication
  7  any other I/O error";

/// Keep a folder in one encrypted file that stock Linux can open, without root
#[derive(clap::Parser)]
#[command(name = "sectorlock", version, max_term_width = 100, after_help = AFTER_HELP)]
pub(crate) enum Cli {
    Create(commands::Create),
    Mount(mount::Mount),
    Unmount(mount::Unmount),
    Status(mount::Status),
    Info(commands::Info),
    Ls(commands::Ls),
    Cat(commands::Cat),
    Get(commands::Get),
    Put(commands::Put),
    Rm(commands::Rm),
    Decrypt(commands::Decrypt),
    Encrypt(commands::Encrypt),
    Convert(Box<commands::Convert>),
    Grow(commands::Grow),
    Check(commands::Check),
    /// Manage passphrases, recovery keys and key backups
    #[command(subcommand)]
    Key(crate::keys::KeyCommand),
    /// Back up or restore the LUKS header
    #[command(subcommand)]
    Header(crate::keys::HeaderCommand),
    Benchmark(commands::Benchmark),
    Completions(commands::Completions),
    Man(commands::Man),
}

impl Cli {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Create(command) => command.run(),
            Self::Mount(command) => command.run(),
            Self::Unmount(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Ls(command) => command.run(),
            Self::Cat(command) => command.run(),
            Self::Get(command) => command.run(),
            Self::Put(command) => command.run(),
            Self::Rm(command) => command.run(),
            Self::Decrypt(command) => command.run(),
            Self::Encrypt(command) => command.run(),
            Self::Convert(command) => command.run(),
            Self::Grow(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Key(command) => command.run(),
            Self::Header(command) => command.run(),
            Self::Benchmark(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}
