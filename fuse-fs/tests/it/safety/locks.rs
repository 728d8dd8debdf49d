//! One writer, also where the host has no locks or the kernel has the file.

use super::sh;
use crate::mount::site::Site;

#[test]
fn a_host_without_locks_is_only_read_and_a_stale_lock_can_be_passed() {
    let Some(site) = Site::new(&["strace"]).map(|site| site.with_vault("16M")) else { return };
    sh(
        &site,
        r#"on() { strace -f -qq -o /dev/null -e trace=flock -e inject=flock:error="$1" sectorlock "${@:2}"; }
        cp vault before
        exits 7 --disable-locks on ENOLCK put vault key / -d key
        exits 7 --disable-locks on ENOLCK key add vault --recovery -d key
        exits 7 --disable-locks on ENOLCK create vault --size 16M --force $NEW
        exits 5 --disable-locks on EAGAIN ls vault -d key
        on ENOLCK ls vault -d key; cmp vault before
        on ENOLCK put vault key / -d key --disable-locks
        on EAGAIN cat vault key -d key --disable-locks | cmp - key
        on EAGAIN convert vault copy -d key --new-key-file key $KDF --disable-locks
        on ENOLCK create vault --size 16M --force $NEW --disable-locks"#,
    );
}

#[test]
fn a_file_that_a_loop_device_uses_is_refused() {
    let Some(site) = Site::as_root(&["losetup", "python3"]) else { return };
    sh(
        &site.with_vault("16M"),
        r#"first=$(losetup --find --show vault); trap 'losetup -d $first ${second-}' EXIT
        ln vault link; mkdir out; ln vault out/key; sectorlock create other --size 8M $NEW
        sectorlock put other key / -d key; cp vault before
        exits 5 "$first" sectorlock put link key / -d key
        exits 5 "$first" sectorlock create vault --size 8M --force $NEW
        exits 5 "$first" sectorlock get other key out --force -d key
        sectorlock ls vault -d key
        claimed() { python3 -c 'import os, subprocess, sys
os.open(sys.argv[1], os.O_RDWR | os.O_EXCL); sys.exit(subprocess.call(sys.argv[2:]))' "$first" "$@"; }
        exits 5 "$first" claimed sectorlock ls vault -d key
        claimed sectorlock info vault
        claimed sectorlock ls vault -d key --disable-locks
        second=$(losetup --find --show --offset 4096 vault)
        exits 5 "$second" sectorlock put $first key / -d key
        cmp vault before"#,
    );
}

#[test]
fn a_host_without_fsync_is_named_as_the_cause() {
    let Some(site) = Site::new(&["strace"]) else { return };
    sh(
        &site,
        r#"exits 7 'has no fsync' strace -f -qq -o /dev/null -e trace=fsync,fdatasync \
            -e inject=fsync,fdatasync:error=EOPNOTSUPP sectorlock create vault --size 16M $NEW
        test ! -e vault"#,
    );
}
