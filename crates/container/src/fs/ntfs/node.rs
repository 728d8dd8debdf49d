//! One file's records, reduced to what reading it needs.

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};

use ntfs::attribute_value::NtfsAttributeValue;
use ntfs::structured_values::{NtfsAttributeList, NtfsFileAttributeFlags, NtfsFileName};
use ntfs::{
    Ntfs, NtfsAttribute, NtfsAttributeFlags, NtfsAttributeType, NtfsFile, NtfsFileFlags,
    NtfsFileReference, NtfsReadSeek, NtfsTime,
};

use super::reader::{Fault, Reader, corrupt};
use crate::block::BlockDevice;
use crate::fs::{Error, FileKind, Metadata, NodeId, Result, Timestamp, plain};

/// A node's number is its file reference: a record's number, below its count of reuses.
pub(super) const ROOT: NodeId = NodeId(5);
const RECORD_BITS: u32 = 48;
const LOW_BITS: u64 = (1 << RECORD_BITS) - 1;

const JUNCTION: u32 = 0xa000_0003;
const SYMLINK: u32 = 0xa000_000c;
/// Windows' limits on a list of attributes and on a reparse point.
const LONGEST_LIST: u64 = 256 << 10;
const LONGEST_REPARSE: u64 = 16 << 10;

/// Fields of a non-resident attribute's header.
const LOWEST_CLUSTER: u64 = 16;
const INITIALIZED_SIZE: u64 = 56;

pub(super) fn id_of(reference: NtfsFileReference) -> NodeId {
    match reference.file_record_number() {
        record if record == ROOT.0 => ROOT,
        record => NodeId(record | u64::from(reference.sequence_number()) << RECORD_BITS),
    }
}

pub(super) fn open_record<'n>(
    ntfs: &'n Ntfs,
    reader: &mut Reader<'_>,
    id: NodeId,
) -> Result<NtfsFile<'n>, Fault> {
    let (record, sequence) = (id.0 & LOW_BITS, (id.0 >> RECORD_BITS) as u16);
    let file = ntfs.file(reader, record)?;
    if !file.flags().contains(NtfsFileFlags::IN_USE)
        || ![0, file.sequence_number()].contains(&sequence)
    {
        return corrupt(format!("record {record} has been deleted or reused"));
    }
    Ok(file)
}

struct Run {
    start: u64,
    length: u64,
    /// `None` for a hole.
    offset: Option<u64>,
}

pub(super) struct Node {
    pub(super) metadata: Metadata,
    pub(super) parent: NodeId,
    pub(super) target: Option<Vec<u8>>,
    /// Why its bytes cannot be read exactly.
    refusal: Option<&'static str>,
    resident: Vec<u8>,
    runs: Vec<Run>,
    /// Bytes from here on read as zeros, whatever their clusters hold.
    valid: u64,
}

impl Node {
    pub(super) fn load(ntfs: &Ntfs, reader: &mut Reader<'_>, id: NodeId) -> Result<Self, Fault> {
        let file = open_record(ntfs, reader, id)?;
        let info = file.info()?;
        let is_read_only = info.file_attributes().contains(NtfsFileAttributeFlags::READ_ONLY);
        let kind = if file.is_directory() { FileKind::Directory } else { FileKind::File };
        let mut metadata = plain::metadata(id, kind, is_read_only);
        (metadata.created, metadata.accessed) =
            (time(info.creation_time()), time(info.access_time()));
        metadata.modified = time(info.modification_time());
        metadata.changed = time(info.mft_record_modification_time());
        let (target, refusal, resident, runs, valid) = Default::default();
        let mut node = Self { metadata, parent: ROOT, target, refusal, resident, runs, valid };

        // The crate's own walk of an attribute list misses data that begins in the base record.
        let (mut names, mut has_data) = (0, false);
        let others = other_records(&file, reader)?;
        for other in [None].into_iter().chain(others.into_iter().map(Some)) {
            let other = other.map(|id| open_record(ntfs, reader, id)).transpose()?;
            for attribute in other.as_ref().unwrap_or(&file).attributes_raw() {
                let attribute = attribute?;
                match attribute.ty()? {
                    NtfsAttributeType::FileName => {
                        let name: NtfsFileName = attribute.structured_value(reader)?;
                        node.parent = id_of(name.parent_directory_reference());
                        names += u32::from(!super::listing::is_alias(&name));
                    }
                    NtfsAttributeType::Data if attribute.name_length() == 0 => {
                        has_data |= node.add_data(&attribute, reader, ntfs.cluster_size())?;
                    }
                    NtfsAttributeType::ReparsePoint => {
                        node.target =
                            link_target(&small_value(&attribute, reader, LONGEST_REPARSE)?);
                        node.refusal = Some(
                            "reading an NTFS file that a Windows driver compresses or keeps elsewhere",
                        );
                    }
                    _ => {}
                }
            }
        }
        if let Some(target) = &node.target {
            node.metadata.kind = FileKind::Symlink;
            (node.metadata.mode, node.metadata.size) = (0o777, target.len() as u64);
        } else if kind == FileKind::File {
            node.metadata.links = names.max(1);
            node.verify_runs(has_data, ntfs.size())?;
        }
        Ok(node)
    }

    /// Gives whether this is the part that holds the size.
    fn add_data(
        &mut self,
        attribute: &NtfsAttribute<'_, '_>,
        reader: &mut Reader<'_>,
        cluster_size: u32,
    ) -> Result<bool, Fault> {
        if attribute.flags().contains(NtfsAttributeFlags::ENCRYPTED) {
            self.refusal = Some("reading a file that NTFS has encrypted");
        }
        let NtfsAttributeValue::NonResident(value) = attribute.value(reader)? else {
            // What fits in a record is never compressed, whatever the flag says.
            self.resident = small_value(attribute, reader, u16::MAX.into())?;
            self.metadata.size = self.resident.len() as u64;
            self.metadata.allocated = self.metadata.size;
            return Ok(true);
        };
        if attribute.flags().contains(NtfsAttributeFlags::COMPRESSED) {
            self.refusal = Some("reading a file that NTFS has compressed");
        }
        let mut start =
            header_field(attribute, reader, LOWEST_CLUSTER)?.saturating_mul(cluster_size.into());
        let is_first = start == 0;
        if is_first {
            self.metadata.size = attribute.value_length();
            self.valid = header_field(attribute, reader, INITIALIZED_SIZE)?.min(self.metadata.size);
        }
        for run in value.data_runs() {
            let run = run?;
            let (length, offset) =
                (run.allocated_size(), run.data_position().value().map(u64::from));
            self.runs.push(Run { start, length, offset });
            self.metadata.allocated =
                self.metadata.allocated.saturating_add(offset.map_or(0, |_| length));
            start = start.saturating_add(length);
        }
        Ok(is_first)
    }

    fn verify_runs(&mut self, has_data: bool, volume_size: u64) -> Result<(), Fault> {
        self.runs.sort_unstable_by_key(|run| run.start);
        let end = self.runs.iter().try_fold(0, |end: u64, run| {
            let is_inside =
                run.offset.is_none_or(|at| at.saturating_add(run.length) <= volume_size);
            end.checked_add(run.length).filter(|_| run.start == end && is_inside)
        });
        let is_covered = |end: u64| end.max(self.resident.len() as u64) >= self.metadata.size;
        if !has_data || !end.is_some_and(is_covered) || self.metadata.size > LOW_BITS {
            return corrupt(format!(
                "the data of record {} is incomplete",
                self.metadata.id.0 & LOW_BITS
            ));
        }
        Ok(())
    }

    pub(super) fn read(
        &self,
        device: &dyn BlockDevice,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        if self.metadata.kind == FileKind::Directory {
            return Err(Error::IsDirectory);
        } else if let Some(refusal) = self.refusal {
            return plain::unsupported(refusal);
        }
        let count = self.metadata.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        buffer[..count].fill(0);
        if let Some(resident) =
            self.resident.get(offset as usize..).and_then(|rest| rest.get(..count))
        {
            buffer[..count].copy_from_slice(resident);
            return Ok(count);
        }
        let end = self.valid.min(offset + count as u64);
        let first = self.runs.partition_point(|run| run.start + run.length <= offset);
        for run in self.runs[first..].iter().take_while(|run| offset.max(run.start) < end) {
            let (from, to) = (offset.max(run.start), end.min(run.start + run.length));
            if let Some(at) = run.offset {
                let piece = &mut buffer[(from - offset) as usize..(to - offset) as usize];
                device.read_at(at + (from - run.start), piece)?;
            }
        }
        Ok(count)
    }

    /// The offset and length of each part of the device that it occupies.
    pub(super) fn extents(&self) -> impl Iterator<Item = (u64, u64)> {
        self.runs.iter().filter_map(|run| Some((run.offset?, run.length)))
    }
}

fn other_records(file: &NtfsFile<'_>, reader: &mut Reader<'_>) -> Result<BTreeSet<NodeId>, Fault> {
    let mut others = BTreeSet::new();
    for attribute in file.attributes_raw() {
        let attribute = attribute?;
        if attribute.ty()? != NtfsAttributeType::AttributeList {
            continue;
        }
        let list: NtfsAttributeList<'_, '_> = attribute.structured_value(reader)?;
        let (mut entries, mut length) = (list.entries(), 0);
        while let Some(entry) = entries.next(reader) {
            let entry = entry?;
            length += u64::from(entry.list_entry_length().max(32));
            if length > LONGEST_LIST {
                return corrupt("a list of attributes is too long");
            }
            if entry.base_file_reference().file_record_number() != file.file_record_number() {
                others.insert(id_of(entry.base_file_reference()));
            }
        }
    }
    Ok(others)
}

fn small_value(
    attribute: &NtfsAttribute<'_, '_>,
    reader: &mut Reader<'_>,
    most: u64,
) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0; attribute.value_length().min(most) as usize];
    attribute.value(reader)?.read_exact(reader, &mut bytes)?;
    Ok(bytes)
}

/// Reads a field that the crate does not give. On disk, a record's update sequence may stand in the
/// top two bytes, which no real file needs.
fn header_field(
    attribute: &NtfsAttribute<'_, '_>,
    reader: &mut Reader<'_>,
    field: u64,
) -> Result<u64, Fault> {
    let Some(position) = attribute.position().value().filter(|at| at.get() % 8 == 0) else {
        return corrupt("an attribute is misaligned");
    };
    let mut bytes = [0; 8];
    reader.seek(SeekFrom::Start(position.get() + field))?;
    reader.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes) & LOW_BITS)
}

/// Where a symbolic link or junction points, with `/` between names.
fn link_target(reparse: &[u8]) -> Option<Vec<u8>> {
    let names = match u32::from_le_bytes(*reparse.first_chunk()?) {
        JUNCTION => reparse.get(16..)?,
        SYMLINK => reparse.get(20..)?,
        _ => return None,
    };
    let field = |at: usize| usize::from(u16::from_le_bytes([reparse[at], reparse[at + 1]]));
    let name = ntfs_text(names.get(field(8)..)?.get(..field(10))?);
    Some(name.trim_start_matches(r"\??\").replace('\\', "/").into())
}

pub(super) fn ntfs_text(utf16: &[u8]) -> String {
    let units: Vec<u16> = utf16.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    String::from_utf16_lossy(&units).replace('\0', "\u{fffd}")
}

fn time(time: NtfsTime) -> Timestamp {
    const TICKS_PER_SECOND: u64 = 10_000_000;
    const FROM_1601_TO_1970: i64 = 11_644_473_600;
    let (seconds, ticks) =
        (time.nt_timestamp() / TICKS_PER_SECOND, time.nt_timestamp() % TICKS_PER_SECOND);
    Timestamp::new(seconds as i64 - FROM_1601_TO_1970, ticks as u32 * 100)
}
