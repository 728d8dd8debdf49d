//! The mount options of `-o`.

use sectorlock_mount::MountOptions;

use crate::failure::{Failure, Result};

/// Options that are always so, or that speak to `mount` and systemd. Reading never updates a time.
const IGNORED: &str = "defaults default_permissions noatime nodiratime relatime norelatime lazytime \
    nolazytime nodiscard auto noauto nofail _netdev user users nouser owner group \
    comment user_id group_id";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Options {
    pub(super) read_only: bool,
    pub(super) suid: bool,
    pub(super) dev: bool,
    noexec: bool,
    sync: bool,
    pub(super) dirsync: bool,
    /// Change the flags of an existing mount.
    pub(super) remount: bool,
}

impl Options {
    /// Of two opposites the later one wins, as with `mount`.
    pub(super) fn parse(words: &[String]) -> Result<Self> {
        let mut options = Self::default();
        for word in words.iter().filter(|word| !word.is_empty()) {
            let name = word.split('=').next().unwrap_or_default();
            match word.as_str() {
                "ro" | "rw" => options.read_only = word == "ro",
                "suid" | "nosuid" => options.suid = word == "suid",
                "dev" | "nodev" => options.dev = word == "dev",
                "noexec" | "exec" => options.noexec = word == "noexec",
                "sync" | "async" => options.sync = word == "sync",
                "dirsync" => options.dirsync = true,
                "remount" => options.remount = true,
                _ if name.starts_with("x-") || name.starts_with("X-") => {}
                _ if IGNORED.split_whitespace().any(|known| known == name) => {}
                _ => {
                    return Err(Failure::usage(format!("unknown mount option `{name}`")).hint(
                        "use ro, suid, dev, noexec, sync, dirsync, or a flag that \
                         `sectorlock mount --help` lists, without its dashes",
                    ));
                }
            }
        }
        Ok(options)
    }

    pub(super) fn for_mount(&self) -> MountOptions {
        MountOptions::new()
            .with_read_only(self.read_only)
            .with_suid(self.suid)
            .with_devices(self.dev)
            .with_exec(!self.noexec)
            .with_sync(self.sync)
            .with_dirsync(self.dirsync)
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
        assert_eq!(options, Options { suid: true, noexec: true, ..Options::default() });
    }

    #[test]
    fn an_unknown_option_is_named_without_its_value() {
        assert_eq!(parse("password=secret").unwrap_err().cause, "unknown mount option `password`");
    }
}
