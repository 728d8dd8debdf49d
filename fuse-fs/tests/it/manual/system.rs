//! The line for `/etc/fstab` and the systemd units, as the page on mounting has them.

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

/// Has systemd check the unit called `name`, and defines `start` and `stop` to run its commands.
pub(super) fn unit_commands(site: &Site, name: &str) -> String {
    let page = Page::read("docs/mounting.md");
    assert_eq!(page.blocks_in("ini").count(), 3, "each unit needs a test");
    let unit = page.block_with("ini", name).replace("/usr/local/bin", "%h/.cargo/bin");
    site.write(name, &unit);
    let said = site.sh(&format!(
        "mkdir -p .cargo/bin run; ln -s '{PROGRAM}' .cargo/bin
        HOME=$PWD XDG_RUNTIME_DIR=$PWD/run systemd-analyze --user verify {name} 2>&1"
    ));
    // It only warns of a misspelt setting.
    assert!(!said.contains(name), "{said}");
    let (unit, home) = (unit.replace("\\\n", ""), site.path(""));
    let command = |setting: &str| {
        let line = unit.lines().find_map(|line| line.strip_prefix(setting)).unwrap_or("false");
        line.trim_start_matches('-').replace("%h", home.to_str().unwrap())
    };
    format!("start() {{ {}; }}\nstop() {{ {}; }}\n", command("ExecStart="), command("ExecStop="))
}

#[test]
fn the_unit_for_suspend_closes_a_busy_mount() {
    let Some(site) = Site::as_root(&["systemd-analyze", "unshare"]) else { return };
    let unit = unit_commands(&site, "vault-sleep.service");
    site.with_vault("16M").isolated(&format!(
        "{unit} start; sectorlock mount vault m -d key; exec 7>m/note; echo kept >&7
        start; test ! -e m; test $(sectorlock cat vault note -d key) = kept"
    ));
}

#[test]
fn the_unit_for_the_screen_lock_closes_mounts_when_it_locks() {
    let tools = ["systemd-analyze", "unshare", "dbus-daemon", "dbus-monitor", "dbus-send"];
    let Some(site) = Site::as_root(&tools) else { return };
    let unit = unit_commands(&site, "vault-lock.service");
    site.with_vault("16M").isolated(&format!(
        r#"{unit} export DBUS_SESSION_BUS_ADDRESS=unix:path=$PWD/bus
        dbus-daemon --session --fork --address $DBUS_SESSION_BUS_ADDRESS
        locked() {{ dbus-send --session /org/$1/ScreenSaver org.$1.ScreenSaver.ActiveChanged boolean:$2; sleep 0.1; }}
        sectorlock mount vault m -d key; start &
        for _ in {{1..10}}; do locked gnome false; done; cp key m
        while sectorlock status m; do ((SECONDS < 120)); locked freedesktop true; done
        sectorlock cat vault key -d key | cmp - key"#
    ));
}
