//! Writes that are gathered, and reads that are prepared.

use super::site::Site;

#[test]
fn small_sequential_writes_reach_the_host_as_large_ones() {
    let Some(site) = Site::mounted("64M", &[]) else { return };
    // Each answer to the kernel counts as a write too, so it is the surplus that goes to the host.
    let writes = || {
        let io = std::fs::read_to_string(format!("/proc/{}/io", site.pid().as_raw_pid())).unwrap();
        io.lines().find_map(|line| line.strip_prefix("syscw: ")?.parse::<u64>().ok()).unwrap()
    };
    for size in [4096, 1000] {
        let before = writes();
        site.sh(&format!(
            "dd if=/dev/zero of=m/{size} bs={size} count=1024 conv=fsync status=none"
        ));
        let to_host = writes() - before - 1024;
        assert!(to_host < 400, "{to_host} writes for 1024 of {size} bytes");
    }
    site.finish();
}

#[test]
fn a_sequential_reader_sees_what_was_changed_just_ahead_of_it() {
    let Some(site) = Site::mounted("64M", &["python3"]) else { return };
    site.python(
        "
        size, piece = 40 << 16, mmap.mmap(-1, 1 << 16)
        expected = bytearray(os.urandom(size))
        writer = os.open('m/file', os.O_WRONLY | os.O_CREAT)
        os.write(writer, expected)
        reader = os.open('m/file', os.O_RDONLY | os.O_DIRECT)
        for step, at in enumerate(range(0, size, len(piece))):
            if step % 8 == 3:
                expected[at + 9:at + 16] = b'changed'
                os.pwrite(writer, b'changed', at + 9)
            if step % 8 == 7:
                expected[at:] = bytes(size - at)
                os.ftruncate(writer, at)
                os.ftruncate(writer, size)
            assert os.preadv(reader, [piece], at) == len(piece)
            assert piece[:] == expected[at:at + len(piece)], step
            if step % 8 == 7:
                expected[at:] = os.urandom(size - at)
                os.pwrite(writer, expected[at:], at)",
    );
    site.finish();
}
