//! What each part of a volume holds, and the plaintext that Windows would show for it.

use std::collections::BTreeMap;
use std::io;

use sectorlock_block::{BlockDevice, Error, Operation, Result, Unaligned, check_read};

use crate::SectorCrypt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Encrypted,
    Clear,
    /// BitLocker's own structures, which the filesystem sees as files of zeros.
    Zeros,
    /// It may be either, since a conversion was cut off there.
    Unknown,
}

#[derive(Clone)]
pub(super) struct Layout {
    pub(super) sector_size: u64,
    /// Each run reaches to the next. All offsets are in bytes, and on sector boundaries.
    runs: BTreeMap<u64, Content>,
    /// The volume's first bytes: where they are, how many, and what they hold.
    moved: Option<(u64, u64, BTreeMap<u64, Content>)>,
    /// For Vista, whose boot sector is NTFS's with two fields changed.
    pub(super) mirror_cluster: Option<u64>,
}

impl Layout {
    pub(super) fn new(sector_size: u64, content: Content) -> Self {
        Self { sector_size, runs: [(0, content)].into(), moved: None, mirror_cluster: None }
    }

    /// Covers every sector that the range touches.
    pub(super) fn mark(&mut self, offset: u64, length: u64, content: Content) {
        let round = |offset: u64| offset - offset % self.sector_size;
        let end = round(offset.saturating_add(length).saturating_add(self.sector_size - 1));
        let start = round(offset);
        if length == 0 || start >= end {
            return;
        }
        let following = run_at(&self.runs, end).0;
        while let Some((&covered, _)) = self.runs.range(start..end).next() {
            self.runs.remove(&covered);
        }
        self.runs.extend([(start, content), (end, following)]);
    }

    /// Takes the first `length` bytes from `offset`, as they are marked now, and zeros that place.
    pub(super) fn move_start(&mut self, offset: u64, length: u64) {
        self.moved = Some((offset, length, self.runs.clone()));
        self.mark(offset, length, Content::Zeros);
    }

    pub(super) fn has(&self, content: Content, device_size: u64) -> bool {
        self.runs.range(..device_size).any(|(_, &found)| found == content)
    }

    /// Where the plaintext at `offset` is stored, as what, and how far it goes on like that.
    fn locate(&self, offset: u64) -> (u64, Content, u64) {
        let (stored, runs, limit) = match &self.moved {
            Some((to, length, runs)) if offset < *length => (to + offset, runs, length - offset),
            _ => (offset, &self.runs, u64::MAX),
        };
        let (content, length) = run_at(runs, stored);
        (stored, content, length.min(limit))
    }
}

fn run_at(runs: &BTreeMap<u64, Content>, offset: u64) -> (Content, u64) {
    let (_, &content) = runs.range(..=offset).next_back().expect("a run begins at zero");
    let next = runs.range(offset + 1..).next();
    (content, next.map_or(u64::MAX, |(next, _)| next - offset))
}

pub(super) struct Plaintext<D> {
    pub(super) device: Unaligned<D>,
    pub(super) layout: Layout,
    /// `None` once BitLocker is turned off.
    pub(super) crypt: Option<SectorCrypt>,
}

impl<D: BlockDevice> Plaintext<D> {
    fn read_run(&self, stored: u64, content: Content, buffer: &mut [u8]) -> Result<()> {
        let failed = |cause: String| Error::io(Operation::Read, stored, io::Error::other(cause));
        match (content, &self.crypt) {
            (Content::Zeros, _) => buffer.fill(0),
            (Content::Unknown, _) => {
                return Err(failed("Windows was cut off while it converted this part".into()));
            }
            (Content::Encrypted, Some(crypt)) => {
                self.device.read_at(stored, buffer)?;
                let sector = stored / self.layout.sector_size;
                crypt.decrypt(sector, buffer).map_err(|error| failed(error.to_string()))?;
            }
            _ => self.device.read_at(stored, buffer)?,
        }
        Ok(())
    }
}

impl<D: BlockDevice> BlockDevice for Plaintext<D> {
    fn size(&self) -> u64 {
        self.device.size() - self.device.size() % self.layout.sector_size
    }

    fn sector_size(&self) -> usize {
        self.layout.sector_size as usize
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        let mut done = 0;
        while done < buffer.len() {
            let (stored, content, length) = self.layout.locate(offset + done as u64);
            let length = length.min((buffer.len() - done) as u64) as usize;
            self.read_run(stored, content, &mut buffer[done..][..length])?;
            done += length;
        }
        if let (0, 1.., Some(cluster)) = (offset, done, self.layout.mirror_cluster) {
            buffer[3..11].copy_from_slice(b"NTFS    ");
            buffer[56..64].copy_from_slice(&cluster.to_le_bytes());
        }
        Ok(())
    }

    fn write_at(&self, _offset: u64, _data: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}
