//! The flags of TrueCrypt and VeraCrypt, whose headers tell nothing until they open.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, CipherSpec, ReadOnly, Trial, TrueCryptOptions};
use sectorlock_container::{Access, Storage};

use super::first_given;
use crate::failure::{About, Failure, Result};
use crate::given::Given;
use crate::terminal::shown;
use crate::unlock::Gathered;
use crate::{passphrase, progress};

const TRUECRYPT: &str = "TrueCrypt and VeraCrypt (with --type truecrypt, veracrypt or tcrypt)";
pub(crate) const NEW_VERACRYPT: &str = "A new VeraCrypt container";

#[derive(Clone, clap::Args)]
pub(crate) struct TrueCryptArgs {
    /// The personal iterations multiplier, if the volume has one
    #[arg(long, value_name = "NUMBER", help_heading = TRUECRYPT)]
    veracrypt_pim: Option<u32>,

    /// A keyfile, or a folder of them, that goes with the passphrase; may be repeated
    #[arg(long, value_name = "FILE", help_heading = TRUECRYPT)]
    veracrypt_keyfile: Vec<PathBuf>,

    /// Open the hidden volume
    #[arg(long, visible_alias = "tcrypt-hidden", conflicts_with = "key_backup")]
    #[arg(help_heading = TRUECRYPT)]
    pub(crate) hidden: bool,

    /// Use only the backup header, which is otherwise tried last
    #[arg(long, visible_alias = "tcrypt-backup", help_heading = TRUECRYPT)]
    backup_header: bool,

    /// cryptsetup needs this for a system disk, which we recognise
    #[arg(long, hide = true)]
    tcrypt_system: bool,

    /// Also ask for the hidden volume's passphrase, and fail any write that would reach it
    #[arg(long, conflicts_with_all = ["hidden", "key_backup"], help_heading = TRUECRYPT)]
    protect_hidden: bool,

    /// Write without asking: there is no hidden volume, or it may be destroyed
    #[arg(long, conflicts_with_all = ["hidden", "protect_hidden"], help_heading = TRUECRYPT)]
    pub(crate) no_hidden: bool,

    /// Take the protected volume's passphrase from a file
    #[arg(long, value_name = "FILE", requires = "protect_hidden", help_heading = TRUECRYPT)]
    hidden_key_file: Option<PathBuf>,

    /// The protected volume's PIM; 0 is none [default: as --veracrypt-pim]
    #[arg(long, value_name = "NUMBER", requires = "protect_hidden", help_heading = TRUECRYPT)]
    hidden_veracrypt_pim: Option<u32>,

    /// A keyfile of the protected volume; may be repeated
    #[arg(long, value_name = "FILE", requires = "protect_hidden", help_heading = TRUECRYPT)]
    hidden_veracrypt_keyfile: Vec<PathBuf>,
}

impl TrueCryptArgs {
    pub(crate) fn first_flag(&self) -> Option<&'static str> {
        first_given([
            ("--veracrypt-pim", self.veracrypt_pim.is_some()),
            ("--veracrypt-keyfile", !self.veracrypt_keyfile.is_empty()),
            ("--hidden", self.hidden),
            ("--backup-header", self.backup_header),
            ("--tcrypt-system", self.tcrypt_system),
            ("--protect-hidden", self.protect_hidden),
        ])
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let keyfiles = self.veracrypt_keyfile.iter().chain(&self.hidden_veracrypt_keyfile);
        keyfiles.chain(&self.hidden_key_file).map(PathBuf::as_path)
    }

    pub(crate) fn options(&self, hash: Option<&str>) -> Result<TrueCryptOptions> {
        let options = factors(self.veracrypt_pim, &self.veracrypt_keyfile)?;
        let options = options.with_hidden(self.hidden).with_backup_header(self.backup_header);
        Ok(options.given(hash, TrueCryptOptions::with_hash))
    }

    /// Before an outer volume is written, learns whether it has a hidden one to protect. If neither
    /// flag nor terminal tells, it opens read-only. This comes before any passphrase, so that a
    /// mistyped one is not typed again as the answer, which is shown.
    pub(crate) fn decide(&self, storage: Storage, file: &Path) -> Result<(Storage, bool)> {
        let is_truecrypt = storage.options().volume().truecrypt_options().is_some();
        let is_decided = self.hidden || self.no_hidden || self.protect_hidden;
        if !is_truecrypt || is_decided || storage.options().access() != Access::ReadWrite {
            return Ok((storage, self.protect_hidden));
        }
        Ok(match ask_about_hidden(file)? {
            Some(false) => (with_no_hidden(&storage), false),
            answer => (storage, answer.is_some()),
        })
    }

    /// Finds the hidden volume, and has `storage` keep writes from it.
    pub(crate) fn protect(&self, storage: Storage, file: &Path, tries: u32) -> Result<Storage> {
        let outer = storage.options().volume().truecrypt_options().cloned().unwrap_or_default();
        let pim = self.hidden_veracrypt_pim.or(self.veracrypt_pim);
        let hidden = factors(pim, &self.hidden_veracrypt_keyfile)?.with_hidden(true);
        let (key_file, name) = (self.hidden_key_file.as_deref(), named("hidden", file));
        let hidden = Gathered::read(reopened(&storage, hidden), key_file, name.as_ref(), tries)?;
        let found = hidden.attempt(|credential| hidden.storage().test_key(credential))?;
        Ok(reopened(&storage, outer.with_protection(&found.info)))
    }

    /// As [`decide`](Self::decide), for storage that a key backup opens.
    pub(crate) fn decide_for_backup(&self, storage: Storage, file: &Path) -> Result<Storage> {
        let is_outer =
            |info: volume::Info| info.abilities.read_only == Some(ReadOnly::HiddenVolume);
        if storage.options().access() != Access::ReadWrite || !storage.info().is_ok_and(is_outer) {
            return Ok(storage);
        }
        match ask_about_hidden(file)? {
            Some(true) => Err(Failure::usage("a key backup cannot protect a hidden volume")
                .hint("open it by its passphrase, or only for reading")),
            Some(false) => Ok(with_no_hidden(&storage)),
            None => Ok(storage),
        }
    }
}

fn ask_about_hidden(file: &Path) -> Result<Option<bool>> {
    passphrase::yes_or_no(&format!("Does {} hold a hidden volume to protect?", shown(file)))
}

fn with_no_hidden(storage: &Storage) -> Storage {
    let volume = storage.options().volume().clone().with_no_hidden_volume(true);
    storage.with_options(&storage.options().clone().with_volume(volume))
}

fn reopened(storage: &Storage, options: TrueCryptOptions) -> Storage {
    let volume = storage.options().volume().clone().with_truecrypt(options);
    storage.with_options(&storage.options().clone().with_volume(volume))
}

pub(crate) fn named(which: &str, file: &Path) -> String {
    format!("the {which} volume of {}", shown(file))
}

pub(crate) fn factors(pim: Option<u32>, keyfiles: &[PathBuf]) -> Result<TrueCryptOptions> {
    let mut options = TrueCryptOptions::new().given(pim, TrueCryptOptions::with_pim);
    for given in keyfiles {
        for path in keyfiles_at(given)? {
            options = File::open(&path).and_then(|file| options.with_keyfile(file)).about(&path)?;
        }
    }
    Ok(options)
}

/// As in VeraCrypt, a folder stands for the files in it whose names begin with no dot.
fn keyfiles_at(path: &Path) -> Result<Vec<PathBuf>> {
    let kind = path.metadata().about(path)?.file_type();
    if kind.is_file() || kind.is_block_device() {
        return Ok(vec![path.to_owned()]);
    }
    // It is read more than once, and a pipe would be empty the second time.
    if !kind.is_dir() {
        return Err(Failure::usage("a VeraCrypt keyfile cannot be a pipe or another stream")
            .hint("save it to a file first"))
        .about(path);
    }
    let files = keyfiles_in(path).about(path)?;
    if files.is_empty() {
        return Err(Failure::usage("this folder holds no keyfile")).about(path);
    }
    Ok(files)
}

pub(crate) fn keyfiles_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    Ok(files)
}

pub(crate) fn show_trial(trial: Trial) {
    progress::rename(format!("trying {} ({} of {})", trial.name, trial.step, trial.steps));
}

#[derive(Clone, clap::Args)]
pub(crate) struct NewVeraCryptArgs {
    /// The personal iterations multiplier, which sets the cost of the key derivation
    #[arg(long = "veracrypt-pim", value_name = "NUMBER", help_heading = NEW_VERACRYPT)]
    pub(crate) new_veracrypt_pim: Option<u32>,

    /// A keyfile, or a folder of them, that goes with the passphrase; may be repeated
    #[arg(long = "veracrypt-keyfile", value_name = "FILE", help_heading = NEW_VERACRYPT)]
    pub(crate) new_veracrypt_keyfile: Vec<PathBuf>,
}

/// A cipher's name, whose meaning depends on the format: to cryptsetup `aes` is CBC.
#[derive(Clone)]
pub(crate) struct CipherName(pub(crate) String);

pub(crate) fn parse_cipher_name(text: &str) -> volume::Result<CipherName> {
    let veracrypt =
        volume::CreateOptions::new().with_veracrypt(TrueCryptOptions::new().with_cipher(text));
    match text.parse::<CipherSpec>() {
        Err(error) if veracrypt.plan_for_payload(512).is_err() => Err(error),
        _ => Ok(CipherName(text.to_owned())),
    }
}
