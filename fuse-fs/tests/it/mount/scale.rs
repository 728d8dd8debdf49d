//! Large containers, files and folders, in bounded memory.

use sectorlock_testkit::campaign;

use super::site::Site;

#[test]
fn a_terabyte_mounts_and_files_reach_far() {
    let Some(site) = Site::mounted("1T", &["python3"]) else { return };
    let dense = campaign(1 << 20, 5_u64 << 30);
    site.sh(&format!("head -c {dense} <(yes) >m/dense"));
    site.python(
        "
        assert os.statvfs('m').f_bavail * os.statvfs('m').f_frsize > 0.9 * 2**40
        file = os.open('m/far', os.O_WRONLY | os.O_CREAT)
        for offset in 2**32 - 2, 3 * 2**40: os.pwrite(file, b'far away', offset)",
    );
    site.remount();
    site.sh(&format!("cmp m/dense <(head -c {dense} <(yes))"));
    site.python(
        "
        file = os.open('m/far', os.O_RDONLY)
        for offset in 2**32 - 2, 3 * 2**40: assert os.pread(file, 9, offset - 1) == b'\\0far away'",
    );
    assert!(site.peak_mib() < 128);
    site.unmount();
    // Through a raw mount, e2fsck reads only what it needs.
    site.mount("--raw --read-only");
    sectorlock_testkit::assert_e2fsck_clean(&site.path("m/volume"));
}

#[test]
fn a_crowded_folder_fits_in_memory() {
    let Some(site) = Site::mounted("32G", &["python3"]) else { return };
    let count = campaign(20_000, 1_000_000);
    site.python(&format!(
        "
        os.mkdir('m/crowd')
        for number in range({count}): os.mknod(f'm/crowd/file{{number}}')"
    ));
    assert!(site.peak_mib() < 128);
    site.remount();
    site.python(&format!(
        "
        names = os.listdir('m/crowd')
        assert len(names) == len(set(names)) == {count}
        for name in names[::2]: os.unlink('m/crowd/' + name)"
    ));
    assert!(site.peak_mib() < 128);
    site.unmount();
    site.mount("--raw --read-only");
    sectorlock_testkit::assert_e2fsck_clean(&site.path("m/volume"));
}

#[test]
fn a_deep_tree_is_listed_without_holding_its_paths() {
    let Some(site) = Site::mounted("64M", &["python3"]) else { return };
    site.python(
        "
        os.chdir('m')
        for _ in range(800): os.mkdir('d' * 250); os.chdir('d' * 250)",
    );
    site.unmount();
    site.sh(r#"python3 - <<'END'
import resource, subprocess
ls = subprocess.Popen('sectorlock ls -R vault --key-file key'.split(), stdout=subprocess.PIPE)
assert sum(map(len, ls.stdout)) == 251 * 800 * 801 // 2 + len('lost+found\n') and ls.wait() == 0
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 60 << 10
END"#);
}
