//! Words for people. Results go to standard output and the rest to standard error.
//!
//! `println!` is not used anywhere, because it panics when the reader has gone.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

pub(crate) use sectorlock_container::text::{escape, is_control, shown};

use crate::failure::{Failure, Result};

/// Writes one line of results.
pub(crate) fn print(text: impl Display) -> Result<()> {
    print_bytes(format!("{text}\n").as_bytes())
}

pub(crate) fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    written.map_err(|error| Failure::of_stream(error).about("standard output"))
}

/// Writes a message. Control characters in it are escaped, whoever supplied them.
pub(crate) fn note(text: impl Display) {
    let mut line = String::new();
    for character in format!("{text}\n").chars() {
        if character != '\n' && is_control(character) {
            line += &escape(character.to_string());
        } else {
            line.push(character);
        }
    }
    let _ = io::stderr().write_all(line.as_bytes());
}

pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// A [`note`] that only a person needs, so that a script which succeeds stays silent.
pub(crate) fn advise(text: impl Display) {
    if io::stderr().is_terminal() {
        note(text);
    }
}

/// `path` as one word of a command that the user may paste into a shell.
pub(crate) fn quoted(path: &Path) -> String {
    let mut text = shown(path);
    if text.starts_with('-') {
        text.insert_str(0, "./");
    }
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-+:,@".contains(c)) {
        text
    } else if text.contains(['\\', '\'']) {
        format!("$'{}'", text.replace('\'', "\\'"))
    } else {
        format!("'{text}'")
    }
}

/// Prints aligned columns under `header`, if there is one. The cells are already escaped.
pub(crate) fn print_table(header: &[&str], rows: &[Vec<String>]) -> Result<()> {
    let header: Vec<String> = header.iter().map(|&title| title.to_owned()).collect();
    let lines = || std::iter::once(&header).chain(rows).filter(|row| !row.is_empty());
    let mut widths = Vec::new();
    for row in lines() {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in lines() {
        let mut line = String::new();
        for (cell, &width) in row.iter().zip(&widths) {
            line.push_str(cell);
            line.extend(std::iter::repeat_n(' ', width - cell.chars().count() + 2));
        }
        let _ = writeln!(text, "{}", line.trim_end());
    }
    print_bytes(text.as_bytes())
}

/// Prints a `Name:  value` line for each field.
pub(crate) fn print_fields(fields: &[(&str, String)]) -> Result<()> {
    let row = |(name, value): &(&str, String)| vec![format!("{name}:"), value.clone()];
    print_table(&[], &fields.iter().map(row).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_makes_one_word() {
        for (path, word) in [
            ("a/b.img", "a/b.img"),
            ("-x", "./-x"),
            ("my $vault", "'my $vault'"),
            ("it's\n", r"$'it\'s\n'"),
        ] {
            assert_eq!(quoted(Path::new(path)), word);
        }
    }
}
