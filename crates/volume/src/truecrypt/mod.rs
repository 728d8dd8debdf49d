//! TrueCrypt and VeraCrypt, after the volume format specification in VeraCrypt's user's guide.
//!
//! | From the start | Holds |
//! | --- | --- |
//! | 0 | the header |
//! | 64 KiB | the hidden volume's header, or random bytes |
//! | 128 KiB | the data, whose end may be the hidden volume's |
//! | the last 128 KiB | both headers again, under other salts |
//!
//! Before TrueCrypt 6 there were no backups, and the data began at byte 512.

#[cfg(sectorlock_fuzzing)]
pub(crate) mod fuzzing;
mod header;
mod kdfs;
mod legacy;
mod new;
mod options;
mod protected;
mod suite;

use header::{Header, SALT};
use legacy::Part;
pub(crate) use new::NewVolume;
pub use options::TrueCryptOptions;
use options::{LONG_POOL, SHORT_POOL};
use protected::Protecting;
use sectorlock_block::BlockDevice;
use suite::{LONGEST_KEY, Mode, Suite};

use crate::crypt::{Numbering, Segment};
use crate::error::check_not_truncated;
use crate::kdf_search::{Attempt, Observer, Stretch, UNIT, read_header, search, windows_1252};
use crate::open::{Locked, Opener};
use crate::secret::with_stack_wiped;
use crate::volume::Payload;
use crate::{
    Credential, Error, Format, Info, Origin, ReadOnly, Result, Unlocked, VolumeKey, Warning,
};

/// The room for one header.
const HEADER_AREA: u64 = 64 << 10;
/// The outer and the hidden volume's headers together.
const HEADERS: u64 = 2 * HEADER_AREA;
const OLD_HIDDEN_FROM_END: u64 = 1536;
/// The last sector of a system disk's first track.
const SYSTEM_HEADER: u64 = 62 * UNIT as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Outer,
    Hidden,
    System,
}

/// Where a header may be.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    role: Role,
    is_backup: bool,
}

pub(crate) struct TrueCrypt<'a> {
    pub(crate) options: TrueCryptOptions,
    /// `None` tries both.
    pub(crate) format: Option<Format>,
    pub(crate) headers: &'a dyn BlockDevice,
    /// Whether `headers` is another device than the one with the data.
    pub(crate) is_detached: bool,
    pub(crate) device_size: u64,
    pub(crate) observer: &'a Observer,
}

impl TrueCrypt<'_> {
    fn formats(&self) -> Vec<Format> {
        self.format.map_or(vec![Format::TrueCrypt, Format::VeraCrypt], |format| vec![format])
    }

    fn shown_format(&self) -> Format {
        self.format.unwrap_or(Format::VeraCrypt)
    }

    /// The likeliest first.
    fn places(&self, format: Format) -> Vec<Place> {
        let size = self.headers.size();
        let (role, first) =
            if self.options.hidden { (Role::Hidden, HEADER_AREA) } else { (Role::Outer, 0) };
        // A system disk keeps its partition table in the clear. If that sector cannot be read, any
        // other place still may be.
        let may_boot = role == Role::Outer
            && read_header(self.headers, 0).map_or(true, |first| first.ends_with(&[0x55, 0xaa]));
        let may_be_old = role == Role::Hidden && format == Format::TrueCrypt;
        let backup = size.checked_sub(HEADERS).filter(|&start| start >= HEADERS);
        let all = [
            (may_boot.then_some(SYSTEM_HEADER), Role::System, false),
            (Some(first), role, false),
            (size.checked_sub(OLD_HIDDEN_FROM_END).filter(|_| may_be_old), role, false),
            (backup.map(|start| start + first), role, true),
        ];
        let places = all.into_iter().filter_map(|(offset, role, is_backup)| {
            let offset = offset.filter(|offset| offset + UNIT as u64 <= size)?;
            (is_backup || !self.options.backup).then_some(Place { offset, role, is_backup })
        });
        places.collect()
    }

    fn try_place(
        &self,
        format: Format,
        place: Place,
        passphrase: &[u8],
    ) -> Result<Option<(Header, Stretch)>> {
        let sealed = read_header(self.headers, place.offset)?;
        let salt = &sealed[..SALT];
        let longest = if format == Format::VeraCrypt { LONG_POOL } else { SHORT_POOL };
        // TrueCrypt on Windows took the local code page, where VeraCrypt takes UTF-8.
        let respelt = windows_1252(passphrase).filter(|_| format == Format::TrueCrypt);
        let spellings = [Some(passphrase), respelt.as_deref()].into_iter().flatten();
        let spellings = spellings.filter(|spelling| spelling.len() <= longest);
        let secrets = Vec::from_iter(spellings.map(|spelling| self.options.secret(spelling)));
        // No salt is one byte over and over, so that header has been wiped.
        if salt.iter().all(|&byte| byte == salt[0]) {
            return Ok(None);
        }
        let stretches = self.options.stretches(format, place.role == Role::System);
        let attempts = Vec::from_iter(secrets.iter().flat_map(|secret| {
            stretches.iter().map(move |&stretch| Attempt { stretch, secret, salt })
        }));
        search(&attempts, LONGEST_KEY, self.observer, &|attempt, key, tried| {
            Suite::all(format)
                .filter(|suite| (tried + 1..=key.len()).contains(&suite.key_length()))
                .find_map(|suite| Header::decrypt(&sealed, format, suite, key))
                .map(|header| (header, attempt.stretch))
        })
    }

    fn describe(
        &self,
        format: Format,
        place: Place,
        (header, stretch): (Header, Stretch),
    ) -> Result<(Unlocked, Opener)> {
        let (offset, size) = header.area(place, self.device_size)?;
        let data = Data { format, role: place.role, suite: header.suite, offset, size };
        let is_inside = (offset..offset + size).contains(&place.offset);
        if is_inside && !self.is_detached && !data.is_read_only() {
            return Err(Error::damaged("its data covers it, so a write could destroy the key"));
        }
        let mut info = data.info(stretch);
        let was_needed = place.is_backup && !self.options.backup;
        info.warnings.extend(was_needed.then_some(Warning::BackupHeader));
        let (size, needed) = (self.device_size, offset + size);
        info.warnings.extend((size < needed).then_some(Warning::CutShort { size, needed }));

        let protected = self.options.protected.clone();
        if protected.is_some() {
            info.abilities.read_only.take_if(|reason| *reason == ReadOnly::HiddenVolume);
        }
        let opener: Opener = Box::new(move |device, key, access| {
            let outer = data.open(device, key, access.read_only)?;
            let Some(hidden) = protected else { return Ok(Payload::Encrypted(outer)) };
            let hidden = hidden.start.saturating_sub(offset)..hidden.end.saturating_sub(offset);
            Ok(Payload::Encrypted(Box::new(Protecting { outer, hidden })))
        });
        Ok((Unlocked { key: header.key, key_slot: None, info }, opener))
    }
}

impl Locked for TrueCrypt<'_> {
    fn info(&self) -> Result<Info> {
        Err(Error::EncryptedHeader(self.shown_format()))
    }

    fn check(&self) -> Result<()> {
        self.options.check_stretches(&self.formats())?;
        check_not_truncated(self.headers.size(), UNIT as u64)
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        self.check()?;
        let Credential::Passphrase(passphrase) = credential else {
            return Err(Error::EncryptedHeader(self.shown_format()));
        };
        let mut failure = Error::NoHeaderOpens(self.shown_format());
        for format in self.formats() {
            for place in self.places(format) {
                match self.try_place(format, place, passphrase.expose()) {
                    Ok(Some(found)) => return self.describe(format, place, found),
                    Ok(None) => {}
                    Err(error) => failure = error,
                }
            }
        }
        Err(failure)
    }
}

/// Where a volume's data is, and how it is encrypted.
#[derive(Clone, Copy)]
struct Data {
    format: Format,
    role: Role,
    suite: Suite,
    offset: u64,
    size: u64,
}

impl Data {
    fn segment(&self) -> Segment {
        // Only XTS counts from the start of the container, even in a hidden volume.
        let first = match self.suite.mode {
            Mode::Xts => self.offset / UNIT as u64,
            Mode::Lrw => 0,
            Mode::Cbc | Mode::InnerCbc => 1,
        };
        Segment {
            size: Some(self.size),
            numbering: Numbering::by_512(first, UNIT),
            ..Segment::new(self.suite.specification(), self.offset, UNIT)
        }
    }

    fn info(&self, stretch: Stretch) -> Info {
        let (role, origin) = match self.role {
            Role::Outer => ("normal", Origin::Outer),
            Role::Hidden => ("hidden", Origin::Hidden),
            Role::System => ("system", Origin::System),
        };
        let mut abilities = origin.abilities();
        if self.is_read_only() {
            abilities.read_only = Some(ReadOnly::Unsupported);
        }
        Info {
            abilities,
            cipher_name: self.suite.description(),
            details: vec![
                ("volume", role.to_owned()),
                ("key_derivation", stretch.kdf().to_string()),
            ],
            ..self.segment().info(self.format, Some(self.suite.key_length()), 0)
        }
    }

    fn is_read_only(&self) -> bool {
        self.role == Role::System || self.suite.mode != Mode::Xts
    }

    fn open(
        &self,
        device: Box<dyn BlockDevice>,
        key: &VolumeKey,
        read_only: bool,
    ) -> Result<Box<dyn BlockDevice>> {
        let mut segment = self.segment();
        if self.role == Role::System {
            // An image of a whole disk often stops after the part that was wanted.
            let room = device.size().saturating_sub(self.offset);
            segment.size = Some(self.size.min(room.max(UNIT as u64)));
        }
        let read_only = read_only || self.is_read_only();
        let cipher = with_stack_wiped(|| self.suite.keyed(key.expose(), Part::Data));
        segment.open_with(device, cipher, read_only)
    }
}
