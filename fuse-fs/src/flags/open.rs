//! The flags that name a container and its key, and the steps that open it.

use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, KeyEvidence, VolumeKey};
use sectorlock_container::{Access, Container, Error, OpenOptions, Payload, Storage};

use super::integrity::no_journal_to_skip;
use super::layout::LayoutArgs;
use crate::failure::{About, Failure, Result};
use crate::given::Given;
use crate::keys::BackupArgs;
use crate::terminal::{quoted, warn};
use crate::unlock::{Gathered, TRIES, has_encrypted_header};
use crate::{control, passphrase, stdio};

pub(crate) const OPENING: &str = "Opening";

/// How much of a key file cryptsetup takes as a plain volume's key, unless told.
const PLAIN_KEY_BITS: usize = 256;

#[derive(Clone, clap::Args)]
pub(crate) struct HeaderArgs {
    /// The container: a file or a block device
    pub(crate) file: PathBuf,

    /// The header, if it is kept apart from the container
    #[arg(long, value_name = "FILE", help_heading = OPENING)]
    pub(crate) header: Option<PathBuf>,

    /// Take no lock, and overlook loop devices; you must know that nobody else is writing
    #[arg(long, help_heading = OPENING)]
    pub(crate) disable_locks: bool,
}

impl HeaderArgs {
    /// Opens and locks the files, and reads nothing.
    pub(crate) fn storage(&self, options: OpenOptions) -> Result<Storage> {
        let options = options.given(self.header.clone(), OpenOptions::with_header);
        let options = options.with_locks(!self.disable_locks);
        control::open_when_closed(&self.file, &options).about(&self.file)
    }
}

#[derive(Clone, clap::Args)]
pub(crate) struct OpenArgs {
    #[command(flatten)]
    pub(crate) target: HeaderArgs,

    /// Take the passphrase from a file, to its last byte; - is all of standard input
    #[arg(long, short = 'd', value_name = "FILE", group = "credential", help_heading = OPENING)]
    pub(crate) key_file: Option<PathBuf>,

    /// Open with the raw volume key in this file, and no passphrase
    #[arg(long, visible_alias = "master-key-file", value_name = "FILE", group = "credential")]
    #[arg(help_heading = OPENING)]
    pub(crate) volume_key_file: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) backup: BackupArgs,

    /// Try only this key slot
    #[arg(long, short = 'S', value_name = "NUMBER", help_heading = OPENING)]
    pub(crate) key_slot: Option<u32>,

    /// How many times a terminal asks for a passphrase that is wrong
    #[arg(long, short = 'T', value_name = "NUMBER", default_value_t = TRIES, help_heading = OPENING)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,

    /// Go ahead with contents that are not recognised, and so may be the noise of a wrong key
    #[arg(long, help_heading = OPENING)]
    unverified: bool,

    #[command(flatten)]
    pub(crate) layout: LayoutArgs,
}

impl OpenArgs {
    pub(crate) fn file(&self) -> &Path {
        &self.target.file
    }

    /// Every file that opening reads.
    pub(crate) fn inputs(&self) -> Vec<&Path> {
        let BackupArgs { key_backup, wrap_key_file, .. } = &self.backup;
        let optional =
            [&self.target.header, &self.key_file, &self.volume_key_file, key_backup, wrap_key_file];
        let optional = optional.into_iter().chain([&self.layout.tags.integrity_key_file]);
        optional
            .filter_map(Option::as_deref)
            .chain(self.layout.truecrypt.inputs())
            .chain([self.file()])
            .collect()
    }

    /// Whether a key comes from the arguments, so that nothing needs to be asked.
    pub(crate) fn names_a_key(&self) -> bool {
        self.key_file.is_some()
            || self.layout.tags.integrity_key_file.is_some()
            || self.volume_key_file.is_some()
            || self.backup.key_backup.is_some()
    }

    /// Opens and locks the files, and reads nothing.
    pub(crate) fn storage(&self, options: OpenOptions) -> Result<Storage> {
        let mut layout = self.layout.clone();
        if layout.truecrypt.no_hidden && !layout.is_truecrypt() && self.backup.key_backup.is_none()
        {
            return Err(Failure::usage("--no-hidden is for another type of volume")
                .hint("add --type veracrypt, or leave --no-hidden out"));
        }
        if self.raw_key_file().is_some() {
            layout.key_size.get_or_insert(PLAIN_KEY_BITS);
        }
        let volume = layout.options()?.given(self.key_slot, volume::OpenOptions::with_key_slot);
        let unverified = self.unverified || self.backup.unverified_backup;
        let storage =
            self.target.storage(options.with_volume(volume).with_unverified(unverified))?;
        let lacks_tags = || match storage.info() {
            Ok(info) => info.integrity.is_none(),
            Err(_) => has_encrypted_header(&storage),
        };
        if layout.tags.integrity_no_journal && lacks_tags() {
            return Err(no_journal_to_skip()).about(self.file());
        }
        Ok(storage)
    }

    /// Does all that comes before the key derivation. A file that is missing, foreign or busy is
    /// refused before anything is asked.
    pub(crate) fn gather(&self, options: OpenOptions) -> Result<Gathered> {
        let storage = self.storage(options)?;
        if self.backup.key_backup.is_none() {
            self.check(&storage)?;
            return self.gather_for(storage);
        }
        // The backup comes first, since it may have to stand in for the header.
        let gathered = self.gather_for(storage)?;
        self.check(gathered.storage()).map(|()| gathered)
    }

    fn check(&self, storage: &Storage) -> Result<()> {
        let info = match storage.check() {
            Err(Error::Volume(volume::Error::EncryptedHeader(_))) => return Ok(()),
            checked => checked.about(self.file())?,
        };
        info.warnings.iter().for_each(warn);
        Ok(())
    }

    /// Asks for the passphrase of `storage`, or reads the key that the flags name.
    pub(crate) fn gather_for(&self, storage: Storage) -> Result<Gathered> {
        let has_volume_key = self.backup.key_backup.is_some() || self.volume_key_file.is_some();
        if has_volume_key && self.key_slot.is_some() {
            return Err(Failure::usage("--key-slot is of use only with a passphrase"));
        }
        self.gather_for_edit(storage)
    }

    /// As [`gather_for`](Self::gather_for), where `--key-slot` may name the slot to edit.
    pub(crate) fn gather_for_edit(&self, storage: Storage) -> Result<Gathered> {
        if let Some((storage, credential)) = self.backup.load(&storage, self.file())? {
            let storage = self.layout.truecrypt.decide_for_backup(storage, self.file())?;
            return Ok(Gathered::new(storage, credential, self.file()));
        }
        if self.layout.is_integrity()
            && let Some(key) = self.layout.tags.key()?
        {
            super::integrity::warn_of_unused(self.key_file.as_deref());
            return Ok(Gathered::new(storage, key.into(), self.file()));
        }
        if self.raw_key_file().is_some() && self.layout.hash.is_some() {
            warn("--hash is not used: a plain volume's key file is the key itself");
        }
        let (file, tries) = (self.file(), self.tries);
        let (storage, protects) = self.layout.truecrypt.decide(storage, file)?;
        let given = |credential| Gathered::new(storage.clone(), credential, file);
        let gathered =
            match (self.volume_key_file.as_deref().or(self.raw_key_file()), &self.key_file) {
                (Some(path), _) => {
                    given(VolumeKey::new(passphrase::read_key_file(path)?.expose()).into())
                }
                (None, None) if is_unprotected(&storage) => {
                    given(volume::Passphrase::new("").into())
                }
                (None, key_file) => {
                    Gathered::read(storage.clone(), key_file.as_deref(), file, tries)?
                }
            };
        if self.key_file.is_some() && gathered.is_empty_passphrase() && is_unprotected(&storage) {
            return Err(volume::Error::NeedlessKey).about(file);
        }
        let storage =
            if protects { self.layout.truecrypt.protect(storage, file, tries)? } else { storage };
        Ok(gathered.on(storage).in_slot(self.key_slot))
    }

    /// A plain volume's key file is its key. As in cryptsetup, standard input is a passphrase.
    fn raw_key_file(&self) -> Option<&Path> {
        self.key_file.as_deref().filter(|path| self.layout.is_plain() && !stdio::is_dash(path))
    }

    pub(crate) fn payload(&self, access: Access) -> Result<Payload> {
        self.gather(OpenOptions::new().with_access(access))?.unlock()
    }

    pub(crate) fn container(&self, access: Access) -> Result<Container> {
        let payload = self.payload(access)?;
        if access == Access::ReadWrite {
            payload.require_writable().about(self.file())?;
        }
        self.filesystem(&payload)
    }

    pub(crate) fn filesystem(&self, payload: &Payload) -> Result<Container> {
        let file = quoted(self.file());
        let opened = payload.open_filesystem().map_err(|error| match error {
            Error::UnknownFilesystem { looks_like: None, .. } if self.layout.is_plain() => {
                Failure::from(error).hint(format!(
                    "{PLAIN_DOUBT}; if they are right, `sectorlock mount --raw` shows the payload"
                ))
            }
            Error::UnknownFilesystem { .. } => Failure::from(error).hint(format!(
                "`sectorlock mount --raw {file} DIR` shows the decrypted payload as DIR/volume, \
                 and `sectorlock decrypt {file} OUT` copies it out"
            )),
            other => other.into(),
        });
        opened.about(self.file())
    }

    /// For commands that go ahead with what may be noise, since a header has confirmed the key.
    pub(crate) fn warn_if_unverified(&self, payload: &Payload) {
        let is_confirmed = payload.volume().abilities().key_evidence == KeyEvidence::Header;
        if let Err(doubt @ Error::Unverified { .. }) = payload.verify_contents() {
            let lead = if is_confirmed { "the header confirms the key, but " } else { "" };
            warn(format_args!("{lead}{doubt}"));
        }
    }
}

fn is_unprotected(storage: &Storage) -> bool {
    storage.info().is_ok_and(|info| info.warnings.contains(&volume::Warning::Unprotected))
}

const PLAIN_DOUBT: &str = "a plain volume cannot tell a wrong key, so check the passphrase, --cipher, --key-size and --hash";
