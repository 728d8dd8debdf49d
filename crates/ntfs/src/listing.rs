//! A directory's names, read whole.
//!
//! The crate's walk of an index will not do: it loses its way on clusters over 4 KiB, and on damage
//! it panics, loops or allocates gigabytes.

use std::collections::HashSet;

use ntfs::{Ntfs, NtfsAttributeType};

use crate::reader::{Fault, Reader};
use crate::record::{self, DOS, LOW_BITS, id_of, number, small_value};
use crate::stream::Stream;
use crate::{Defect, Error, NodeId, Result, Structure};

/// The records below this one are NTFS's own, such as `$MFT`.
const FIRST_USER_RECORD: u64 = 16;
const MOST_ENTRIES: usize = 4 << 20;
/// The span that ends in a copy of the update sequence number, and the unit of small blocks' numbers.
const SECTOR: usize = 512;

/// Where the header of a node of the tree lies, in the root and in a block.
const IN_ROOT: usize = 16;
const IN_BLOCK: usize = 24;
/// An entry's header, and its flags.
const ENTRY_HEADER: usize = 16;
const HAS_CHILD: u64 = 1;
const IS_LAST: u64 = 2;

#[derive(Default)]
pub(crate) struct Listing {
    /// In the order of their upper case.
    pub(crate) names: Vec<(Box<str>, NodeId)>,
    is_damaged: bool,
    /// Why the device did not give a block of the index.
    pub(crate) failure: Option<String>,
}

fn upper(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase)
}

impl Listing {
    pub(crate) fn load(ntfs: &Ntfs, reader: &mut Reader<'_>, id: NodeId) -> Result<Self, Fault> {
        let (mut root, mut blocks) = (Vec::new(), Stream::default());
        record::each_attribute(&record::open(ntfs, reader, id)?, reader, |attribute, reader| {
            match attribute.ty()? {
                _ if attribute.name()? != "$I30" => {}
                NtfsAttributeType::IndexRoot => {
                    root = small_value(attribute, reader, u16::MAX.into())?;
                }
                NtfsAttributeType::IndexAllocation => blocks.add(ntfs, attribute, reader)?,
                _ => {}
            }
            Ok(())
        })?;
        // A block that is missing fails its own checks.
        blocks.finish(ntfs);
        let size = number(&root, 8, 4).unwrap_or(0);
        if !size.is_power_of_two() || !(SECTOR as u64..=64 << 10).contains(&size) {
            return Err(Structure::Directory
                .damaged_at(id.0, Defect::Missing, "a directory has no index")
                .into());
        }
        let cluster_size = ntfs.cluster_size().into();
        let unit = if size < cluster_size { SECTOR as u64 } else { cluster_size };

        let (mut listing, mut waiting, mut seen) = (Self::default(), Vec::new(), HashSet::new());
        listing.is_damaged = listing.add_node(&root, IN_ROOT, &mut waiting).is_none();
        let mut block = vec![0; size as usize];
        while let Some(child) = waiting.pop() {
            if listing.names.len() + seen.len() + waiting.len() > MOST_ENTRIES {
                let what = "a directory of over 4,194,304 entries";
                return Err(Error::Unsupported(what.into()).into());
            }
            let is_sound = seen.insert(child)
                && blocks
                    .read(reader.device, child.saturating_mul(unit), &mut block)
                    .map_err(|error| listing.failure = Some(error.to_string()))
                    == Ok(size as usize)
                && restore(&mut block).is_some()
                && number(&block, 16, 8) == Some(child)
                && listing.add_node(&block, IN_BLOCK, &mut waiting).is_some();
            listing.is_damaged |= !is_sound;
        }
        listing.names.sort_by(|a, b| upper(&a.0).cmp(upper(&b.0)));
        Ok(listing)
    }

    /// Takes the names and the children in one node of the tree, up to any damage.
    fn add_node(&mut self, bytes: &[u8], header: usize, children: &mut Vec<u64>) -> Option<()> {
        let node = bytes.get(header..)?;
        let mut rest = node.get(number(node, 0, 4)? as usize..number(node, 4, 4)? as usize)?;
        loop {
            let (entry, later) = rest.split_at_checked(number(rest, 8, 2)? as usize)?;
            let (key, flags) = (entry.get(ENTRY_HEADER..)?, number(entry, 12, 2)?);
            if flags & HAS_CHILD != 0 {
                children.push(number(key, key.len().checked_sub(8)?, 8)?);
            }
            if flags & IS_LAST != 0 {
                return Some(());
            }
            let (reference, length) = (number(entry, 0, 8)?, number(key, 64, 1)? as usize);
            if number(key, 65, 1)? != DOS && reference & LOW_BITS >= FIRST_USER_RECORD {
                let mut name = record::text(key.get(66..66 + 2 * length)?).replace('/', "\u{fffd}");
                if matches!(&*name, "" | "." | "..") {
                    name.push(char::REPLACEMENT_CHARACTER);
                }
                self.names.push((name.into_boxed_str(), id_of(reference)));
            }
            rest = later;
        }
    }

    /// Fails if damage hides some of the names.
    pub(crate) fn require_whole(&self) -> Result<()> {
        if self.is_damaged {
            let cause = self.failure.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            let how = format!("part of a directory's index is unreadable{cause}");
            return Err(Structure::Directory.damaged(Defect::Unreadable, how));
        }
        Ok(())
    }

    /// Linux can make names that differ only in case, so the exact one comes first.
    pub(crate) fn find(&self, wanted: &str) -> Result<NodeId> {
        let first = self.names.partition_point(|(name, _)| upper(name).lt(upper(wanted)));
        let alike =
            self.names[first..].iter().take_while(|(name, _)| upper(name).eq(upper(wanted)));
        match alike.min_by_key(|(name, _)| **name != *wanted) {
            Some((name, id)) if **name == *wanted => Ok(*id),
            // The exact one may be among those that are hidden.
            other => self.require_whole().and(other.map(|&(_, id)| id).ok_or(Error::NotFound)),
        }
    }
}

/// Applies a block's update sequence (its fixups), which shows whether it was written whole.
fn restore(block: &mut [u8]) -> Option<()> {
    let (start, count) = (number(block, 4, 2)? as usize, number(block, 6, 2)? as usize);
    let sequence = block.get(start..start + 2 * count)?.to_vec();
    let (mark, saved) = sequence.as_chunks::<2>().0.split_first()?;
    if !block.starts_with(b"INDX") || saved.len() != block.len() / SECTOR {
        return None;
    }
    for (sector, saved) in block.chunks_mut(SECTOR).zip(saved) {
        *sector.last_chunk_mut().filter(|end| *end == mark)? = *saved;
    }
    Some(())
}
