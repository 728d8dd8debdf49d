//! e2fsck and the kernel recover what a cut leaves to the same tree as we do.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use sectorlock_block::FileDevice;
use sectorlock_ext4::{Ext4, FileKind, OpenOptions};
use sectorlock_simulator::{Device, Recording, Stack, Tree, read_tree, save_image};
use sectorlock_testkit::{
    Rng, assert_e2fsck_clean, campaign, kernel_vm, scratch_folder, sha256_hex, tool,
};

use crate::growth::Growing;
use crate::luks::{Luks, PASSPHRASE};

fn file_device(path: &Path) -> Device {
    Arc::new(FileDevice::new(File::open(path).unwrap()).unwrap())
}

/// The tree of a filesystem that someone else has recovered, and left clean.
fn recovered_tree(device: Device, recording: &Recording<'_>, scratch: &Path) -> Tree {
    save_image(&device, scratch);
    assert_e2fsck_clean(scratch);
    read_tree(&Ext4::open(device, &OpenOptions::new()).unwrap(), recording.top()).unwrap()
}

#[test]
fn e2fsck_recovers_the_same_tree() {
    let (stack, folder) = (Luks::xts(4096), scratch_folder());
    let (image, scratch) = (folder.path().join("image"), folder.path().join("scratch"));
    let growing = [Growing::xts(4096), Growing::xts(4096).with_resize_inode()];
    let fixed = (0..campaign(3, 15)).map(|seed| (&stack as &dyn Stack, seed));
    let growing =
        growing.iter().flat_map(|stack| (0..campaign(1, 6)).map(move |seed| (stack as _, seed)));
    for (stack, seed) in fixed.chain(growing) {
        let recording = Recording::new(stack, seed);
        for moment in recording.moments(campaign(12, 40), &mut Rng::with_seed(seed)) {
            let remains = Arc::new(recording.cut(moment, seed));
            save_image(&stack.open(remains.clone()).unwrap(), &image);
            // With -p it does only what a boot would: it replays, and frees orphans.
            let Some(mut e2fsck) = tool("e2fsck") else { return };
            let report = e2fsck.arg("-p").arg(&image).output().unwrap();
            assert_eq!(report.status.code(), Some(0), "seed {seed}, moment {moment}: {report:?}");

            let (ours, _) = recording.recover(remains, moment).unwrap();
            assert_eq!(recovered_tree(file_device(&image), &recording, &scratch), ours);
        }
    }
}

#[test]
fn the_kernel_recovers_the_same_tree() {
    let Some(vm) = kernel_vm() else { return };
    let (stack, folder) = (Luks::xts(512), scratch_folder());
    let growing = [Growing::xts(512), Growing::xts(512).with_resize_inode()];
    let mut recordings: Vec<_> = (0..3).map(|seed| Recording::new(&stack, seed)).collect();
    recordings.extend(growing.iter().map(|stack| Recording::new(stack, 0)));
    let mut cases = Vec::new();
    for (seed, recording) in recordings.iter().enumerate() {
        for moment in recording.moments(campaign(2, 20), &mut Rng::with_seed(seed as u64)) {
            let remains = Arc::new(recording.cut(moment, 7));
            let kind = if seed == recordings.len() - 1 { "resize-inode" } else { "other" };
            let path = folder.path().join(format!("{}.{kind}.img", cases.len()));
            save_image(&remains, &path);
            cases.push((recording, path, recording.recover(remains, moment).unwrap().0));
        }
    }
    vm.dir(folder.path()).run(&format!(
        r#"for image in /host/*.img; do
            cp "$image" /tmp/image
            printf '{PASSPHRASE}' | cryptsetup open --key-file - /tmp/image v
            mount -t ext4 -o noatime /dev/mapper/v /mnt
            find /mnt/work -type f -exec sh -c 'for f; do sha256sum <"$f"; done' - {{}} + >"$image.sums"
            umount /mnt
            # Such growth is journalled, as its own is, and it counts those groups at its next mount.
            case $image in *resize-inode*) mount -t ext4 /dev/mapper/v /mnt; umount /mnt; esac
            cryptsetup close v
            cp /tmp/image "$image"
        done
        if dmesg | grep -i 'EXT4-fs.*\(error\|warning\)\|JBD2'; then exit 1; fi"#
    ));

    for (recording, path, ours) in cases {
        let seen = std::fs::read_to_string(path.with_extension("img.sums")).unwrap();
        let mut seen: Vec<&str> = seen.lines().map(|line| &line[..64]).collect();
        let files = ours.values().filter(|entry| entry.kind == FileKind::File);
        let mut expected: Vec<String> = files.map(|file| sha256_hex(&file.contents)).collect();
        seen.sort_unstable();
        expected.sort_unstable();
        assert_eq!(seen, expected);
        let device = stack.open(file_device(&path)).unwrap();
        assert_eq!(recovered_tree(device, recording, &folder.path().join("scratch")), ours);
    }
}
