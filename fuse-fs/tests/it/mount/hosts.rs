//! Containers and hosts that are full, damaged or unusual.

use std::os::unix::fs::MetadataExt;

use sectorlock_testkit::skip;

use super::site::Site;
use crate::support::{CHEAP_KDF, wait_until};

#[test]
fn a_full_container_says_so_and_recovers() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    site.sh("for open in '>' '1<>' '>'; do
            fails 'No space left' sh -c \"cat /dev/zero $open m/file\"
            test $(stat -c %s m/file) -gt 4000000; rm m/file
        done");
    site.python(
        "
        def fill():
            for count in range(100_000):
                try: os.mknod(f'm/{count}')
                except OSError as error:
                    assert error.errno == errno.ENOSPC and os.statvfs('m').f_ffree == 0
                    return count
        count = fill()
        os.unlink('m/0'); os.mknod('m/0')
        for name in range(count): os.unlink(f'm/{name}')
        assert fill() == count > 100",
    );
    site.finish();
}

#[test]
fn a_failed_fallocate_leaves_no_stale_size_or_pages() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    for how in ["", "--zero-range"] {
        site.sh(&format!(
            "rm -f m/log; echo first >m/log; cat m/log; exec 3>>m/log
            fails 'No space left' fallocate {how} -l 1G m/log
            echo last >&3 || true; cp m/log shown; stat -c '%s %b' m/log >stat"
        ));
        site.remount();
        site.sh("cmp shown m/log; stat -c '%s %b' m/log | cmp - stat
            if grep -q last shown; then test $(tail -c 5 shown) = last; fi");
    }
    site.finish();
}

#[test]
fn the_bytes_of_a_refused_write_are_never_read_back() {
    let Some(site) = Site::mounted("16M", &["python3"]) else { return };
    site.python(
        "
        import time
        files = [os.open(f'm/{number}', os.O_RDWR | os.O_CREAT) for number in range(4)]
        for file in files:
            os.pwrite(file, b'a' * 8192, 0); os.pwrite(file, b'a' * 65536, 65536)
        os.system('cat /dev/zero >m/fill; sync m; cat /dev/zero >>m/fill')
        for file, (at, length) in zip(files, [(0, 100_000), (8192, 100_000), (9000, 9), (8192, 1 << 18)]):
            expected = bytearray(os.pread(file, 1 << 20, 0))
            try: written = os.pwrite(file, b'b' * length, at)
            except OSError: written = 0
            assert written < length
            expected[at:at + written] = b'b' * written
            # A last page that is partly written may be dropped a moment after the call returns.
            last = (at + length) // mmap.PAGESIZE * mmap.PAGESIZE
            assert os.pread(file, last, 0) == expected[:last], (at, length)
            assert any(os.pread(file, 1 << 20, 0) == expected or time.sleep(0.01) for _ in range(6000))",
    );
    site.finish();
}

#[test]
fn a_full_host_that_reserves_nothing_is_an_error_and_the_container_recovers() {
    let Some(site) = Site::as_root(&[]) else { return };
    // The holes come after it has looked for some, so it meets them as on a host that shares blocks.
    site.sh(&format!(
        "mkdir host; mount -t tmpfs -o size=200M host host
        sectorlock create host/vault --size 200M --key-file key {CHEAP_KDF}
        sectorlock mount host/vault m --key-file key
        fallocate --punch-hole --offset 20M --length 100M host/vault; mount -o remount,size=104M host
        head -c 1M /dev/urandom | tee safe >m/safe; sync m
        fails 'No space left' dd if=/dev/zero of=m/big bs=1M count=100 conv=fsync
        fails Read-only touch m/more; fails '' sync m; cmp safe m/safe"
    ));
    wait_until("it says why", || site.ok("status m").contains("No space left"));
    site.try_unmount().fails(7, "No space left");
    site.sh("mount -o remount,size=200M host; sectorlock mount host/vault m --key-file key
        cmp safe m/safe; dd if=/dev/zero of=m/big bs=1M count=50 conv=fsync");
    site.unmount();
    site.assert_filesystem_clean("host/vault");
}

#[test]
fn a_host_that_refuses_writes_is_an_error_and_the_container_recovers() {
    let Some(site) = Site::unmounted("128M", &[]) else { return };
    site.sh("(ulimit -f 80000; sectorlock mount vault m --key-file key)
        fails '' dd if=/dev/zero of=m/big bs=1M count=90 conv=fsync");
    site.try_unmount().fails(7, "too large");
    site.mount("");
    site.finish();
}

#[test]
fn a_container_may_lie_in_another_mount() {
    let Some(site) = Site::mounted("64M", &[]) else { return };
    site.create("m/inner", "32M");
    site.sh("sectorlock mount m/inner deep --key-file key; head -c 9M /dev/urandom | tee copy >deep/file
        fails 'in use' sectorlock unmount m; sectorlock unmount deep
        sectorlock cat m/inner file --key-file key | cmp - copy");
    site.assert_filesystem_clean("m/inner");
    site.finish();
}

#[test]
fn a_block_device_is_a_container() {
    let Some(site) = Site::as_root(&["losetup"]) else { return };
    if !std::path::Path::new("/dev/loop-control").exists() {
        return skip("there are no loop devices");
    }
    let site = site.with_vault("32M");
    site.sh(r#"device=$(losetup --find --show vault); trap 'losetup -d $device' EXIT
        sectorlock mount $device m --key-file key; head -c 5M /dev/urandom | tee copy >m/file
        fails 'in use' sectorlock mount $device other --key-file key
        sectorlock unmount $device"#);
    site.mount("");
    site.sh("cmp copy m/file");
    site.finish();
}

#[test]
fn freed_space_goes_back_to_the_host_only_on_request() {
    let Some(site) = Site::unmounted("64M", &[]) else { return };
    for (flags, shrinks) in [("", false), ("--allow-discards", true)] {
        site.mount(flags);
        site.sh("head -c 20M /dev/zero >m/file; sync m");
        let full = site.metadata("vault").blocks();
        site.sh("rm m/file");
        site.finish();
        assert_eq!(site.metadata("vault").blocks() + 30_000 < full, shrinks);
    }
}

#[test]
fn a_damaged_inode_fails_alone() {
    let Some(site) = Site::new(&["mke2fs", "debugfs"]) else { return };
    site.sh(&format!(
        "mkdir tree; for name in a b c; do echo $name >tree/$name; done
        mke2fs -q -t ext4 -O metadata_csum -d tree image 16M
        debugfs -w -R 'set_inode_field b checksum 0x1234' image
        sectorlock encrypt image vault --key-file key {CHEAP_KDF}"
    ));
    site.mount("--map-owner");
    site.sh(
        "test \"$(ls m | xargs)\" = 'a b c lost+found'; fails Input/output cat m/b; grep c m/c",
    );
    site.run("status m").says("damaged");
    site.try_unmount().succeeds().says("damaged");
}

#[test]
fn a_container_that_is_overwritten_in_place_turns_read_only() {
    let in_place = |source| format!("dd if={source} of=vault bs=1M conv=notrunc");
    for upheaval in [in_place("other"), in_place("earlier"), "truncate -s 12M vault".into()] {
        let Some(site) = Site::unmounted("16M", &[]) else { return };
        site.create("other", "16M");
        site.sh("cp vault earlier");
        site.mount("");
        site.sh(&format!("echo old >m/note; sync m; {upheaval}"));
        wait_until("it has noticed", || site.status()["state"] == "read-only");
        site.assert_unchanged("vault", || site.try_unmount().fails(7, "overwritten"));
    }
}

#[test]
fn new_times_and_new_keys_are_no_overwriting() {
    let Some(site) = Site::mounted("16M", &["cryptsetup"]) else { return };
    site.sh(&format!(
        "save() {{ dd if=key of=m/$1 conv=fsync; }}
        save first; touch vault; save second
        cryptsetup -q --disable-locks luksAddKey {CHEAP_KDF} --key-file key vault key
        save third"
    ));
    site.finish();
}
