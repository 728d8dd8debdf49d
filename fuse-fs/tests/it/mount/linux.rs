//! Containers that pass between our mount and Linux.

use sectorlock_testkit::kernel_vm;

use super::site::Site;
use crate::support::PROGRAM;

#[test]
fn containers_written_by_linux_mount() {
    for name in [
        "luks2-aes-xts-512",
        "luks2-aes-xts-4096",
        "luks2-argon2i",
        "luks2-argon2id",
        "dirty-ext4-luks2-aes-xts",
    ] {
        let Some(site) = Site::new(&[]) else { return };
        let Some(fixture) = site.fixture(name, "vault") else { return };
        // A crashed one is replayed in memory.
        site.assert_unchanged("vault", || {
            site.mount("--read-only --map-owner");
            site.assert_has_files("m", &fixture);
            assert_eq!(site.sh("find m -type f").lines().count(), fixture.files().len());
            site.unmount();
        });
        site.mount("--map-owner");
        site.sh("cmp m/link m/sub/nested.txt; cp -a m/sub m/copy");
        site.assert_has_files("m", &fixture);
        site.finish();
    }
}

/// The guest's kernel is also older than most, so our mount runs there too.
#[test]
fn linux_and_our_mount_take_turns() {
    let Some(site) = Site::mounted("48M", &["ldd"]) else { return };
    let Some(guest) = kernel_vm() else { return };
    site.sh(&format!(
        "mkdir -p host/lib m/ours; cp key '{PROGRAM}' host
        ldd host/sectorlock | grep -o '/[^ ]*' | xargs cp -t host/lib
        for size in 0 1 5000 3000000; do head -c $size /dev/urandom >m/ours/$size; done
        ln -s ours/1 m/link; (cd m; sha256sum ours/* link >sums)"
    ));
    site.unmount();
    guest.disk(&site.path("vault")).dir(&site.path("host")).run(
        r#"cryptsetup open /dev/vda vault --key-file /host/key; mount /dev/mapper/vault /mnt
        cd /mnt; sha256sum -c sums; mkdir linux; head -c 2000000 /dev/urandom >linux/file
        sha256sum linux/file >>sums; cd /; umount /mnt; cryptsetup close vault

        modprobe fuse; cp -r /host/lib /host/sectorlock /tmp
        mkdir -p /lib64; test -e /lib64/ld-linux-x86-64.so.2 || cp /tmp/lib/ld-* /lib64
        sectorlock() { LD_LIBRARY_PATH=/tmp/lib /tmp/sectorlock "$@"; }
        sectorlock mount /dev/vda /tmp/m --key-file /host/key
        cd /tmp/m; sha256sum -c sums; cp -a ours old; cat linux/file >>old/1; mv old/0 old/moved
        rm old/5000; ls -lR . >/dev/null; sha256sum old/* >>sums; cd /
        exec 7>/tmp/m/open; echo unsynced >&7
        if sectorlock unmount /tmp/m; then exit 1; fi
        sectorlock unmount /tmp/m --force"#,
    );
    site.mount("--map-owner");
    assert_eq!(site.sh("cd m; sha256sum -c sums").lines().count(), 9);
    assert_eq!(site.read("m/open"), b"unsynced\n");
    site.finish();
}
