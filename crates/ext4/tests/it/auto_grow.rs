//! Growing on demand, from the size of a new container to a very large one.

use std::ops::Range;
use std::sync::Arc;

use sectorlock_ext4::block::{self, BlockDevice, FileDevice};
use sectorlock_ext4::{
    Error, Ext4, Filesystem, FormatOptions, NewNode, OpenOptions, Provisioner, Reservation, Result,
    Room, SpaceChange, format,
};
use sectorlock_testkit::{assert_e2fsck_clean, campaign, run, scratch_folder, tool};

/// Lengthens a sparse file. It has room for `limit` bytes, and fails beyond `real_limit`.
#[derive(Debug)]
struct Host {
    device: Arc<FileDevice>,
    limit: u64,
    real_limit: u64,
}

impl Provisioner for Host {
    fn room(&self) -> Option<Room> {
        let mut room = Room::default();
        (room.limit, room.spare, room.largest_step) = (self.limit, u64::MAX, 1 << 30);
        Some(room)
    }

    fn enlarge(&self, _used: u64, size: u64) -> Result<()> {
        if size > self.real_limit { Err(Error::NoSpace) } else { Ok(self.device.resize(size)?) }
    }

    fn has_holes(&self) -> bool {
        false
    }

    fn next_stored(&self, _: u64) -> Option<Range<u64>> {
        None
    }

    fn reserve(&self, _: Range<u64>, _: Reservation) -> bool {
        true
    }
}

/// Stores long runs of zeros as holes, since the inode tables of terabytes would fill the disk.
struct Sparse(Arc<FileDevice>);

impl BlockDevice for Sparse {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn sector_size(&self) -> usize {
        1
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        self.0.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> block::Result<()> {
        static ZEROS: [u8; 1 << 20] = [0; 1 << 20];
        match data == ZEROS {
            true => self.0.discard(offset, data.len() as u64),
            false => self.0.write_at(offset, data),
        }
    }

    fn flush(&self) -> block::Result<()> {
        self.0.flush()
    }
}

fn with_filesystem(block_size: u32, limit: u64, real_limit: u64, work: impl FnOnce(&Ext4)) {
    let folder = scratch_folder();
    let path = folder.path().join("image");
    std::fs::File::create(&path).unwrap().set_len(48 << 20).unwrap();
    let device = Arc::new(FileDevice::open(&path).unwrap());
    let options = FormatOptions::new().with_block_size(block_size).with_growth(u64::MAX);
    format(device.clone(), &options).unwrap();
    let host = Arc::new(Host { device: device.clone(), limit, real_limit });
    let filesystem =
        Ext4::open(Arc::new(Sparse(device)), &OpenOptions::new().with_provisioner(host)).unwrap();
    work(&filesystem);
    filesystem.close().unwrap();
    assert_e2fsck_clean(&path);
    let Some(mut dumpe2fs) = tool("dumpe2fs") else { return };
    let groups = run(dumpe2fs.arg(&path));
    assert_eq!(groups.matches("ITABLE_ZEROED").count(), groups.matches("Inode table at").count());
}

fn reserve(filesystem: &Ext4, name: &str, length: u64) -> Result<()> {
    let file = filesystem.create(filesystem.root(), name.as_bytes(), &NewNode::file())?;
    filesystem.change_space(file.id, 0, length, SpaceChange::Reserve { keep_size: false })
}

#[test]
fn nearly_all_the_room_that_it_shows_can_be_had_and_no_more() {
    for (block_size, limit) in
        [(4096, campaign(20 << 30, 2 << 40)), (1024, 1 << 30), (4096, 130 << 20)]
    {
        with_filesystem(block_size, limit, limit, |filesystem| {
            let shown = filesystem.statistics().unwrap().available_blocks * u64::from(block_size);
            assert!(shown > limit / 100 * 95 - (20 << 20), "{shown} of {limit}");
            assert!(matches!(reserve(filesystem, "too much", limit), Err(Error::NoSpace)));
            assert_eq!(filesystem.summary().size, 48 << 20);
            // The file's map takes a little.
            reserve(filesystem, "all", shown - shown / 100_000 - (64 << 10)).unwrap();
            assert!((limit - (2 << 20)..=limit).contains(&filesystem.summary().size));
        });
    }
}

#[test]
fn a_step_that_the_host_refuses_is_made_smaller() {
    with_filesystem(4096, u64::MAX, 100 << 20, |filesystem| {
        assert!(matches!(reserve(filesystem, "large", 200 << 20), Err(Error::NoSpace)));
        assert!((99 << 20..=100 << 20).contains(&filesystem.summary().size));
        assert_eq!(filesystem.read_only_reason(), None);
    });
}

#[test]
fn it_grows_for_inodes_until_it_has_all_that_it_showed() {
    with_filesystem(1024, 100 << 20, u64::MAX, |filesystem| {
        let shown = filesystem.statistics().unwrap().free_inodes;
        let create = |count: u64| {
            filesystem.create(filesystem.root(), count.to_string().as_bytes(), &NewNode::file())
        };
        assert!(shown > 13_000 && (0..shown).all(|count| create(count).is_ok()));
        assert!(matches!(create(shown), Err(Error::NoInodes)));
    });
}
