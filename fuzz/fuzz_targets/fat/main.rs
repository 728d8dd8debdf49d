//! A FAT or exFAT image: recovering, checking, reading and changing it.
#![no_main]

mod exfat;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use sectorlock_block::{BlockDevice, MemoryDevice, Unaligned};
use sectorlock_fat::{
    Changes, Fat, Filesystem, FormatOptions, NewNode, NodeId, OpenOptions, RenameMode, Result,
    SpaceChange, Variant, format,
};
use sectorlock_fuzz::{Choices, Input, target};
use sectorlock_testkit::PowerCutDevice;

target!(run, seeds);

const MAX_SIZE: u64 = 4 << 20;
const MAX_NAMES: usize = 40;
const MAX_CHANGES: usize = 8;

struct Name {
    dir: NodeId,
    name: String,
    id: NodeId,
}

fn open(disk: &Arc<MemoryDevice>, read_only: bool) -> Result<Fat> {
    let options = OpenOptions::new().with_fixed_time(UNIX_EPOCH);
    Fat::open(disk.clone(), &options.with_read_only(read_only))
}

fn problems(fat: &Fat) -> Vec<String> {
    fat.check(&mut |_, _| ())
        .unwrap()
        .problems
        .into_iter()
        .map(|problem| problem.description)
        .collect()
}

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let size = input.choices.below(MAX_SIZE);
    let (disk, mut choices) = (Arc::new(input.device(size)), input.choices);
    exfat::add_checksums(&disk, &input.pieces);
    let fat = open(&disk, choices.flag()).map_err(|error| error.to_string()).ok()?;
    let was_sound = problems(&fat).is_empty();
    let names = walk(&fat);
    for _ in 0..MAX_CHANGES {
        if !choices.0.is_empty() {
            let _ = change(&fat, &names, &mut choices);
        }
    }
    let _ = (fat.free_clusters(), fat.used_end());
    if fat.close().is_ok() && was_sound {
        let reopened = open(&disk, true).expect("changing a sound filesystem destroyed it");
        assert_eq!(problems(&reopened), [""; 0], "changes damaged a sound filesystem");
    }
    (was_sound && names.len() > 3).then_some(())
}

/// Reads what can be reached. Any error will do, but every call must return.
fn walk(fat: &Fat) -> Vec<Name> {
    let mut names = vec![Name { dir: fat.root(), name: "absent".to_owned(), id: fat.root() }];
    let mut next = 0;
    while let Some(&Name { dir, ref name, id }) = names.get(next) {
        next += 1;
        let _ = fat.lookup(dir, name.as_bytes());
        let Ok(metadata) = fat.metadata(id) else { continue };
        for offset in [0, metadata.size.saturating_sub(700)] {
            let _ = fat.read(id, offset, &mut [0; 1500]);
        }
        let mut cursor = 0;
        for entry in fat.entries(id).flatten() {
            if names.len() >= MAX_NAMES {
                break;
            }
            assert!(entry.next > cursor, "a listing does not advance");
            cursor = entry.next;
            names.push(Name { dir: id, name: entry.name, id: entry.id });
        }
    }
    names
}

/// Takes eight bytes of choices.
fn change(fat: &Fat, names: &[Name], choices: &mut Choices<'_>) -> Result<()> {
    let [action, first, second, letter, next_letter, offset, shift, length] = choices.array();
    let [&Name { dir, ref name, id }, other] =
        [first, second].map(|index| &names[usize::from(index) % names.len()]);
    let offset = u64::from(offset) << (shift % 57);
    let letters = [letter, next_letter].map(char::from).into_iter().cycle();
    let new_name = String::from_iter(letters.take(length.into()));
    match action % 14 {
        0 => fat.write(id, offset, &vec![letter; 10 * usize::from(length)]).map(drop),
        1 => fat.change(id, &Changes::new().with_size(offset)).map(drop),
        2 => fat.change_space(id, 0, offset, SpaceChange::Reserve { keep_size: false }),
        3 => fat.unlink(dir, name.as_bytes()),
        4 => fat.remove_dir(dir, name.as_bytes()),
        5 => fat.create_file(id, &new_name).map(drop),
        6 => fat.create_dir(id, &new_name).map(drop),
        7 => {
            fat.rename(dir, name.as_bytes(), other.dir, other.name.as_bytes(), RenameMode::Replace)
        }
        8 => fat.rename(dir, name.as_bytes(), other.id, new_name.as_bytes(), RenameMode::NoReplace),
        9 => fat
            .link(fat.create_unlinked(fat.root(), &NewNode::file())?.id, id, new_name.as_bytes())
            .map(drop),
        10 => fat
            .change(
                id,
                &Changes::new()
                    .with_modified((UNIX_EPOCH + Duration::from_secs(offset >> 2)).into()),
            )
            .map(drop),
        11 => fat.sync(),
        // Enough names to make a directory grow, and their short forms collide.
        12 => (0..length % 16)
            .try_for_each(|count| fat.create_file(id, &format!("{new_name} {count}")).map(drop)),
        _ => {
            fat.pin(id);
            fat.change(id, &Changes::new().with_mode(letter.into())).map(drop)
        }
    }
}

fn fill(fat: &Fat) {
    let folder = fat.create_dir(fat.root(), "Folder").unwrap().id;
    let files = [(fat.root(), "SHORT.TXT"), (folder, "A long name, with é.text")];
    let files = files.map(|(dir, name)| fat.create_file(dir, name).unwrap().id);
    // Writing them in turn scatters their clusters.
    for (offset, file) in (0..).step_by(256).zip(files.repeat(3)) {
        fat.write(file, offset, &[0; 300]).unwrap();
    }
    fat.create_dir(folder, "inner").unwrap();
}

fn seeds() -> Vec<Vec<u8>> {
    let kinds = [
        (Variant::Fat12, 128 << 10, false),
        (Variant::Fat12, 128 << 10, true),
        (Variant::Fat16, 2200 << 10, false),
        (Variant::Fat32, 34 << 20, true),
    ];
    let seeds = (0..).step_by(3).zip(kinds).map(|(first_action, (variant, size, crashed))| {
        let disk = Arc::new(MemoryDevice::new(size));
        format(&disk, &FormatOptions::new().with_cluster_size(512).with_label("LABEL")).unwrap();
        // A FAT32 may have few clusters, although we make none that has.
        let size = if variant == Variant::Fat32 { 640 << 10 } else { size };
        if variant == Variant::Fat32 {
            Unaligned::new(&disk).write_at(32, &(size as u32 / 512).to_le_bytes()).unwrap();
        }
        let fat = open(&disk, false).unwrap();
        assert_eq!(fat.parameters().variant, variant);
        fill(&fat);
        if crashed { fat.sync() } else { fat.close() }.unwrap();
        let mut choices = [&(size as u32).to_le_bytes()[..], &[0]].concat();
        for action in first_action..first_action + 3 {
            choices.extend([action, 1 + action % 2, 3, b'a', b'B', 3, 9, 20]);
        }
        Input::of_device(&choices, &*disk, [0..512, 512..size])
    });
    seeds.chain(cut_renames()).chain([exfat::seed()]).collect()
}

/// The image after each flush of renames to another folder, which recovery has to finish or undo.
fn cut_renames() -> Vec<Vec<u8>> {
    const SIZE: u32 = 128 << 10;
    let disk = Arc::new(MemoryDevice::new(SIZE.into()));
    format(&disk, &FormatOptions::new().with_cluster_size(512)).unwrap();
    fill(&open(&disk, false).unwrap());
    let recorder = Arc::new(PowerCutDevice::new((*disk).clone()));
    let fat = Fat::open(recorder.clone(), &OpenOptions::new()).unwrap();
    let folder = fat.lookup(fat.root(), b"Folder").unwrap().id;
    fat.rename(folder, b"inner", fat.root(), b"A moved folder", RenameMode::Replace).unwrap();
    fat.rename(
        fat.root(),
        b"SHORT.TXT",
        folder,
        "A long name, with é.text".as_bytes(),
        RenameMode::Replace,
    )
    .unwrap();
    fat.sync().unwrap();
    let flushes = (0..recorder.moment()).filter(|&moment| recorder.is_flush(moment));
    let images = flushes.map(|moment| recorder.cut(moment + 1, 0));
    images
        .map(|image| Input::of_device(&SIZE.to_le_bytes(), &image, [0..512, 512..SIZE.into()]))
        .collect()
}
