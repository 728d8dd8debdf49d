//! A directory's names, read whole, since the crate cannot resume a walk of its index.

use std::collections::HashSet;

use ntfs::Ntfs;
use ntfs::structured_values::{NtfsFileName, NtfsFileNamespace};

use super::node::{id_of, ntfs_text, open_record};
use super::reader::{Fault, Reader, corrupt};
use crate::fs::NodeId;

/// The records below this one are NTFS's own, such as `$MFT`.
const FIRST_USER_RECORD: u64 = 16;
const MOST_ENTRIES: usize = 4 << 20;

/// In the order of their upper case.
pub(super) struct Listing(pub(super) Vec<(Box<str>, NodeId)>);

pub(super) fn is_alias(name: &NtfsFileName) -> bool {
    name.namespace() == NtfsFileNamespace::Dos
}

fn upper(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase)
}

impl Listing {
    pub(super) fn load(ntfs: &Ntfs, reader: &mut Reader<'_>, id: NodeId) -> Result<Self, Fault> {
        let file = open_record(ntfs, reader, id)?;
        let index = file.directory_index(reader)?;
        let (mut entries, mut seen, mut names) = (index.entries(), HashSet::new(), Vec::new());
        while let Some(entry) = entries.next(reader) {
            let entry = entry?;
            if !seen.insert(entry.position().value()) || seen.len() > MOST_ENTRIES {
                return corrupt("a directory's index loops, or has over 4,194,304 entries");
            }
            reader.renew();
            let Some(key) = entry.key().transpose()? else { continue };
            let reference = entry.file_reference();
            if !is_alias(&key) && reference.file_record_number() >= FIRST_USER_RECORD {
                let mut name = ntfs_text(key.name().0).replace('/', "\u{fffd}");
                if matches!(&*name, "" | "." | "..") {
                    name.push(char::REPLACEMENT_CHARACTER);
                }
                names.push((name.into_boxed_str(), id_of(reference)));
            }
        }
        names.sort_by(|a, b| upper(&a.0).cmp(upper(&b.0)));
        Ok(Self(names))
    }

    /// Linux can make names that differ only in case, so the exact one comes first.
    pub(super) fn find(&self, wanted: &str) -> Option<NodeId> {
        let first = self.0.partition_point(|(name, _)| upper(name).lt(upper(wanted)));
        let alike = self.0[first..].iter().take_while(|(name, _)| upper(name).eq(upper(wanted)));
        alike.min_by_key(|(name, _)| **name != *wanted).map(|&(_, id)| id)
    }
}
