//! One file's records, reduced to what reading it needs.

use std::ops::Range;

use ntfs::structured_values::NtfsFileAttributeFlags;
use ntfs::{Ntfs, NtfsAttribute, NtfsAttributeFlags, NtfsAttributeType, NtfsTime};

use crate::block::BlockDevice;
use crate::reader::{Fault, Reader, bad_record};
use crate::record::{self, DOS, LOW_BITS, ROOT, id_of, number, small_value};
use crate::stream::Stream;
use crate::{Defect, Error, FileKind, Metadata, NodeId, Result, Timestamp};

const JUNCTION: u64 = 0xa000_0003;
const SYMLINK: u64 = 0xa000_000c;
/// Windows' limit on a reparse point.
const LONGEST_REPARSE: u64 = 16 << 10;

pub(crate) struct Node {
    pub(crate) metadata: Metadata,
    pub(crate) parent: NodeId,
    pub(crate) target: Option<Vec<u8>>,
    pub(crate) data: Stream,
    /// Why its bytes cannot be read exactly.
    refusal: Option<&'static str>,
}

impl Node {
    pub(crate) fn load(
        ntfs: &Ntfs,
        reader: &mut Reader<'_>,
        id: NodeId,
        owner: (u32, u32),
    ) -> Result<Self, Fault> {
        let file = record::open(ntfs, reader, id)?;
        let info = file.info()?;
        let is_read_only = info.file_attributes().contains(NtfsFileAttributeFlags::READ_ONLY);
        let kind = if file.is_directory() { FileKind::Directory } else { FileKind::File };
        let mut metadata = Metadata::new(id, kind).with_dos_permissions(owner, is_read_only);
        (metadata.created, metadata.accessed) =
            (time(info.creation_time()), time(info.access_time()));
        metadata.modified = time(info.modification_time());
        metadata.changed = time(info.mft_record_modification_time());
        let (target, data, refusal) = Default::default();
        let (mut node, mut names) = (Self { metadata, parent: ROOT, target, data, refusal }, 0);

        record::each_attribute(&file, reader, |attribute, reader| {
            match attribute.ty()? {
                NtfsAttributeType::FileName => {
                    // The crate's own reader panics if the value ends early.
                    let name = small_value(attribute, reader, u16::MAX.into())?;
                    let (Some(parent), Some(space)) = (number(&name, 0, 8), number(&name, 65, 1))
                    else {
                        return bad_record(Defect::Malformed, "a file's name breaks off");
                    };
                    node.parent = id_of(parent);
                    names += u32::from(space != DOS);
                }
                NtfsAttributeType::Data if attribute.name_length() == 0 => {
                    node.refusal = node.refusal.or(refusal_of(attribute));
                    node.data.add(ntfs, attribute, reader)?;
                }
                NtfsAttributeType::ReparsePoint => {
                    let reparse = small_value(attribute, reader, LONGEST_REPARSE)?;
                    node.target = link_target(&reparse).filter(|target| !target.is_empty());
                    let tag = number(&reparse, 0, 4);
                    if node.target.is_none() && matches!(tag, None | Some(JUNCTION | SYMLINK)) {
                        return bad_record(Defect::Malformed, "a link's target breaks off");
                    }
                    node.refusal = Some(
                        "reading an NTFS file that a Windows driver compresses or keeps elsewhere",
                    );
                }
                _ => {}
            }
            Ok(())
        })?;
        let (is_whole, metadata) = (node.data.finish(ntfs), &mut node.metadata);
        if let Some(target) = &node.target {
            metadata.kind = FileKind::Symlink;
            (metadata.mode, metadata.size) = (0o777, target.len() as u64);
        } else if kind == FileKind::File && !is_whole {
            let how = format!("the data of record {} is incomplete", id.0 & LOW_BITS);
            return bad_record(Defect::Missing, &how);
        } else if kind == FileKind::File {
            metadata.links = names.max(1);
            (metadata.size, metadata.allocated) = (node.data.size, node.data.allocated());
        }
        Ok(node)
    }

    /// The parts from `offset` on that are not holes, in order. A file that cannot be read has no
    /// holes, or a copy would put zeros for what is compressed or kept elsewhere.
    pub(crate) fn stored_from(&self, offset: u64) -> impl Iterator<Item = Range<u64>> {
        let is_solid = self.refusal.is_some() || self.data.is_resident();
        let whole = is_solid.then_some(offset..self.metadata.size);
        let runs = (!is_solid).then(|| self.data.stored_from(offset));
        whole.into_iter().chain(runs.into_iter().flatten()).filter(|part| !part.is_empty())
    }

    pub(crate) fn read(
        &self,
        device: &dyn BlockDevice,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        match self.refusal {
            _ if self.metadata.kind == FileKind::Directory => Err(Error::IsDirectory),
            Some(refusal) => Err(Error::Unsupported(refusal.into())),
            None => self.data.read(device, offset, buffer),
        }
    }
}

fn refusal_of(data: &NtfsAttribute<'_, '_>) -> Option<&'static str> {
    if data.flags().contains(NtfsAttributeFlags::ENCRYPTED) {
        return Some("reading a file that NTFS has encrypted");
    }
    // What fits in a record is never compressed, whatever the flag says.
    (data.flags().contains(NtfsAttributeFlags::COMPRESSED) && !data.is_resident())
        .then_some("reading a file that NTFS has compressed")
}

/// Where a symbolic link or junction points, with `/` between names.
fn link_target(reparse: &[u8]) -> Option<Vec<u8>> {
    let names = match number(reparse, 0, 4)? {
        JUNCTION => reparse.get(16..)?,
        SYMLINK => reparse.get(20..)?,
        _ => return None,
    };
    let (start, length) = (number(reparse, 8, 2)? as usize, number(reparse, 10, 2)? as usize);
    let name = record::text(names.get(start..)?.get(..length)?);
    Some(name.trim_start_matches(r"\??\").replace('\\', "/").into())
}

fn time(time: NtfsTime) -> Timestamp {
    const TICKS_PER_SECOND: u64 = 10_000_000;
    const FROM_1601_TO_1970: i64 = 11_644_473_600;
    let (seconds, ticks) =
        (time.nt_timestamp() / TICKS_PER_SECOND, time.nt_timestamp() % TICKS_PER_SECOND);
    Timestamp::new(seconds as i64 - FROM_1601_TO_1970, ticks as u32 * 100)
}
