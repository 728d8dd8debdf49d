//! The talk around a FIDO2 security key: opening with one, and enrolling one.

use std::path::{Path, PathBuf};

use sectorlock_container::Storage;
use sectorlock_container::keys::SecurityKey;
use sectorlock_container::volume::{Fido2Token, LuksHeader, Passphrase, VolumeKey};

use crate::failure::{Exit, Failure, Result};
use crate::passphrase;
use crate::terminal::{advise, note, shown, warn};

/// Where to find a security key.
#[derive(Debug)]
pub(crate) enum Device {
    /// Any that is plugged in, unless a passphrase is piped in. That must never be taken for a PIN.
    Unnamed,
    Auto,
    At(PathBuf),
}

impl Device {
    pub(crate) fn from_flag(value: Option<PathBuf>) -> Self {
        value.map_or(Self::Unnamed, |path| match path == Path::new("auto") {
            true => Self::Auto,
            false => Self::At(path),
        })
    }

    fn find(&self) -> Result<Vec<SecurityKey>> {
        Ok(match self {
            Self::At(path) => vec![SecurityKey::at(path)],
            Self::Unnamed | Self::Auto => SecurityKey::all()?,
        })
    }

    /// The volume key, if a security key gives it. Otherwise the passphrase comes next, so whatever
    /// goes wrong is only a warning.
    pub(super) fn unlock(&self, storage: &Storage, only_slot: Option<u32>) -> Option<VolumeKey> {
        let is_named = !matches!(self, Self::Unnamed);
        if !is_named && passphrase::may_be_piped() {
            return None;
        }
        let header = LuksHeader::read(storage.header_device()).ok()?;
        let mut tokens = header.fido2_tokens();
        tokens.retain(|(slot, _)| only_slot.is_none_or(|only| only == *slot));
        let tokens = tokens.into_iter();
        let tokens = Vec::from_iter(
            tokens.filter_map(|(slot, token)| Some((slot, token.inspect_err(|it| warn(it)).ok()?))),
        );
        if tokens.is_empty() {
            is_named.then(|| warn("no security key is enrolled"));
            return None;
        }
        let report = |failure: Failure| warn(failure.cause);
        for key in self.find().map_err(report).ok()? {
            for (slot, token) in &tokens {
                match key.may_hold(token) {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(error) => {
                        warn(error);
                        break;
                    }
                }
                let open = || -> Result<_> {
                    let pin = token.needs_pin.then(|| ask_pin(&key)).transpose()?;
                    let passphrase = derive(&key, token, pin.as_ref())?;
                    Ok(header.unlock(&passphrase.into(), Some(*slot))?.key)
                };
                match open().map_err(report) {
                    // Nothing but trying tells whether such a token is this key's.
                    Err(()) if token.needs_verification && !token.needs_pin => {}
                    opened => return opened.ok(),
                }
            }
        }
        let missing = "no security key of this container is plugged in";
        if is_named {
            warn(missing)
        } else {
            advise(missing)
        }
        None
    }
}

/// A key that is fit to be enrolled.
pub(crate) struct Enrolment {
    key: SecurityKey,
    has_pin: bool,
    needs_pin: bool,
}

impl Enrolment {
    /// Makes the refusals that need no secret.
    pub(crate) fn prepare(device: &Device, needs_pin: bool) -> Result<Self> {
        let key = match &device.find()?[..] {
            [only] => only.clone(),
            [] => return Err(Failure::new(Exit::Io, "no security key is plugged in")),
            several => {
                let names = Vec::from_iter(several.iter().map(|key| shown(key.device())));
                return Err(Failure::usage("several security keys are plugged in")
                    .hint(format!("give --fido2-device one of {}", names.join(", "))));
            }
        };
        let has_pin = key.has_pin()?;
        if needs_pin && !has_pin {
            return Err(Failure::usage(
                "the security key has no PIN, so whoever finds it could open the container",
            )
            .hint("set one with `fido2-token -S DEVICE`, or add --fido2-with-client-pin no"));
        }
        Ok(Self { key, has_pin, needs_pin })
    }

    /// Gives the token and the passphrase of a new key slot.
    pub(crate) fn run(&self) -> Result<(Fido2Token, Passphrase)> {
        let pin = self.has_pin.then(|| ask_pin(&self.key)).transpose()?;
        note("Touch the security key, which will then ask for a second touch.");
        let token = self.key.enrol(pin.as_ref(), self.needs_pin)?;
        derive(&self.key, &token, pin.as_ref()).map(|passphrase| (token, passphrase))
    }
}

fn ask_pin(key: &SecurityKey) -> Result<Passphrase> {
    let question = format!("PIN for the security key {}: ", shown(key.device()));
    let pin = passphrase::ask_for(&question).ok().filter(|pin| !pin.is_empty());
    pin.ok_or_else(|| Failure::usage("no PIN was given for the security key"))
}

fn derive(key: &SecurityKey, token: &Fido2Token, pin: Option<&Passphrase>) -> Result<Passphrase> {
    if token.needs_touch || token.needs_verification {
        note("Touch the security key.");
    }
    Ok(key.passphrase(token, pin)?)
}
