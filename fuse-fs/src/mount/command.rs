//! The `mount` command, up to the moment that the folder is usable.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fuser::MountOption;
use sectorlock_container::fs::Filesystem;
use sectorlock_container::{Access, OpenOptions, Payload};

use super::adaptor::{Content, Settings};
use super::background::{self, Role};
use super::life::{Life, Plan};
use super::options::Options;
use super::point::{self, MountPoint};
use super::{detach, table};
use crate::failure::{About, Exit, Failure, Result, read_only_hint};
use crate::flags::open::OpenArgs;
use crate::terminal::{advise, quoted, shown, warn};
use crate::units::parse_duration;

const EXAMPLES: &str = "\
Examples:
  sectorlock mount vault.img vault
  sectorlock mount vault.img vault --read-only --idle 10m
  sectorlock mount disk.img raw --raw --key-file disk.key

In /etc/fstab:
  /srv/vault.img /srv/vault fuse.sectorlock key-file=/root/vault.key,nosuid,nodev 0 0";

/// Show a container's files in a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub(crate) struct Mount {
    #[command(flatten)]
    open: OpenArgs,

    /// The folder. A missing one is made, and removed again at unmount
    dir: PathBuf,

    /// Change nothing, and share the container with other readers
    #[arg(long, short = 'r', visible_alias = "readonly")]
    read_only: bool,

    /// Stay in the foreground until the folder is unmounted
    #[arg(long, short = 'f')]
    foreground: bool,

    /// Let other users in, as far as each file's permissions allow
    #[arg(long)]
    allow_other: bool,

    /// Show every file as yours, whoever owns it in the container
    #[arg(long, conflicts_with = "raw")]
    map_owner: bool,

    /// Unmount after this long without use, such as 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    idle: Option<Duration>,

    /// Give freed space back to the host, which shows how much of the container is in use
    #[arg(long, visible_alias = "allow-discards", conflicts_with = "raw")]
    discard: bool,

    /// Show one file, `volume`, that holds the decrypted payload
    #[arg(long)]
    raw: bool,

    /// Mount options, such as suid,dev,noexec,sync, or any long flag without its dashes
    #[arg(short = 'o', value_name = "OPTIONS", value_delimiter = ',')]
    options: Vec<String>,
}

impl Mount {
    pub(crate) fn run(self) -> Result<()> {
        let mut options = Options::parse(&self.options)?;
        if self.read_only {
            options.set(MountOption::RO);
        }
        if options.remount {
            return detach::remount(&point::resolve(&self.dir).about(&self.dir)?, &options);
        }
        let role = match Role::of_this_process() {
            Role::Foreground if !self.foreground => return background::launch(&self.dir),
            role => role,
        };
        let life = Life::begin(self.plan(options)?)?;
        life.serve(role)
    }

    /// Opens the container. Whatever can be refused without the passphrase is refused first.
    fn plan(&self, mut options: Options) -> Result<Plan> {
        let read_only = options.has(&MountOption::RO);
        let access = if read_only { Access::ReadOnly } else { Access::ReadWrite };
        let opening = OpenOptions::new().with_access(access).with_discard(self.discard);
        self.open.storage(opening.clone()).map_err(|failure| self.name_mount(failure))?;

        let file = self.open.file().canonicalize().about(self.open.file())?;
        let dir = point::resolve(&self.dir).about(&self.dir)?;
        detach::clear_dead(|entry| entry.point == dir || entry.is_of(&file))?;
        point::check(&dir, &file)?;
        check_fuse()?;

        let payload = self.open.gather(opening)?.unlock()?;
        let (content, refusal) = self.content(&payload)?;
        if let Some(reason) = refusal.filter(|_| !read_only) {
            warn(format_args!("{} is mounted read-only: {reason}", shown(self.open.file())));
            options.set(MountOption::RO);
        }
        let settings = Settings {
            options: options.for_kernel(&file),
            allow_other: self.allow_other,
            map_owner: self.map_owner,
            watch_activity: self.idle.is_some(),
        };
        let idle = self.idle.filter(|idle| !idle.is_zero());
        Ok(Plan { content, settings, payload, file, point: MountPoint::prepare(dir)?, idle })
    }

    /// What to show, and why it cannot be written if it cannot.
    fn content(&self, payload: &Payload) -> Result<(Content, Option<String>)> {
        let reason = payload.volume().abilities().read_only.as_ref();
        let refusal = reason.map(|reason| format!("{reason}; {}", read_only_hint(reason)));
        if self.raw {
            let device = payload.device();
            if !device.is_read_only() {
                payload.verify_key().about(self.open.file())?;
            }
            self.open.warn_if_unverified(payload);
            return Ok((Content::Raw(device), refusal));
        }
        let filesystem = self.open.filesystem(payload)?.filesystem().clone();
        self.check_root(&*filesystem).about(self.open.file())?;
        if self.discard && filesystem.name() != "ext4" {
            warn("--discard has no effect: only ext4 gives space back");
        }
        let refusal = refusal.or_else(|| {
            let (reason, file) = (filesystem.read_only_reason()?, quoted(self.open.file()));
            Some(format!("{reason}; `sectorlock mount --raw {file} DIR` hands it to other tools"))
        });
        Ok((Content::Files(filesystem), refusal))
    }

    fn check_root(&self, filesystem: &dyn Filesystem) -> Result<()> {
        let owner = filesystem.metadata(filesystem.root())?.uid;
        let user = rustix::process::getuid();
        if !self.map_owner && !user.is_root() && owner != user.as_raw() {
            advise(format_args!("the files belong to user {owner}; --map-owner makes them yours"));
        }
        Ok(())
    }

    fn name_mount(&self, failure: Failure) -> Failure {
        let mounts = table::find(self.open.file()).unwrap_or_default();
        let Some(entry) = mounts.first().filter(|_| failure.exit == Exit::InUse) else {
            return failure;
        };
        let dir = quoted(&entry.point);
        failure.hint(format!("it is mounted on {dir}; `sectorlock unmount {dir}` closes it"))
    }
}

fn check_fuse() -> Result<()> {
    let device = Path::new("/dev/fuse");
    let Err(error) = std::fs::File::options().read(true).write(true).open(device) else {
        return Ok(());
    };
    let cure = match error.kind() {
        io::ErrorKind::PermissionDenied => "/dev/fuse should have mode 0666",
        _ => {
            "install the fuse3 package and run `modprobe fuse`; a container needs --device /dev/fuse"
        }
    };
    Err(Failure::new(Exit::Io, format!("FUSE is not available: /dev/fuse: {error}"))
        .hint(format!("{cure}; `sectorlock ls`, `get` and `put` work without FUSE")))
}
