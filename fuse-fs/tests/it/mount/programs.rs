//! Test suites and everyday programs, run inside a mount.

use std::collections::BTreeSet;

use sectorlock_testkit::campaign;

use super::site::Site;

const PJDFSTEST: &str = r#"
[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}
[settings]
naptime = 0.02
[dummy_auth]
entries = [["nobody", "nogroup"], ["daemon", "daemon"]]
"#;

const FSX: &str = "
flen = 2097152
[weights]
close_open = 1
read = 10
write = 10
mapread = 10
mapwrite = 10
invalidate = 1
truncate = 1
fsync = 1
fdatasync = 1
posix_fallocate = 1
punch_hole = 1
sendfile = 1
posix_fadvise = 1
copy_file_range = 1
";

#[test]
fn pjdfstest_passes_all_that_it_passes_on_linuxs_ext4() {
    let Some(site) = Site::as_root(&["pjdfstest", "mke2fs", "python3"]) else { return };
    let site = site.with_vault("256M");
    site.mount("--allow-other -o suid,dev");
    site.write("settings", PJDFSTEST);
    site.sh("chmod 755 m; mkdir linux other; mke2fs -q -t ext4 -b 4096 image 256M; mount -o loop image linux");
    let passed = |folder: &str| -> BTreeSet<String> {
        let report = site.sh(&format!("pjdfstest -c settings -p $PWD/{folder} -s $PWD/other"));
        report
            .lines()
            .filter_map(|line| Some(line.strip_suffix(" ok")?.trim().to_owned()))
            .collect()
    };
    let (ours, linux) = (passed("m"), passed("linux"));
    assert!(linux.len() > 350);
    // It skips this case on any FUSE mount: the C library knows the limit on links only for
    // filesystems that it recognises. The same check follows, with ext4's limit.
    assert_eq!(linux.difference(&ours).collect::<Vec<_>>(), ["link::link_count_max"]);
    site.python(
        "
        os.mknod('m/file')
        for number in range(1, 65000): os.link('m/file', f'm/{number}')
        try: os.link('m/file', 'm/too many')
        except OSError as error: assert error.errno == errno.EMLINK
        assert os.stat('m/file').st_nlink == 65000",
    );
    site.finish();
}

#[test]
fn fsx_finds_nothing() {
    let Some(site) = Site::mounted("64M", &["fsx"]) else { return };
    site.write("settings", FSX);
    // fsx never unmaps what it reads through a mapping, so one long run would reach the kernel's
    // limit on mappings. The operations are spread over seeds.
    for seed in 1..=campaign(1, 100) {
        site.sh(&format!("fsx -f settings -S {seed} -N 10000 m/file; cp m/file copy"));
    }
    site.remount();
    site.sh("cmp m/file copy");
    site.finish();
}

#[test]
fn a_real_tree_and_a_repository_come_back_equal() {
    let Some(site) = Site::mounted(campaign("256M", "4G"), &["git"]) else { return };
    let (tree, size) = campaign(("/usr/include/linux", "16M"), ("/usr/include", "1G"));
    site.sh(&format!(
        "export HOME=$PWD; git config --global user.name Test; git config --global user.email test@example.org
        git config --global core.compression 0
        git init -q repository; cp -r /usr/include/linux repository; head -c {size} /dev/urandom >repository/large
        git -C repository add .; git -C repository commit -qm First
        cp -a {tree} m/tree; cp -a repository m
        git clone -q --no-checkout m/repository m/clone; cd m/clone; git checkout -q HEAD linux
        git commit -qm 'Drop the large file'; git mv linux moved; git commit -qm Move"
    ));
    assert!(site.peak_mib() < 128);
    site.remount();
    site.sh(&format!(
        "export HOME=$PWD; list() {{ find $1 ! -type d -printf '%P %y %m %s %T@ %l\\n' | sort; }}
        diff -r --no-dereference {tree} m/tree; diff <(list {tree}) <(list m/tree); diff -r repository m/repository
        git -C m/repository fsck --strict; git -C m/clone fsck --strict --connectivity-only
        test -z \"$(git -C m/clone status --porcelain)\""
    ));
    assert!(site.peak_mib() < 128);
    site.finish();
}

#[test]
fn cargo_builds_and_the_program_runs() {
    let Some(site) = Site::mounted("128M", &["cargo"]) else { return };
    site.sh("unset CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR RUSTC_WRAPPER; cd m; cargo new -q --vcs none hello; cd hello
        cargo run -q | grep Hello
        cargo build 2>&1 | fails '' grep Compiling
        sed -i s/Hello/Again/ src/main.rs; cargo run -q | grep Again");
    site.remount();
    site.sh("m/hello/target/debug/hello | grep Again");
    site.finish();
}

#[test]
fn sqlite_writers_share_a_write_ahead_log() {
    let Some(site) = Site::mounted("64M", &["sqlite3"]) else { return };
    let rows = campaign(100, 3000);
    site.sh(&format!(
        "sqlite3 m/db 'pragma journal_mode=wal; create table t(writer, data)' | grep wal
        for writer in 1 2 3; do
            for _ in $(seq {rows}); do echo \"insert into t values($writer, randomblob(3000));\"; done |
                sqlite3 -bail -cmd '.timeout 100000' m/db &
        done; wait"
    ));
    site.remount();
    let report = site.sh("sqlite3 m/db 'pragma integrity_check; select count(*) from t'");
    assert_eq!(report, format!("ok\n{}\n", 3 * rows));
    site.finish();
}

#[test]
fn rsync_keeps_links_lists_attributes_and_holes() {
    let Some(site) = Site::mounted("64M", &["rsync", "setfacl", "setfattr"]) else { return };
    site.sh("mkdir -p tree/folder; cd tree; echo text >file; ln file folder/twin; ln -s file link; mkfifo pipe
        truncate -s 300M sparse; echo end >>sparse; touch -d 1960-01-01 old
        setfattr -n user.note -v kept file; setfacl -m u:1:rw file; setfacl -m d:g:2:rx folder
        rsync -aHAXS . ../m/tree");
    site.remount();
    assert_eq!(site.sh("rsync -aHAXS --checksum --dry-run --itemize-changes tree/ m/tree"), "");
    site.sh("test m/tree/file -ef m/tree/folder/twin; getfacl -n m/tree/file | grep user:1:rw");
    site.finish();
}
