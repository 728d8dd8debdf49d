//! A bad tag under a mount.

use std::fs::File;
use std::os::unix::fs::FileExt;

use sectorlock_testkit::seeded_bytes;

use super::site::Site;
use crate::support::CHEAP_KDF;

#[test]
fn a_bad_tag_fails_that_read_alone_is_logged_and_heals_when_rewritten() {
    let Some(site) = Site::new(&[]) else { return };
    site.ok(&format!("create vault --size 16M -d key -c aes-gcm-random -I aead {CHEAP_KDF}"));
    site.run("mount vault m -d key --discard").fails(1, "cannot discard");
    let data = seeded_bytes(1, 64 << 10);
    site.mount("");
    site.write("m/file", &data);
    // If this left writes in the journal, their copies would hide the damage below.
    site.unmount();
    let offset = site.find("vault", &data[8192..]);
    site.damage("vault", offset);

    site.mount("");
    let file = File::options().read(true).write(true).open(site.path("m/file")).unwrap();
    let mut page = [0; 4096];
    let failures = [file.read_exact_at(&mut page, 8192), file.write_all_at(b"part", 8200)];
    for failure in failures {
        assert_eq!(failure.unwrap_err().raw_os_error(), Some(rustix::io::Errno::IO.raw_os_error()));
    }
    for start in [4096, 12288] {
        file.read_exact_at(&mut page, start as u64).unwrap();
        assert!(page == data[start..][..4096]);
    }
    let status = site.status().to_string();
    assert!(status.contains(&format!("sector {} ", offset / 4096)), "{status}");

    file.write_all_at(&data[8192..][..4096], 8192).unwrap();
    drop(file);
    assert!(site.read("m/file") == data);
    site.try_unmount().succeeds();
    site.ok("check vault -d key");
}
