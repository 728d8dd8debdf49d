//! `ls`: the names in a container.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;

use sectorlock_container::fs::{FileKind, Metadata};
use sectorlock_container::{Access, Entry};
use serde_json::{Value, json};

use crate::failure::{About, Result};
use crate::json;
use crate::open::Opening;
use crate::terminal::{escape, print_bytes};
use crate::units::format_time;

/// List a folder in a container
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sectorlock ls vault.img\n  sectorlock ls -lR vault.img taxes")]
pub(crate) struct Ls {
    /// The folder or file to list
    #[arg(default_value = "/")]
    path: OsString,

    /// Show each one's mode, owner, size and time as well
    #[arg(long, short, conflicts_with = "json")]
    long: bool,

    /// List everything below the folder too
    #[arg(long, short = 'R')]
    recursive: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        let container = open.container(Access::ReadOnly)?;
        let path = self.path.as_bytes();
        let entries = if self.recursive { container.list_all(path) } else { container.list(path) };
        let entries = entries.about(open.file())?;
        if self.json {
            json::print(&entries.iter().map(to_json).collect())?;
            return container.verify_up_to_date().about(open.file());
        }
        // A pipe gets the exact bytes, so that a script can pass a name back to us.
        let on_terminal = io::stdout().is_terminal();
        let name = |bytes: &[u8]| if on_terminal { escape(bytes).into() } else { bytes.to_vec() };
        let widest = |cell: fn(&Metadata) -> String| {
            entries.iter().map(|entry| cell(&entry.metadata).len()).max().unwrap_or(0)
        };
        let widths = (widest(owner), widest(|metadata| metadata.size.to_string()));
        let mut text = Vec::new();
        for entry in &entries {
            if self.long {
                text.extend(details(&entry.metadata, widths).bytes());
            }
            text.extend(name(&entry.name));
            if let (true, Some(target)) = (self.long, &entry.target) {
                text.extend([&b" -> "[..], &name(target)].concat());
            }
            text.push(b'\n');
        }
        print_bytes(&text)?;
        container.verify_up_to_date().about(open.file())
    }
}

/// The columns of a long listing that come before the name.
fn details(metadata: &Metadata, (owner_width, size_width): (usize, usize)) -> String {
    let (mode, owner, size) = (mode(metadata), owner(metadata), metadata.size);
    let time = format_time(metadata.modified.seconds);
    format!("{mode} {owner:<owner_width$} {size:>size_width$} {time} ")
}

fn owner(metadata: &Metadata) -> String {
    format!("{}:{}", metadata.uid, metadata.gid)
}

/// As `ls -l` writes it, such as `drwxr-sr-x`.
fn mode(metadata: &Metadata) -> String {
    let permissions = unix_mode::to_string(metadata.mode.into());
    format!("{}{}", kind(metadata.kind).0, &permissions[1..])
}

fn kind(kind: FileKind) -> (char, &'static str) {
    match kind {
        FileKind::File => ('-', "file"),
        FileKind::Directory => ('d', "directory"),
        FileKind::Symlink => ('l', "symlink"),
        FileKind::Fifo => ('p', "fifo"),
        FileKind::Socket => ('s', "socket"),
        FileKind::CharDevice => ('c', "char-device"),
        FileKind::BlockDevice => ('b', "block-device"),
        _ => ('?', "other"),
    }
}

fn to_json(entry: &Entry) -> Value {
    let metadata = &entry.metadata;
    let mut object = json!({
        "type": kind(metadata.kind).1,
        "size": metadata.size,
        "mode": format!("{:04o}", metadata.mode),
        "uid": metadata.uid,
        "gid": metadata.gid,
        "links": metadata.links,
        "inode": metadata.id.0,
        "mtime": metadata.modified.seconds,
        "mtime_nanoseconds": metadata.modified.nanoseconds,
    });
    json::insert_name(&mut object, "name", &entry.name);
    if let Some(target) = &entry.target {
        json::insert_name(&mut object, "target", target);
    }
    object
}
