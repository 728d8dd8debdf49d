//! What Linux offers beyond the reach of pjdfstest and fsx.

use super::site::Site;

/// Runs `write`, then `check` before and after a remount. `refuses(CODE, f, ...)` expects an error.
#[track_caller]
fn holds_across_remount(write: &str, check: &str) {
    const PRELUDE: &str = "
        os.chdir('m')
        def refuses(code, call, *arguments):
            try: call(*arguments)
            except OSError as error: assert error.errno == code, error
            else: raise AssertionError(arguments)
        def read(name): return open(name, 'rb').read()
        def write(name, data): open(name, 'wb').write(data)";
    let Some(site) = Site::mounted("64M", &["python3"]) else { return };
    site.python(&format!("{PRELUDE}{write}{check}"));
    site.remount();
    site.python(&format!("{PRELUDE}{check}"));
    site.finish();
}

#[test]
fn extended_attributes() {
    holds_across_remount(
        "
        write('file', b'')
        os.setxattr('file', 'user.small', b'')
        os.setxattr('file', 'user.large', b'x' * 3000, os.XATTR_CREATE)
        os.setxattr('file', 'user.gone', b'1')
        os.removexattr('file', 'user.gone')",
        "
        assert sorted(os.listxattr('file')) == ['user.large', 'user.small']
        assert [os.getxattr('file', 'user.' + n) for n in ('small', 'large')] == [b'', b'x' * 3000]
        refuses(errno.ENODATA, os.getxattr, 'file', 'user.gone')
        refuses(errno.EEXIST, os.setxattr, 'file', 'user.small', b'', os.XATTR_CREATE)
        refuses(errno.ENODATA, os.setxattr, 'file', 'user.gone', b'', os.XATTR_REPLACE)
        refuses(errno.EOPNOTSUPP, os.setxattr, 'file', 'strange.name', b'')",
    );
}

#[test]
fn renaming_without_replacing_and_exchanging() {
    holds_across_remount(
        "
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        def rename(old, new, flags): return libc.renameat2(-100, old, -100, new, flags) and ctypes.get_errno()
        def parent(name):
            libc.opendir.restype = libc.readdir64.restype = ctypes.c_void_p
            folder, found = ctypes.c_void_p(libc.opendir(name)), {}
            while entry := libc.readdir64(folder):
                found[ctypes.string_at(entry + 19)] = ctypes.c_uint64.from_address(entry).value
            return found[b'..']
        os.makedirs('a/folder'); write('file', b'text')
        assert parent(b'a/folder') == os.stat('a').st_ino
        assert rename(b'file', b'a/folder', 1) == errno.EEXIST
        assert rename(b'a/folder', b'file', 2) == 0
        assert parent(b'file') == os.stat('.').st_ino
        assert rename(b'file', b'folder', 1) == 0",
        "
        assert read('a/folder') == b'text' and os.listdir('folder') == [] and os.stat('a').st_nlink == 2",
    );
}

#[test]
fn reserving_punching_zeroing_and_seeking() {
    holds_across_remount(
        "
        write('file', b'x' * (4 << 20)); write('reserved', b'')
        for how in '-p -o 1M -l 1M file', '-z -o 100 -l 5000 file', '-n -l 8M reserved':
            assert os.system('fallocate ' + how) == 0",
        "
        M = 1 << 20
        assert read('file') == b'x' * 100 + bytes(5000) + b'x' * (M - 5100) + bytes(M) + b'x' * 2 * M
        assert os.stat('reserved').st_size == 0 and os.stat('reserved').st_blocks >= 8 * M // 512
        for access in os.O_RDONLY, os.O_RDWR:
            file = os.open('file', access)
            assert [os.lseek(file, at, os.SEEK_HOLE) for at in (8192, M + 5, 2 * M)] == [M, M + 5, 4 * M]
            assert [os.lseek(file, at, os.SEEK_DATA) for at in (9000, M)] == [9000, 2 * M]
            refuses(errno.ENXIO, os.lseek, file, 4 * M, os.SEEK_DATA)
            refuses(errno.ENXIO, os.lseek, file, 4 * M, os.SEEK_HOLE)",
    );
}

#[test]
fn data_put_in_a_hole_through_a_mapping_is_not_a_hole() {
    holds_across_remount(
        "
        file = os.open('file', os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 1 << 20)
        pages = mmap.mmap(file, 0)
        pages[0:4] = b'head'
        assert os.lseek(file, 0, os.SEEK_HOLE) == mmap.PAGESIZE
        pages[1 << 19] = 7
        assert os.lseek(file, mmap.PAGESIZE, os.SEEK_DATA) == 1 << 19",
        "
        assert read('file') == b'head'.ljust(1 << 19, b'\\0') + b'\\7'.ljust(1 << 19, b'\\0')",
    );
}

#[test]
fn every_way_of_opening_sees_the_others() {
    holds_across_remount(
        "
        import itertools
        ways = [os.O_WRONLY, os.O_RDONLY, os.O_RDWR, os.O_RDWR | os.O_DIRECT]
        write('file', bytes(8192))
        block = mmap.mmap(-1, 4096)
        for turn, order in enumerate(itertools.permutations(ways)):
            files = {way: os.open('file', way) for way in order}
            view = mmap.mmap(files[os.O_RDWR], 0)
            def all_see(expected):
                assert view[:4096] == expected, order
                for way in ways[1:]:
                    assert os.preadv(files[way], [block], 0) == 4096 and block[:] == expected, order
            for way in ways[0], ways[2], ways[3]:
                block[:] = expected = os.urandom(4096)
                os.pwrite(files[way], block, 0)
                all_see(expected)
            view[:4096] = expected = bytes([turn]) * 4096
            all_see(expected)
            view.close()
            for file in files.values(): os.close(file)",
        "
        assert read('file') == bytes([23]) * 4096 + bytes(4096)",
    );
}

#[test]
fn a_reader_follows_a_growing_file() {
    holds_across_remount(
        "
        writer = os.open('log', os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        if os.fork() == 0:
            for _ in range(5000): os.write(writer, b'0123456789')
            os._exit(0)
        reader, seen = os.open('log', os.O_RDONLY), b''
        while len(seen) < 50000: seen += os.read(reader, 65536)
        assert seen == b'0123456789' * 5000 and os.wait()[1] == 0",
        "
        assert read('log') == b'0123456789' * 5000",
    );
}

#[test]
fn files_without_names_live_while_they_are_open() {
    holds_across_remount(
        "
        free = os.statvfs('.').f_bfree
        named, dropped = (os.open('.', os.O_TMPFILE | os.O_RDWR, 0o600) for _ in 'ab')
        os.write(named, b'born nameless'); os.write(dropped, bytes(8 << 20))
        assert os.fstat(named).st_nlink == 0
        os.link(f'/proc/self/fd/{named}', 'named', src_dir_fd=named, follow_symlinks=True)
        write('deleted', b'deleted'); write('replaced', b'old'); write('new', b'new')
        deleted, replaced = (os.open(name, os.O_RDWR) for name in ('deleted', 'replaced'))
        os.unlink('deleted'); os.rename('new', 'replaced')
        for number in range(50): write(f'other{number}', b'x' * 9000); os.unlink(f'other{number}')
        os.pwrite(deleted, b'!', 7); os.fsync(deleted)
        for file in deleted, replaced: os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert (os.read(deleted, 99), os.read(replaced, 99)) == (b'deleted!', b'old')
        assert os.statvfs('.').f_bfree < free - 2000",
        "
        assert set(os.listdir()) - {'lost+found'} == {'named', 'replaced'}
        assert (read('named'), read('replaced'), os.stat('named').st_nlink) == (b'born nameless', b'new', 1)",
    );
}

#[test]
fn locks_keep_processes_apart() {
    holds_across_remount(
        "
        write('file', b'')",
        "
        mine = os.open('file', os.O_RDWR)
        fcntl.flock(mine, fcntl.LOCK_EX); fcntl.lockf(mine, fcntl.LOCK_EX, 10)
        if os.fork() == 0:
            other = os.open('file', os.O_RDWR)
            refuses(errno.EAGAIN, fcntl.flock, other, fcntl.LOCK_SH | fcntl.LOCK_NB)
            refuses(errno.EAGAIN, fcntl.lockf, other, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 9)
            fcntl.lockf(other, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 10)
            os._exit(0)
        assert os.wait()[1] == 0",
    );
}

#[test]
fn far_dates_and_odd_names() {
    holds_across_remount(
        "
        write(b'\\xff\\xfe\\n', b'odd'); write('n' * 255, b'long')
        os.symlink('t' * 4000, 'link')
        os.utime(b'\\xff\\xfe\\n', ns=(-1_000_000_000_123_456_789, 8_000_000_000_987_654_321))",
        "
        times = os.stat(b'\\xff\\xfe\\n')
        assert (times.st_atime_ns, times.st_mtime_ns) == (-1_000_000_000_123_456_789, 8_000_000_000_987_654_321)
        assert {b'\\xff\\xfe\\n', b'n' * 255} < set(os.listdir(b'.')) and os.readlink('link') == 't' * 4000
        assert 0 <= times.st_ctime - int(os.popen('stat -c %W link').read()) < 100
        refuses(errno.ENAMETOOLONG, os.stat, 'n' * 256)",
    );
}

#[test]
fn a_listing_stays_right_while_the_folder_changes() {
    holds_across_remount(
        "
        os.mkdir('folder')
        for number in range(2000): write(f'folder/stays{number}', b''); write(f'folder/goes{number}', b'')
        os.listdir('folder')
        seen = []
        for turn, entry in enumerate(os.scandir('folder')):
            seen.append(entry.name)
            if turn < 2000: os.unlink(f'folder/goes{turn}'); write(f'folder/comes{turn}', b'')
            if turn % 700 == 0: os.listdir('folder')
        assert len(seen) == len(set(seen)) and sum(name.startswith('stays') for name in seen) == 2000",
        "
        assert sorted(os.listdir('folder')) == sorted(f'{n}{i}' for n in ('stays', 'comes') for i in range(2000))",
    );
}
