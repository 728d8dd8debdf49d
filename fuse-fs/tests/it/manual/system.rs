//! The line for `/etc/fstab` and the systemd unit, as the page on mounting has them.

use super::page::Page;
use crate::mount::site::Site;
use crate::support::PROGRAM;

#[test]
fn the_fstab_line_mounts_through_mount_fuse3() {
    let Some(site) = Site::as_root(&["mount.fuse3", "unshare", "setpriv"]) else { return };
    let site = site.with_vault("16M");
    site.write("fstab", Page::read("docs/mounting.md").only_block("fstab"));
    site.isolated(&format!(
        r#"cp '{PROGRAM}' .; PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
        for folder in /usr/local/bin /srv /root /run; do mount -t tmpfs none $folder; done
        cp sectorlock /usr/local/bin; cp vault /srv/vault.img; mkdir /srv/vault
        export LIBMOUNT_FSTAB=$PWD/fstab

        echo wrong >/root/vault.key; fails passphrase mount /srv/vault
        cp key /root/vault.key; mount --all; mount --all
        test "$(findmnt -no FSTYPE /srv/vault)" = fuse.sectorlock
        findmnt -no OPTIONS /srv/vault | grep ^rw,nosuid,nodev,
        echo shared >/srv/vault/note; chmod -R a+rX /srv/vault
        setpriv --reuid 65534 --regid 65534 --clear-groups cat /srv/vault/note
        mount -o remount,ro /srv/vault; fails Read-only touch /srv/vault/new
        findmnt -no OPTIONS /srv/vault | grep ^ro,nosuid,nodev,
        umount /srv/vault; mount /srv/vault; touch /srv/vault/new; umount /srv/vault
        test $(sectorlock cat /srv/vault.img note --key-file key) = shared; cp /srv/vault.img vault

        # As the page warns.
        sed -i s/nosuid,nodev,// fstab; mount /srv/vault
        fails '' grep nosuid <(findmnt -no OPTIONS /srv/vault)"#
    ));
    site.assert_filesystem_clean("vault");
}

#[test]
fn the_systemd_unit_is_valid_and_its_commands_mount_and_unmount() {
    let Some(site) = Site::unmounted("16M", &["systemd-analyze"]) else { return };
    let page = Page::read("docs/mounting.md");
    let unit = page.only_block("ini");
    site.write("vault.service", unit);
    let said = site.sh(&format!(
        "mkdir -p .cargo/bin run; ln -s '{PROGRAM}' .cargo/bin; cp key .vault.key; mv vault vault.img
        HOME=$PWD XDG_RUNTIME_DIR=$PWD/run systemd-analyze --user verify vault.service 2>&1"
    ));
    // It only warns of a misspelt setting.
    assert!(!said.contains("vault.service"), "{said}");

    let run = |setting: &str| {
        let line = unit.lines().find_map(|line| line.strip_prefix(setting)).unwrap();
        site.sh(&line.trim_start_matches('-').replace("%h", "$PWD"));
    };
    run("ExecStart=");
    assert_eq!(site.mounts(), ["vault"]);
    site.write("vault/note", "hello");
    run("ExecStop=");
    assert!(site.mounts().is_empty());
    assert_eq!(site.ok("cat vault.img note --key-file key"), "hello");
}
