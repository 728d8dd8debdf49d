use aes::Aes256;
use ccm::consts::{U12, U16};
use ccm::{AeadInOut, Ccm, KeyInit};
use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_testkit::{BadSectorDevice, Rng, campaign};
use sectorlock_volume::{ErrorKind, Format, OpenOptions, Source, VolumeKey, Warning};
use sha2::{Digest, Sha256};

use super::public;
use crate::support::{assert_refused, passphrase, patch, read};

/// Where the small volumes have their metadata.
const COPIES: [u64; 3] = [35_586_048, 43_278_336, 50_966_528];

/// What a volume that needs no key takes.
fn named() -> OpenOptions {
    OpenOptions::of(Source::BitLocker)
}

fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| if crc & 1 == 1 { crc >> 1 ^ 0xedb8_8320 } else { crc >> 1 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

/// Changes the first copy of the metadata, and mends its CRC.
fn edit(disk: &MemoryDevice, change: impl FnOnce(&mut [u8])) {
    let length =
        16 * u64::from(u16::from_le_bytes(read(disk, COPIES[0] + 8, 2).try_into().unwrap()));
    let mut block = read(disk, COPIES[0], length);
    change(&mut block);
    let crc = crc32(&block);
    patch(
        disk,
        COPIES[0],
        &[&block[..], &read(disk, COPIES[0] + length, 4), &crc.to_le_bytes()].concat(),
    );
}

/// Seals the first copy's hash afresh, with the master key that a clear key gives away.
fn resealer(disk: &MemoryDevice) -> impl Fn(&MemoryDevice) + use<> {
    let ccm = |key: &[u8]| Ccm::<Aes256, U16, U12>::new_from_slice(key).unwrap();
    // The protector follows a description of 84 bytes, and holds a clear key and a sealed one.
    let entries = read(disk, COPIES[0] + 112 + 84 + 36, 44 + 80);
    let (nonce, tag) = (entries[52..64].try_into().unwrap(), entries[64..80].try_into().unwrap());
    let mut master = entries[80..].to_vec();
    ccm(&entries[12..44])
        .decrypt_inout_detached(nonce, &[], (&mut master[..]).into(), tag)
        .unwrap();
    move |disk| {
        let mut entry = [&master[..12], &Sha256::digest(read(disk, COPIES[0], 34 * 16))].concat();
        let sealing = ccm(&master[12..]);
        let tag = sealing.encrypt_inout_detached(&[0; 12].into(), &[], (&mut entry[..]).into());
        patch(disk, COPIES[0] + 34 * 16 + 16, &[&[0; 12], &tag.unwrap()[..], &entry].concat());
    }
}

#[test]
fn no_forgery_passes_off_stored_bytes_as_plaintext() {
    let Some(sound) = public("bitlocker/dissect-aes-xts_256.bin") else { return };
    let (options, right) = (OpenOptions::new(), passphrase("password12!@"));
    let key = options.unlock(&sound, &right).unwrap().key.into();
    let length = 16 * u64::from(read(&sound, COPIES[0] + 8, 1)[0]);

    let disk = sound.clone();
    edit(&disk, |block| block[16..24].copy_from_slice(&u64::to_le_bytes(40 << 20)));
    patch(&disk, COPIES[0] + length + 2, &[1]);
    assert_refused(options.unlock(&disk, &right), ErrorKind::Damaged, "changed without its key");
    let by_key =
        |disk: &MemoryDevice| read(&options.open(disk.clone(), &key).unwrap(), 45 << 20, 512);
    assert_eq!(by_key(&disk), by_key(&sound));

    add_usage_map(&sound, &[0]);
    assert_refused(options.unlock(&sound, &right), ErrorKind::Damaged, "usage maps");
    assert_refused(options.unlock(&sound, &key), ErrorKind::Unsupported, "partly encrypted");
}

#[test]
fn secrets_are_tested_and_damage_is_named() {
    let Some(disk) = public("bitlocker/dissect-aes-xts_256.bin") else { return };
    let (options, right) = (OpenOptions::new(), passphrase("password12!@"));
    let info = options.inspect(&disk).unwrap().info().unwrap();
    assert_eq!((info.format, &*info.cipher_name), (Format::BitLocker, "AES-256"));
    assert_eq!(info.details, [("protectors", "password".to_owned())]);
    assert_refused(options.unlock(&disk, &passphrase("other")), ErrorKind::WrongKey, ".BEK");

    let key = options.unlock(&disk, &right).unwrap().key;
    options.unlock(&disk, &key.into()).unwrap();
    let other = VolumeKey::new([7; 64]).into();
    assert_refused(options.unlock(&disk, &other), ErrorKind::WrongKey, "wrong key");

    // The description is 82 bytes, and the one protector follows it.
    edit(&disk, |block| block[120] ^= 1);
    assert_refused(options.unlock(&disk, &right), ErrorKind::Damaged, "changed without its key");
    edit(&disk, |block| block[112 + 82 + 34..][..2].copy_from_slice(&0x100u16.to_le_bytes()));
    assert_refused(options.check(&disk), ErrorKind::Unsupported, "only its TPM");

    for offset in &COPIES[..2] {
        patch(&disk, offset + 200, b"damage");
    }
    let warnings = options.unlock(&disk, &right).unwrap().info.warnings;
    assert!(warnings.contains(&Warning::DamagedMetadataCopy));
    patch(&disk, COPIES[2] + 200, b"damage");
    assert_refused(options.inspect(&disk), ErrorKind::Damaged, "no copy");
}

#[test]
fn a_recovery_password_may_be_spaced_in_any_way() {
    let Some(disk) = public("bitlocker/dissect-recovery_password.bin") else { return };
    let saved = "284867 596541 514998 422114\t660297-261613215424-199408\r\n";
    OpenOptions::new().unlock(&disk, &passphrase(saved)).unwrap();
}

#[test]
fn a_paused_conversion_is_clear_past_its_mark() {
    let Some(disk) = public("bitlocker/dissect-decrypted.bin") else { return };
    let volume = named().open(disk.clone(), &passphrase("")).unwrap();
    assert!(volume.info().warnings.contains(&Warning::Unprotected));
    assert_eq!(read(&volume, 8192, 1 << 20), read(&disk, 8192, 1 << 20));

    let Some(disk) = public("bitlocker/dissect-suspended.bin") else { return };
    let (mark, reseal) = (40 << 20, resealer(&disk));
    edit(&disk, |block| {
        block[12] = 3;
        block[16..24].copy_from_slice(&u64::to_le_bytes(mark));
    });
    reseal(&disk);
    let volume = named().open(disk.clone(), &passphrase("")).unwrap();
    assert!(volume.info().warnings.contains(&Warning::PartlyEncrypted));
    let (plain, stored) = (read(&volume, mark - 512, 1024), read(&disk, mark - 512, 1024));
    assert!(plain[..512] != stored[..512] && plain[512..] == stored[512..]);
}

#[test]
fn a_damaged_hash_gives_way_to_that_of_another_copy() {
    let Some(disk) = public("bitlocker/dissect-suspended.bin") else { return };
    for offset in COPIES {
        named().unlock(&disk, &passphrase("")).unwrap();
        patch(&disk, offset + 34 * 16 + 50, b"damage");
    }
    let unlocked = named().unlock(&disk, &passphrase(""));
    assert_refused(unlocked, ErrorKind::Damaged, "changed without its key");
}

/// Where [`add_usage_map`] puts the two lists, and the region after them.
const LISTS: [u64; 2] = [1 << 20, 2 << 20];

/// Makes the volume used-space-only, with `bits` for its sectors from 8 MiB on.
fn add_usage_map(disk: &MemoryDevice, bits: &[u8]) {
    let summed = |signature: &[u8], length, crc_at: usize, fields: &[(usize, &[u8])]| {
        let mut bytes = vec![0; length];
        for &(at, field) in [&[(0, signature)], fields].concat().iter() {
            bytes[at..][..field.len()].copy_from_slice(field);
        }
        let crc = crc32(&bytes).to_le_bytes();
        bytes[crc_at..][..4].copy_from_slice(&crc);
        bytes
    };
    let (word, long) = (|value: usize| (value as u32).to_le_bytes(), u64::to_le_bytes);
    let (length, covered) = (36 + bits.len(), long(512 * 8 * bits.len() as u64));
    let record = summed(b"FVE-EOWBR", length, 32, &[(12, &word(length)), (36, bits)]);
    let fields: [(_, &[u8]); 4] =
        [(12, &word(64 + length)), (20, &long(8 << 20)), (28, &covered), (44, &[64])];
    patch(disk, 3 << 20, &[summed(b"FVE-EOWBM", 64, 56, &fields), record].concat());
    let list = summed(b"FVE-EOW", 64, 36, &[(10, &[64]), (20, &word(512)), (56, &long(3 << 20))]);
    LISTS.into_iter().for_each(|offset| patch(disk, offset, &list));
    patch(disk, 160, &0x3b4da892_80dd_0e4d_9e4e_b1e3284eaed8_u128.to_be_bytes());
    patch(disk, 200, LISTS.map(long).as_flattened());
}

#[test]
fn a_usage_map_has_a_second_list_and_a_limit() {
    let Some(disk) = public("bitlocker/dissect-suspended.bin") else { return };
    add_usage_map(&disk, &[0]);
    let volume =
        named().open(BadSectorDevice(disk.clone(), LISTS[0]..LISTS[0] + 1), &passphrase(""));
    assert!(volume.unwrap().info().warnings.contains(&Warning::PartlyEncrypted));

    add_usage_map(&disk, &vec![0x55; (1 << 17) + 1]);
    let error = named().check(&disk).unwrap_err().to_string();
    assert!(error.contains("runs in encryption maps"), "{error}");
}

#[test]
fn no_metadata_causes_a_panic() {
    let Some(disk) = public("bitlocker/dissect-suspended.bin") else { return };
    let (disk, mut rng, mut opened) = (std::sync::Arc::new(disk), Rng::with_seed(8), 0);
    let reseal = resealer(&disk);
    let original = read(&disk, COPIES[0], 1024);
    for _ in 0..campaign(300, 20_000) {
        edit(&disk, |block| {
            let at = rng.usize(10..block.len() - 8);
            block[at..at + rng.usize(1..8)].fill([0, 0xff, rng.u8(..)][rng.usize(..3)]);
        });
        reseal(&disk);
        if let Ok(volume) = named().open(disk.clone(), &passphrase("")) {
            opened += usize::from(volume.read_at(0, &mut [0; 16384]).is_ok());
        }
        patch(&disk, COPIES[0], &original);
    }
    assert!(opened > 0);
}
