//! Trees that no sound filesystem holds, made by editing what mke2fs made.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sectorlock_container::{Container, CopyOptions, Error, ErrorKind};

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

    let error =
        container.get("a", scratch.path("out"), &CopyOptions::new(), &mut |_| {}).unwrap_err();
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
    assert_fails(
        container.get("folder/.", &out, &CopyOptions::new(), &mut |_| {}),
        ErrorKind::Damaged,
        "",
    );
    assert_eq!(names_in(&scratch.path("cell")), ["out"]);
    assert_fails(
        container.get("/", &out, &CopyOptions::new(), &mut |_| {}),
        ErrorKind::Damaged,
        "",
    );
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

        let forced = CopyOptions::new().with_overwrite(true);
        assert!(
            open_image(&scratch, &image)
                .get("/", scratch.path("out"), &forced, &mut |_| {})
                .is_err()
        );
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

    let (old, forced) =
        (scratch.file("out/broken", "old"), CopyOptions::new().with_overwrite(true));
    let outcome = open_image(&scratch, &image).get("/", scratch.path("out"), &forced, &mut |_| {});
    assert_fails(outcome, ErrorKind::Damaged, "/broken");
    assert_eq!(names_in(&scratch.path("out")), ["broken", "sound"]);
    assert_eq!(fs::read(old).unwrap(), b"old");
}
