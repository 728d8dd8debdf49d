//! A key with random 96-bit IVs is not used for more than 2^32 sectors.

use crate::mount::site::Site;

const GCM: &str = "GCM='--cipher aes-gcm-random --integrity aead --sector-size 512'";

#[test]
fn a_container_that_could_not_be_filled_once_is_not_made() {
    let Some(site) = Site::new(&[]) else { return };
    let script = "exits 1 '2^32 writes' sectorlock create vault --size 3T $GCM
        exits 1 '2^32 writes' sectorlock create vault --size 9T -c chacha20-random -I poly1305
        sectorlock create vault --size 16M $GCM $NEW
        exits 1 'safe only up to' sectorlock grow vault --size 3T -d key";
    site.checked(&format!("{GCM}; {script}"));
}

#[test]
fn the_count_of_ext4_stops_writes_until_the_key_is_new() {
    let Some(site) = Site::new(&["debugfs"]) else { return };
    let script = "sectorlock create vault --size 16M $GCM $NEW
        age() { sectorlock mount vault m --raw -d key
            debugfs -w -R \"ssv kbytes_written $1\" m/volume; sectorlock unmount m; }
        age $((1 << 30)); sectorlock put vault key /a -d key
        age $(((1 << 31) - 1000)); exits 7 '2^32 writes' sectorlock put vault key /b -d key
        exits 0 'mounted read-only' sectorlock mount vault m --raw -d key; sectorlock unmount m
        sectorlock convert vault new -d key --new-key-file key $KDF --new-sector-size 512
        sectorlock put new key /b -d key";
    site.checked(&format!("{GCM}; {script}"));
}

#[test]
fn a_token_counts_what_no_filesystem_does() {
    let Some(site) = Site::new(&["cryptsetup", "jq"]) else { return };
    let script = r#"sectorlock create vault --size 16M --filesystem fat $GCM $NEW
        count() { cryptsetup token export vault --token-id 0 | jq .writes; }
        before=$(count); head -c 1M /dev/zero | sectorlock put vault - a -d key
        (($(count) - before >= 2048))
        sectorlock create vault --force --size 16M $GCM $NEW; before=$(count)
        sectorlock mount vault m --raw -d key; dd if=/dev/zero of=m/volume bs=1M seek=4 count=1 conv=notrunc
        sectorlock unmount m; (($(count) - before >= 2048))
        exits 1 'use ext4' sectorlock create apart --size 16M --filesystem fat --header head $GCM
        cryptsetup token export vault --token-id 0 | jq '.writes = 4294000000' >token
        cryptsetup token import vault --token-id 0 --token-replace --json-file token
        exits 7 '2^32 writes' sectorlock put vault key / -d key"#;
    site.checked(&format!("{GCM}; {script}"));
}
