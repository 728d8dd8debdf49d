//! The `status` command.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sectorlock_mount::table::{self, Entry};
use serde_json::{Value, json};

use super::lookup;
use crate::control::{Daemon, Report};
use crate::failure::Result;
use crate::json;
use crate::terminal::{advise, print_table, shown, warn};

const EXAMPLES: &str = "\
Examples:
  sectorlock status
  sectorlock status vault --json";

/// List what is mounted where
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Status {
    /// Only this folder or container. The exit code is 4 if it is not mounted
    #[arg(value_name = "DIR|FILE")]
    name: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(crate) fn run(self) -> Result<()> {
        let entries = self.name.as_deref().map_or_else(table::read, lookup::find)?;
        if let Some(name) = self.name.filter(|_| entries.is_empty()) {
            return Err(lookup::not_mounted(&name));
        }
        let daemons = Daemon::of_each(&entries);
        let mounts: Vec<_> = entries.into_iter().zip(daemons).map(Mounted::inspect).collect();
        if self.json {
            return json::print(&mounts.iter().map(Mounted::to_json).collect());
        }
        if mounts.is_empty() {
            advise("nothing is mounted");
            return Ok(());
        }
        let rows: Vec<_> = mounts.iter().map(Mounted::to_row).collect();
        print_table(&["CONTAINER", "FOLDER", "PID", "STATE"], &rows)?;
        for mounted in &mounts {
            let problems = mounted.report.iter().flat_map(|report| &report.problems);
            problems.for_each(|text| warn(format_args!("{}: {text}", shown(&mounted.entry.point))));
        }
        Ok(())
    }
}

struct Mounted {
    entry: Entry,
    /// Missing for a dead mount, and for another user's.
    report: Option<Report>,
    dead: bool,
}

impl Mounted {
    fn inspect((entry, daemon): (Entry, Option<Daemon>)) -> Self {
        let report = daemon.map(|daemon| daemon.report);
        Self { dead: report.is_none() && entry.is_ours() && entry.is_dead(), entry, report }
    }

    fn file(&self) -> &Path {
        self.report.as_ref().map_or(Path::new(&self.entry.source), |report| &report.file)
    }

    fn failure(&self) -> Option<&str> {
        self.report.as_ref()?.failure.as_deref()
    }

    fn loss(&self) -> Option<&str> {
        self.report.as_ref()?.loss.as_deref()
    }

    fn is_read_only(&self) -> bool {
        self.entry.is_read_only() || self.failure().is_some()
    }

    fn state(&self) -> &'static str {
        match (self.dead, self.is_read_only()) {
            (true, _) => "dead",
            (_, true) => "read-only",
            _ => "read-write",
        }
    }

    fn to_row(&self) -> Vec<String> {
        let report = self.report.as_ref();
        let mut state = self.state().to_owned();
        if report.is_some_and(|report| report.raw) {
            state += ", raw";
        }
        if let Some(failure) = self.failure() {
            state += &format!(": {}", crate::terminal::escape(failure));
        } else if let Some(loss) = self.loss() {
            state += &format!(", data was lost: {}", crate::terminal::escape(loss));
        }
        let pid = report.map_or("-".to_owned(), |report| report.pid.to_string());
        vec![shown(self.file()), shown(&self.entry.point), pid, state]
    }

    fn to_json(&self) -> Value {
        let report = self.report.as_ref();
        let mut object = json!({
            "state": self.state(),
            "uid": self.entry.owner(),
            "pid": report.map(|report| report.pid),
            "raw": report.map(|report| report.raw),
            "idle_seconds": report.and_then(|report| report.idle_seconds),
            "failure": self.failure().or(self.loss()),
            "problems": report.map_or(&[][..], |report| &report.problems),
        });
        json::insert_name(&mut object, "container", self.file().as_os_str().as_bytes());
        json::insert_name(&mut object, "mount_point", self.entry.point.as_os_str().as_bytes());
        object
    }
}
