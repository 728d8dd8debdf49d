//! `create --mount`, and the command that mounts the new container later.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use sectorlock_container::volume::Credential;

use super::{Create, Filesystem};
use crate::failure::{Failure, Result};
use crate::terminal::{quoted, shown};

impl Create {
    /// What `mount` cannot learn from the container, as flags and their values.
    fn mount_flags(&self) -> Vec<(&'static str, Option<OsString>)> {
        let (make, veracrypt) = (&self.make, &self.make.veracrypt);
        let switches = [
            ("--raw", self.filesystem() == Filesystem::None),
            ("--hidden", self.hiding.hidden),
            ("--disable-locks", self.locks.disable_locks),
            ("--integrity-no-journal", self.integrity_no_journal),
        ];
        let tags = make.tags.algorithm().filter(|_| make.is_standalone());
        let settings = [
            ("--type", make.is_veracrypt().then(|| "veracrypt".into())),
            ("--type", make.is_standalone().then(|| "integrity".into())),
            ("--integrity", tags.map(|tags| tags.name().into())),
            ("--header", make.new_header.clone().map(OsString::from)),
            ("--veracrypt-pim", veracrypt.new_veracrypt_pim.map(|pim| pim.to_string().into())),
        ];
        let keyfiles = veracrypt.new_veracrypt_keyfile.iter();
        (switches.into_iter().filter_map(|(flag, given)| given.then_some((flag, None))))
            .chain(settings.into_iter().filter(|(_, value)| value.is_some()))
            .chain(keyfiles.map(|path| ("--veracrypt-keyfile", Some(path.into()))))
            .collect()
    }

    /// All but the folder, to paste into a shell.
    pub(super) fn mount_command(&self) -> String {
        let mut words = vec!["sectorlock mount".to_owned()];
        for (flag, value) in self.mount_flags() {
            words.push(flag.to_owned());
            words.extend(value.map(|value| quoted(Path::new(&value))));
        }
        words.push(quoted(&self.file));
        words.join(" ")
    }

    /// Mounts from a fresh process, which holds none of our threads.
    pub(super) fn mount_on(&self, folder: &Path, secret: &Credential) -> Result<()> {
        let (flag, secret) = match secret {
            Credential::VolumeKey(key) => ("--volume-key-file", key.expose()),
            Credential::Passphrase(passphrase) => ("--key-file", passphrase.expose()),
            _ => unreachable!("creating gives one of those"),
        };
        let run = || {
            let mut command = Command::new(std::env::current_exe()?);
            // We made it, so we know that it hides nothing, and that its key is right.
            command.args(["mount", flag, "-", "--unverified"]);
            command
                .args((self.make.is_veracrypt() && !self.hiding.hidden).then_some("--no-hidden"));
            for (flag, value) in self.mount_flags() {
                // As one word, so that a value may begin with a dash.
                let parts: Vec<OsString> = [flag.into()].into_iter().chain(value).collect();
                command.arg(parts.join("=".as_ref()));
            }
            command.arg("--").arg(&self.file).arg(folder);
            let mut child = command.stdin(Stdio::piped()).spawn()?;
            // If the child is already gone, its exit code tells more than the broken pipe.
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(secret));
            child.wait()
        };
        let failure = match run() {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => Failure::silent(status.code().map_or(u8::MAX, |code| code as u8)),
            Err(error) => Failure::from(error).about("starting the mount"),
        };
        Err(failure.hint(format!(
            "{} was made, but is not mounted; try again with `{} {}`",
            shown(&self.file),
            self.mount_command(),
            quoted(folder)
        )))
    }
}
