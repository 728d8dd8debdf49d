use std::fmt::Debug;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, FileDevice, MemoryDevice, Unaligned};
use sectorlock_volume::{
    CreateOptions, Credential, Error, ErrorKind, Format, FreeOtfeOptions, Integrity,
    IntegrityOptions, KdfAlgorithm, KdfOptions, Luks1, LuksHeader, LuksOptions, NewVolume,
    OpenOptions, Result, Source, Volume, VolumeKey,
};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const BOTH: [Format; 2] = [Format::Luks1, Format::Luks2];
/// The size of each copy of our LUKS2 headers.
pub(crate) const COPY: u64 = 16384;

pub(crate) fn cheap() -> KdfOptions {
    KdfOptions::minimal()
}

pub(crate) fn cheap_argon2() -> KdfOptions {
    KdfOptions::new()
        .with_algorithm(KdfAlgorithm::Argon2id)
        .with_iterations(4)
        .with_memory_kib(64)
        .with_parallel(2)
}

pub(crate) fn luks1() -> CreateOptions<Luks1> {
    CreateOptions::luks1().with_kdf(cheap())
}

pub(crate) fn luks2() -> CreateOptions {
    luks1().into_luks2()
}

pub(crate) fn in_format(format: Format, options: CreateOptions<Luks1>) -> NewVolume {
    if format == Format::Luks1 { options.into() } else { options.into_luks2().into() }
}

/// Opens only the format that a manifest names.
pub(crate) fn of_format(name: &str) -> OpenOptions {
    OpenOptions::of(match name.parse().unwrap() {
        Format::Luks1 => Source::from(LuksOptions::luks1()),
        Format::Luks2 => LuksOptions::luks2().into(),
        Format::FreeOtfe => FreeOtfeOptions::new().into(),
        Format::BitLocker => Source::BitLocker,
        other => panic!("{other}"),
    })
}

pub(crate) fn passphrase(text: &str) -> Credential {
    Credential::Passphrase(text.into())
}

pub(crate) fn standalone(integrity: Integrity) -> OpenOptions {
    OpenOptions::of(IntegrityOptions::new(integrity))
}

/// A disk of `size` bytes with a new volume, whose passphrase is `first`.
pub(crate) fn formatted(size: u64, options: impl Into<NewVolume>) -> Arc<MemoryDevice> {
    let disk = Arc::new(MemoryDevice::new(size));
    options.into().create(disk.clone(), &"first".into()).unwrap();
    disk
}

/// A 3 MiB container whose passphrase is `first`.
pub(crate) fn container(format: Format) -> Arc<MemoryDevice> {
    formatted(3 * MIB, in_format(format, luks1()))
}

/// A container with `first` in slot 0, and `more` in the next.
pub(crate) fn with_slots(format: Format, more: &[&str]) -> Arc<MemoryDevice> {
    let disk = container(format);
    let (mut header, key) = unlocked(&disk);
    for &text in more {
        header.add_key(&key, &text.into(), None, &cheap()).unwrap();
    }
    disk
}

/// The header of `disk`, and the key that `first` unlocks.
pub(crate) fn unlocked<D: BlockDevice>(disk: D) -> (LuksHeader<D>, VolumeKey) {
    let header = LuksHeader::read(disk).unwrap();
    let key = header.unlock(&passphrase("first"), None).unwrap().key;
    (header, key)
}

/// The slot that `text` opens, or `None` if it is a wrong passphrase.
pub(crate) fn slot_of(disk: &dyn BlockDevice, text: &str) -> Option<u32> {
    match OpenOptions::new().unlock(disk, &passphrase(text)) {
        Ok(unlocked) => unlocked.key_slot,
        Err(Error::WrongPassphrase) => None,
        Err(error) => panic!("{error}"),
    }
}

pub(crate) fn open(disk: &MemoryDevice) -> Result<Volume> {
    Volume::open(disk.clone(), "first")
}

pub(crate) fn file(path: &Path) -> FileDevice {
    FileDevice::open(path).unwrap()
}

pub(crate) fn new_file(path: &Path, size: u64) -> FileDevice {
    File::create_new(path).unwrap().set_len(size).unwrap();
    file(path)
}

pub(crate) fn read(device: &dyn BlockDevice, offset: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0; length as usize];
    Unaligned::new(device).read_at(offset, &mut bytes).unwrap();
    bytes
}

pub(crate) fn patch(device: &dyn BlockDevice, offset: u64, bytes: &[u8]) {
    Unaligned::new(device).write_at(offset, bytes).unwrap();
}

pub(crate) fn json_text(disk: &dyn BlockDevice) -> String {
    String::from_utf8(read(disk, 4096, COPY - 4096)).unwrap().trim_end_matches('\0').to_owned()
}

pub(crate) fn json(disk: &dyn BlockDevice) -> Value {
    serde_json::from_str(&json_text(disk)).unwrap()
}

/// Changes both copies of a LUKS2 header, and mends their checksums.
pub(crate) fn edit_copies(disk: &dyn BlockDevice, change: impl Fn(&mut [u8])) {
    for offset in [0, COPY] {
        let mut copy = read(disk, offset, COPY);
        change(&mut copy);
        copy[448..512].fill(0);
        let checksum = Sha256::digest(&copy);
        copy[448..480].copy_from_slice(&checksum);
        patch(disk, offset, &copy);
    }
}

pub(crate) fn set_json_text(disk: &dyn BlockDevice, text: &str) {
    edit_copies(disk, |copy| {
        copy[4096..].fill(0);
        copy[4096..][..text.len()].copy_from_slice(text.as_bytes());
    });
}

/// Sets the value at a path such as `keyslots/0/af/stripes`.
pub(crate) fn set_json(disk: &dyn BlockDevice, path: &str, value: impl Into<Value>) {
    let mut document = json(disk);
    *path.split('/').fold(&mut document, |object, key| &mut object[key]) = value.into();
    set_json_text(disk, &document.to_string());
}

#[track_caller]
pub(crate) fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}: {error}");
}
