//! Random work by several processes at once, in a container that keeps filling up.

use sectorlock_testkit::campaign;

use super::site::Site;

/// With `mapped_holes`, some stores need space that may not be there. Otherwise each mapped range is
/// reserved first, and files are private, so that nothing may be lost.
const WORKLOAD: &str = "
    import ctypes, random
    libc = ctypes.CDLL(None, use_errno=True)
    def allocate(file, mode, at, length):
        if libc.fallocate64(file, mode, ctypes.c_int64(at), ctypes.c_int64(length)):
            raise OSError(ctypes.get_errno(), 'fallocate')
    def step(random, home):
        name = lambda: f'{home}/{random.randrange(3)}/{random.randrange(12)}'
        at, length = random.randrange(1 << 20), 1 + random.randrange(random.choice([9000, 900_000]))
        data = lambda: random.randbytes(length)
        kind = random.randrange(20)
        if kind == 0: return os.rename(name(), name())
        if kind == 1: return os.link(name(), name())
        if kind == 2: return os.unlink(name())
        file = os.open(name(), os.O_CREAT | (os.O_WRONLY if kind < 6 else os.O_RDWR))
        try:
            if kind == 3: os.ftruncate(file, at)
            elif kind == 4: fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND); os.write(file, data())
            elif kind < 9: os.pwrite(file, data(), at)
            elif kind < 13: allocate(file, random.choice([0, 1, 3, 16, 17]), at, length)
            elif kind == 13: os.copy_file_range(file, file, length, 0, length + at)
            elif kind == 14: os.pread(file, length, at); os.lseek(file, at, os.SEEK_HOLE)
            elif kind == 15: os.setxattr(file, 'user.note', data()[:2000])
            else:
                if not mapped_holes: allocate(file, 0, at, length)
                elif os.fstat(file).st_size < at + length: os.ftruncate(file, at + length)
                # In the kernel, where a file that has shrunk meanwhile is an error and no signal.
                with mmap.mmap(file, 0) as pages, memoryview(pages) as view, open('noise', 'rb', 0) as noise:
                    noise.seek(random.randrange(1000)); noise.readinto(view[at:at + length])
        finally: os.close(file)
    def work(number):
        generator, full = random.Random(seed * 10 + number), 0
        home = 'm/0' if mapped_holes else f'm/{number}'
        for _ in range(steps):
            try: step(generator, home)
            except ValueError: pass
            except OSError as error:
                full += error.errno == errno.ENOSPC
                assert errno.errorcode[error.errno] in 'ENOSPC ENOENT EEXIST ENXIO EFAULT'.split(), error
        assert full, 'it never filled the container'
    open('noise', 'wb').write(random.Random(seed).randbytes(1 << 20))
    for folder in range(9): os.makedirs(f'm/{folder // 3}/{folder % 3}')
    import multiprocessing
    workers = [multiprocessing.get_context('fork').Process(target=work, args=[n]) for n in range(3)]
    for worker in workers: worker.start()
    for worker in workers: worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]";

const DESCRIBE: &str = "
    import hashlib
    for path in sorted(f'{folder}/{name}' for folder, _, names in os.walk('m') for name in names):
        found, notes = os.stat(path), [os.getxattr(path, name) for name in os.listxattr(path)]
        digest = hashlib.sha1(b''.join(notes) + open(path, 'rb').read()).hexdigest()
        print(path, found.st_size, found.st_nlink, found.st_blocks, digest)";

#[test]
fn a_container_that_fills_keeps_its_tree_or_fails_the_unmount() {
    for seed in 0..campaign(2, 10) {
        let Some(site) = Site::mounted("16M", &["python3"]) else { return };
        let (steps, mapped_holes) = (campaign(400, 2000), seed % 2);
        site.python(&format!(
            "\n    seed, steps, mapped_holes = {seed}, {steps}, {mapped_holes}{WORKLOAD}"
        ));
        let before = site.python(DESCRIBE);
        let unmount = site.try_unmount();
        site.assert_filesystem_clean("vault");
        if mapped_holes == 1 && unmount.code != Some(0) {
            unmount.fails(7, "data was lost");
            continue;
        }
        unmount.succeeds();
        site.mount("");
        assert_eq!(site.python(DESCRIBE), before, "seed {seed}");
    }
}
