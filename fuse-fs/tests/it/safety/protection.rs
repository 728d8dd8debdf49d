//! No command takes away a protection without being told to.

use sectorlock_testkit::kernel_vm;

use crate::mount::site::Site;
use crate::support::CHEAP_KDF;

#[test]
fn a_copy_keeps_the_integrity_of_its_source() {
    let Some(site) = Site::new(&[]) else { return };
    let convert = |flags: &str| {
        site.run(&format!("convert old new --force -d key --new-key-file key {CHEAP_KDF} {flags}"))
    };
    let copied = |flags: &str| {
        convert(flags).succeeds();
        let info = site.json("info new --json");
        format!("{} {}", info["cipher"], info["integrity"]).replace('"', "")
    };
    site.create("old", "8M --integrity hmac-sha512");
    assert_eq!(copied(""), "aes-xts-plain64 hmac(sha512)");
    assert_eq!(copied("--new-cipher chacha20-random"), "chacha20-random poly1305");
    assert_eq!(copied("--new-integrity none"), "aes-xts-plain64 null");
    for flags in ["--new-type luks1", "--new-cipher aes-cbc-essiv:sha256"] {
        convert(flags).fails(1, "--new-integrity");
    }
    site.create("old", "8M --force --cipher aes-gcm-random --integrity aead");
    assert_eq!(copied(""), "aes-gcm-random aead");
    assert_eq!(copied("--new-cipher aes-xts-plain64"), "aes-xts-plain64 hmac(sha256)");

    assert_eq!(convert("").succeeds().stderr, "");
    site.ok("key add old --recovery -d key");
    convert("").succeeds().says("original: key slot 1 (systemd-recovery);");
}

#[test]
fn a_filled_container_stays_filled_when_it_grows() {
    let Some(site) = Site::new(&[]) else { return };
    for (flags, stays_blank) in [("--fill", false), ("--fill --type luks1", false), ("", true)] {
        site.create("vault", &format!("8M --force {flags}"));
        site.ok("grow vault --size 16M -d key");
        let blank = site.read("vault")[8 << 20..].chunks(512).any(|sector| sector == [0; 512]);
        assert_eq!(blank, stays_blank, "{flags}");
    }
}

#[test]
fn a_volume_that_needs_no_key_does_not_stand_in_for_one_that_does() {
    let Some(site) = Site::new(&[]) else { return };
    let packed = "bitlocker/dissect-decrypted.bin.xz";
    let Some(()) = site.public_volume(packed, "vault") else {
        return;
    };
    site.checked(
        "exits 4 'no LUKS header' sectorlock key test vault --type luks -d key
        exits 4 '--type bitlocker' sectorlock key test vault -d key
        exits 4 '--type bitlocker' sectorlock ls vault
        exits 2 'takes none' sectorlock key test vault --type bitlocker -d key
        exits 2 'takes none' sectorlock key test vault --type bitlocker --volume-key-file key
        exits 2 'takes none' sectorlock key test vault --type bitlocker -d /dev/null
        exits 0 'needs no key' sectorlock key test vault --type bitlocker",
    );
}

#[test]
fn repeated_nonces_and_short_tags_open_read_only() {
    let (Some(site), Some(vm)) = (Site::new(&[]), kernel_vm()) else { return };
    site.sh("truncate -s 24M nonces tags; head -c 32 /dev/urandom >mac");
    vm.dir(&site.path("")).disk(&site.path("nonces")).disk(&site.path("tags")).run(&format!(
        "cryptsetup luksFormat -q /dev/vda -c aes-gcm-plain64 -s 256 --integrity aead \
            {CHEAP_KDF} --key-file /host/key
        integritysetup format -q /dev/vdb --integrity hmac-sha256 --tag-size 1 \
            --integrity-key-file /host/mac --integrity-key-size 32"
    ));
    site.checked(r#"for volume in 'nonces -d key' 'tags --type integrity -I hmac-sha256 --integrity-key-file mac'; do
            exits 0 'mounted read-only' sectorlock mount $volume m --raw
            cmp -n 4096 m/volume /dev/zero; fails Read-only dd if=key of=m/volume conv=notrunc
            sectorlock unmount m
            exits 7 'sectorlock convert' sectorlock grow $volume --size 32M
        done"#,
    );
}

#[test]
fn ivs_that_repeat_are_warned_of_and_not_grown_into() {
    let Some(site) = Site::new(&["cryptsetup"]) else { return };
    site.checked(
        "truncate -s 3T large; cryptsetup luksFormat -q --cipher aes-xts-plain $NEW large
        exits 0 'repeat after 2 TiB' sectorlock info large
        sectorlock create small --size 16M --sparse --cipher aes-xts-plain $NEW
        exits 1 'safe only up to' sectorlock grow small --size 3T -d key",
    );
}

#[test]
fn ciphers_that_tear_have_small_sectors() {
    let Some(site) = Site::new(&[]) else { return };
    site.create("vault", "8M --cipher aes-cbc-essiv:sha256");
    assert_eq!(site.json("info vault --json")["sector_size"], 512);
    site.create("large", "8M --cipher aes-cbc-essiv:sha256 --sector-size 4096");
    site.run("put large key / -d key").succeeds().says("power cut");
}
