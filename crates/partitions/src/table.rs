use std::ops::Range;

use uuid::Uuid;

/// A disk's partition table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub(crate) scheme: Scheme,
    pub(crate) sector_size: usize,
    pub(crate) partitions: Vec<Partition>,
}

impl Table {
    /// Its format.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The size in bytes of the sectors that it counts in.
    pub fn sector_size(&self) -> usize {
        self.sector_size
    }

    /// Its partitions by rising number, an [extended](Kind::is_extended) one included.
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }
}

/// The format of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// A master boot record, also called a DOS table.
    Mbr,
    /// A GUID partition table.
    Gpt,
}

/// One entry of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub(crate) number: u32,
    pub(crate) range: Range<u64>,
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

impl Partition {
    /// The 2 of `/dev/sda2`.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Its bytes as the table gives them. The range is never empty, but it may overlap another, or
    /// reach past the end of an image that was cut short.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// What the table says that it holds.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its name, which may hold control characters. It is empty if there is none, as in any MBR.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// A partition's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// An MBR's type byte, such as 0x83 for Linux.
    Mbr(u8),
    /// A GPT's type GUID.
    Gpt(Uuid),
}

impl Kind {
    /// Whether the partition holds an MBR's logical partitions, and no data of its own.
    pub fn is_extended(self) -> bool {
        matches!(self, Self::Mbr(0x05 | 0x0f | 0x85))
    }
}
