//! The inode flags that `chattr +S` and `+D` set.

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{
    Changes, Ext4, Filesystem, NewNode, OpenOptions, RenameMode, SpaceChange, XattrMode,
};
use sectorlock_simulator::read_tree;
use sectorlock_testkit::PowerCutDevice;

use crate::image::{Image, MIB, new_file};

fn flagged_image() -> Option<Image> {
    let image = Image::made_by_mke2fs(8 * MIB, "-t ext4")?;
    image.debugfs("mkdir S\nmkdir D\nsif S flags 0x80008\nsif D flags 0x90000")?;
    Some(image)
}

#[test]
fn each_change_is_durable_when_it_returns() {
    let Some(image) = flagged_image() else { return };
    let bytes = std::fs::read(&image.path).unwrap();
    let device = Arc::new(PowerCutDevice::new(MemoryDevice::from_bytes(&bytes)));
    let ext4 = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    let [s, d] = [b"S", b"D"].map(|name| ext4.lookup(ext4.root(), name).unwrap().id);
    let file = ext4.create(s, b"file", &NewNode::file()).unwrap().id;
    let reserve = SpaceChange::Reserve { keep_size: false };
    let changes: [&dyn Fn() -> bool; 12] = [
        &|| ext4.write(file, 0, &[1; 9000]).is_ok(),
        &|| ext4.write(file, 7, b"in place").is_ok(),
        &|| ext4.change(file, &Changes::new().with_size(5000)).is_ok(),
        &|| ext4.change(file, &Changes::new().with_mode(0o600)).is_ok(),
        &|| ext4.change_space(file, 0, 20_000, reserve).is_ok(),
        &|| ext4.change_space(file, 3, 5, SpaceChange::Punch).is_ok(),
        &|| ext4.set_xattr(file, b"user.a", b"b", XattrMode::Any).is_ok(),
        &|| ext4.create(d, b"made", &NewNode::file()).is_ok(),
        &|| ext4.rename(d, b"made", ext4.root(), b"moved", RenameMode::Replace).is_ok(),
        &|| ext4.rename(ext4.root(), b"moved", d, b"back", RenameMode::Replace).is_ok(),
        &|| ext4.link(file, d, b"linked").is_ok(),
        &|| ext4.unlink(d, b"linked").is_ok(),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        assert!(change() && device.is_flush(device.moment() - 1), "change {index}");
        let after = Ext4::open(device.cut(device.moment(), 0), &OpenOptions::new()).unwrap();
        let [found, expected] = [&after, &ext4].map(|one| read_tree(one, one.root()).unwrap());
        assert!(found == expected, "change {index}");
    }
    let moment = device.moment();
    new_file(&ext4, "unflagged");
    assert_eq!(device.moment(), moment);
}

#[test]
fn new_nodes_inherit_the_flags_that_suit_their_kind() {
    let Some(image) = flagged_image() else { return };
    let ext4 = image.open();
    let nodes =
        [("d", NewNode::directory()), ("f", NewNode::file()), ("l", NewNode::symlink(b"x"))];
    for directory in [b"S", b"D"].map(|name| ext4.lookup(ext4.root(), name).unwrap().id) {
        for (name, node) in &nodes {
            ext4.create(directory, name.as_bytes(), node).unwrap();
        }
    }
    image.close_and_judge(&ext4);
    let expected =
        [("S/d", 0x80008), ("S/f", 0x80008), ("S/l", 0), ("D/d", 0x90000), ("D/f", 0x80000)];
    for (path, flags) in expected {
        let shown = image.debugfs(&format!("stat {path}")).unwrap();
        assert!(shown.contains(&format!("Flags: {flags:#x}\n")), "{shown}");
    }
}
