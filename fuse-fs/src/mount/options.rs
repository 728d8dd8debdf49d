//! The mount options of `-o`.

use std::path::Path;

use fuser::MountOption::{
    self, Async, Dev, DirSync, Exec, NoDev, NoExec, NoSuid, RO, RW, Suid, Sync,
};

use super::table;
use crate::failure::{Failure, Result};

/// Each option and its opposite. The later one wins, as with `mount`.
const PAIRS: [[(&str, MountOption); 2]; 5] = [
    [("ro", RO), ("rw", RW)],
    [("suid", Suid), ("nosuid", NoSuid)],
    [("dev", Dev), ("nodev", NoDev)],
    [("exec", Exec), ("noexec", NoExec)],
    [("sync", Sync), ("async", Async)],
];

/// Options that are always so, or that speak to `mount` and systemd. Reading never updates a time.
const IGNORED: &str = "defaults default_permissions noatime nodiratime relatime norelatime lazytime \
    nolazytime nodiscard auto noauto nofail _netdev user users nouser owner group \
    comment user_id group_id";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Options {
    flags: Vec<MountOption>,
    /// Change the flags of an existing mount.
    pub(super) remount: bool,
}

impl Options {
    pub(super) fn parse(words: &[String]) -> Result<Self> {
        let mut options = Self::default();
        for word in words.iter().filter(|word| !word.is_empty()) {
            let name = word.split('=').next().unwrap_or_default();
            match PAIRS.iter().flatten().find(|(known, _)| known == word) {
                Some((_, flag)) => options.set(flag.clone()),
                None if word == "dirsync" => options.set(DirSync),
                None if word == "remount" => options.remount = true,
                None if name.starts_with("x-") || name.starts_with("X-") => {}
                None if IGNORED.split_whitespace().any(|known| known == name) => {}
                None => {
                    return Err(Failure::usage(format!("unknown mount option `{name}`")).hint(
                        "use ro, suid, dev, noexec, sync, dirsync, or a flag that \
                         `sectorlock mount --help` lists, without its dashes",
                    ));
                }
            }
        }
        Ok(options)
    }

    pub(super) fn set(&mut self, flag: MountOption) {
        let pair = PAIRS.iter().find(|pair| pair.iter().any(|(_, known)| *known == flag));
        let rivals = || pair.into_iter().flatten().map(|(_, rival)| rival);
        self.flags.retain(|old| *old != flag && rivals().all(|rival| rival != old));
        self.flags.push(flag);
    }

    pub(super) fn has(&self, flag: &MountOption) -> bool {
        self.flags.contains(flag)
    }

    /// The options to mount `file` with. FUSE is `nosuid` and `nodev` unless told.
    pub(super) fn for_kernel(&self, file: &Path) -> Vec<MountOption> {
        let names = [
            MountOption::FSName(file.to_string_lossy().into_owned()),
            // fuser's own option for this is lost when root mounts.
            MountOption::CUSTOM(format!("subtype={}", table::SUBTYPE)),
        ];
        self.flags.iter().cloned().chain(names).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: &str) -> Result<Options> {
        Options::parse(&list.split(',').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn the_later_option_wins() {
        let options = parse("defaults,ro,suid,x-systemd.automount,,rw,noexec,user=me").unwrap();
        assert_eq!(options.flags, [Suid, RW, NoExec]);
    }

    #[test]
    fn an_unknown_option_is_named_without_its_value() {
        assert_eq!(parse("password=secret").unwrap_err().cause, "unknown mount option `password`");
    }
}
