//! Published vectors, and the definitions written out for every length.

use std::collections::BTreeMap;

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use sectorlock_cts::{Error, Variant, cbc, ecb};
use sectorlock_testkit::{seeded_bytes, shared};

const VARIANTS: [Variant; 3] = [Variant::Cs1, Variant::Cs2, Variant::Cs3];

fn cipher() -> Aes128 {
    Aes128::new(&[9; 16].into())
}

fn encrypted(block: &[u8]) -> Vec<u8> {
    let mut block = aes::Block::try_from(block).unwrap();
    cipher().encrypt_block(&mut block);
    block.to_vec()
}

#[test]
fn published_cbc_vectors() {
    let Some(path) = shared("vectors/cbc-cts-aes.json") else { return };
    let vectors: Vec<BTreeMap<String, String>> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for (variant, name) in VARIANTS.into_iter().zip(["CS1", "CS2", "CS3"]) {
        let chosen = Vec::from_iter(vectors.iter().filter(|vector| vector["variant"] == name));
        assert!(!chosen.is_empty());
        for vector in chosen {
            let bytes = |field: &str| hex::decode(&vector[field]).unwrap();
            let (key, mut data) = (bytes("key"), bytes("plaintext"));
            let iv = aes::Block::try_from(&bytes("tweak")[..]).unwrap();
            macro_rules! both_ways {
                ($aes:ty) => {{
                    let cipher = <$aes>::new_from_slice(&key).unwrap();
                    cbc::encrypt(&cipher, variant, &iv, &mut data).unwrap();
                    assert_eq!(data, bytes("ciphertext"), "{}", vector["id"]);
                    cbc::decrypt(&cipher, variant, &iv, &mut data).unwrap();
                }};
            }
            match key.len() {
                16 => both_ways!(Aes128),
                24 => both_ways!(aes::Aes192),
                _ => both_ways!(aes::Aes256),
            }
            assert_eq!(data, bytes("plaintext"), "{}", vector["id"]);
        }
    }
}

/// Pad with zeros, run CBC, shorten the block before the last, and perhaps swap the two.
fn cbc_by_definition(variant: Variant, iv: &[u8], message: &[u8]) -> Vec<u8> {
    let mut blocks = vec![iv.to_vec()];
    for plain in message.chunks(16) {
        let mut input = blocks.last().unwrap().clone();
        input.iter_mut().zip(plain).for_each(|(a, b)| *a ^= b);
        blocks.push(encrypted(&input));
    }
    let n = blocks.len() - 1;
    let d = message.len() - 16 * (n - 1);
    if n > 1 {
        blocks[n - 1].truncate(d);
        if variant == Variant::Cs3 || (variant == Variant::Cs2 && d < 16) {
            blocks.swap(n - 1, n);
        }
    }
    blocks[1..].concat()
}

#[test]
fn cbc_follows_its_definition_at_every_length() {
    let iv = [3; 16].into();
    for length in 16..1100 {
        let message = seeded_bytes(1, length);
        for variant in VARIANTS {
            let mut data = message.clone();
            cbc::encrypt(&cipher(), variant, &iv, &mut data).unwrap();
            assert_eq!(data, cbc_by_definition(variant, &iv, &message), "{variant:?} {length}");
            cbc::decrypt(&cipher(), variant, &iv, &mut data).unwrap();
            assert_eq!(data, message, "{variant:?} {length}");
        }
    }
}

#[test]
fn ecb_follows_its_definition_at_every_length() {
    for length in 16..200 {
        let message = seeded_bytes(2, length);
        let (whole, partial) = message.as_chunks::<16>();
        let mut expected = Vec::from_iter(whole.iter().map(|block| encrypted(block)));
        if !partial.is_empty() {
            let last = expected.pop().unwrap();
            let (kept, stolen) = last.split_at(partial.len());
            expected.extend([encrypted(&[partial, stolen].concat()), kept.to_vec()]);
        }
        let mut data = message.clone();
        ecb::encrypt(&cipher(), &mut data).unwrap();
        assert_eq!(data, expected.concat(), "{length}");
        ecb::decrypt(&cipher(), &mut data).unwrap();
        assert_eq!(data, message, "{length}");
    }
}

#[test]
fn less_than_a_block_is_refused() {
    let (cipher, iv) = (cipher(), [0; 16].into());
    for length in 0..16 {
        let mut data = vec![7; length];
        let refusal = ecb::encrypt(&cipher, &mut data);
        let Err(Error::TooShort { length: found, block_size: 16, .. }) = refusal else {
            panic!("{refusal:?}")
        };
        assert_eq!(found, length);
        assert_eq!(ecb::decrypt(&cipher, &mut data), refusal);
        assert_eq!(cbc::encrypt(&cipher, Variant::Cs1, &iv, &mut data), refusal);
        assert_eq!(cbc::decrypt(&cipher, Variant::Cs3, &iv, &mut data), refusal);
        assert_eq!(data, vec![7; length]);
    }
}
