//! Making a new, empty ext4. It assumes nothing about what the device holds, and writes little.

mod options;

use std::sync::Arc;

use sectorlock_block::BlockDevice;
use zerocopy::{FromZeros, IntoBytes};

pub use self::options::FormatOptions;
pub(crate) use self::options::{bytes_per_inode, usual_inodes_per_group};
use crate::directory::hash::HALF_MD4;
use crate::journal::Log;
use crate::journal::writer::Writer;
use crate::mapping::{Backing, Run};
use crate::ondisk::features::{Compatible, Incompatible, RoCompat};
use crate::ondisk::inode::{self, EXTRA_SIZE, Inode};
use crate::ondisk::layout::MAX_GROUPS;
use crate::ondisk::read_u32;
use crate::ondisk::superblock::{self, Superblock};
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Error, Ext4, FileKind, NewNode, OpenOptions, Result, Timestamp};

const INODE_SIZE: u64 = 256;
const DESCRIPTOR_SIZE: u64 = 64;
const FIRST_INODE: u32 = 11;
const GROWTH_FACTOR: u64 = 1024;
const MAX_LABEL_LENGTH: usize = 16;

/// Makes an empty ext4 that fills `device`, with a journal, checksums and room to grow, as far as
/// [`growth_limit`](crate::Filesystem::growth_limit) tells. It is durable on return.
///
/// # Errors
/// [`Error::TooSmall`], [`Error::InvalidArgument`] for a bad option, or [`Error::Device`].
pub fn format(device: impl BlockDevice + 'static, options: &FormatOptions) -> Result<()> {
    if ![1024, 2048, 4096].contains(&options.block_size) {
        return Err(Error::InvalidArgument("a block has 1024, 2048 or 4096 bytes"));
    }
    if options.label.len() > MAX_LABEL_LENGTH || options.label.contains(&0) {
        return Err(Error::InvalidArgument("an ext4 label has at most 16 bytes, and no NUL"));
    }
    let per_group = options.blocks_per_group();
    if !(256..=options.block_size() * 8).contains(&per_group) || !per_group.is_multiple_of(8) {
        return Err(Error::InvalidArgument(
            "a group has a multiple of 8 blocks, from 256 to as many as a block has bits",
        ));
    }
    if device.size() < options.minimum_size() {
        return Err(Error::TooSmall { size: device.size(), minimum: options.minimum_size() });
    }
    let blocks = device.size() / options.block_size();
    if blocks / per_group >= MAX_GROUPS {
        return Err(Error::Unsupported("an ext4 with more than 2,097,152 block groups".into()));
    }
    let mut random = [0; 36];
    getrandom::fill(&mut random)
        .map_err(|error| Error::Failed(format!("no randomness: {error}")))?;
    let time = options.time.unwrap_or_else(Timestamp::now);
    let superblock = blank_superblock(options, blocks, time, &random);

    let disk = Arc::new(Disk::new(Arc::new(device)));
    let mut start = vec![0; 4096];
    start[superblock::OFFSET as usize..][..superblock::SIZE].copy_from_slice(superblock.as_bytes());
    disk.write(0, &start)?;
    let state = State::new(disk.clone(), superblock, &OpenOptions::new().with_fixed_time(time));
    let writer = Writer::without_log(disk.clone(), &state.layout);
    let filesystem = Ext4::assemble(disk.clone(), state, writer, false);
    let sequence = options.journal_sequence.unwrap_or(read_u32(&random, 32) >> 1 | 1);
    let built = build(&filesystem, options, blocks, sequence);
    // Dropping it must not mark half a filesystem as clean.
    built.inspect_err(|error| disk.fail(&error.to_string()))
}

fn build(filesystem: &Ext4, options: &FormatOptions, blocks: u64, sequence: u32) -> Result<()> {
    filesystem.add_groups(blocks)?;
    let (uid, gid) = options.owner;
    filesystem.transact(|state| state.make_first_inodes(uid, gid))?;
    filesystem.transact(|state| state.reserve_small_backup(&crate::small_backup::PLACES))?;
    let lost_and_found = NewNode::directory().with_mode(0o700).with_owner(uid, gid);
    filesystem.create(filesystem.root(), b"lost+found", &lost_and_found)?;
    filesystem.transact(|state| state.make_journal(&filesystem.disk, options, sequence))?;
    filesystem.zero_inode_tables(crate::zeroing::AT_ONCE)?;
    filesystem.sync()?;
    filesystem.write_backups()?;
    filesystem.close()
}

/// The superblock of a filesystem that has no groups yet, and all its descriptor blocks in reserve.
fn blank_superblock(
    options: &FormatOptions,
    blocks: u64,
    time: Timestamp,
    random: &[u8; 36],
) -> Superblock {
    let block_size = options.block_size();
    let per_group = options.blocks_per_group();
    let descriptor_blocks =
        |blocks: u64| blocks.div_ceil(per_group).div_ceil(block_size / DESCRIPTOR_SIZE);
    // The resize inode has one block of 32-bit pointers. Past that, `meta_bg` takes over.
    let reserve = descriptor_blocks((blocks * GROWTH_FACTOR).min(u32::MAX.into()))
        .min(descriptor_blocks(blocks) + block_size / 4)
        .min(per_group / 8)
        .min(blocks / 16);

    let mut superblock = Superblock::new_zeroed();
    let s = &mut superblock;
    s.magic.set(superblock::MAGIC);
    s.rev_level.set(1);
    s.state.set(superblock::STATE_CLEAN);
    s.errors.set(2); // Linux turns read-only on an error, as we do.
    s.max_mnt_count.set(u16::MAX);
    s.default_mount_opts.set(0xC); // user_xattr and acl
    s.first_data_block.set((block_size == 1024).into());
    s.set_blocks_count((block_size == 1024).into());
    s.log_block_size.set(block_size.ilog2() - 10);
    s.log_cluster_size = s.log_block_size;
    s.blocks_per_group.set(per_group as u32);
    s.clusters_per_group = s.blocks_per_group;
    s.inodes_per_group.set(options.inodes_per_group(blocks) as u32);
    s.first_ino.set(FIRST_INODE);
    s.inode_size.set(INODE_SIZE as u16);
    s.min_extra_isize.set(EXTRA_SIZE);
    s.want_extra_isize.set(EXTRA_SIZE);
    s.desc_size.set(DESCRIPTOR_SIZE as u16);
    s.reserved_gdt_blocks.set(if options.growth.is_some() { 0 } else { reserve as u16 });
    s.mkfs_time.set(time.seconds.clamp(0, u32::MAX.into()) as u32);
    s.lastcheck = s.mkfs_time;
    s.volume_name[..options.label.len()].copy_from_slice(&options.label);
    s.uuid.copy_from_slice(&random[..16]);
    (s.uuid[6], s.uuid[8]) = (s.uuid[6] & 0x0F | 0x40, s.uuid[8] & 0x3F | 0x80); // version 4
    s.uuid = options.uuid.unwrap_or(s.uuid);
    s.hash_seed.copy_from_slice(&random[16..32]);
    s.hash_seed = options.time.and(options.uuid).unwrap_or(s.hash_seed);
    s.def_hash_version = HALF_MD4;
    s.flags.set(superblock::FLAG_SIGNED_HASH); // as on x86, which some readers assume
    s.checksum_type = 1; // CRC32C
    s.edit_features(|features| {
        features.compatible = Compatible::EXT_ATTR | Compatible::DIR_INDEX;
        features.incompatible = Incompatible::FILETYPE | Incompatible::EXTENT | Incompatible::WIDE;
        features.incompatible.set(Incompatible::META_BG, options.growth.is_some());
        features.ro_compat = RoCompat::SPARSE_SUPER
            | RoCompat::LARGE_FILE
            | RoCompat::HUGE_FILE
            | RoCompat::DIR_NLINK
            | RoCompat::EXTRA_ISIZE
            | RoCompat::METADATA_CSUM;
    });
    superblock
}

impl State {
    fn system_inode(&self, number: u32, kind: FileKind) -> Inode {
        let mut inode = Inode::new(number, kind, 0, &self.layout);
        self.stamp_new(&mut inode);
        inode.set_mode(0o600);
        inode.set_links(1);
        inode
    }

    /// The reserved inodes, among them the root and the resize inode.
    fn make_first_inodes(&mut self, uid: u32, gid: u32) -> Result<()> {
        let layout = self.layout;
        for number in 1..FIRST_INODE {
            self.claim_inode(number, number == inode::ROOT)?;
            Inode::erase(self.edit_inode_slot(number)?, number, &layout);
        }
        let mut root = self.system_inode(inode::ROOT, FileKind::Directory);
        root.set_mode(0o755);
        root.set_links(2);
        root.set_uid(uid);
        root.set_gid(gid);
        self.start_directory(&mut root, inode::ROOT)?;
        self.store(&root)?;

        if !layout.features.incompatible.contains(Incompatible::META_BG) {
            self.edit_superblock(|s| s.edit_features(|f| f.compatible |= Compatible::RESIZE_INODE));
            let mut resize = self.system_inode(inode::RESIZE, FileKind::File);
            self.map_reserve(&mut resize)?;
            self.store(&resize)?;
        }
        Ok(())
    }

    /// The log is not zeroed. A random first `sequence` keeps whatever is there from matching.
    fn make_journal(&mut self, disk: &Disk, options: &FormatOptions, sequence: u32) -> Result<()> {
        let length = options.journal_blocks(self.layout.blocks);
        let mut journal = self.system_inode(inode::JOURNAL, FileKind::File);
        self.start_map(&mut journal);
        let mut runs = Vec::new();
        let mut next = 0;
        while next < length {
            let blocks = self.fill_hole(
                &mut journal,
                Run::new(next..length, Backing::Hole),
                Backing::Written,
            )?;
            runs.push(Run::new(
                next..next + blocks.end - blocks.start,
                Backing::Written(blocks.start),
            ));
            next += blocks.end - blocks.start;
        }
        journal.set_size(length * self.layout.block_size);
        self.store(&journal)?;
        self.edit_superblock(|superblock| {
            superblock.edit_features(|features| features.compatible |= Compatible::HAS_JOURNAL);
            superblock.journal_inum.set(inode::JOURNAL);
            superblock.jnl_backup_type = 1;
            superblock.jnl_block_map = *journal.map();
            superblock.jnl_size.set(journal.size() as u32);
        });
        Log::create(disk, &self.layout, runs, sequence)
    }
}
