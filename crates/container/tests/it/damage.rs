//! Trees that no sound filesystem holds, made by editing what mke2fs made.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sectorlock_container::block::{BlockDevice, Unaligned};
use sectorlock_container::fs::FileKind;
use sectorlock_container::{Container, Error, ErrorKind, Payload, Result};
use sectorlock_testkit::{Rng, campaign, run, scratch_folder, tool};

use crate::support::*;

/// An image of the folder `source`, without the checksums that would give an edit away.
fn editable_image(scratch: &Scratch) -> Option<PathBuf> {
    let source = scratch.path("source");
    scratch.mke2fs(8 * MIB, &["-O", "^metadata_csum", "-d", source.to_str().unwrap()])
}

fn rename_in_place(image: &Path, old: &[u8], new: &[u8]) {
    let bytes = fs::read(image).unwrap();
    let offset = bytes.windows(old.len()).position(|window| window == old).unwrap();
    overwrite_at(image, offset as u64, new);
}

fn open_image(scratch: &Scratch, image: &Path) -> Container {
    scratch.encrypt(image, &quick()).unwrap().open_filesystem().unwrap()
}

#[test]
fn a_cycle_is_reported_and_the_rest_is_saved() {
    let scratch = Scratch::new();
    for name in ["a/b/file", "a/z", "other/file"] {
        scratch.file(&format!("source/{name}"), "saved");
    }
    let Some(image) = editable_image(&scratch) else { return };
    let links = ["ln /a /a/b/back", "ln / /a/b/root", "ln /other /a/b/aside", "ln /a/b /a/c"];
    let Some(_) = debugfs(&image, &links) else { return };
    let container = open_image(&scratch, &image);

    let error = get(&container, "a", scratch.path("out")).unwrap_err();
    assert!(matches!(error, Error::Incomplete { skipped: 4, .. }), "{error}");
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert_eq!(names_in(&scratch.path("out")), ["b", "z"]);
    assert_eq!(names_in(&scratch.path("out/b")), ["file"]);

    for path in ["a", "a/b/aside", "a/b/root"] {
        assert_fails(container.remove_all(path), ErrorKind::Damaged, "in two places");
    }
    assert_eq!(container.read("other/file").unwrap(), b"saved");
}

#[test]
fn a_name_with_a_slash_does_not_lead_out_of_the_destination() {
    let scratch = Scratch::new();
    scratch.file("source/folder/XXXescaped", "bad");
    scratch.file("source/sound", "good");
    let Some(image) = editable_image(&scratch) else { return };
    rename_in_place(&image, b"XXXescaped", b"../escaped");
    let container = open_image(&scratch, &image);

    let out = scratch.folder("cell/out");
    assert_fails(get(&container, "folder/.", &out), ErrorKind::Damaged, "");
    assert_eq!(names_in(&scratch.path("cell")), ["out"]);
    assert_fails(get(&container, "/", &out), ErrorKind::Damaged, "");
    assert!(out.join("sound").exists() && !out.join("escaped").exists());
}

#[test]
fn a_link_and_a_directory_of_one_name_do_not_lead_out_of_the_destination() {
    // Whichever comes first.
    for (link, folder) in [("twin-1", "twin-2"), ("twin-2", "twin-1")] {
        let scratch = Scratch::new();
        scratch.file(&format!("source/{folder}/planted"), "bad");
        symlink(scratch.folder("outside"), scratch.path("source").join(link)).unwrap();
        let Some(image) = editable_image(&scratch) else { return };
        rename_in_place(&image, b"twin-2", b"twin-1");

        let container = open_image(&scratch, &image);
        assert!(container.get("/", scratch.path("out"), &replacing(), &mut |_| {}).is_err());
        assert!(names_in(&scratch.path("outside")).is_empty());
    }
}

#[test]
fn a_file_that_cannot_be_read_leaves_no_half_copy_and_spares_the_old_one() {
    let scratch = Scratch::new();
    scratch.file("source/broken", vec![1; 100_000]);
    scratch.file("source/sound", "good");
    let Some(image) = editable_image(&scratch) else { return };
    // The first extent now points past the end of the filesystem.
    let Some(_) = debugfs(&image, &["sif /broken block[5] 99999999"]) else { return };

    let (old, forced) = (scratch.file("out/broken", "old"), replacing());
    let outcome = open_image(&scratch, &image).get("/", scratch.path("out"), &forced, &mut |_| {});
    assert_fails(outcome, ErrorKind::Damaged, "/broken");
    assert_eq!(names_in(&scratch.path("out")), ["broken", "sound"]);
    assert_eq!(fs::read(old).unwrap(), b"old");
}

#[test]
fn each_impossible_name_or_node_is_damage() {
    let edits: [(&[u8], &[u8]); 2] = [(b"QQQQ", b"Q\0QQ"), (b"twin-2", b"twin-1")];
    let commands = ["clri twin-1", "clri <2>", "sif <2> mode 0100644", "unlink folder/.."];
    for case in 0..edits.len() + commands.len() {
        let scratch = Scratch::new();
        for name in ["twin-1", "twin-2", "folder/file"] {
            scratch.file(&format!("source/{name}"), "data");
        }
        let Some(image) = editable_image(&scratch) else { return };
        debugfs(&image, &["ea_set twin-1 user.QQQQ value"]).unwrap();
        match edits.get(case) {
            Some((old, new)) => rename_in_place(&image, old, new),
            None => drop(debugfs(&image, &[commands[case - edits.len()]])),
        }
        let container = open_image(&scratch, &image);
        assert_fails(get(&container, "/", scratch.path("out")), ErrorKind::Damaged, "damaged");
    }
}

#[test]
fn a_change_that_damage_forbids_fails_as_damage() {
    let scratch = Scratch::new();
    let file = scratch.file("source/file", "data");
    let Some(image) = editable_image(&scratch) else { return };
    debugfs(&image, &["ssv state 3"]).unwrap();
    let container = open_image(&scratch, &image);
    assert_fails(put(&container, file, "new"), ErrorKind::Damaged, "e2fsck");
    assert_fails(container.write("new", ""), ErrorKind::Damaged, "e2fsck");
    assert_fails(container.remove_all("file"), ErrorKind::Damaged, "e2fsck");
    assert_eq!(container.read_to("file", std::io::sink()).unwrap(), 4);
}

#[test]
fn files_that_may_be_out_of_date_are_delivered_but_not_vouched_for() {
    let scratch = Scratch::new();
    scratch.file("source/file", "data");
    let Some(image) = editable_image(&scratch) else { return };
    debugfs(&image, &["zap_block -f <8> 0", "feature needs_recovery"]).unwrap();
    let (container, mut read) = (open_image(&scratch, &image), Vec::new());
    assert_fails(container.read_to("file", &mut read), ErrorKind::Damaged, "latest changes");
    assert_fails(get(&container, "/", scratch.path("out")), ErrorKind::Damaged, "latest changes");
    assert!(read == b"data" && fs::read(scratch.path("out/file")).unwrap() == read);
}

/// Changes some of `places` in each round. Whatever then fails must not blame the caller.
pub(crate) fn assert_noise_is_called_damage(payload: &Payload, places: &[usize], changes: usize) {
    let device = Unaligned::new(payload.device());
    let image = bytes_of(&device);
    let mut failures = 0;
    for seed in 0..campaign(60, 3000) {
        let mut rng = Rng::with_seed(seed);
        for at in rng.choose_multiple(places, changes) {
            let byte = if rng.bool() { rng.u8(..) } else { 0 };
            device.write_at(*at as u64, &[byte]).unwrap();
        }
        for error in use_everything(payload).into_iter().filter_map(Result::err) {
            let is_fair = match (&error, error.kind()) {
                // Noise can also set a feature, the immutable flag, or a size that no host takes.
                (_, ErrorKind::Damaged | ErrorKind::Unsupported) => true,
                (Error::Incomplete { first, .. }, _) => matches!(**first, Error::Host { .. }),
                (Error::Host { .. }, ErrorKind::Io) => true,
                (_, kind) => {
                    let words = ["read-only", "is marked", "no space"];
                    [ErrorKind::Io, ErrorKind::ReadOnly, ErrorKind::NoSpace].contains(&kind)
                        && words.iter().any(|word| error.to_string().contains(word))
                }
            };
            assert!(is_fair, "seed {seed}: {error}");
            failures += 1;
        }
        device.write_at(0, &image).unwrap();
    }
    assert!(failures > 0);
}

fn use_everything(payload: &Payload) -> Vec<Result<()>> {
    let container = match payload.open_filesystem() {
        Ok(container) => container,
        Err(error) => return vec![Err(error)],
    };
    let (folder, options) = (scratch_folder(), replacing());
    let mut outcomes = vec![container.list("/").map(drop), container.list_all("/").map(drop)];
    let entries = container.list_all("/").unwrap_or_default();
    // A size that noise has made huge would only take long.
    if entries
        .iter()
        .all(|entry| entry.metadata.size < 100 * MIB || entry.metadata.kind != FileKind::File)
    {
        outcomes.push(container.get("/", folder.path(), &options, &mut |_| {}).map(drop));
    }
    outcomes.push(container.write("a new file", "data"));
    outcomes
}

#[test]
fn noise_in_ext4_and_fat_is_called_damage() {
    let scratch = Scratch::new();
    for name in ["a/b/A long name", "a/other", "top"] {
        scratch.file(&format!("source/{name}"), "x");
    }
    symlink("top", scratch.path("source/link")).unwrap();
    let source = scratch.path("source");
    let ext4 = ["-O", "^metadata_csum,^has_journal,^resize_inode", "-d", source.to_str().unwrap()];
    let Some(image) = scratch.mke2fs(MIB, &ext4) else { return };
    debugfs(&image, &["ea_set top user.name value"]).unwrap();
    let ext4 = scratch.encrypt(&image, &quick()).unwrap();
    fs::remove_file(source.join("link")).unwrap();
    let fat = quick().with_filesystem(Some(sectorlock_container::fs::FilesystemType::Fat));
    let fat = scratch.create("fat", &fat.with_source(&source)).unwrap();
    let (mut payloads, other) = (vec![ext4, fat], Scratch::new());
    if let Some(mut mkfs) = tool("mkfs.exfat") {
        set_length(&image, 3 * MIB);
        run(mkfs.args(["-b", "4K"]).arg(&image));
        payloads.push(other.encrypt(&image, &quick()).unwrap());
    }
    for payload in payloads {
        let bytes = decrypted(&payload);
        // Unused space is zeros or, where it was never written, noise.
        let is_structure = |sector: &[u8]| sector.iter().filter(|&&byte| byte == 0).count() > 100;
        let places: Vec<usize> = (0..bytes.len())
            .filter(|&at| {
                ![0, 0xff].contains(&bytes[at]) && is_structure(&bytes[at / 512 * 512..][..512])
            })
            .collect();
        assert_noise_is_called_damage(&payload, &places, 6);
    }
}
