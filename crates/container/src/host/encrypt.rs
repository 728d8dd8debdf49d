//! New containers whose payload is given: an image, a stream, or that of another container.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::target::Target;
use super::write_behind::WriteBehind;
use super::{HostFile, Identity, is_stream, refuse_own_source, system};
use crate::block::{BlockDevice, MemoryDevice, Unaligned};
use crate::create::{Image, Length, Recipe, allocation, check_length, erase};
use crate::error::OnHost;
use crate::payload::{lifetime_writes, require_whole};
use crate::stream::{compare, feed, read_fully};
use crate::volume::{Passphrase, Signature};
use crate::{Access, Allocation, CreateOptions, Error, OnProgress, Payload, Result, Stage, fs};

/// How far a container grows at a time while a stream fills it.
const GROWTH_STEP: u64 = 64 << 20;
/// The most that a stream's own superblock is believed, for a size that only chooses the header's.
const LARGEST_GUESS: u64 = 256 << 20;

impl Payload {
    /// Copies the payload into a new container with a new key, made as [`encrypt_file`] makes one.
    /// Before it gets its name, the copy is opened afresh by its passphrase and compared with the
    /// source, which is never written to. It [keeps the source's integrity](CreateOptions::for_copy_of).
    ///
    /// # Errors
    /// As `encrypt_file`; a sector that cannot be read or authenticated; [`Error::Truncated`];
    /// [`Error::Unverified`]; or [`Error::Mismatch`].
    pub fn convert(
        &self,
        path: impl AsRef<Path>,
        passphrase: &Passphrase,
        options: &CreateOptions,
        progress: OnProgress<'_>,
    ) -> Result<Payload> {
        self.require_idle()?;
        self.require_whole()?;
        self.verify_contents()?;
        let options = &options.clone().for_copy_of(&self.volume().info())?;
        let target = claim(path.as_ref(), options, &self.storage().identities())?;
        let source = Unaligned::new(self.volume());
        // Whatever it holds has lived on the old sectors.
        let largest_sector = fs::largest_sector(&source).or(Some(self.volume().sector_size()));
        let copy = copy_device(&source, largest_sector, &target, passphrase, options, progress)?;
        if copy.volume().abilities().write_limit.is_some() {
            copy.volume().exclude_earlier_writes(lifetime_writes(self.device()).unwrap_or(0))?;
        }
        drop(copy);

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
    let source = HostFile::open(image, Access::ReadOnly, options.locks)?;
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
    let mut head = vec![0; Signature::HEAD];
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

fn describe_stream(head: &[u8]) -> Image {
    let start = MemoryDevice::from_bytes(head).with_sector_size(1);
    let length = if head.len() < Signature::HEAD {
        Length::Exactly(head.len() as u64)
    } else {
        let claimed = fs::probe(&start).map_or(0, |summary| summary.size);
        Length::About(claimed.clamp(head.len() as u64, LARGEST_GUESS))
    };
    Image { length, largest_sector: fs::largest_sector(&start) }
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
    erase(&target.storage(), allocation(options, &recipe), progress)?;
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
