//! A request for a new container, and the talk around making it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sectorlock_container::keys::backup::KeyScope;
use sectorlock_container::keys::read_keyfiles;
use sectorlock_container::volume::{AutoGrowth, KeyEvidence, NewVeraCrypt, NewVolume, Passphrase};
use sectorlock_container::{CreateOptions, CreatePlan, Created, Error, Inputs, Payload, Target};

use crate::failure::{Failure, Result};
use crate::open::truecrypt::Factors;
use crate::passphrase::Given;
use crate::progress::with_progress;
use crate::terminal::{advise, shown, warn};
use crate::units::format_size;
use crate::{output, passphrase};

#[derive(Debug)]
pub(crate) struct Making {
    /// All but the volume and the inputs.
    pub(crate) options: CreateOptions,
    pub(crate) kind: NewKind,
    pub(crate) key: NewKey,
    pub(crate) header: Option<PathBuf>,
    pub(crate) force: bool,
    pub(crate) drops_tags: bool,
    pub(crate) mount: MountFlags,
}

#[derive(Debug)]
pub(crate) enum NewKind {
    Known(NewVolume),
    /// Its keyfiles are still to be read.
    VeraCrypt {
        factors: Factors,
        cipher: String,
        hash: Option<String>,
        hidden_size: Option<u64>,
    },
}

#[derive(Debug)]
pub(crate) enum NewKey {
    None,
    /// From where it is given, or else asked for.
    Passphrase(Option<Given>),
    /// A file, and how much of it counts.
    Hmac(PathBuf, Option<usize>),
}

/// What `mount` cannot learn from the new container, as flags and their values.
#[derive(Debug, Default)]
pub(crate) struct MountFlags(pub(crate) Vec<(&'static str, Option<OsString>)>);

impl MountFlags {
    pub(crate) fn set(&mut self, flag: &'static str, value: impl Into<OsString>) {
        self.0.push((flag, Some(value.into())));
    }

    pub(crate) fn switch(&mut self, flag: &'static str, is_on: bool) {
        self.0.extend(is_on.then_some((flag, None)));
    }
}

impl Making {
    pub(crate) fn volume(&self) -> Result<NewVolume> {
        let (factors, cipher, hash, hidden_size) = match &self.kind {
            NewKind::Known(volume) => return Ok(volume.clone()),
            NewKind::VeraCrypt { factors, cipher, hash, hidden_size } => {
                (factors, cipher, hash, hidden_size)
            }
        };
        let mut new =
            NewVeraCrypt::new(factors.pim).with_keyfiles(read_keyfiles(&factors.keyfiles)?);
        if let Some(hash) = hash {
            new = new.with_hash(hash);
        }
        if let Some(size) = *hidden_size {
            new = new.with_hidden_size(size);
        }
        Ok(new.with_cipher(cipher)?.into())
    }

    pub(crate) fn options(&self, inputs: Inputs) -> Result<CreateOptions> {
        Ok(self.options.clone().with_volume(self.volume()?).with_inputs(inputs))
    }

    pub(crate) fn target(&self, file: &Path, inputs: Inputs) -> Result<Target> {
        for new in [file].into_iter().chain(self.header.as_deref()) {
            output::prepare(new, &inputs)?;
        }
        Ok(Target::at(file, &self.options(inputs)?)?)
    }

    /// Gives the plan's warnings, gets the passphrase of what is called `name`, and carries it out.
    pub(crate) fn run(
        &self,
        plan: CreatePlan<'_>,
        name: &Path,
        explain: impl FnOnce(Error) -> Failure,
    ) -> Result<(Created, Passphrase)> {
        let planned_size = plan.info().payload_size;
        plan.info().warnings.iter().for_each(warn);
        warn_of_size(planned_size);
        let passphrase = match &self.key {
            NewKey::None => Passphrase::new([]),
            NewKey::Passphrase(given) => passphrase::read_new(given.as_ref(), name)?,
            NewKey::Hmac(path, size) => passphrase::read_key_file_start(path, *size)?,
        };
        let created = with_progress(|progress| plan.run(&passphrase, progress)).map_err(explain)?;
        // A stream's size is known only now.
        if created.payload.device().size() != planned_size {
            warn_of_size(created.payload.device().size());
        }
        created.copied.warnings.iter().for_each(warn);
        Ok((created, passphrase))
    }
}

/// Tells a person what was made.
pub(crate) fn announce(file: &Path, payload: &Payload) {
    let info = payload.volume().info();
    if info.abilities.key_evidence == KeyEvidence::NotEncrypted {
        let (size, tags) = (format_size(info.payload_size), info.integrity.unwrap_or_default());
        return advise(format_args!(
            "Made {}: {}, {tags}, {size} inside.",
            shown(file),
            info.format
        ));
    }
    let room = match info.abilities.auto_growth {
        Some(policy) => format!("growing {}", describe_growth(policy)),
        None => format!("{} inside", format_size(info.payload_size)),
    };
    advise(format_args!(
        "Made {}: {}, {}, {room}. Without its passphrase nobody can open it.",
        shown(file),
        info.format,
        info.cipher_name,
    ));
}

pub(crate) fn describe_growth(policy: AutoGrowth) -> String {
    let cap = policy.max_size.map(|bytes| format!(", up to {}", format_size(bytes)));
    format!("as it fills{}", cap.unwrap_or_default())
}

/// Warns if one key is to cover more than IEEE 1619 recommends.
pub(crate) fn warn_of_size(payload_bytes: u64) {
    let blocks = KeyScope::new(0, 16, u128::from(payload_bytes) / 16).ok();
    if let Some(scope) = blocks.filter(KeyScope::exceeds_recommended_size) {
        warn(format_args!(
            "one key will cover more than 2^40 blocks (16 TiB), which IEEE 1619 advises against: \
             its bound on an attacker's advantage rises to 2^{:.1}; several containers avoid this",
            scope.advantage_log2()
        ));
    }
}
