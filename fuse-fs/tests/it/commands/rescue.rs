//! What `get` says of damage, what it costs, and moving files into a smaller container.

use std::fs;
use std::os::unix::fs::MetadataExt;

use sectorlock_testkit::seeded_bytes;

use crate::support::*;

/// Makes `vault` from the folder `tree`, which gets 60 files.
pub(super) fn fill(sandbox: &Sandbox, flags: &str) {
    for index in 0..60 {
        sandbox.write(&format!("tree/d{}/file{index}", index % 3), seeded_bytes(index, 5000));
    }
    sandbox.ok(&format!("create vault --from tree -d key {CHEAP_KDF} {flags}"));
}

/// Zeroes the ciphertext of these 4 KiB sectors of the payload.
pub(super) fn lose(sandbox: &Sandbox, sectors: &[u64]) {
    let start = sandbox.json("info vault --json")["payload_offset"].as_u64().unwrap();
    sectors.iter().for_each(|sector| sandbox.overwrite("vault", start + sector * 4096, &[0; 4096]));
}

#[test]
fn a_backup_that_is_in_use_is_named_and_everything_is_copied() {
    for (sectors, what) in
        [(&[0][..], "superblock is"), (&[1], "descriptors are"), (&[0, 1], "and")]
    {
        let sandbox = Sandbox::new();
        fill(&sandbox, "--size 16M");
        lose(&sandbox, sectors);
        sandbox.assert_unchanged("vault", || {
            sandbox.run("get vault / out -d key").succeeds().says(what).says("backup");
            sandbox.run("put vault key new -d key").fails(6, "sectorlock repair");
            sandbox.run("check vault -d key").fails(6, "sectorlock repair");
        });
        sandbox.judge("diff", "-r tree out");
    }
}

#[test]
fn all_that_is_left_out_is_listed() {
    let sandbox = Sandbox::new();
    fill(&sandbox, "--size 16M");
    sandbox.ok("decrypt vault image -d key");
    let Some(place) = sandbox.judge("debugfs", "-V").map(|_| first_block(&sandbox, "d1")) else {
        return;
    };
    lose(&sandbox, &[place]);
    sandbox.write("out/d0/file3", "mine");
    let outcome = sandbox.run("get vault / out -d key").fails(6, "left out: /d1: ");
    outcome.says("left out: out/d0/file3 exists").says("out/lost+found");
    assert_eq!(fs::read_dir(sandbox.path("out/lost+found")).unwrap().count(), 20);
    sandbox.judge("diff", "-r tree/d2 out/d2");
}

/// Where debugfs finds the start of `path` in `image`.
pub(super) fn first_block(sandbox: &Sandbox, path: &str) -> u64 {
    sandbox.write("commands", format!("bmap {path} 0"));
    let answer = sandbox.judge("debugfs", "-f commands image").unwrap();
    answer.lines().last().unwrap().parse().unwrap()
}

#[test]
fn hard_links_cost_no_more_than_the_tree_however_deep_it_is() {
    let calls = |depth: usize| {
        let (sandbox, mut path) = (Sandbox::new(), String::new());
        // Each file has a name beside it, and one as deep in another branch.
        for _ in 0..depth {
            path += "d/";
            sandbox.write(&format!("tree/a/{path}f"), "");
            fs::create_dir_all(sandbox.path(format!("tree/b/{path}"))).unwrap();
            for name in [format!("tree/a/{path}g"), format!("tree/b/{path}h")] {
                fs::hard_link(sandbox.path(format!("tree/a/{path}f")), sandbox.path(name)).unwrap();
            }
        }
        sandbox.ok(&format!("create vault --from tree -d key {CHEAP_KDF}"));
        let line = format!("-f -o calls -e trace=%file {PROGRAM} get vault / out -d key");
        sandbox.judge("strace", &line)?;
        let [first, last] = [("a", "f"), ("b", "h")]
            .map(|(branch, name)| sandbox.metadata(&format!("out/{branch}/{path}{name}")));
        assert_eq!((first.ino(), first.nlink()), (last.ino(), 3));
        assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 2);
        assert_eq!(sandbox.metadata("out").mtime_nsec(), sandbox.metadata("tree").mtime_nsec());
        // The kernel looks up each part of a path, so those count too.
        Some(sandbox.read("calls").iter().filter(|byte| b"\n/".contains(byte)).count())
    };
    let (Some(shallow), Some(deep)) = (calls(50), calls(200)) else { return };
    assert!(deep <= 4 * shallow, "{shallow} steps, and then {deep}");
}

#[test]
fn convert_with_a_new_size_moves_the_files_into_a_smaller_container() {
    let sandbox = Sandbox::new();
    fill(&sandbox, "--size 300M --sparse");
    let convert = format!("convert vault -d key --new-key-file key {CHEAP_KDF} --new-size");
    sandbox.run(&format!("{convert} 3M small")).fails(1, "larger --new-size");
    for (size, most) in [("auto", 12 << 20), ("20M", 20 << 20)] {
        sandbox.ok(&format!("{convert} {size} small --force"));
        assert!((most - (4 << 20)..=most).contains(&sandbox.metadata("small").len()));
        sandbox.ok(&format!("get small / {size} -d key"));
        sandbox.judge("diff", &format!("-r tree {size}"));
        sandbox.assert_filesystem_clean("small");
    }
}

#[test]
fn backups_that_did_not_follow_a_growth_are_written_at_the_next_change() {
    let sandbox = Sandbox::new();
    fill(&sandbox, "");
    sandbox.ok("grow vault --size 200M -d key");
    lose(&sandbox, &[1024, 2048, 4096, 32768]);
    sandbox.ok("put vault key new -d key");
    lose(&sandbox, &[0]);
    assert_eq!(sandbox.run("cat vault new -d key").succeeds().stdout, sandbox.read("key"));
}

#[test]
fn files_are_saved_without_the_superblock_even_if_the_root_or_the_end_is_lost_too() {
    let saved = |sandbox: &Sandbox| {
        sandbox.run("get vault / out -d key").fails(6, "");
        let found = sandbox.judge("find", "out -type f -size 5000c")?;
        Some(found.lines().count())
    };
    let sandbox = Sandbox::new();
    fill(&sandbox, "");
    lose(&sandbox, &[0, 1, 2, 3, 4]);
    assert!(saved(&sandbox).is_none_or(|count| count >= 55));

    let sandbox = Sandbox::new();
    fill(&sandbox, "--size 40M");
    lose(&sandbox, &[0]);
    fs::File::options().write(true).open(sandbox.path("vault")).unwrap().set_len(30 << 20).unwrap();
    assert!(saved(&sandbox).is_none_or(|count| count == 60));
}

#[test]
fn a_smaller_copy_of_a_growing_container_grows_too() {
    let sandbox = Sandbox::new();
    fill(&sandbox, "--size 200M --max-size 1G");
    sandbox
        .ok(&format!("convert vault small -d key --new-key-file key --new-size auto {CHEAP_KDF}"));
    assert_eq!(sandbox.path("small").metadata().unwrap().len(), 64 << 20);
    assert_eq!(sandbox.json("info small --json")["growth"]["max_size"], 1 << 30);
}
