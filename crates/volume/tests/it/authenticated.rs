//! Making and opening volumes with tags.

use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_volume::{
    CreateOptions, ErrorKind, Format, Integrity, LuksOptions, NewIntegrity, NewVolume, OpenOptions,
    PlainOptions, VolumeKey, Warning,
};
use serde_json::json;

use crate::support::*;

pub(crate) fn luks(cipher: &str, integrity: &str) -> CreateOptions {
    luks2().with_cipher(cipher.parse().unwrap()).with_integrity(integrity.parse().unwrap())
}

fn made(options: impl Into<NewVolume>) -> Arc<MemoryDevice> {
    let options = options.into();
    formatted(options.plan_for_payload(65536).unwrap().device_size, options)
}

#[test]
fn a_new_volume_reads_as_zeros_and_tells_its_overhead() {
    let cases = [
        ("aes-xts-plain64", "hmac-sha256", 512, "AES-256", 768, "5.88"),
        ("aes-xts-plain64", "hmac-sha256", 4096, "AES-256", 768, "0.78"),
        ("aes-xts-random", "hmac-sha512", 512, "AES-256", 1024, "13.51"),
        ("aes-gcm-random", "aead", 512, "AES-256-GCM", 256, "5.19"),
        ("chacha20-random", "poly1305", 4096, "ChaCha20-Poly1305", 256, "0.68"),
        ("aegis128-random", "aead", 4096, "AEGIS-128", 128, "0.78"),
    ];
    for (cipher, integrity, sector_size, name, bits, percent) in cases {
        let disk = made(luks(cipher, integrity).with_sector_size(sector_size));
        let info = OpenOptions::new().inspect(&disk).unwrap().info().unwrap();
        assert_eq!((&*info.cipher, &*info.cipher_name, info.key_bits), (cipher, name, Some(bits)));
        let overhead = info.overhead.unwrap();
        assert_eq!(format!("{:.2}", 100.0 * overhead.share), percent);
        assert_eq!(info.payload_offset + overhead.total_size + 65536, disk.size());
        assert_eq!(read(&open(&disk).unwrap(), 0, info.payload_size), [0; 65536]);
    }
}

#[test]
fn a_plan_holds_its_payload_on_both_sides_of_the_larger_header() {
    let options = NewVolume::from(luks("aes-xts-plain64", "hmac-sha256"));
    for payload in (230..270).map(|size| size * MIB) {
        assert_eq!(options.plan_for_payload(payload).unwrap().info.payload_size, payload);
    }
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    let hmac = || luks("aes-xts-plain64", "hmac-sha256");
    let cases = [
        (luks("aes-xts-plain64", "aead"), "does not go with"),
        (luks("aes-gcm-random", "poly1305"), "does not go with"),
        (luks("aes-xts-plain64", "crc32c"), "does not go with"),
        (luks("chacha20-plain64", "poly1305"), "use chacha20-random"),
        (luks("aegis128-random", "aead").with_key_bits(256), "128 bits"),
        (luks2().with_cipher("aes-gcm-random".parse().unwrap()), "integrity aead"),
        (hmac().with_key_bits(512).with_volume_key(VolumeKey::new([1; 64])), "not 768"),
        (hmac().with_volume_key(VolumeKey::new([&[1; 64][..], &[2; 32]].concat())), "halves"),
    ];
    for (options, words) in cases {
        assert_refused(NewVolume::from(options).check(), ErrorKind::InvalidInput, words);
    }
    let aead = NewVolume::from(NewIntegrity::new().with_integrity(Integrity::Aead));
    assert_refused(aead.check(), ErrorKind::InvalidInput, "needs a cipher");
    let plain = OpenOptions::of(PlainOptions::new().with_cipher("aes-gcm-random".parse().unwrap()));
    assert_refused(plain.check(&MemoryDevice::new(MIB)), ErrorKind::Unsupported, "no integrity");
}

#[test]
fn a_header_and_a_superblock_that_we_cannot_follow_are_refused_before_the_key() {
    let original = made(luks("aes-xts-plain64", "hmac-sha256"));
    let refused = |change: &dyn Fn(&MemoryDevice), kind, words| {
        let disk = (*original).clone();
        change(&disk);
        assert_refused(OpenOptions::new().check(&disk), kind, words);
    };
    refused(&|disk| patch(disk, 2 * MIB, b"x"), ErrorKind::Damaged, "no dm-integrity superblock");
    refused(&|disk| patch(disk, 2 * MIB + 10, &[16]), ErrorKind::Damaged, "disagree");
    refused(&|disk| disk.resize(disk.size() - 4096).unwrap(), ErrorKind::Damaged, "truncated");
    for (field, value, words) in [
        ("type", json!("cmac(aes)"), "cmac"),
        ("key_size", json!(16), "16 bytes"),
        ("journal_encryption", json!("ctr(aes)"), "protected journal"),
    ] {
        let path = format!("segments/0/integrity/{field}");
        refused(&|disk| set_json(disk, &path, value.clone()), ErrorKind::Unsupported, words);
    }
    let options = OpenOptions::of(LuksOptions::new().with_journal(false));
    assert_eq!(options.check(&original).unwrap().info().unwrap().warnings, [Warning::NoJournal]);
}

#[test]
fn a_detached_header_leaves_the_superblock_with_the_data() {
    let header = Arc::new(MemoryDevice::new(0));
    let disk = made(luks("aes-gcm-random", "aead").with_header(header.clone()));
    assert_eq!(read(&disk, 0, 8), b"integrt\0");
    let options = OpenOptions::of(LuksOptions::new().with_header(header));
    assert_eq!(options.inspect(&disk).unwrap().info().unwrap().payload_size, 65536);
    assert_eq!(read(&options.open(disk, &passphrase("first")).unwrap(), 0, 65536), [0; 65536]);
}

#[test]
fn a_standalone_volume_refuses_another_key_or_algorithm() {
    let disk = made(NewIntegrity::new().with_integrity(Integrity::HmacSha256));
    let open = |integrity, key| standalone(integrity).open(disk.clone(), &passphrase(key));
    assert_eq!(read(&open(Integrity::HmacSha256, "first").unwrap(), 0, 65536), [0; 65536]);
    assert_refused(open(Integrity::HmacSha256, "second"), ErrorKind::WrongKey, "wrong key");
    assert_refused(open(Integrity::Crc32c, ""), ErrorKind::WrongKey, "wrong algorithm");
    let luks = standalone(Integrity::Crc32c).inspect(&container(Format::Luks2));
    assert_refused(luks, ErrorKind::Unrecognised, "superblock");
}

#[test]
fn an_hmac_that_the_superblock_cuts_short_warns() {
    let whole = made(NewIntegrity::new().with_integrity(Integrity::HmacSha256));
    let four_bytes = made(NewIntegrity::new());
    let warnings = |integrity, disk: &MemoryDevice| {
        standalone(integrity).check(disk).unwrap().info().unwrap().warnings
    };
    assert_eq!(warnings(Integrity::HmacSha256, &whole), []);
    assert_eq!(warnings(Integrity::Crc32c, &four_bytes), []);
    let short = warnings(Integrity::HmacSha256, &four_bytes);
    assert!(matches!(short[..], [Warning::ShortTags { bytes: 4, .. }]), "{short:?}");
}
