//! The ways that a mount ends. None may lose what was written.

use rustix::process::Signal;

use super::site::{Site, is_running};
use crate::support::{PASSPHRASE, wait_until};

/// Leaves one file written but not synced, and another changed only in the kernel's memory.
const UNSAVED_WORK: &str = "
    written = open('m/written', 'wb', buffering=0)
    written.write(b'w' * 100_000)
    mapped = open('m/mapped', 'w+b')
    mapped.truncate(1 << 20)
    pages = mmap.mmap(mapped.fileno(), 0)
    pages.write(b'm' * (1 << 20))
    unlinked = open('m/unlinked', 'wb', buffering=0)
    unlinked.write(b'u' * 100_000)
    os.unlink('m/unlinked')";

#[track_caller]
fn assert_closed_with_all_work(site: &Site) {
    assert_eq!(site.names(), ["key", "vault"]);
    site.assert_filesystem_clean("vault");
    assert!(site.ok("cat vault written --key-file key") == "w".repeat(100_000));
    assert!(site.ok("cat vault mapped --key-file key") == "m".repeat(1 << 20));
}

#[test]
fn a_busy_mount_names_its_users_and_force_saves_their_work() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    let (writer, visitor) = (site.hold(UNSAVED_WORK), site.hold("\n os.chdir('m')"));
    let refusal = site.run("unmount m").fails(5, "--force");
    refusal.says(&format!("({})", writer.0.id())).says(&format!("({})", visitor.0.id()));

    let pid = site.pid();
    site.ok("unmount m --force");
    assert!(!is_running(pid));
    assert_closed_with_all_work(&site);
}

#[test]
fn signals_close_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let Some(site) = Site::mounted("16M", &["python3"]) else { return };
        let _writer = site.hold(UNSAVED_WORK);
        site.signal(signal);
        assert_closed_with_all_work(&site);
    }
}

#[test]
fn after_fusermount_the_next_mount_waits_its_turn() {
    let Some(site) = Site::mounted("64M", &[]) else { return };
    site.sh("head -c 30M /dev/urandom | tee copy >m/file
        fusermount3 -u m; sectorlock mount vault m --key-file key
        cmp copy m/file");
    let pid = site.pid();
    site.sh("rm copy; fusermount3 -u m");
    wait_until("it has closed", || !is_running(pid));
    assert_eq!(site.names(), ["key", "vault"]);
    site.assert_filesystem_clean("vault");
}

#[test]
fn every_command_waits_for_a_mount_that_is_slow_to_close() {
    let Some(site) = Site::as_root(&["mkfs.ext4", "fsfreeze"]) else { return };
    site.sh("mkdir host; mkfs.ext4 -q host.img 48M; mount -o loop host.img host");
    site.create("host/vault", "16M");
    // The last commit cannot reach a frozen host, for longer than a lock is waited for.
    site.sh("sectorlock mount host/vault m --key-file key; echo late >m/note
        fsfreeze --freeze host; (sleep 3; fsfreeze --unfreeze host) &
        fusermount3 -u m
        test $(sectorlock cat host/vault note --key-file key) = late; wait");
}

#[test]
fn a_mount_that_was_detached_while_busy_is_found_by_its_container() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    let _writer = site.hold(UNSAVED_WORK);
    site.sh("fusermount3 -uz m");
    site.run("unmount vault").fails(5, "--force");
    site.ok("unmount vault --force");
    assert_closed_with_all_work(&site);
}

#[test]
fn a_dead_mount_is_cleared_by_mount_or_unmount() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    site.sh("echo safe >m/note; sync m");
    let _visitor = site.hold("\n os.chdir('m')");
    site.signal(Signal::KILL);
    assert_eq!(site.status()["state"], "dead");
    site.mount("").says("cleared a dead mount");
    assert_eq!(site.read("m/note"), b"safe\n");

    for name in ["m/", "vault"] {
        site.signal(Signal::KILL);
        site.run(&format!("unmount {name}")).succeeds().says("cleared a dead mount");
        assert_eq!(site.names(), ["key", "vault"]);
        site.mount("");
    }
    site.finish();
}

#[test]
fn changes_are_committed_without_being_asked() {
    let Some(site) = Site::mounted("16M", &[]) else { return };
    site.write("m/note", "unsynced");
    wait_until("a copy of the container has the note", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        site.sh("cp vault copy");
        site.run("cat copy note --key-file key").text() == "unsynced"
    });
}

#[test]
fn a_quiet_mount_commits_before_the_interval_is_over() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    // A loaded machine may miss a round, but the interval of five seconds can win none.
    wait_until("a copy has the note in time", || {
        let start = std::time::Instant::now();
        site.mount("");
        site.write("m/note", format!("{start:?}"));
        std::thread::sleep(std::time::Duration::from_millis(250));
        site.sh("cp vault copy");
        let is_in_time = start.elapsed().as_secs() < 4;
        site.unmount();
        is_in_time && site.run("cat copy note --key-file key").text() == format!("{start:?}")
    });
}

#[test]
fn a_synchronous_write_needs_no_fsync() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    for flags in ["sync", "dsync", "dsync,direct"] {
        site.mount("");
        site.sh(&format!("dd if=key of=m/{flags} oflag={flags}"));
        site.signal(Signal::KILL);
        assert_eq!(site.ok(&format!("cat vault {flags} --key-file key")), PASSPHRASE);
    }
}

#[test]
fn with_dirsync_a_name_is_durable_at_once() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.mount("-o dirsync");
    site.sh("mkdir m/folder");
    site.signal(Signal::KILL);
    site.mount("-o sync");
    site.write("m/folder/note", "synced");
    site.signal(Signal::KILL);
    assert_eq!(site.ok("cat vault folder/note --key-file key"), "synced");
}

#[test]
fn a_remount_with_sync_or_dirsync_is_honoured_at_once() {
    let Some(site) = Site::as_root(&[]) else { return };
    let site = site.with_vault("16M");
    let remounts = [
        "sectorlock vault m -o remount,dirsync",
        "sectorlock vault m -o remount,sync",
        "mount --internal-only -o remount,sync m",
    ];
    for (number, remount) in remounts.into_iter().enumerate() {
        site.mount("");
        let pid = site.pid();
        site.sh(&format!("mkdir m/early{number}; {remount}"));
        std::fs::create_dir(site.path(format!("m/late{number}"))).unwrap();
        rustix::process::kill_process(pid, Signal::KILL).unwrap();
        wait_until("it has ended", || !is_running(pid));
        site.ok(&format!("ls vault late{number} --key-file key"));
    }
}

#[test]
fn a_renamed_container_keeps_its_mount_and_is_found_by_its_new_name() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.sh("mkdir a; mv vault a; sectorlock mount a/vault a/m --key-file key
        echo first >a/m/note; mv a/vault a/new; mv a b; echo second >>b/m/note; sync b/m");
    wait_until("status has the new name", || site.ok("status b/new").contains("b/new"));
    assert_eq!(site.json("status b/m --json")[0]["state"], "read-write");

    // Whatever takes the old name is another container.
    site.sh("mkdir a");
    site.create("a/vault", "16M");
    site.run("unmount a/vault").fails(4, "not mounted");
    site.sh("sectorlock unmount --force b/new; test ! -e b/m");
    assert_eq!(site.ok("cat b/new note --key-file key"), "first\nsecond\n");
}

#[test]
fn a_replaced_container_that_a_link_keeps_gets_what_was_written() {
    let Some(site) = Site::mounted("16M", &[]) else { return };
    site.sh("ln vault link; cp vault new; echo late >m/note; mv new vault");
    site.try_unmount().fails(7, "replaced");
    assert_eq!(site.ok("cat link note --key-file key"), "late\n");
}

#[test]
fn an_idle_mount_ends_but_one_in_use_does_not() {
    let Some(site) = Site::unmounted("16M", &["python3"]) else { return };
    site.mount("--idle 4s");
    let visitor = site.hold("\n os.chdir('m'); open('note', 'w').write('kept')");
    std::thread::sleep(std::time::Duration::from_secs(6));
    let pid = site.pid();
    drop(visitor);
    wait_until("it has closed", || !is_running(pid));
    assert_eq!(site.names(), ["key", "vault"]);
    assert_eq!(site.ok("cat vault note --key-file key"), "kept");
}

#[test]
fn a_container_that_is_replaced_or_deleted_turns_read_only() {
    for upheaval in ["cp vault new; mv new vault", "rm vault"] {
        let Some(site) = Site::unmounted("16M", &[]) else { return };
        site.sh("sectorlock mount vault m --key-file key 2>log; echo old >m/note; sync m");
        site.sh(upheaval);
        // At once, an fsync must not vouch for a file that nobody will see again.
        site.sh("fails '' dd if=key of=m/late conv=fsync");
        wait_until("it has noticed", || site.status()["state"] == "read-only");
        site.sh("grep old m/note; fails Read-only touch m/new; fails '' sync m");
        assert!(site.ok("status m").contains("replaced"));
        site.try_unmount().fails(7, "replaced");
        site.sh("grep 'is now read-only' log");
    }
}

#[test]
fn the_program_lists_and_ends_a_mount_that_the_library_made() {
    use sectorlock_container::{Container, OpenOptions};

    let Some(site) = Site::unmounted("16M", &[]) else { return };
    let vault = Container::open(site.path("vault"), PASSPHRASE, &OpenOptions::new());
    let options = sectorlock_mount::MountOptions::new();
    let mounted = sectorlock_mount::mount(vault.unwrap(), site.path("m"), &options).unwrap();
    site.sh("echo kept >m/note");
    let status = site.status();
    assert!(status["state"] == "read-write" && status["pid"].is_null(), "{status}");
    site.ok("unmount vault");
    mounted.wait().unwrap();
    assert_eq!(site.ok("cat vault note --key-file key"), "kept\n");
}
