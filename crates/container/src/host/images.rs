//! Whole payloads to and from the host: decrypt, encrypt and convert.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::file::require_space;
use super::target::{Target, is_block_device};
use super::{HostFile, Identity, NewFile, system};
use crate::block::{BlockDevice, MemoryDevice, Unaligned};
use crate::create::{Image, Length, Recipe, check_length};
use crate::error::OnHost;
use crate::payload::require_whole;
use crate::stream::{compare, drain, feed, read_fully};
use crate::text::shown;
use crate::volume::Passphrase;
use crate::{
    Access, Allocation, CopyOptions, CreateOptions, Error, OnProgress, Payload, Result, Stage, fs,
};

/// How far a container grows at a time while a stream fills it.
const GROWTH_STEP: u64 = 64 << 20;
/// The most that a stream's own superblock is believed, for a size that only chooses the header's.
const LARGEST_GUESS: u64 = 256 << 20;

impl Payload {
    /// Writes the decrypted payload to a new file, as [`NewFile`] does. A pipe or a character
    /// device at `path` is written to, and so is a block device if `options` overwrite. The file is
    /// the caller's, whatever owner they give.
    ///
    /// # Errors
    /// Those of [`NewFile`]; a sector that cannot be read or authenticated;
    /// [`Error::Truncated`]; or a full or failing host.
    pub fn decrypt_to_file(
        &self,
        path: impl AsRef<Path>,
        options: &CopyOptions,
        progress: OnProgress<'_>,
    ) -> Result<()> {
        let (path, size) = (path.as_ref(), self.volume().size());
        refuse_own_source(&self.storage().identities(), [path])?;
        let is_at_path = |kept: &PathBuf| {
            Identity::at(kept).is_some_and(|kept| Identity::at(path) == Some(kept))
        };
        if options.protected.iter().any(is_at_path) {
            return Err(super::protected(path));
        }
        if is_stream(path) {
            let mut output = File::options().write(true).open(path).on_host("write to", path)?;
            system::widen_pipe(&output);
            return self.decrypt_to(&mut output, progress);
        }
        self.require_idle()?;
        self.require_whole()?;
        let mut meter = Stage::Copying.begin(Some(size), progress);
        if options.overwrite && is_block_device(path) {
            let device = HostFile::open(path, Access::ReadWrite)?;
            if device.size() < size {
                return Err(Error::TooSmall { size: device.size(), minimum: size });
            }
            drain(self.volume(), |offset, chunk| {
                meter.advance(chunk.len() as u64);
                Ok(device.write_at(offset, chunk)?)
            })?;
            Stage::Syncing.announce(progress);
            return Ok(device.flush()?);
        }
        let new = NewFile::start(path, options.overwrite)?;
        require_space(new.file(), size).on_host("reserve space for", path)?;
        let mut behind = WriteBehind::new(new.file());
        drain(self.volume(), |offset, chunk| {
            new.file().write_all(chunk).on_host("write to", path)?;
            behind.reach(offset);
            meter.advance(chunk.len() as u64);
            Ok(())
        })?;
        Stage::Syncing.announce(progress);
        new.commit()
    }

    /// Copies the payload into a new container with a new key, made as [`encrypt_file`] makes one.
    /// Before it gets its name, the copy is opened afresh by its passphrase and compared with the
    /// source, which is never written to.
    ///
    /// # Errors
    /// As `encrypt_file`; a sector that cannot be read or authenticated; [`Error::Truncated`]; or
    /// [`Error::Mismatch`].
    pub fn convert(
        &self,
        path: impl AsRef<Path>,
        passphrase: &Passphrase,
        options: &CreateOptions,
        progress: OnProgress<'_>,
    ) -> Result<Payload> {
        self.require_idle()?;
        self.require_whole()?;
        let target = claim(path.as_ref(), options, &self.storage().identities())?;
        let source = Unaligned::new(self.volume());
        // Whatever it holds has lived on the old sectors.
        let largest_sector = fs::largest_sector(&source).or(Some(self.volume().sector_size()));
        copy_device(&source, largest_sector, &target, passphrase, options, progress)?;

        Stage::Syncing.announce(progress);
        target.file().flush()?;
        // Read what the disk has, rather than what the host remembers being given.
        system::release_cache(target.file().file(), 0..target.file().size());
        Stage::DerivingKey.announce(progress);
        let copy = target.storage().unlock(&passphrase.clone().into())?;
        compare(&source, &Unaligned::new(copy.volume()), progress)?;
        target.commit(progress)?;
        Ok(copy)
    }
}

/// Makes a container, as [`create`](crate::create) does, whose payload is the file, block device or
/// pipe at `image`.
///
/// Sectors are 512 bytes, unless both the image's size and its filesystem allow more. An
/// authenticated payload is padded with zeros to a multiple of 4096 bytes.
///
/// # Errors
/// As `create`; an image that cannot be read; [`Error::InvalidInput`] if it is not whole
/// sectors; or [`Error::Truncated`] if it is shorter than the filesystem in it.
pub fn encrypt_file(
    image: impl AsRef<Path>,
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let image = image.as_ref();
    if is_stream(image) {
        let mut input = File::open(image).on_host("read", image)?;
        system::widen_pipe(&input);
        return encrypt(&mut input, path, passphrase, options, progress);
    }
    let source = HostFile::open(image, Access::ReadOnly)?;
    require_whole(&source, source.size())?;
    let target = claim(path.as_ref(), options, source.identity().as_slice())?;
    let largest_sector = fs::largest_sector(&source);
    let payload = copy_device(&source, largest_sector, &target, passphrase, options, progress)?;
    target.commit(progress)?;
    Ok(payload)
}

/// As [`encrypt_file`], from a stream. Its length is not known in time, so sectors are 512 bytes
/// unless the options say otherwise.
///
/// # Errors
/// As `encrypt_file`, or [`Error::Stream`].
pub fn encrypt(
    mut image: impl Read,
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let target = Target::claim(path.as_ref(), options)?;
    let mut head = vec![0; fs::HEAD];
    let count = read_fully(&mut image, &mut head).map_err(Error::Stream)?;
    head.truncate(count);
    let payload = begin(&target, describe_stream(&head), passphrase, options, progress)?;

    let (volume, mut input) = (payload.volume(), head.chain(image));
    let mut meter = Stage::Copying.begin(None, progress);
    let (mut length, mut behind) = (0, WriteBehind::new(target.file().file()));
    loop {
        length = feed(volume, length..volume.size(), |offset, chunk| {
            let count = read_fully(&mut input, chunk).map_err(Error::Stream)?;
            check_length(offset + count as u64, volume.sector_size())?;
            behind.reach(offset);
            meter.advance(count as u64);
            Ok(count)
        })?;
        if length < volume.size() {
            break;
        }
        if let Some(size) = target.fixed_size() {
            if read_fully(&mut input, &mut [0]).map_err(Error::Stream)? == 0 {
                break;
            }
            return Err(Error::invalid(format!(
                "the image does not fit the device's {size} bytes"
            )));
        }
        volume.resize(length + GROWTH_STEP)?;
    }
    require_whole(&MemoryDevice::from_bytes(&head).with_sector_size(1), length)?;
    if target.fixed_size().is_none() {
        // dm-integrity counts in pages, whatever its sectors are.
        let grain = if volume.info().integrity.is_some() { 4096 } else { 1 };
        volume.resize(length.next_multiple_of(grain))?;
    }
    volume.flush()?;
    volume.settle()?;
    target.commit(progress)?;
    Ok(payload)
}

/// Sends a file to the disk while it is still being written, so that the last sync waits for little.
struct WriteBehind<'a> {
    file: &'a File,
    sent: u64,
}

impl<'a> WriteBehind<'a> {
    /// More than all the chunks that can be in flight.
    const STEP: u64 = 8 << 20;

    fn new(file: &'a File) -> Self {
        Self { file, sent: 0 }
    }

    fn reach(&mut self, offset: u64) {
        if offset >= self.sent + 2 * Self::STEP {
            system::release_cache(self.file, self.sent..self.sent + Self::STEP);
            self.sent += Self::STEP;
        }
    }
}

fn describe_stream(head: &[u8]) -> Image {
    let start = MemoryDevice::from_bytes(head).with_sector_size(1);
    let length = if head.len() < fs::HEAD {
        Length::Exactly(head.len() as u64)
    } else {
        let claimed = fs::probe(&start).map_or(0, |summary| summary.size);
        Length::About(claimed.clamp(head.len() as u64, LARGEST_GUESS))
    };
    Image { length, largest_sector: fs::largest_sector(&start) }
}

fn is_stream(path: &Path) -> bool {
    let kind = path.metadata().map(|found| found.file_type());
    kind.is_ok_and(|kind| kind.is_fifo() || kind.is_char_device())
}

fn refuse_own_source<'a>(
    source: &[Identity],
    outputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let is_source = |path: &&Path| Identity::at(path).is_some_and(|found| source.contains(&found));
    match outputs.into_iter().find(is_source) {
        Some(path) => Err(Error::invalid(format!("{} is what is being copied", shown(path)))),
        None => Ok(()),
    }
}

fn claim(path: &Path, options: &CreateOptions, source: &[Identity]) -> Result<Target> {
    refuse_own_source(source, options.header.as_deref().into_iter().chain([path]))?;
    Target::claim(path, options)
}

/// Makes the volume that `image` is about to be written to.
fn begin(
    target: &Target,
    image: Image,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let recipe = Recipe::for_image(options, target.fixed_size(), image, target.is_detached())?;
    if target.fixed_size().is_none() {
        let allocation = match image.length {
            Length::Exactly(_) => Allocation::Fill,
            Length::About(_) => Allocation::Sparse,
        };
        target.file().extend(recipe.plan.device_size, allocation, progress)?;
    }
    recipe.format(&target.storage(), passphrase, progress)
}

fn copy_device(
    source: &dyn BlockDevice,
    largest_sector: Option<usize>,
    target: &Target,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let image = Image { length: Length::Exactly(source.size()), largest_sector };
    let payload = begin(target, image, passphrase, options, progress)?;
    let mut meter = Stage::Copying.begin(Some(source.size()), progress);
    let mut behind = WriteBehind::new(target.file().file());
    feed(payload.volume(), 0..source.size(), |offset, chunk| {
        source.read_at(offset, chunk)?;
        behind.reach(offset);
        meter.advance(chunk.len() as u64);
        Ok(chunk.len())
    })?;
    payload.volume().settle()?;
    Ok(payload)
}
