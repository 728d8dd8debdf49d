use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::Arc;

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::fs::Timestamp;
use sectorlock_container::volume::Integrity;
use sectorlock_container::{
    Allocation, Container, Contents, CreateOptions, Error, ErrorKind, GrowOptions, OpenOptions,
    Progress, Stage, Storage, Target, create,
};
use sectorlock_testkit::{PowerCutDevice, seeded_bytes};

use crate::support::*;
use crate::tree;

const UUID: &str = "0b1c2d3e-4f50-4172-8394-a5b6c7d8e9f0";

fn plan(scratch: &Scratch, name: &str, options: &CreateOptions) -> Result<(), Error> {
    Target::at(scratch.path(name), options)?.plan(Contents::Files).map(drop)
}

#[test]
fn cryptsetup_and_e2fsck_accept_a_new_container() {
    let scratch = Scratch::new();
    let label = "fifteen letters\u{e9} and more";
    let options =
        quick().with_volume(quick_volume().with_uuid(UUID).with_label(label)).with_label(label);
    let payload = scratch.create("c", &options.with_size(24 * MIB + 1000)).unwrap();
    assert_clean(&payload);

    let file = scratch.path("c").metadata().unwrap();
    assert_eq!((file.len(), file.mode() & 0o7777), (24 * MIB, 0o600));
    assert_eq!(names_in(scratch.root()), ["c"]);
    let container = payload.open_filesystem().unwrap();
    let root = container.metadata("/").unwrap();
    assert_eq!((root.uid, root.gid), (file.uid(), rustix::process::getegid().as_raw()));
    assert_eq!(container.filesystem().summary().label, b"fifteen letters");

    let Some(dump) = scratch.luks_dump("c") else { return };
    for fact in [UUID, label, "offset: 2097152", "aes-xts-plain64", "sector: 4096", "512 bits"] {
        assert!(dump.contains(fact), "{fact}: {dump}");
    }
}

#[test]
fn space_is_reserved_left_sparse_or_filled() {
    let scratch = Scratch::new();
    let make = |name: &str, allocation| {
        scratch.create(name, &quick().with_size(48 * MIB).with_allocation(allocation)).unwrap();
        let bytes = fs::read(scratch.path(name)).unwrap();
        let blank = bytes[2 * MIB as usize..].chunks(512).filter(|sector| sector == &[0; 512]);
        (scratch.path(name).metadata().unwrap().blocks() * 512, blank.count())
    };
    assert!(make("reserved", Allocation::Reserve).0 >= 48 * MIB);
    let (allocated, blank) = make("sparse", Allocation::Sparse);
    assert!(allocated < 16 * MIB && blank > 0, "{allocated}");
    assert_eq!(make("filled", Allocation::Fill).1, 0);
}

#[test]
fn a_sparse_terabyte_takes_little_writing() {
    let scratch = Scratch::new();
    let options = quick().with_size(1 << 40).with_allocation(Allocation::Sparse);
    let payload = scratch.create("c", &options).unwrap();
    assert_eq!(payload.volume().info().payload_offset, 16 * MIB);
    assert!(scratch.path("c").metadata().unwrap().blocks() * 512 < 256 * MIB);
    let space = payload.open_filesystem().unwrap().filesystem().statistics().unwrap();
    assert!(space.available_blocks * u64::from(space.block_size) > 1000 << 30);
}

#[test]
fn the_minimum_that_is_named_is_the_minimum() {
    let scratch = Scratch::new();
    for (name, options) in [("4k", quick()), ("1k", quick().with_block_size(1024))] {
        let sized = |size| scratch.create(name, &options.clone().with_size(size));
        let Err(Error::TooSmall { minimum, .. }) = sized(100) else { panic!("not refused") };
        assert_fails(sized(minimum - 1), ErrorKind::InvalidInput, &minimum.to_string());
        let empty = options.clone().with_size(0);
        assert_fails(plan(&scratch, name, &empty), ErrorKind::InvalidInput, "too small");
        assert!(!scratch.path(name).exists());
        let container = sized(minimum).unwrap().open_filesystem().unwrap();
        container.write("file", b"fits").unwrap();
        close_clean(container);
    }
}

#[test]
fn impossible_options_are_refused() {
    let (scratch, sized) = (Scratch::new(), quick().with_size(24 * MIB));
    let refusals = [
        (quick().with_filesystem(None), "needs a size"),
        (sized.clone().with_block_size(3000), "block size"),
        (sized.clone().with_block_size(1024).with_volume(with_sectors(4096)), "cannot mount"),
        (sized.clone().with_filesystem(None).with_source(scratch.root()), "needs a filesystem"),
        (sized.clone().with_header(scratch.path("./c")), "of its own"),
        (sized.clone().with_volume(quick_volume().with_label(&"x".repeat(48))), "label"),
    ];
    for (options, words) in refusals {
        assert_fails(plan(&scratch, "c", &options), ErrorKind::InvalidInput, words);
        assert_fails(scratch.create("c", &options), ErrorKind::InvalidInput, words);
    }
    assert_fails(scratch.create("c", &sized.clone().with_size(1 << 60)), ErrorKind::Io, "space");
    assert_fails(scratch.create("no/folder", &sized), ErrorKind::Io, "No such file");
    assert!(names_in(scratch.root()).is_empty());
}

#[test]
fn an_old_file_goes_only_when_the_new_one_is_whole() {
    let (scratch, sized) = (Scratch::new(), quick().with_size(16 * MIB));
    let (old, forced) = (scratch.file("c", "precious"), sized.clone().with_overwrite(true));
    assert_fails(scratch.create("c", &sized), ErrorKind::Exists, "exists already");

    scratch.file("source/large", seeded_bytes(1, 17 * MIB as usize));
    let too_much = forced.clone().with_source(scratch.path("source"));
    assert_fails(scratch.create("c", &too_much), ErrorKind::NoSpace, "/large: no space");
    assert_eq!(fs::read(&old).unwrap(), b"precious");
    assert_eq!(names_in(scratch.root()), ["c", "source"]);

    symlink("c", scratch.path("link")).unwrap();
    let payload = scratch.create("link", &forced).unwrap();
    assert_eq!(payload.storage().path(), Some(&*old.canonicalize().unwrap()));
    assert_fails(scratch.create("c", &forced), ErrorKind::InUse, "for writing");
    drop(payload);
    close_clean(open(&old));
}

#[test]
fn a_name_taken_meanwhile_is_kept_and_the_header_is_taken_back() {
    let scratch = Scratch::new();
    let options = quick().with_size(16 * MIB).with_header(scratch.path("header"));
    let outcome = create(scratch.path("c"), &passphrase(), &options, &mut |progress| {
        if progress.stage == Stage::Formatting {
            scratch.file("c", "got here first");
        }
    });
    assert_fails(outcome, ErrorKind::Exists, "exists already");
    assert_eq!(names_in(scratch.root()), ["c"]);
    assert_eq!(fs::read(scratch.path("c")).unwrap(), b"got here first");

    // A file cannot replace a directory, so the second rename fails after the first.
    scratch.file("header", "old header");
    let forced = options.with_overwrite(true);
    let outcome =
        create(scratch.path("d"), &passphrase(), &forced, &mut |_| drop(scratch.folder("d")));
    assert_fails(outcome, ErrorKind::Io, "directory");
    assert_eq!(fs::read(scratch.path("header")).unwrap(), b"old header");
    assert_eq!(names_in(scratch.root()), ["c", "d", "header"]);
}

#[test]
fn a_detached_header_is_needed_and_is_enough() {
    let scratch = Scratch::new();
    let (data, header) = (scratch.path("c"), scratch.path("header"));
    scratch.create("c", &quick().with_size(16 * MIB).with_header(&header)).unwrap();
    assert_eq!(header.metadata().unwrap().mode() & 0o7777, 0o600);
    assert_fails(Container::open(&data, PASSPHRASE, &reading()), ErrorKind::Unsupported, "");
    let payload = unlock(&data, &reading().with_header(&header));
    assert_eq!(payload.volume().size(), 16 * MIB);
    assert_clean(&payload);
    let Some(dump) = scratch.luks_dump("header") else { return };
    assert!(dump.contains("offset: 0 [bytes]"), "{dump}");
}

#[test]
fn luks1_leaves_the_label_to_the_filesystem() {
    let scratch = Scratch::new();
    let options = quick().with_volume(quick_luks1()).with_label("old");
    let payload = scratch.create("c", &options.with_size(16 * MIB)).unwrap();
    assert_eq!(payload.open_filesystem().unwrap().filesystem().summary().label, b"old");
    let Some(dump) = scratch.luks_dump("c") else { return };
    assert!(dump.contains("Version: 1"), "{dump}");
}

#[test]
fn an_automatic_size_fits_awkward_folders() {
    let scratch = Scratch::new();
    tree::plant(&scratch.folder("varied"));
    scratch.folder("empty");
    scratch.file("large/one", seeded_bytes(2, 40 * MIB as usize));
    for index in 0..3000 {
        scratch.file(&format!("tiny/{index:0>200}"), "x");
        scratch.folder(&format!("folders/{}/{index}", index % 7));
    }
    for name in ["varied", "empty", "large", "tiny", "folders"] {
        for block_size in [1024, 4096] {
            let options = quick().with_source(scratch.path(name)).with_block_size(block_size);
            assert_clean(&scratch.create("c", &options.with_overwrite(true)).unwrap());
            let size = scratch.path("c").metadata().unwrap().len();
            assert!(size < if name == "large" { 60 * MIB } else { 36 * MIB }, "{name}: {size}");
        }
    }
}

#[test]
fn a_container_leaves_itself_out_of_its_source() {
    let scratch = Scratch::new();
    scratch.file("c", "the last build");
    scratch.file("wanted", "yes");
    let options = quick().with_source(scratch.root()).with_overwrite(true);
    let created = create(scratch.path("c"), &passphrase(), &options, &mut |_| {}).unwrap();
    assert_eq!((created.copied.files, created.copied.warnings.len()), (1, 1));
    assert!(created.payload.open_filesystem().unwrap().entry("c").is_err());
}

#[test]
fn the_same_source_and_epoch_give_the_same_payload() {
    const EPOCH: i64 = 1_700_000_000;
    let scratch = Scratch::new();
    let build = |name: &str| {
        tree::plant(&scratch.folder(name));
        // One key too, so that space which is never written decrypts alike.
        let key = sectorlock_container::volume::VolumeKey::new(seeded_bytes(3, 64));
        let options = quick().with_volume(quick_volume().with_uuid(UUID).with_volume_key(key));
        let options = options.with_source(scratch.path(name)).with_owner(12, 34);
        let options = options.with_source_date_epoch(EPOCH);
        let payload = scratch.create(&format!("{name}.img"), &options).unwrap();
        (decrypted(&payload), payload)
    };
    let ((first, payload), (second, _)) = (build("one"), build("two"));
    assert_eq!(first.len(), second.len());
    for (number, (one, two)) in first.chunks(4096).zip(second.chunks(4096)).enumerate() {
        assert!(one == two, "block {number} differs");
    }

    let container = payload.open_filesystem().unwrap();
    for path in ["/", "sub/1", "far", "lost+found"] {
        let found = container.entry(path).unwrap().metadata;
        assert_eq!((found.uid, found.gid), (12, 34), "{path}");
        let times = [found.accessed, found.modified, found.changed, found.created];
        assert_eq!(times.iter().max(), Some(&Timestamp::new(EPOCH, 0)), "{path}");
    }
    assert_eq!(container.metadata("sub/0").unwrap().modified, Timestamp::new(-86_400, 1));
}

#[test]
fn a_container_on_the_callers_device_is_durable_on_return() {
    let scratch = Scratch::new();
    let options = quick().with_source(scratch.file("source/file", "kept").parent().unwrap());
    for size in [0, 16 * MIB + 512] {
        let device = Arc::new(PowerCutDevice::new(MemoryDevice::new(size)));
        let storage = Storage::from_device(device.clone(), &OpenOptions::new());
        create_in(&storage, &options).unwrap();
        for seed in 0..8 {
            let container = unlock_device(device.cut(device.moment(), seed)).open_filesystem();
            assert_eq!(container.unwrap().read("file").unwrap(), b"kept");
        }
        let again = create_in(&storage, &options);
        assert_fails(again, ErrorKind::InvalidInput, "a volume or other data already");
    }
}

#[test]
fn every_tag_is_written_with_progress_even_in_a_sparse_container() {
    let scratch = Scratch::new();
    let options = quick().with_volume(quick_volume().with_integrity(Integrity::HmacSha256));
    let options = options.with_size(32 * MIB).with_allocation(Allocation::Sparse);
    let assert_tagged = |reports: &[Progress], bytes: u64| {
        let tagging = Vec::from_iter(reports.iter().filter(|seen| seen.stage == Stage::Tagging));
        let last = tagging.last().unwrap();
        assert!(tagging.len() > 2 && last.done >= bytes && last.total == Some(last.done));
    };
    let allocated = || scratch.path("c").metadata().unwrap().blocks() * 512;

    let mut reports = Vec::new();
    create(scratch.path("c"), &passphrase(), &options, &mut |seen| reports.push(seen)).unwrap();
    assert_tagged(&reports, 24 * MIB);
    assert!(allocated() >= 28 * MIB);

    reports.clear();
    let sparse = GrowOptions::new().with_allocation(Allocation::Sparse);
    let payload = unlock(&scratch.path("c"), &OpenOptions::new());
    payload.grow(112 * MIB, &sparse, &mut |seen| reports.push(seen)).unwrap();
    assert_tagged(&reports, 76 * MIB);
    assert!(allocated() >= 108 * MIB);
}
