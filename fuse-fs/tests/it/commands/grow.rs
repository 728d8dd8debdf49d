//! `grow`.

use std::os::unix::fs::MetadataExt;

use sectorlock_testkit::seeded_bytes;

use crate::support::*;

#[test]
fn a_full_container_says_to_grow_and_then_has_room() {
    let sandbox = Sandbox::with_vault();
    let data = seeded_bytes(1, 20 << 20);
    sandbox.write("data", &data);
    sandbox.run("put vault data / -d key").fails(7, "sectorlock grow");
    assert!(!sandbox.ok("ls vault -d key").contains("data"), "no half of it is left");

    sandbox.ok("grow vault --size 40M -d key");
    assert_eq!(sandbox.metadata("vault").len(), 40 << 20);
    sandbox.ok("put vault data / -d key");
    assert!(sandbox.run("cat vault data -d key").stdout == data);
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn it_can_be_run_again_and_never_shrinks() {
    let sandbox = Sandbox::with_vault();
    // As a crash leaves it after the first step.
    sandbox.open("vault").set_len(64 << 20).unwrap();
    sandbox.ok("grow vault --size 64M -d key");
    sandbox.ok("grow vault --size 64M -d key");
    sandbox.assert_spares("vault", "grow vault --size 32M -d key", 1, "vault");

    sandbox.assert_filesystem_clean("vault");
    sandbox.ok("decrypt vault image -d key");
    let Some(dump) = sandbox.judge("dumpe2fs", "-h image") else { return };
    let field = |name: &str| -> u64 {
        dump.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse().unwrap()
    };
    assert_eq!(field("Block count:") * field("Block size:"), 62 << 20);
}

#[test]
fn the_new_space_is_reserved_unless_it_is_to_be_sparse_or_filled() {
    let sandbox = Sandbox::with_vault();
    let allocated = || sandbox.metadata("vault").blocks() * 512;
    sandbox.ok("grow vault --size 20M -d key");
    assert!(allocated() >= 20 << 20);
    sandbox.ok("grow vault --size 24M -d key --fill");
    assert!(sandbox.read("vault")[20 << 20..].chunks(512).all(|sector| sector != [0; 512]));
    sandbox.ok("grow vault --size 100M -d key --sparse");
    assert!(allocated() < 40 << 20);
}

#[test]
fn without_a_filesystem_it_says_what_is_left_to_do() {
    let sandbox = Sandbox::with_custom_vault("4M --filesystem none");
    sandbox.run("grow vault --size 8M -d key").succeeds().says("only the volume grew");
    assert_eq!(sandbox.json("info vault --json")["payload_size"], 6 << 20);
}

#[test]
fn an_interrupted_fill_is_finished_and_spares_what_may_be_data() {
    let sandbox = Sandbox::with_vault();
    sandbox.open("vault").set_len(24 << 20).unwrap();
    let data = seeded_bytes(1, 8192);
    sandbox.overwrite("vault", 20 << 20, &data);
    sandbox.ok("grow vault --size 24M -d key --fill");
    let grown = sandbox.read("vault");
    assert!(grown[16 << 20..].chunks(512).all(|sector| sector != [0; 512]));
    assert!(grown[20 << 20..].starts_with(&data));
    sandbox.assert_filesystem_clean("vault");
}
