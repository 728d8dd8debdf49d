//! Filesystems that Linux was using when its power was cut.

use sectorlock_ext4::{Ext4, Filesystem, OpenOptions};
use sectorlock_simulator::read_tree;
use sectorlock_testkit::kernel_vm;

use crate::image::{Image, MIB};

/// Each format of the journal's tags, and both homes of orphans.
const KINDS: [&str; 4] = [
    "-t ext4 -b 4096 -O metadata_csum,64bit,metadata_csum_seed,orphan_file",
    "-t ext4 -b 1024 -O metadata_csum,^64bit",
    "-t ext4 -b 1024 -O ^metadata_csum,64bit,uninit_bg,meta_bg,^resize_inode",
    "-t ext3 -b 1024 -I 128",
];

/// Journalled data wraps the log, starts with its magic number, and is revoked.
const WORK: &str = r#"
    for disk in /dev/vd?; do
        at=/tmp/${disk##*/}; mkdir $at; mount -t ext4 -o data=journal $disk $at; cd $at
        mkdir gone many
        for i in 1 2 3; do dd if=/dev/zero of=gone/filler bs=1M count=2 conv=fsync 2>/dev/null; done
        for i in $(seq 80); do echo $i >many/a-name-that-fills-the-directory-$i; done
        sync; rm -r gone
        seq 9000 >open; seq 9000 >kept; printf '\300\073\071\230 escaped' >magic
        exec 3<open; sleep 999 &
        rm open
        dd if=/dev/null of=late conv=fsync 2>/dev/null
    done
    for at in /tmp/vd?; do for f in kept magic; do dd if=/dev/null of=$at/$f conv=notrunc,fsync 2>/dev/null; done; done
    powercut"#;

#[test]
fn its_journal_is_replayed_and_its_orphans_are_freed() {
    let Some(vm) = kernel_vm() else { return };
    let images: Option<Vec<_>> =
        KINDS.iter().map(|kind| Image::made_by_mke2fs(24 * MIB, kind)).collect();
    let Some(images) = images else { return };
    images.iter().fold(vm, |vm, image| vm.disk(&image.path)).run(WORK);

    let kept: String = (1..=9000).map(|number| format!("{number}\n")).collect();
    for (image, kind) in images.iter().zip(KINDS) {
        let before = std::fs::read(&image.path).unwrap();
        let reader = Ext4::open(image.device(), &OpenOptions::new().with_read_only(true)).unwrap();
        let tree = read_tree(&reader, reader.root()).unwrap();
        assert_eq!(tree.len(), 86, "{kind}");
        assert!(*tree[&b"/kept"[..]].contents == kept.as_bytes());
        assert_eq!(*tree[&b"/magic"[..]].contents, b"\xC0\x3B\x39\x98 escaped");
        assert!(reader.check(&mut |_, _| ()).unwrap().problems.is_empty());
        let free_inodes = reader.statistics().unwrap().free_inodes;
        drop(reader);
        assert!(std::fs::read(&image.path).unwrap() == before);

        let writer = image.open();
        assert_eq!(read_tree(&writer, writer.root()).unwrap(), tree);
        assert_eq!(writer.statistics().unwrap().free_inodes, free_inodes + 1, "{kind}");
        image.close_and_judge(&writer);
    }
}
