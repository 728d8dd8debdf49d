//! cryptsetup finishes what we begin, and we what it begins.

use std::fs;
use std::process::Command;

use sectorlock_testkit::{campaign, run, tool};
use sectorlock_volume::ErrorKind;
use tempfile::TempDir;

use super::*;

const OFFLINE: &str = "--force-offline-reencrypt";
const CHEAP: &str = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000";

/// Runs cryptsetup on a copy of `disk`, and gives what became of it. With a `limit`, it must fail at
/// its first write past that offset.
fn after(disk: &MemoryDevice, line: &str, limit: Option<u64>) -> Option<MemoryDevice> {
    let (program, folder) = (tool("cryptsetup")?, TempDir::new().unwrap());
    fs::write(folder.path().join("first"), "first").unwrap();
    fs::write(folder.path().join("disk"), disk.to_vec()).unwrap();
    let blocks = limit.map_or("unlimited".to_owned(), |bytes| (bytes / 512).to_string());
    let script = format!(
        "trap '' XFSZ; ulimit -f {blocks}; {} \"$0\" {line} disk -q --disable-locks --key-file first",
        if limit.is_some() { "!" } else { "" }
    );
    run(Command::new("sh").args(["-c", &script]).arg(program.get_program()).current_dir(&folder));
    Some(MemoryDevice::from_bytes(&fs::read(folder.path().join("disk")).unwrap()))
}

/// Recovers a hotzone if there is one, and does the rest.
pub(super) fn finished_by_cryptsetup(disk: &MemoryDevice) -> Option<MemoryDevice> {
    let mut disk = after(disk, "repair", None)?;
    if is_reencrypting(&disk) {
        disk = after(&disk, &format!("reencrypt --resume-only {OFFLINE}"), None)?;
    }
    assert!(!is_reencrypting(&disk));
    Some(disk)
}

#[test]
fn cryptsetup_finishes_ours_and_accepts_what_we_finish() {
    for (start, options, stop_at) in [
        (luks2(), options(), Some(0)),
        (
            luks2().with_sector_size(512),
            to_cipher("aes-xts-plain").with_key_bits(256),
            Some(PAYLOAD / 2),
        ),
        (luks2(), options(), None),
    ] {
        let disk = filled(start);
        reencrypt(disk.clone(), &options, stop_at).unwrap();
        let Some(tested) = after(&disk, "open --test-passphrase", None) else { return };
        // It silently rewrites a header copy that it finds fault with.
        assert!(tested.to_vec() == disk.to_vec());
        let done = finished_by_cryptsetup(&disk).unwrap();
        assert_whole(&open(&done).unwrap());
        let (ours, theirs) = (unlocked_key(&disk), unlocked_key(&done));
        assert!(ours.key == theirs.key && theirs.key_slot == Some(0));
        assert_eq!(theirs.info.key_slots.len(), 1);
    }
}

fn unlocked_key(disk: &MemoryDevice) -> sectorlock_volume::Unlocked {
    OpenOptions::new().unlock(disk, &passphrase("first")).unwrap()
}

#[test]
fn we_read_and_finish_what_cryptsetup_was_stopped_in() {
    let (first, middle, last) = (Some(8 << 10), Some(72 << 10), Some(PAYLOAD - 4096));
    for (sector_size, flags, limit) in [
        (4096, "--init-only", None),
        (4096, "--init-only --resilience none", None),
        (4096, "", first),
        (4096, "--key-size 256", middle),
        (4096, "--resilience-hash sha512", last),
        (4096, "--resilience journal", middle),
        (4096, "--sector-size 512", middle),
        (512, "", middle),
        (512, "--sector-size 4096 --keep-key", middle),
    ] {
        let start = filled(luks2().with_sector_size(sector_size));
        let line = format!("reencrypt {OFFLINE} {CHEAP} --hotzone-size 64k {flags}");
        let Some(disk) = after(&start, &line, limit.map(|it| HEADER + it)) else { return };
        assert!(is_reencrypting(&disk) && has_hotzone(&disk) == limit.is_some(), "{flags}");
        // The last sector that it wrote is torn, in two places.
        for offset in limit.into_iter().flat_map(|end| [end - 512, end - 2560]) {
            let old = read(&start, HEADER + offset, 512);
            assert!(old != read(&disk, HEADER + offset, 512), "{flags}");
            patch(&disk, HEADER + offset, &old);
        }
        assert_whole(&open(&disk).unwrap());

        // It also goes on from where we stop again, which takes it a second each time.
        let (disk, alternates) = (Arc::new(disk), campaign(flags.contains("journal"), true));
        if !reencrypt(disk.clone(), &options(), alternates.then_some(1)).unwrap() {
            assert_whole(&open(&finished_by_cryptsetup(&disk).unwrap()).unwrap());
            assert!(reencrypt(disk.clone(), &options(), None).unwrap());
        }
        assert_whole(&open(&disk).unwrap());
        assert_eq!(unlocked_key(&disk).key == unlocked_key(&start).key, flags.contains("keep-key"));
        let tested = after(&disk, "open --test-passphrase", None).unwrap();
        assert!(tested.to_vec() == disk.to_vec());
    }
}

#[test]
fn a_recovery_key_that_cryptsetup_left_behind_is_replaced() {
    let start = filled(luks2().with_key_bits(256));
    let (mut header, key) = unlocked(&start);
    header.add_key(&key, &Passphrase::recovery().unwrap(), None, &cheap()).unwrap();
    let line = format!("reencrypt {OFFLINE} {CHEAP} --init-only --key-slot 0 --key-size 512");
    let Some(disk) = after(&start, &line, None).map(Arc::new) else { return };
    let mut hooks = Hooks::default();
    assert!(plan(disk.clone(), None, &options(), &["first"]).unwrap().run(&mut hooks).unwrap());
    let volume = Volume::open(disk, hooks.recovery_key.unwrap()).unwrap();
    assert!(volume.key_slot() == Some(1) && volume.info().is_recovery_slot(1));
    assert_whole(&volume);
}

#[test]
fn a_reencryption_that_moves_the_data_is_left_to_cryptsetup() {
    let line = format!("reencrypt {OFFLINE} {CHEAP} --init-only --reduce-device-size 64k");
    let Some(disk) = after(&filled(luks2()), &line, None) else { return };
    assert_refused(open(&disk), ErrorKind::Unsupported, "`cryptsetup reencrypt`");
    assert_refused(reencrypt(Arc::new(disk), &options(), None), ErrorKind::Unsupported, "moved");
}

/// cryptsetup writes such a header before it removes the old key's slots one by one.
#[test]
fn a_payload_that_is_all_rewritten_is_not_rewritten_again() {
    let disk = filled(luks2());
    reencrypt(disk.clone(), &options(), Some(0)).unwrap();
    let done = Arc::new(MemoryDevice::clone(&disk));
    reencrypt(done.clone(), &options(), None).unwrap();
    patch(&disk, HEADER, &read(&done, HEADER, PAYLOAD));
    set_json(&disk, "digests/0/segments", ["1"].as_slice());
    set_json(&disk, "digests/1/segments", ["0", "2"].as_slice());
    assert_whole(&open(&disk).unwrap());
    assert!(reencrypt(disk.clone(), &options(), None).unwrap());
    assert_whole(&open(&disk).unwrap());
    assert_eq!(unlocked_key(&disk).info.key_slots.len(), 1);
}
