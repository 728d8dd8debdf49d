//! `completions` and `man`, both generated from the argument definitions.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::failure::Result;
use crate::terminal::print_bytes;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  sectorlock completions bash > ~/.local/share/bash-completion/completions/sectorlock")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sectorlock", &mut script);
        print_bytes(&script)
    }
}

/// Print the manual page, which covers every command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sectorlock man | man -l -")]
pub(crate) struct Man {}

type Section = fn(&clap_mangen::Man, &mut dyn Write) -> io::Result<()>;

impl Man {
    pub(crate) fn run(self) -> Result<()> {
        use clap_mangen::Man as Page;

        let program = Cli::command();
        let opening: [Section; 3] =
            [Page::render_title, Page::render_name_section, Page::render_synopsis_section];
        let mut page = render(&program, &opening)?;
        page += &format!(".SH DESCRIPTION\n{}", verbatim_notes(&program));
        for command in leaf_commands() {
            let sections: [Section; 3] = [
                Page::render_synopsis_section,
                Page::render_description_section,
                Page::render_options_section,
            ];
            let name = command.get_bin_name().unwrap_or_default().to_uppercase();
            let body = render(&command, &sections)?.replace("\n.SH ", "\n.SS ");
            page += &format!(".SH \"{name}\"\n{body}{}", verbatim_notes(&command));
        }
        print_bytes(page.as_bytes())
    }
}

fn render(command: &Command, sections: &[Section]) -> io::Result<String> {
    let page = clap_mangen::Man::new(command.clone());
    let mut roff = Vec::new();
    sections.iter().try_for_each(|section| section(&page, &mut roff))?;
    Ok(String::from_utf8_lossy(&roff).into_owned())
}

/// What follows the flags in `--help`, with its lines kept as they are.
fn verbatim_notes(command: &Command) -> String {
    let notes = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let escaped = notes.replace('\\', r"\e").replace('-', r"\-");
    let lines: String = escaped.lines().map(|line| format!("\\&{line}\n")).collect();
    format!(".PP\n.nf\n{lines}.fi\n")
}

/// Every command that can be run, such as `create` and `key add`.
pub(crate) fn leaf_commands() -> Vec<Command> {
    fn collect(command: &Command, leaves: &mut Vec<Command>) {
        if !command.has_subcommands() {
            leaves.push(command.clone());
        }
        let shown = command.get_subcommands().filter(|below| !below.is_hide_set());
        shown.for_each(|below| collect(below, leaves));
    }

    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let mut leaves = Vec::new();
    collect(&program, &mut leaves);
    leaves
}
