//! POSIX access control lists, as system calls pass them and as ext4 stores them.

use crate::ondisk::{read_u16, read_u32};

const OWNER: u16 = 0x1;
const USER: u16 = 0x2;
const OWNING_GROUP: u16 = 0x4;
const GROUP: u16 = 0x8;
const MASK: u16 = 0x10;
const OTHER: u16 = 0x20;

/// The two encodings. Each one's value is its version number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    /// Only entries for a named user or group have an id.
    Disk = 1,
    /// Every entry has an id.
    SystemCall = 2,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: u16,
    permissions: u16,
    id: Option<u32>,
}

/// A well-formed list, or an empty one.
pub(super) struct Acl(Vec<Entry>);

impl Acl {
    pub(super) fn decode(bytes: &[u8], encoding: Encoding) -> Option<Self> {
        let (version, mut rest) = bytes.split_first_chunk::<4>()?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let tag = read_u16(rest.get(..4)?, 0);
            let named = matches!(tag, USER | GROUP);
            let entry;
            (entry, rest) = rest
                .split_at_checked(if named || encoding == Encoding::SystemCall { 8 } else { 4 })?;
            entries.push(Entry {
                tag,
                permissions: read_u16(entry, 2),
                id: named.then(|| read_u32(entry, 4)),
            });
        }
        let acl = Self(entries);
        (read_u32(version, 0) == encoding as u32 && (acl.is_empty() || acl.is_well_formed()))
            .then_some(acl)
    }

    pub(super) fn encode(&self, encoding: Encoding) -> Vec<u8> {
        let mut bytes = (encoding as u32).to_le_bytes().to_vec();
        for entry in &self.0 {
            bytes.extend(entry.tag.to_le_bytes());
            bytes.extend(entry.permissions.to_le_bytes());
            let id = entry.id.or((encoding == Encoding::SystemCall).then_some(u32::MAX));
            bytes.extend(id.into_iter().flat_map(u32::to_le_bytes));
        }
        bytes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn count(&self, tag: u16) -> usize {
        self.0.iter().filter(|entry| entry.tag == tag).count()
    }

    fn is_well_formed(&self) -> bool {
        let named = self.count(USER) + self.count(GROUP);
        [OWNER, OWNING_GROUP, OTHER].iter().all(|&tag| self.count(tag) == 1)
            && (named.min(1)..=1).contains(&self.count(MASK))
            && self.0.len() == 3 + named + self.count(MASK)
            && self.0.is_sorted_by_key(|entry| entry.tag)
            && self.0.iter().all(|entry| entry.permissions <= 0o7)
    }

    /// Whether it says more than a mode can.
    pub(super) fn is_extended(&self) -> bool {
        self.0.len() > 3
    }

    /// Where in a mode the permissions of `tag` show, if they do.
    fn shift(&self, tag: u16) -> Option<u16> {
        let group_class = if self.is_extended() { MASK } else { OWNING_GROUP };
        [(OWNER, 6), (group_class, 3), (OTHER, 0)]
            .iter()
            .find(|pair| pair.0 == tag)
            .map(|pair| pair.1)
    }

    /// The nine permission bits that it amounts to.
    pub(super) fn permissions(&self) -> u16 {
        self.0.iter().filter_map(|entry| Some(entry.permissions << self.shift(entry.tag)?)).sum()
    }

    pub(super) fn set_permissions(&mut self, mode: u16) {
        for index in 0..self.0.len() {
            if let Some(shift) = self.shift(self.0[index].tag) {
                self.0[index].permissions = mode >> shift & 0o7;
            }
        }
    }
}
