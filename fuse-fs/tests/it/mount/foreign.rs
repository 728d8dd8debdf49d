//! Other programs' volumes as folders.

use sectorlock_testkit::unpack;

use super::site::Site;

#[test]
fn a_new_veracrypt_container_mounts_at_once() {
    let Some(site) = Site::new(&[]) else { return };
    let flags = "--type veracrypt --veracrypt-pim 1 --key-file key";
    site.ok(&format!("create vault --size 2M {flags} --mount m"));
    site.sh("echo text >m/note");
    site.unmount();
    assert_eq!(site.ok(&format!("cat vault /note {flags}")), "text\n");
}

#[test]
fn a_freeotfe_volume_mounts_read_only() {
    let Some(site) = Site::new(&[]) else { return };
    let Some(copy) = unpack("fixtures/public/freeotfe/a.box.xz", &site.path(".")) else { return };
    std::fs::rename(copy, site.path("vault")).unwrap();
    site.write("key", "password");
    site.mount("--type freeotfe").says("read-only");
    site.sh("test -s m/readme.txt; fails Read-only touch m/other");
    site.unmount();
}
