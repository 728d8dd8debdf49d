//! The `unmount` command.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sectorlock_mount::table::{self, Entry, Process, When};
use sectorlock_mount::{Error, MountPoint};

use super::lookup;
use crate::control::{self, Closed, Daemon, Report};
use crate::failure::{About, Exit, Failure, Result};
use crate::terminal::{escape, quoted, shown, warn};

const EXAMPLES: &str = "\
Examples:
  sectorlock unmount vault
  sectorlock unmount vault.img photos --force
  sectorlock unmount --all";

/// How many of the processes that keep a mount busy are named.
const MAX_NAMED: usize = 20;

/// Close mounts, and wait until their data is safe and their keys are gone
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, visible_alias = "umount")]
pub(crate) struct Unmount {
    /// The folders, or the containers
    #[arg(value_name = "DIR|FILE", required_unless_present = "all")]
    names: Vec<PathBuf>,

    /// Close all of your mounts; for root, everybody's
    #[arg(long, short = 'a', conflicts_with = "names")]
    all: bool,

    /// Go ahead although it is in use. What was written is kept, and open files stop working
    #[arg(long, short = 'f')]
    force: bool,
}

impl Unmount {
    /// One that fails keeps no other open. The exit code is the highest, so a loss always shows.
    pub(crate) fn run(self) -> Result<()> {
        let (table, force) = (table::read()?, self.force);
        let (mut jobs, mut failures) = (Vec::new(), Vec::new());
        for name in &self.names {
            match Job::find(name, force) {
                Ok(found) => jobs.extend(found),
                Err(failure) => failures.push(failure),
            }
        }
        for entry in table.iter().filter(|entry| self.all && entry.is_ours()) {
            let target = Target::Mount(entry.clone());
            jobs.push(Job { name: entry.point.clone(), target, force });
        }
        // The latest first, since it may lie on an earlier one, or have its container inside that.
        let age = |job: &Job| table.iter().position(|entry| Some(&*entry.device) == job.device());
        jobs.sort_by_key(|job| Reverse(age(job)));
        jobs.dedup_by(|a, b| a.device().is_some() && a.device() == b.device());
        // Our own working directory must not keep one busy.
        std::env::set_current_dir("/")?;
        failures.extend(jobs.iter().filter_map(|job| job.run().err()));
        failures.sort_by_key(|failure| failure.exit as u8);
        let worst = failures.pop();
        for failure in failures {
            failure.report();
        }
        worst.map_or(Ok(()), Err)
    }
}

/// One thing to close, and what the user called it.
struct Job {
    name: PathBuf,
    target: Target,
    force: bool,
}

enum Target {
    Mount(Entry),
    /// A container that has no mount in the table.
    Unlisted(PathBuf),
}

impl Job {
    fn find(name: &Path, force: bool) -> Result<Vec<Self>> {
        let path = MountPoint::new(name)?.path().to_owned();
        let job = |target| Self { name: name.to_owned(), target, force };
        let mut entries = lookup::find(&path)?;
        if entries.is_empty() {
            return Ok(vec![job(Target::Unlisted(path))]);
        }
        if entries.iter().any(Entry::is_ours) {
            entries.retain(Entry::is_ours);
        }
        let checked = |entry: Entry| {
            // Even the way to a stranger's folder may lead through a mount that never answers.
            if entry.is_ours() && entry.point != path && lookup::is_strangers(&entry, &path) {
                let cause = format!("{} was mounted by another user", shown(name));
                let hint =
                    format!("name the folder: `sectorlock unmount {}`", quoted(&entry.point));
                return Err(Failure::new(Exit::Io, cause).hint(hint));
            }
            Ok(job(Target::Mount(entry)))
        };
        entries.into_iter().map(checked).collect()
    }

    fn device(&self) -> Option<&str> {
        match &self.target {
            Target::Mount(entry) => Some(&entry.device),
            Target::Unlisted(_) => None,
        }
    }

    fn run(&self) -> Result<()> {
        match &self.target {
            // An earlier job may have uncovered it.
            Target::Mount(entry) if entry.covered => {
                let is_same = |now: &Entry| now.device == entry.device && now.point == entry.point;
                self.unmount(&table::read()?.into_iter().find(is_same).unwrap_or(entry.clone()))
            }
            Target::Mount(entry) => self.unmount(entry),
            Target::Unlisted(path) => self.close_unlisted(control::daemons_holding(path)),
        }
    }

    fn unmount(&self, entry: &Entry) -> Result<()> {
        let name = shown(&entry.point);
        if !entry.is_ours() {
            return Err(Failure::new(Exit::Io, format!("{name} was mounted by another user"))
                .hint("ask that user, or run this as root"));
        }
        if self.force {
            entry.sync_inside();
            for inner in entry.inside() {
                warn(format_args!("{} loses its container: unmount it", shown(&inner.point)));
            }
        }
        let Some(pending) = Daemon::of(entry).and_then(|daemon| daemon.prepare().ok()) else {
            return self.unmount_alone(entry);
        };
        self.detach(entry)?;
        conclude(pending.close()).map_err(|failure| failure.about(name))
    }

    /// The process is dead, or lives in a network namespace where we cannot speak to it.
    fn unmount_alone(&self, entry: &Entry) -> Result<()> {
        if entry.is_dead() {
            return Ok(entry.clear(|text| warn(text))?);
        }
        let (synced, loss) = (entry.sync(), entry.loss());
        self.detach(entry)?;
        MountPoint::new(&entry.point)?.remove_unused();
        warn("the process behind the mount could not be reached; if it lives, it ends by itself");
        synced?;
        Closed { loss, ..Closed::default() }.into_result().about(&entry.point)
    }

    /// A process may hold the container with no mount to show for it here: it is still closing, was
    /// unmounted lazily, or has its mount in another namespace.
    fn close_unlisted(&self, daemons: Vec<Daemon>) -> Result<()> {
        let name = shown(&self.name);
        if daemons.is_empty() {
            return Err(lookup::not_mounted(&self.name));
        }
        daemons.into_iter().try_for_each(|daemon| {
            if !self.force && !daemon.report.closing {
                let cause =
                    format!("{name} is in use by process {}, out of sight", daemon.report.pid);
                return Err(Failure::new(Exit::InUse, cause).hint(self.force_hint()));
            }
            // If it no longer answers, it has finished, and its report is the last that we know.
            let Report { failure, loss, problems, .. } = daemon.report.clone();
            let known = Closed { failure, loss, problems };
            conclude(daemon.prepare().map_or(known, |pending| pending.close()))
        })
    }

    fn detach(&self, entry: &Entry) -> Result<()> {
        let when = if self.force { When::Now } else { When::Unused };
        // A process that has just ended, or has just forked, lets go within a moment.
        let mut pauses = [10, 40, 200].into_iter().map(Duration::from_millis);
        loop {
            match entry.detach(when) {
                Err(Error::Busy(_) | Error::Covered(_)) if !entry.covered => match pauses.next() {
                    Some(pause) => std::thread::sleep(pause),
                    None => return Err(self.busy(entry)),
                },
                outcome => return Ok(outcome?),
            }
        }
    }

    fn busy(&self, entry: &Entry) -> Failure {
        let places = table::read().unwrap_or_default();
        let places = places.iter().filter(|place| place.device == entry.device);
        let named = |user: Process| format!("{} ({})", escape(user.name), user.pid);
        let mut users: Vec<String> = places.flat_map(Entry::users).map(named).collect();
        if users.len() > MAX_NAMED {
            let more = users.drain(MAX_NAMED..).count();
            users.push(format!("and {more} more"));
        }
        let users = match users.is_empty() {
            true => "a mount inside it, a loop device or a process that we may not inspect".into(),
            false => users.join(", "),
        };
        let hint = match entry.inside().first() {
            Some(inner) => format!(
                "it holds a container that is mounted: first `sectorlock unmount {}`",
                quoted(&inner.point)
            ),
            None => self.force_hint(),
        };
        Failure::new(Exit::InUse, format!("{} is in use by {users}", shown(&entry.point)))
            .hint(hint)
    }

    fn force_hint(&self) -> String {
        let name = quoted(&self.name);
        format!(
            "close what uses it, or save and cut it off with `sectorlock unmount --force {name}`"
        )
    }
}

fn conclude(closed: Closed) -> Result<()> {
    closed.problems.iter().for_each(warn);
    Ok(closed.into_result()?)
}
