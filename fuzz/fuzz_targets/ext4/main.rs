//! An ext2, ext3 or ext4 image with its journal: recovering, checking, reading and changing it.
//!
//! In a build for fuzzing every checksum is zero, so all of them match.
#![no_main]

mod seeds;

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{
    Changes, Ext4, FileKind, Filesystem, NewNode, NodeId, OpenOptions, RenameMode, Result,
    SpaceChange, Timestamp, XattrMode,
};
use sectorlock_fuzz::{Choices, Input, target};

target!(run, seeds::seeds);

const MAX_SIZE: u64 = 32 << 20;
const MAX_NAMES: usize = 40;
const MAX_CHANGES: usize = 10;

struct Name {
    dir: NodeId,
    name: Vec<u8>,
    id: NodeId,
}

fn open(disk: &Arc<MemoryDevice>, read_only: bool) -> Result<Ext4> {
    let options = OpenOptions::new().with_fixed_time(Timestamp::default());
    Ext4::open(disk.clone(), &options.with_read_only(read_only))
}

fn problems(filesystem: &Ext4) -> Option<Vec<String>> {
    let report = filesystem.check(&mut |_, _| ()).ok()?;
    Some(report.problems.into_iter().map(|problem| problem.description).collect())
}

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let size = input.choices.below(MAX_SIZE);
    let (disk, mut choices) = (Arc::new(input.device(size)), input.choices);
    let _ = sectorlock_ext4::probe(&disk);
    let filesystem = open(&disk, choices.flag()).map_err(|error| error.to_string()).ok()?;
    let was_sound = problems(&filesystem).is_some_and(|found| found.is_empty());
    let names = walk(&filesystem);
    for _ in 0..MAX_CHANGES {
        if !choices.0.is_empty() && !names.is_empty() {
            let _ = change(&filesystem, &names, &mut choices);
        }
    }
    let _ = filesystem.statistics();
    let is_writable = filesystem.read_only_reason().is_none();
    if filesystem.close().is_ok() && was_sound && is_writable {
        let reopened = open(&disk, true).expect("changing a sound filesystem destroyed it");
        assert_eq!(problems(&reopened), Some(Vec::new()), "changes damaged a sound filesystem");
    }
    (names.len() > 3).then_some(())
}

/// Reads what can be reached. Any error will do, but every call must return.
fn walk(filesystem: &Ext4) -> Vec<Name> {
    let root = filesystem.root();
    let mut names = vec![Name { dir: root, name: b"absent".to_vec(), id: root }];
    let mut next = 0;
    while let Some(&Name { dir, ref name, id }) = names.get(next) {
        next += 1;
        let _ = (filesystem.lookup(dir, name), filesystem.read_link(id));
        for name in filesystem.xattr_names(id).unwrap_or_default() {
            let _ = filesystem.xattr(id, &name);
        }
        let Ok(metadata) = filesystem.metadata(id) else { continue };
        for offset in [0, metadata.size.saturating_sub(1500)] {
            let _ = filesystem.read(id, offset, &mut [0; 3000]);
            let _ = (filesystem.seek_data(id, offset), filesystem.seek_hole(id, offset));
        }
        if metadata.kind == FileKind::Directory {
            let _ = filesystem.read_dir(id, 0, &mut |entry| {
                if !matches!(entry.name, b"." | b"..") && names.len() < MAX_NAMES {
                    names.push(Name { dir: id, name: entry.name.to_vec(), id: entry.id });
                }
                names.len() < MAX_NAMES
            });
        }
    }
    names
}

/// Takes eight bytes of choices.
fn change(filesystem: &Ext4, names: &[Name], choices: &mut Choices<'_>) -> Result<()> {
    let [action, first, second, letter, offset, offset_shift, length, length_shift] =
        choices.array();
    let [&Name { dir, ref name, id }, other] =
        [first, second].map(|index| &names[usize::from(index) % names.len()]);
    let offset = u64::from(offset) << (offset_shift % 57);
    let long = u64::from(length) << (length_shift % 57);
    let (data, new_name) = (vec![letter; 40 * usize::from(length)], vec![letter; length.into()]);
    let keep_size = letter % 2 == 1;
    let rename = |to, to_name, mode| filesystem.rename(dir, name, to, to_name, mode);
    let attribute = [b"user.", &[letter][..]].concat();
    match action % 22 {
        0 => filesystem.write(id, offset, &data).map(drop),
        1 => filesystem.change(id, &Changes::new().with_size(offset)).map(drop),
        2 => filesystem.unlink(dir, name),
        3 => filesystem.remove_dir(dir, name),
        4 => filesystem.create(id, &new_name, &NewNode::file()).map(drop),
        5 => filesystem.create(id, &new_name, &NewNode::directory()).map(drop),
        6 => filesystem.create(id, &new_name, &NewNode::symlink(&data)).map(drop),
        7 => rename(other.dir, &other.name, RenameMode::Replace),
        8 => rename(other.dir, &other.name, RenameMode::Exchange),
        9 => rename(other.id, &new_name, RenameMode::NoReplace),
        10 => filesystem.link(id, other.id, &new_name).map(drop),
        11 => filesystem.set_xattr(id, &attribute, &data, XattrMode::Any),
        12 => filesystem.remove_xattr(id, &attribute),
        13 => filesystem.change_space(id, offset, long, SpaceChange::Punch),
        14 => filesystem.change_space(id, offset, long, SpaceChange::Reserve { keep_size }),
        15 => filesystem.change_space(id, offset, long, SpaceChange::Zero { keep_size }),
        16 => filesystem.change(id, &Changes::new().with_mode(letter.into())).map(drop),
        17 => filesystem.grow(),
        // Enough names to split a directory's blocks, and enough extents to deepen a tree.
        18 => (0..length % 16).try_for_each(|count| {
            filesystem.link(other.id, id, &[letter.wrapping_add(count); 250]).map(drop)
        }),
        19 => (0..u64::from(length))
            .try_for_each(|count| filesystem.write(id, offset + 2048 * count, &[letter]).map(drop)),
        20 => filesystem.create_unlinked(id, &NewNode::file()).map(drop),
        _ => {
            filesystem.pin(id);
            filesystem.sync()
        }
    }
}
