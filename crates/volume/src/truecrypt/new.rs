//! Making a VeraCrypt volume, or a hidden one inside it.

use sectorlock_block::{BlockDevice, Unaligned};
use sectorlock_modes::Tweaks;

use super::header::{Header, SALT};
use super::legacy::Part;
use super::options::LONG_POOL;
use super::suite::{LONGEST_KEY, Suite};
use super::{Data, HEADER_AREA, HEADERS, Role, TrueCryptOptions};
use crate::kdf_search::{Attempt, Prf, Stretch, UNIT, derive};
use crate::secret::{fill_random, random_array, with_stack_wiped};
use crate::volume::Payload;
use crate::{Error, Format, Passphrase, Plan, Result, Volume, VolumeKey};

/// Left free after a hidden volume, since some filesystems write to their last sectors.
const OUTER_TAIL: u64 = 4096;

pub(crate) struct NewVolume {
    options: TrueCryptOptions,
    suite: Suite,
    stretch: Stretch,
    hidden_size: Option<u64>,
}

impl NewVolume {
    /// What a container needs besides its data.
    pub(crate) const OVERHEAD: u64 = 2 * HEADERS;
    /// What a hidden volume must leave of the outer one.
    pub(crate) const LEAST_OUTER: u64 = OUTER_TAIL + UNIT as u64;

    /// `cipher` and `hash` apply unless the options name their own.
    pub(crate) fn new(
        mut options: TrueCryptOptions,
        cipher: &str,
        hash: Option<&str>,
        hidden_size: Option<u64>,
    ) -> Result<Self> {
        if options.hidden && hidden_size.is_none() {
            return Err(Error::invalid("a hidden volume needs a size"));
        }
        if options.backup || options.protected.is_some() {
            return Err(Error::invalid("a backup header and protection are only for opening"));
        }
        options.hash = options.hash.or(hash.map(str::to_owned));
        options.check_stretches(&[Format::VeraCrypt])?;
        let stretch = options.stretches(Format::VeraCrypt, false)[0];
        if stretch.name() == Prf::RIPEMD160.name {
            return Err(Error::invalid("VeraCrypt has dropped ripemd160: use sha512"));
        }
        let suite = Suite::named(options.cipher.as_deref().unwrap_or(cipher))?;
        Ok(Self { options, suite, stretch, hidden_size })
    }

    pub(crate) fn factors(self) -> TrueCryptOptions {
        self.options.with_hash(self.stretch.name()).with_hidden(self.hidden_size.is_some())
    }

    pub(crate) fn plan(&self, device_size: u64) -> Result<Plan> {
        let unit = UNIT as u64;
        let least = match self.hidden_size {
            Some(size) if size < unit => return Err(Error::invalid("the hidden volume is empty")),
            Some(size) => size.saturating_add(Self::LEAST_OUTER),
            None => unit,
        };
        let minimum = least.saturating_add(Self::OVERHEAD);
        if device_size < minimum {
            return Err(match self.hidden_size {
                Some(size) => Error::invalid(format!(
                    "a hidden volume of {size} bytes does not fit in a container of {device_size}"
                )),
                None => Error::TooSmall { size: device_size, minimum },
            });
        }
        if !device_size.is_multiple_of(unit) {
            return Err(Error::invalid("a VeraCrypt container is whole 512-byte sectors"));
        }
        let end = device_size - HEADERS;
        let area = match self.hidden_size {
            Some(size) => end - OUTER_TAIL - size / unit * unit..end - OUTER_TAIL,
            None => HEADERS..end,
        };
        Ok(Plan {
            format: Format::VeraCrypt,
            device_size,
            header_size: Self::OVERHEAD,
            payload_offset: area.start,
            payload_size: area.end - area.start,
            sector_size: UNIT,
            key_bits: 8 * self.suite.key_length(),
            integrity: None,
            write_limit: None,
            warnings: Vec::new(),
        })
    }

    pub(crate) fn create(
        &self,
        device: Box<dyn BlockDevice>,
        passphrase: &Passphrase,
        key: &VolumeKey,
    ) -> Result<Volume> {
        if passphrase.len() > LONG_POOL || passphrase.is_empty() && !self.options.has_keyfile() {
            return Err(Error::invalid(format!(
                "a VeraCrypt passphrase has 1 to {LONG_POOL} bytes; a larger secret can be a keyfile"
            )));
        }
        let Plan { payload_offset: offset, payload_size: size, .. } = self.plan(device.size())?;
        let role = if self.hidden_size.is_some() { Role::Hidden } else { Role::Outer };
        let plain = Header::plaintext(offset..offset + size, role, key)?;
        let secret = self.options.secret(passphrase.expose());
        let copies = [self.seal(&plain, &secret)?, self.seal(&plain, &secret)?];

        for (start, header) in [0, device.size() - HEADERS].into_iter().zip(copies) {
            if role == Role::Hidden {
                Unaligned::new(&device).write_at(start + HEADER_AREA, &header)?;
                continue;
            }
            // Random bytes stand where a hidden volume's header would, so nobody can tell.
            let mut area = vec![0; HEADERS as usize];
            fill_random(&mut area)?;
            area[..UNIT].copy_from_slice(&header);
            Unaligned::new(&device).write_at(start, &area)?;
        }
        device.flush()?;
        let data = Data { format: Format::VeraCrypt, role, suite: self.suite, offset, size };
        let payload = Payload::Encrypted(data.open(device, key, false)?);
        let mut info = data.info(self.stretch);
        // Any hidden volume has just lost its header.
        (info.abilities.read_only, info.abilities.may_hide_another) = (None, false);
        Ok(Volume::new(payload, info, None))
    }

    /// Encrypts a header under a new salt.
    fn seal(&self, plain: &[u8], secret: &[u8]) -> Result<[u8; UNIT]> {
        seal(
            plain,
            self.suite,
            Attempt { stretch: self.stretch, secret, salt: &random_array::<SALT>()? },
        )
    }
}

/// The salt, followed by `plain` under the key that `attempt` gives.
pub(super) fn seal(plain: &[u8], suite: Suite, attempt: Attempt<'_>) -> Result<[u8; UNIT]> {
    let mut sealed = [0; UNIT];
    let (salt, body) = sealed.split_at_mut(SALT);
    salt.copy_from_slice(attempt.salt);
    let key = derive(attempt, suite.key_length(), LONGEST_KEY)?;
    let encrypt =
        || suite.keyed(&key, Part::Header).encrypt_to(plain, body, plain.len(), Tweaks::counter(0));
    with_stack_wiped(encrypt).map_err(Error::invalid)?;
    Ok(sealed)
}
