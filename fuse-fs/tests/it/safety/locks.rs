//! One writer, also where the host has no locks or the kernel has the file.

use crate::mount::site::Site;

#[test]
fn a_host_without_locks_is_only_read_and_a_stale_lock_can_be_passed() {
    let Some(site) = Site::unmounted("16M", &["strace"]) else { return };
    site.checked(r#"on() { strace -f -qq -o /dev/null -e trace=flock -e inject=flock:error="$1" sectorlock "${@:2}"; }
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
    site.with_vault("16M").checked(r#"first=$(losetup --find --show vault); trap 'losetup -d $first ${second-}' EXIT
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
fn a_mount_stops_writing_when_the_kernel_starts_to_use_its_container() {
    let Some(site) = Site::as_root(&["losetup", "python3", "jq"]) else { return };
    site.with_vault("16M").checked(
        r#"sectorlock mount vault m -d key; echo kept >m/file; sync m
        device=$(losetup --find --show vault); trap 'losetup -d $device' EXIT
        python3 -c 'import os, sys, time
os.open(sys.argv[1], os.O_RDWR | os.O_EXCL)
for _ in range(600):
    if b"read-only" in os.popen("sectorlock status m --json | jq .[0].state").buffer.read(): sys.exit()
    time.sleep(0.1)
sys.exit("it went on writing")' "$device"
        fails Read-only touch m/more; exits 7 "$device" sectorlock unmount m
        [[ $(sectorlock cat vault file -d key) == kept ]]"#,
    );
}

#[test]
fn a_loop_device_is_found_whatever_has_become_of_its_files_name() {
    let Some(site) = Site::as_root(&["losetup", "setpriv", "unshare", "flock"]) else { return };
    // No other test's loop device has this size.
    site.with_vault("9140K").checked(
        r#"cp "$(command -v sectorlock)" program; cp vault other; cp vault before; mkdir away
        sectorlock put other key vault -d key
        chown -R 65534 .; device=; trap 'losetup -d $device' EXIT
        nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups ./program "$@"; }
        refused() {
            exits 5 $device sectorlock put vault key / -d key
            exits 5 $device nobody put vault key / -d key
            exits 5 $device nobody get other vault . --force -d key
            exits 5 $device nobody create vault --size 8M --force $NEW
            sectorlock ls vault -d key; nobody ls vault -d key; cmp vault before
        }
        ln vault link; device=$(losetup --find --show link); rm link; refused
        exits 5 'in use' flock vault sectorlock put $device key / -d key

        # Neither a reader out of sight nor a writer in sight is taken for the device.
        replace="create other --size 9140K --force $NEW"
        exec 7<other; nobody put other key /a -d key 7<&-; nobody $replace 7<&-
        exec 7<>other; nobody put other key /b -d key; nobody $replace; exec 7<&-
        nobody put other key vault -d key

        attach() { unshare --mount sh -ec "mount --bind $1 $2; losetup --find --show $3"; }
        losetup -d $device; device=$(attach . away away/vault); refused

        # The name that Linux shows is that of another file here.
        losetup -d $device; device=$(attach vault other other)
        exits 5 $device sectorlock put vault key / -d key
        sectorlock put other key /c -d key; nobody put other key /d -d key"#,
    );
}

#[test]
fn a_host_without_fsync_is_named_as_the_cause() {
    let Some(site) = Site::new(&["strace"]) else { return };
    site.checked(
        r#"exits 7 'has no fsync' strace -f -qq -o /dev/null -e trace=fsync,fdatasync \
            -e inject=fsync,fdatasync:error=EOPNOTSUPP sectorlock create vault --size 16M $NEW
        test ! -e vault"#,
    );
}
