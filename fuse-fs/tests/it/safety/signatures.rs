//! Another format's signature is respected when opening, and gone after formatting.

use super::sh;
use crate::mount::site::Site;

#[test]
fn a_plain_mapping_over_a_known_signature_is_read_only() {
    let Some(site) = Site::new(&["mke2fs", "mkswap", "sfdisk"]) else { return };
    sh(
        &site.with_vault("8M"),
        r#"truncate -s 8M ext swap disk; mke2fs -q ext; mkswap -q swap; echo , | sfdisk -q disk
        for mapping in vault 'vault --offset 64' ext 'ext --offset 64' swap disk; do
            exits 0 'has the signature of' sectorlock mount $mapping m --raw --type plain --unverified <key
            fails Read-only dd if=key of=m/volume conv=notrunc; sectorlock unmount m
        done
        sectorlock mount disk m --raw --type plain --offset 2048 --unverified <key
        dd if=key of=m/volume conv=notrunc; sectorlock unmount m"#,
    );
}

#[test]
fn a_spare_header_under_another_signature_is_read_only() {
    let Some(site) = Site::new(&["mkswap"]) else { return };
    sh(
        &site.with_vault("8M"),
        r#"sectorlock header backup vault --header-backup-file saved
        truncate -s 8M swap; mkswap -q swap; dd if=swap of=vault bs=4k count=1 conv=notrunc
        cp vault before
        exits 7 'swap space' sectorlock put vault key / -d key
        exits 5 'swap space' sectorlock key add vault --recovery -d key
        exits 5 'swap space' sectorlock header restore vault --header-backup-file saved
        sectorlock ls vault -d key; cmp vault before
        dd if=/dev/zero of=vault bs=4k count=1 conv=notrunc; sectorlock put vault key / -d key"#,
    );
}

#[test]
fn formatting_a_device_leaves_no_old_signature() {
    let Some(site) = Site::as_root(&["losetup", "sfdisk", "wipefs", "mke2fs"]) else { return };
    sh(
        &site,
        r#"truncate -s 64M disk; truncate -s 8M image; mke2fs -q image
        device=$(losetup --find --show disk); trap 'losetup -d $device' EXIT
        for making in "create $device" "encrypt image $device" \
            "create $device --header apart --filesystem none"; do
            printf 'label: gpt\n,\n' | sfdisk -q --wipe always --no-reread --no-tell-kernel $device
            sectorlock $making --force $NEW
            [[ $(wipefs $device) != *@(gpt|PMBR)* ]]
        done
        { yes PLAINTEXT || true; } | head -c 64M >$device
        sectorlock encrypt image $device --force --fill $NEW
        if grep -aq PLAINTEXT $device; then false; fi"#,
    );
}
