//! Pages changed through `mmap`, which the kernel holds back from us.

use rustix::process::Signal;

use super::site::{Holder, Site};
use crate::support::wait_until;

/// Stores more than fits, and hears of no error.
const OVERFILL: &str = "
    file = os.open('m/out', os.O_RDWR | os.O_CREAT)
    os.ftruncate(file, 24 << 20)
    pages = mmap.mmap(file, 0)
    pages[:] = b'x' * (24 << 20)";

fn site_with_log(flags: &str) -> Option<Site> {
    let site = Site::new(&["python3"])?.with_vault("16M");
    site.sh(&format!("sectorlock mount vault m --key-file key {flags} 2>log"));
    Some(site)
}

#[test]
fn pages_that_find_no_space_reach_status_the_log_and_unmount() {
    let Some(site) = site_with_log("") else { return };
    site.python(OVERFILL);
    wait_until("status says so", || site.ok("status m").contains("data was lost"));
    let status = site.status();
    assert!(status["failure"].as_str().unwrap().contains("No space left"));
    assert_eq!(status["state"], "read-write");
    site.sh("grep 'data was lost.*No space left' log; rm m/out; echo more >m/note");
    site.try_unmount().fails(7, "data was lost");
    assert_eq!(site.ok("cat vault note --key-file key"), "more\n");
    site.assert_filesystem_clean("vault");
}

#[test]
fn the_writer_hears_of_lost_pages_from_fsync_and_close() {
    for call in ["os.fsync(file)", "os.close(file)", "pages.flush()"] {
        let Some(site) = Site::mounted("16M", &["python3"]) else { return };
        site.python(&format!(
            "{OVERFILL}
    try: {call}
    except OSError as error: assert error.errno == errno.ENOSPC
    else: assert False"
        ));
    }
}

#[test]
fn every_ending_reports_lost_pages() {
    let Some(site) = site_with_log("") else { return };
    let _writer = site.hold(OVERFILL);
    site.run("unmount m --force").fails(7, "data was lost");

    let Some(site) = site_with_log("--idle 5s") else { return };
    site.python(OVERFILL);
    wait_until("the log has its end", || {
        String::from_utf8_lossy(&site.read("log")).contains("unmounted, but data was lost")
    });

    let mut mount = Holder(site.command("mount vault m --key-file key -f").spawn().unwrap());
    wait_until("it answers", || site.mounts() == ["m"] && site.status()["pid"] == mount.0.id());
    let _writer = site.hold(OVERFILL);
    site.signal(Signal::TERM);
    assert_eq!(mount.0.wait().unwrap().code(), Some(7));
}

#[test]
fn a_loss_reaches_an_unmount_in_another_network_namespace() {
    let Some(site) = Site::as_root(&["python3", "unshare"]) else { return };
    let site = site.with_vault("16M");
    site.mount("");
    site.python(OVERFILL);
    wait_until("status says so", || site.ok("status m").contains("data was lost"));
    site.sh("fails 'data was lost' unshare --net sectorlock unmount --force m");
}

#[test]
fn pages_that_a_raw_mount_cannot_store_fail_the_unmount() {
    let Some(site) = Site::unmounted("64M", &["python3"]) else { return };
    site.sh("(ulimit -f 20000; sectorlock mount vault m --raw --key-file key 2>log)");
    site.python("\n mmap.mmap(os.open('m/volume', os.O_RDWR), 0)[40 << 20] = 1");
    site.try_unmount().fails(7, "too large");
    site.sh("grep 'data was lost' log");
}

#[test]
fn a_mapping_does_not_undo_writes_to_other_bytes_of_its_pages() {
    let Some(site) = Site::mounted("64M", &["python3"]) else { return };
    site.python(
        "
        import struct, time
        COUNT, SPAN = 400, 65536
        writer = os.open('m/file', os.O_WRONLY | os.O_CREAT)
        os.ftruncate(writer, COUNT * SPAN)
        turn = memoryview(mmap.mmap(-1, 8)).cast('i')
        if (child := os.fork()) == 0:
            pages = mmap.mmap(os.open('m/file', os.O_RDWR), 0)
            turn[1] = 1
            while turn[1]: pages[turn[0] * SPAN] = 77
            os._exit(0)
        while not turn[1]: time.sleep(0.001)
        try:
            for number in range(COUNT):
                turn[0] = number; time.sleep(0.0005)
                os.pwrite(writer, b'W' * (SPAN - 100), number * SPAN + 100)
        finally: turn[1] = 0
        assert os.waitpid(child, 0)[1] == 0",
    );
    site.remount();
    assert_eq!(site.read("m/file").iter().filter(|&&byte| byte == b'W').count(), 400 * 65436);
}

#[test]
fn sparse_copies_have_what_a_mapping_put_in_a_hole() {
    let Some(site) = Site::mounted("64M", &["python3", "tar"]) else { return };
    site.python(
        "
        import subprocess
        def run(line): return subprocess.check_output(line, shell=True)
        def copy_range(name):
            with open('m/copy', 'wb') as to: os.copy_file_range(os.open(name, os.O_RDONLY), to.fileno(), 1 << 20)
            return run('cat m/copy')
        ways = [lambda name: run(f'tar -Scf - {name} | tar -xOf -'), copy_range,
                lambda name: run(f'cp --sparse=always {name} m/copy; cat m/copy')]
        for number, way in enumerate(ways * 4):
            name, read_first, beside_writer = f'm/{number}', number & 1, number >= 6
            run(f'truncate -s 1M {name}' + read_first * f'; cat {name}; stat {name}')
            file = os.open(name, os.O_RDWR)
            assert os.fstat(file).st_blocks == 0
            pages = mmap.mmap(file, 0)
            pages[700_000:700_005] = b'hello'
            if beside_writer: os.pwrite(file, b'head', 0)
            assert way(name) == pages[:], number
            pages[300_000] = 1
            assert os.fstat(file).st_blocks == (3 if beside_writer else 2) * mmap.PAGESIZE // 512",
    );
    site.finish();
}
