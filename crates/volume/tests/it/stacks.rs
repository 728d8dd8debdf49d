//! Searching a process's memory for keys outside their guarded pages.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::sync::Arc;
use std::{env, thread};

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_volume::{CreateOptions, Integrity, Volume, VolumeKey};

use crate::support::*;

const ALONE: &str = "SECTORLOCK_TEST_ALONE";

/// How often 16 bytes of a key occur in writable pages that are not set aside for secrets.
/// It is given the key inverted, so that the search itself leaves no copy.
fn copies(inverted: &[u8]) -> usize {
    let mut is_start = [false; 256];
    inverted.chunks_exact(16).for_each(|part| is_start[usize::from(!part[0])] = true);
    let is_copy = |bytes: &&[u8]| {
        let is_inverse = |part: &[u8]| part.iter().zip(*bytes).all(|(a, b)| a ^ b == 0xff);
        is_start[usize::from(bytes[0])] && inverted.chunks_exact(16).any(is_inverse)
    };
    let maps = fs::read_to_string("/proc/self/smaps").unwrap();
    let memory = File::open("/proc/self/mem").unwrap();
    let (mut range, mut count, mut buffer) = (0..0, 0, vec![0; 1 << 16]);
    for line in maps.lines() {
        let mut bounds = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16));
        if let (Some(Ok(start)), Some(Ok(end))) = (bounds.next(), bounds.next()) {
            range = start..end;
        } else if line.starts_with("VmFlags:") && line.contains(" wr") && !line.contains(" dd") {
            for start in range.clone().step_by(buffer.len() - 16) {
                let piece = &mut buffer[..(range.end - start).min(1 << 16) as usize];
                if memory.read_exact_at(piece, start).is_ok() && piece != &[0; 1 << 16][..] {
                    count += piece.windows(16).filter(is_copy).count();
                }
            }
        }
    }
    count
}

fn assert_no_copy_is_left(name: &str, making: CreateOptions, key_length: usize) {
    let key = VolumeKey::random(key_length).unwrap();
    let inverted = Vec::from_iter(key.expose().iter().map(|byte| !std::hint::black_box(*byte)));
    let search = |step: &str| {
        // Another thread searches, so that this one's stack stays as the step left it.
        let found = thread::scope(|scope| scope.spawn(|| copies(&inverted)).join().unwrap());
        assert_eq!(found, 0, "{name}, after {step}");
    };
    let disk = Arc::new(MemoryDevice::new(4 * MIB));
    drop(making.with_volume_key(key).create(disk.clone(), &"first".into()).unwrap());
    let volume = Volume::open(disk, "first").unwrap();
    search("opening");
    let mut data = vec![0; 512 << 10];
    volume.write_at(0, &data).and_then(|()| volume.flush()).unwrap();
    search("writing");
    volume.read_at(0, &mut data).unwrap();
    search("reading");
}

#[test]
fn no_key_is_left_outside_guarded_memory() {
    if env::var_os(ALONE).is_none() {
        // Other tests' memory would only slow the search.
        let mut alone = Command::new(env::current_exe().unwrap());
        alone.env(ALONE, "1").args(["--exact", "stacks::no_key_is_left_outside_guarded_memory"]);
        assert!(sectorlock_testkit::run(&mut alone).contains("1 passed"));
        return;
    }
    let planted = std::hint::black_box(sectorlock_testkit::seeded_bytes(1, 16));
    assert!(copies(&Vec::from_iter(planted.iter().map(|byte| !byte))) > 0, "the search is blind");

    for (cipher, integrity, key_length) in [
        ("aes-gcm-random", Some(Integrity::Aead), 32),
        ("aes-gcm-random", Some(Integrity::Aead), 16),
        ("aegis128-random", Some(Integrity::Aead), 16),
        ("chacha20-random", Some(Integrity::Poly1305), 32),
        ("aes-xts-plain64", Some(Integrity::HmacSha256), 96),
        ("aes-xts-random", Some(Integrity::HmacSha512), 128),
        ("aes-xts-plain64", None, 64),
        ("aes-cbc-essiv:sha256", None, 32),
        ("aes-hctr2-plain64", None, 32),
        ("xchacha12,aes-adiantum-plain64", None, 32),
        ("serpent-xts-plain64", None, 64),
        ("twofish-xts-plain64", None, 64),
        ("camellia-xts-plain64", None, 64),
    ] {
        let making = luks2().with_cipher(cipher.parse().unwrap());
        let making = integrity.into_iter().fold(making, CreateOptions::with_integrity);
        assert_no_copy_is_left(cipher, making, key_length);
    }
}
