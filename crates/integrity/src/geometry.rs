//! The arithmetic of the layout: superblock, journal, then runs of tags and of data in turn.
//!
//! As in the kernel, a *sector* is 512 bytes here, and a *block* is what one tag protects.

pub(crate) const SECTOR: usize = 512;
pub(crate) const SUPERBLOCK: u64 = 4096;
/// The usable size is a multiple of this.
pub(crate) const GRAIN: u64 = 4096;
/// What a journal sector holds before its commit id.
pub(crate) const SECTOR_BODY: usize = SECTOR - 8;
/// A journal section begins with this many sectors of entries.
pub(crate) const ENTRY_SECTORS: usize = 8;
/// Linux keeps the whole journal in memory, and makes at most 64 MiB unless asked.
pub(crate) const MAX_JOURNAL: u64 = 2 << 30;

/// Sizes and offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    /// Where the superblock is.
    pub(crate) start: u64,
    pub(crate) block_size: usize,
    pub(crate) tag_size: usize,
    pub(crate) data_run: u64,
    /// A run of tags is padded to a multiple of this.
    pub(crate) padding: u64,
    pub(crate) sections: usize,
}

impl Geometry {
    pub(crate) fn sectors_per_block(&self) -> usize {
        self.block_size / SECTOR
    }

    pub(crate) fn entry_size(&self) -> usize {
        (8 + 8 * self.sectors_per_block() + self.tag_size).next_multiple_of(8)
    }

    /// Zero if a tag is too long for the journal.
    pub(crate) fn section_entries(&self) -> usize {
        ENTRY_SECTORS * (SECTOR_BODY / self.entry_size())
    }

    pub(crate) fn section_size(&self) -> usize {
        ENTRY_SECTORS * SECTOR + self.section_entries() * self.block_size
    }

    pub(crate) fn section_offset(&self, section: usize) -> u64 {
        self.start + SUPERBLOCK + section as u64 * self.section_size() as u64
    }

    pub(crate) fn journal_size(&self) -> u64 {
        self.sections as u64 * self.section_size() as u64
    }

    pub(crate) fn blocks_per_run(&self) -> u64 {
        self.data_run / self.block_size as u64
    }

    pub(crate) fn tag_run(&self) -> u64 {
        (self.blocks_per_run() * self.tag_size as u64).next_multiple_of(self.padding)
    }

    pub(crate) fn tag_offset(&self, block: u64) -> u64 {
        self.run_offset(block) + block % self.blocks_per_run() * self.tag_size as u64
    }

    pub(crate) fn data_offset(&self, block: u64) -> u64 {
        let within = block % self.blocks_per_run() * self.block_size as u64;
        self.run_offset(block) + self.tag_run() + within
    }

    fn run_offset(&self, block: u64) -> u64 {
        let runs = block / self.blocks_per_run();
        self.section_offset(self.sections) + runs * (self.tag_run() + self.data_run)
    }

    /// The most data that fits on a device of `device_size` bytes.
    pub(crate) fn capacity(&self, device_size: u64) -> u64 {
        let room = device_size.saturating_sub(self.section_offset(self.sections));
        let both = self.tag_run() + self.data_run;
        let data = room / both * self.data_run + (room % both).saturating_sub(self.tag_run());
        data - data % GRAIN
    }

    /// The least device that holds `size` bytes of data, if any can.
    pub(crate) fn device_size(&self, size: u64) -> Option<u64> {
        let tags = size.div_ceil(self.data_run).checked_mul(self.tag_run())?;
        self.section_offset(self.sections).checked_add(tags)?.checked_add(size)
    }
}
