//! `completions`, generated from the argument definitions.

use clap::Command;
use clap_complete::Shell;

use crate::failure::Result;
use crate::terminal::print_bytes;

/// Print a script that completes commands and flags in a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  sectorlock completions bash > ~/.local/share/bash-completion/completions/sectorlock
  sectorlock completions zsh > ~/.zfunc/_sectorlock
  sectorlock completions fish > ~/.config/fish/completions/sectorlock.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut program: Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "sectorlock", &mut script);
        print_bytes(&script)
    }
}
