//! The ways to mount, and the reasons to refuse.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use sectorlock_testkit::run;

use super::site::{Holder, Site, is_running};
use crate::pty::Terminal;
use crate::support::{CHEAP_KDF, Outcome, PASSPHRASE, assert_has, wait_until};

#[test]
fn one_command_gives_a_folder_and_unmounting_leaves_one_file() {
    let Some(site) = Site::new(&[]) else { return };
    site.ok(&format!("create vault --size 16M --mount m --key-file key {CHEAP_KDF}"));
    site.write("m/note", "hello");

    let status = site.status();
    let folder = site.path("").canonicalize().unwrap();
    assert_eq!(status["container"], folder.join("vault").to_str().unwrap());
    assert_eq!(status["mount_point"], folder.join("m").to_str().unwrap());
    assert_eq!(status["state"], "read-write");
    assert!(site.ok("status vault").contains(&format!("{}  read-write", status["pid"])));
    site.sh("findmnt -no FSTYPE,OPTIONS m | grep '^fuse.sectorlock *rw,nosuid,nodev,noatime,'");

    let pid = site.pid();
    site.unmount();
    assert!(!is_running(pid));
    assert_eq!(site.names(), ["key", "vault"]);
    assert_eq!(site.ok("cat vault note --key-file key"), "hello");
    site.run("status m").fails(4, "not mounted");
    site.run("unmount vault").fails(4, "not mounted");
    site.assert_filesystem_clean("vault");
}

#[test]
fn only_folders_that_we_made_are_removed() {
    let Some(site) = Site::new(&[]) else { return };
    site.with_vault("16M").sh("mkdir kept
        sectorlock mount vault kept --key-file key; sectorlock unmount kept/; test -d kept
        sectorlock mount vault kept/a/b --key-file key; sectorlock unmount vault; rmdir kept");
}

#[test]
fn reading_leaves_the_container_untouched() {
    let Some(site) = Site::mounted("16M", &[]) else { return };
    site.write("m/folder/note", "hello");
    site.unmount();
    site.assert_unchanged("vault", || {
        site.mount("");
        site.sh("ls -lR m; grep -r hello m; df m; sync m m/folder/note");
        site.unmount();
    });
}

#[test]
fn one_writer_or_many_readers() {
    let Some(site) = Site::mounted("16M", &[]) else { return };
    let holder = site.pid().as_raw_pid().to_string();
    for flags in ["", "--read-only"] {
        let second = site.run(&format!("mount vault other --key-file key {flags}"));
        second.fails(5, &holder).says("it is mounted on");
    }
    site.write("m/note", "hello");
    site.unmount();

    site.assert_unchanged("vault", || {
        site.mount("--read-only");
        site.ok("mount vault other --key-file key -o ro");
        assert_eq!(site.status()["state"], "read-only");
        site.sh("cmp m/note other/note; fails 'Read-only' touch m/new");
        site.run("mount vault third --key-file key").fails(5, "in use");
        site.ok("unmount vault");
    });
    assert_eq!(site.names(), ["key", "vault"]);
}

#[test]
fn a_refusal_has_its_code_and_leaves_nothing() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.write("wrong", "incorrect horse");
    site.write("text", "no container ".repeat(9999));
    site.ok(&format!("create bare --size 16M --filesystem none --key-file key {CHEAP_KDF}"));
    let names = site.names();
    site.assert_unchanged("vault", || {
        site.run("mount vault m --key-file wrong").fails(2, "passphrase");
        site.run("mount absent m --key-file key").fails(4, "absent");
        site.run("mount text m --key-file key").fails(4, "text");
        site.run("mount bare m --key-file key").fails(4, "--raw");
        site.run("mount vault text --key-file key").fails(1, "not a folder");
        site.run("mount vault . --key-file key").fails(1, "hide the container");
        site.run("mount vault m --key-file key -o nosuch").fails(1, "nosuch");
        site.run("mount vault m --key-file key --idle soon").fails(1, "--idle");
    });
    assert_eq!(site.names(), names);

    site.mount("");
    site.run("mount bare m --raw --key-file key").fails(5, "already has");
}

#[test]
fn a_passphrase_comes_from_a_pipe_or_a_descriptor() {
    let Some(site) = Site::new(&[]) else { return };
    site.with_vault("16M").sh("echo \"$(<key)\" | sectorlock mount vault m; sectorlock unmount m
        sectorlock mount vault m --key-file - <key; sectorlock unmount m
        sectorlock mount vault m --key-file <(cat key); sectorlock unmount m");
}

#[test]
fn a_terminal_is_asked_and_later_warned_but_not_kept() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    let mut terminal = Terminal::spawn(site.shell("sectorlock mount vault m; rm vault; read -r"));
    terminal.answer("assphrase", PASSPHRASE);
    terminal.answer("is now read-only", "");
    assert!(terminal.finish().0.success());
    assert_eq!(site.mounts(), ["m"]);
}

#[test]
fn in_the_foreground_it_stays_until_unmounted() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    let mut mount =
        Holder(site.command("mount vault m --key-file key --foreground").spawn().unwrap());
    wait_until("it answers", || site.mounts() == ["m"] && site.status()["pid"] == mount.0.id());
    site.unmount();
    assert!(mount.0.try_wait().unwrap().unwrap().success());
}

#[test]
fn odd_names_stay_names() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    let (file, folder) = (OsStr::from_bytes(b"a,allow_other \\054#\xff"), "my\nfolder, too");
    std::fs::rename(site.path("vault"), site.path(file)).unwrap();
    run(site.command("mount --key-file key").args([file, folder.as_ref()]));

    let status = run(site.command("status --json").arg(file));
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert!(status[0]["container_hex"].as_str().unwrap().ends_with(&hex::encode(file.as_bytes())));
    assert!(status[0]["mount_point"].as_str().unwrap().ends_with(folder));
    assert!(run(site.command("status").arg(folder)).contains(r"my\nfolder, too"));
    Outcome::of(site.command("unmount").arg(file)).succeeds();
    assert!(site.mounts().is_empty());
}

#[test]
fn it_mounts_from_fstab() {
    let Some(site) = Site::as_root(&["mount.fuse3"]) else { return };
    // `mount` gives its helper a fixed path, so the program is named in full.
    site.with_vault("16M").sh(
        r#"mkdir m
        echo "$(command -v sectorlock)#$PWD/vault $PWD/m fuse key-file=$PWD/key,noauto,nosuid,nodev,noexec,x-note=1 0 0" >fstab
        mount --fstab fstab "$PWD/m"
        findmnt -no OPTIONS m | grep rw,nosuid,nodev,noexec
        cp /bin/true m; fails denied m/true
        sectorlock "$PWD/vault" m -o remount,ro
        m/true; fails Read-only touch m/new
        sectorlock "$PWD/vault" m -o remount,rw; touch m/new
        umount m
        sectorlock vault m -o key-file=key,read-only
        fails Read-only rm m/true
        fails 'not open for writing' sectorlock vault m -o remount,rw,nodiscard"#,
    );
}

#[test]
fn the_background_keeps_none_of_the_callers_descriptors() {
    let Some(site) = Site::unmounted("16M", &["flock"]) else { return };
    site.sh("(flock 9; sectorlock mount vault m --key-file /dev/fd/8) 9>lock 8<key
        flock --nonblock lock cp key m");
    site.finish();
}

#[test]
fn debug_logs_each_request_without_names_or_contents() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.sh("sectorlock mount vault m --key-file key --debug 2>log
        mkdir m/private; echo confidential >m/private/diary; fails '' rmdir m/private");
    site.unmount();
    let log = String::from_utf8(site.read("log")).unwrap();
    assert_has(&log, &["mkdir{", "create{", "write{", "size=13", "errno=39"]);
    for secret in ["private", "diary", "confidential", PASSPHRASE] {
        assert!(!log.contains(secret), "{log}");
    }
}
