//! Volumes that the real programs made, against what an independent decoder found in them.

use std::collections::BTreeMap;
use std::fs;

use sectorlock_block::BlockDevice;
use sectorlock_testkit::{campaign, manifest, scratch_folder, sha256_hex, shared, unpack};
use sectorlock_volume::{
    Credential, Keyfiles, OpenOptions, Passphrase, Protection, Role, Source, TrueCryptOptions,
};

use crate::support::{file, of_format, read};

type Row = BTreeMap<String, String>;

fn list<'a>(row: &'a Row, column: &str) -> impl Iterator<Item = &'a str> {
    row[column].split(',').filter(|item| !item.is_empty())
}

fn keyfiles(row: &Row) -> impl Iterator<Item = Vec<u8>> {
    let path = |name| shared(&format!("fixtures/public/{name}")).unwrap();
    list(row, "keyfiles").map(move |name| fs::read(path(name)).unwrap())
}

/// As the manifest has it, from the boot sector at `offset`.
fn serial(volume: &dyn BlockDevice, offset: u64) -> String {
    let boot = read(volume, offset, 512);
    if boot[3..11] == *b"NTFS    " {
        return format!("NTFS {:016X}", u64::from_le_bytes(boot[72..80].try_into().unwrap()));
    }
    let at = if boot[22..24] == [0, 0] { 67 } else { 39 };
    format!("FAT {:02X}{:02X}-{:02X}{:02X}", boot[at + 3], boot[at + 2], boot[at + 1], boot[at])
}

fn check(row: &Row, options: &OpenOptions, secret: &[u8], hash_payload: bool) {
    let (name, folder) = (format!("{} {}", row["file"], row["volume"]), scratch_folder());
    let Some(path) = unpack(&format!("fixtures/public/{}", row["file"]), folder.path()) else {
        return;
    };
    let credential = Credential::Passphrase(Passphrase::new(secret));
    let unlocked = options.unlock(&file(&path), &credential).expect(&name);
    let info = &unlocked.info;
    let found = [
        ("format", info.format.name().to_owned()),
        ("volume_key", hex::encode(unlocked.key.expose())),
        ("uuid", info.uuid.clone().unwrap_or_default()),
        ("data_offset", info.payload_offset.to_string()),
        ("data_size", info.payload_size.to_string()),
    ];
    for (column, value) in found.iter().filter(|(column, _)| !row[*column].is_empty()) {
        assert_eq!(value, &row[*column], "{name}: {column}");
    }
    let cipher = row["cipher"].split(' ').next().unwrap().replace("des3_ede", "3des");
    assert!(info.cipher_name.to_lowercase().starts_with(&cipher), "{name}: {}", info.cipher_name);

    let volume = options.open(file(&path), &credential).expect(&name);
    let is_writable = row["format"].ends_with("crypt") && row["cipher"].ends_with("xts");
    assert_eq!(volume.is_read_only(), !is_writable || row["volume"] == "system", "{name}");
    if !row["fs_serial"].is_empty() {
        let has_partitions = row["note"].contains("starts at byte 1048576");
        let offset = if has_partitions { (1 << 20) - info.payload_offset } else { 0 };
        assert_eq!(serial(&volume, offset), row["fs_serial"], "{name}");
    }
    if hash_payload && !row["plaintext_sha256"].is_empty() {
        assert_eq!(sha256_hex(&read(&volume, 0, volume.size())), row["plaintext_sha256"], "{name}");
    }
}

/// The rows of `format` that are `wanted`; there must be `count` in all.
fn rows(format: &str, count: usize, wanted: impl Fn(&Row) -> bool) -> Vec<Row> {
    let Some(mut rows) = manifest("fixtures/public/manifest.tsv") else { return Vec::new() };
    rows.retain(|row| row["format"] == format);
    assert!(rows.len() >= count);
    rows.retain(wanted);
    assert!(!rows.is_empty());
    rows
}

fn is_among(row: &Row, names: &[&str]) -> bool {
    names.iter().any(|name| row["file"].contains(name))
}

fn check_truecrypt(row: &Row, hash: Option<&str>) {
    let role =
        if row["volume"] == "hidden" { Role::Hidden } else { Role::Outer(Protection::NoHidden) };
    let keyfiles =
        keyfiles(row).fold(Keyfiles::new(), |all, bytes| all.with_keyfile(&*bytes).unwrap());
    let options = TrueCryptOptions::either(row["pim"].parse().unwrap_or(0));
    let options = hash.into_iter().fold(options, TrueCryptOptions::with_hash);
    let options = OpenOptions::of(options.with_role(role).with_keyfiles(keyfiles));
    check(row, &options, row["password"].as_bytes(), true);
}

/// The quick run takes the rows that are `quick`. Only SHA-512 and SHA-256 are left to be found.
fn check_veracrypt(hashes: &[&str], quick: &[&str]) {
    let has_hash = |row: &Row| hashes.iter().any(|hash| row["kdf"].contains(hash));
    for row in rows("veracrypt", 28, has_hash) {
        let hash = row["kdf"].split(' ').next().unwrap().trim_start_matches("pbkdf2-");
        if campaign(is_among(&row, quick), true) {
            check_truecrypt(&row, Some(hash).filter(|hash| !hash.starts_with("sha")));
        }
    }
}

#[test]
fn truecrypt() {
    for row in rows("truecrypt", 47, |_| true) {
        check_truecrypt(&row, None);
    }
}

#[test]
fn veracrypt_with_sha2() {
    check_veracrypt(&["sha512", "sha256"], &["sys_vc_1_gpt", "serpent-kuznyechik", "pw72-sha256"]);
}

#[test]
fn veracrypt_with_other_key_derivations() {
    check_veracrypt(
        &["whirlpool", "ripemd160", "blake2s", "argon2id", "stribog"],
        &["nopw-blake2s"],
    );
}

#[test]
fn freeotfe() {
    for row in rows("freeotfe", 3, |_| true) {
        let options = of_format(&row["format"]);
        check(&row, &options, row["password"].as_bytes(), true);
    }
}

#[test]
fn bitlocker() {
    let hashed = ["togo", "4k"];
    let quick = ["togo", "4k", "unicode", "dissect", "clearkey"];
    for row in rows("bitlocker", 23, |row| campaign(is_among(row, &quick), true)) {
        let typed = list(&row, "password").chain(list(&row, "recovery_password"));
        let mut secrets = Vec::from_iter(typed.map(Vec::from).chain(keyfiles(&row)));
        secrets.resize(campaign(1, secrets.len().max(1)), Vec::new());
        for (index, secret) in secrets.iter().enumerate() {
            let hash_payload = index == 0 && campaign(is_among(&row, &hashed), true);
            check(&row, &OpenOptions::of(Source::BitLocker), secret, hash_payload);
        }
    }
}
