//! `get` saves all that damage has not touched.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sectorlock_container::block::{self, BlockDevice, MemoryDevice};
use sectorlock_container::fs::{FilesystemType, XattrMode};
use sectorlock_container::volume::{self, Integrity, NewVeraCrypt, TrueCryptOptions};
use sectorlock_container::{Container, Error, ErrorKind, OpenOptions, Storage};
use sectorlock_testkit::{BadSectorDevice, campaign, run, scratch_folder, seeded_bytes, tool};

use crate::support::*;

const SECTOR: u64 = 4096;

fn open_device(device: impl BlockDevice + 'static) -> Container {
    let storage = Storage::from_device(device, &reading());
    storage.unlock(&passphrase().into()).unwrap().open_filesystem().unwrap()
}

/// The path of each file under `root`, by its contents.
fn files_in(root: &Path) -> BTreeMap<Vec<u8>, String> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_none_or(|end| end != "partial") {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            assert_eq!(
                files.insert(fs::read(&path).unwrap(), name),
                None,
                "{path:?} is there twice"
            );
        }
    }
    files
}

/// Notes which sectors are read.
struct Watched(Arc<MemoryDevice>, Arc<Mutex<BTreeSet<u64>>>);

impl BlockDevice for Watched {
    fn size(&self) -> u64 {
        self.0.size()
    }
    fn sector_size(&self) -> usize {
        self.0.sector_size()
    }
    fn is_read_only(&self) -> bool {
        true
    }
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        let sectors = offset / SECTOR..(offset + buffer.len() as u64).div_ceil(SECTOR);
        self.1.lock().unwrap().extend(sectors);
        self.0.read_at(offset, buffer)
    }
    fn write_at(&self, _: u64, _: &[u8]) -> block::Result<()> {
        Err(block::Error::ReadOnly)
    }
    fn flush(&self) -> block::Result<()> {
        Ok(())
    }
}

/// 1,000 files in plain and indexed folders, some with extent blocks or blocks of attributes.
fn plant(container: &Container) -> BTreeMap<Vec<u8>, String> {
    let mut files = BTreeMap::new();
    for index in 0..1000 {
        let path = match index % 5 {
            0 | 1 => format!("large/{index:040}"),
            2 if index < 100 => format!("top{index}"),
            _ => format!("d{}/e{}/f{index}", index / 200, index % 3),
        };
        let mut data = seeded_bytes(index, 16 + index as usize % 50);
        container.write(&path, &data).unwrap();
        let (id, filesystem) = (container.metadata(&path).unwrap().id, container.filesystem());
        if index % 333 == 7 {
            for island in 1..8 {
                data.resize(island * 8192, 0);
                filesystem.write(id, data.len() as u64, b"island").unwrap();
                data.extend(b"island");
            }
        } else if index % 333 == 8 {
            filesystem.set_xattr(id, b"user.large", &[1; 900], XattrMode::Any).unwrap();
        }
        files.insert(data, path);
    }
    files
}

type Owners = BTreeMap<u64, Vec<String>>;

/// By debugfs: the files whose inode, mapping or data each sector holds, and the sectors of data.
fn owners(image: &Path, paths: &[&String]) -> Option<(Owners, BTreeSet<u64>)> {
    let script = image.with_extension("commands");
    let commands = paths.iter().map(|path| format!("imap {path}\nblocks {path}\n"));
    fs::write(&script, String::from_iter(commands)).unwrap();
    let output = run(tool("debugfs")?.arg("-f").arg(script).arg(image));
    let (mut owners, mut data) = (Owners::new(), BTreeSet::new());
    for (path, answer) in paths.iter().zip(output.split("debugfs: imap").skip(1)) {
        let inode = answer.split("at block ").nth(1)?.split(',').next()?;
        let blocks = Vec::from_iter(answer.lines().last()?.split_whitespace());
        if let [only] = blocks[..] {
            data.insert(only.parse().unwrap());
        }
        for sector in blocks.into_iter().chain([inode]) {
            owners.entry(sector.parse().unwrap()).or_default().push((*path).clone());
        }
    }
    assert!(data.len() > 990);
    Some((owners, data))
}

/// The blocks that are in use, by dumpe2fs.
fn used_sectors(image: &Path, count: u64) -> Option<BTreeSet<u64>> {
    let (dump, mut used) = (run(tool("dumpe2fs")?.arg(image)), BTreeSet::from_iter(0..count));
    let lists = dump.lines().filter_map(|line| line.strip_prefix("  Free blocks: "));
    for range in lists.flat_map(|list| list.split(", ")).filter(|range| !range.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let free = first.parse().unwrap()..=last.parse().unwrap();
        used.retain(|sector| !free.contains(sector));
    }
    Some(used)
}

/// The metadata that a copy never reads is lost all at once. Each of the other sectors is lost by
/// itself, as noise and as a read error; an ordinary run takes a sample of those.
#[test]
fn any_one_lost_sector_costs_only_the_files_that_lay_in_it() {
    let device = Arc::new(MemoryDevice::new(400 * MIB));
    let storage = Storage::from_device(device.clone(), &OpenOptions::new());
    let payload = create_in(&storage, &quick()).unwrap().payload;
    let container = payload.open_filesystem().unwrap();
    let files = plant(&container);
    container.close().unwrap();
    let (scratch, start) = (scratch_folder(), payload.volume().info().payload_offset / SECTOR);
    let (image, out) = (scratch.path().join("image"), scratch.path().join("out"));
    decrypt(&payload, &image).unwrap();
    let Some(used) = used_sectors(&image, payload.device().size() / SECTOR) else { return };
    let (owners, data) = owners(&image, &Vec::from_iter(files.values())).unwrap();

    let read = Arc::<Mutex<BTreeSet<u64>>>::default();
    get(&open_device(Watched(device.clone(), Arc::clone(&read))), "/", &out).unwrap();
    assert!(files_in(&out) == files);
    let read = read.lock().unwrap();
    let (sectors, unread): (Vec<u64>, Vec<u64>) =
        used.difference(&data).partition(|&sector| read.contains(&(start + sector)));
    let spoilt = MemoryDevice::clone(&device);
    for sector in &unread {
        spoilt.write_at((start + sector) * SECTOR, &[0; SECTOR as usize]).unwrap();
    }
    fs::remove_dir_all(&out).unwrap();
    get(&open_device(spoilt), "/", &out).unwrap();
    assert!(files_in(&out) == files && unread.len() > 5000);

    let first_inodes = owners.keys().next().copied();
    let is_sampled = |&sector: &u64| sector < 2 || Some(sector) == first_inodes || sector % 5 == 0;
    let sectors = Vec::from_iter(sectors.into_iter().filter(|it| campaign(is_sampled(it), true)));
    let (mut most_lost, mut moved) = (0, 0);
    for &sector in &sectors {
        let at = (start + sector) * SECTOR;
        for is_noise in campaign(vec![sector % 2 == 0], vec![true, false]) {
            let _ = fs::remove_dir_all(&out);
            let container = if is_noise {
                let spoilt = MemoryDevice::clone(&device);
                spoilt.write_at(at, &seeded_bytes(sector, SECTOR as usize)).unwrap();
                open_device(spoilt)
            } else {
                open_device(BadSectorDevice(device.clone(), at..at + SECTOR))
            };
            let (outcome, saved) = (get(&container, "/", &out), files_in(&out));
            let missing = files.iter().filter(|(data, _)| !saved.contains_key(*data));
            let missing = Vec::from_iter(missing.map(|(_, path)| path));
            let doomed = owners.get(&sector).map_or(&[][..], Vec::as_slice);
            assert!(missing.iter().all(|path| doomed.contains(path)), "{sector}: {missing:?}");
            // Without tags, noise in a file's data cannot be told from data.
            let is_data = is_noise && saved.len() == files.len() && doomed.len() == 1;
            assert!(saved == files || outcome.is_err() || is_data, "{sector}: no failure");
            most_lost = most_lost.max(missing.len());
            moved += saved.values().filter(|path| path.starts_with("lost+found/#")).count();
        }
    }
    println!("{} + {} sectors, {most_lost} files lost at most", unread.len(), sectors.len());
    assert!(sectors.len() > 15 && most_lost == 16 && moved > 100);
}

#[test]
fn a_file_with_a_bad_sector_is_kept_as_partial_and_lost_attributes_cost_no_data() {
    let (scratch, device) = (Scratch::new(), Arc::new(MemoryDevice::new(16 * MIB)));
    let storage = Storage::from_device(device.clone(), &OpenOptions::new());
    let payload = create_in(&storage, &quick()).unwrap().payload;
    let (container, mut data) = (payload.open_filesystem().unwrap(), seeded_bytes(1, 3 << 20));
    container.write("film", &data).unwrap();
    let id = container.metadata("film").unwrap().id;
    container.filesystem().set_xattr(id, b"user.large", &[7; 900], XattrMode::Any).unwrap();
    container.close().unwrap();
    let plain = decrypted(&payload);
    let without = |is_it: &dyn Fn(&[u8]) -> bool, name: &str| {
        let mut spoilt: Box<dyn BlockDevice> = Box::new(device.clone());
        for (index, _) in plain.chunks(4096).enumerate().filter(|(_, sector)| is_it(sector)) {
            let at = payload.volume().info().payload_offset + index as u64 * SECTOR;
            spoilt = Box::new(BadSectorDevice(spoilt, at..at + SECTOR));
        }
        match get(&open_device(spoilt), "/", scratch.path(name)) {
            Err(Error::Incomplete { left_out, .. }) => left_out.join("\n"),
            other => panic!("{other:?}"),
        }
    };

    assert!(without(&|sector| sector.ends_with(&[7; 900]), "bare").contains("attributes"));
    assert!(fs::read(scratch.path("bare/film")).unwrap() == data);
    assert_eq!(fs::metadata(scratch.path("bare/film")).unwrap().permissions().mode() & 0o77, 0);

    let lost = 300 * 4096..301 * 4096;
    assert!(without(&|sector| *sector == data[lost.clone()], "torn").contains("film.partial"));
    data[lost].fill(0);
    assert_eq!(names_in(&scratch.path("torn")), ["film.partial"]);
    assert!(fs::read(scratch.path("torn/film.partial")).unwrap() == data);
}

#[test]
fn a_container_that_is_cut_short_gives_up_what_it_holds() {
    let veracrypt = volume::OpenOptions::of(TrueCryptOptions::veracrypt(1).with_hash("sha512"));
    let tagged = quick_volume().with_integrity(Integrity::HmacSha256);
    for (options, opening) in [
        (quick(), reading()),
        (quick().with_filesystem(Some(FilesystemType::Fat)), reading()),
        (quick().with_volume(tagged), reading()),
        (quick().with_volume(NewVeraCrypt::new(1)), reading().with_volume(veracrypt)),
    ] {
        let (scratch, long) = (Scratch::new(), seeded_bytes(2, 20 << 20));
        let payload = scratch.create("c", &options.with_size(48 * MIB)).unwrap();
        let container = payload.open_filesystem().unwrap();
        container.write("early", "kept").unwrap();
        container.write("long", &long).unwrap();
        container.close().unwrap();
        drop(payload);
        set_length(&scratch.path("c"), 19 * MIB + 100);

        let open = |options| Container::open(scratch.path("c"), PASSPHRASE, options);
        assert_fails(open(&opening), ErrorKind::Damaged, "truncated");
        let salvaging = opening.clone().with_salvage(true);
        let container = open(&salvaging).unwrap();
        assert_fails(container.verify_up_to_date(), ErrorKind::Damaged, "truncated");
        assert_fails(get(&container, "/", scratch.path("out")), ErrorKind::Damaged, "/long");
        assert_eq!(names_in(&scratch.path("out")), ["early", "long.partial"]);
        assert_eq!(fs::read(scratch.path("out/early")).unwrap(), b"kept");
        let partial = fs::read(scratch.path("out/long.partial")).unwrap();
        let pieces = || partial.chunks(4096).zip(long.chunks(4096));
        assert!(pieces().all(|(kept, whole)| kept == whole || kept == [0; 4096]));
        assert!(pieces().filter(|(kept, whole)| kept == whole).count() > 1000);
    }
}

#[test]
fn a_name_that_the_host_refuses_or_has_already_costs_no_other() {
    let (scratch, long) = (Scratch::new(), "語".repeat(100));
    let options = quick().with_size(16 * MIB).with_filesystem(Some(FilesystemType::Fat));
    let container = Container::create(scratch.path("c"), PASSPHRASE, &options).unwrap();
    for path in ["a", "taken", &format!("{long}.txt"), &format!("{long}/inner"), "龍/z"] {
        container.write(path, "new").unwrap();
    }
    let taken = scratch.file("out/taken", "old");
    let Err(Error::Incomplete { left_out, .. }) = get(&container, "/", scratch.path("out")) else {
        panic!("nothing was left out")
    };
    assert_eq!(left_out.len(), 3, "{left_out:?}");
    assert_eq!(names_in(&scratch.path("out")), ["a", "taken", "龍"]);
    assert!(fs::read(taken).unwrap() == b"old" && scratch.path("out/龍/z").exists());
}

#[test]
fn the_backup_of_an_ext4_that_fat_has_replaced_is_not_used() {
    let (scratch, container) = Scratch::with_container();
    let payload = container.payload().clone();
    container.close().unwrap();
    let (image, Some(mut mkfs)) = (scratch.file("fat", ""), tool("mkfs.fat")) else { return };
    set_length(&image, MIB);
    run(mkfs.args(["-r", "16"]).arg(&image));
    payload.device().write_at(0, &fs::read(image).unwrap()[..8192]).unwrap();
    assert_eq!(payload.open_filesystem().unwrap().filesystem().name(), "vfat");
}
