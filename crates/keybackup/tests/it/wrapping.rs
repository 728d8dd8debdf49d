use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sectorlock_keybackup::{Error, KeyBackup, WrapAlgorithm, WrapKey};
use sectorlock_testkit::seeded_bytes;

use crate::{WRAP_KEY, assert_same, content, replaced, sample, to_xml, unchecked, wrap_key};

#[test]
fn a_wrapped_key_is_hidden_and_needs_the_right_wrap_key() {
    let clear = to_xml(&sample());
    for &algorithm in WrapAlgorithm::ALL {
        let wrap = || to_xml(&sample().wrapped(&wrap_key(), algorithm).unwrap());
        let xml = wrap();
        assert!(!xml.contains(&content(&clear, "KeyValue")[..16]));
        assert_ne!(xml, wrap(), "each wrapping has a fresh IV");

        let backup = KeyBackup::parse(xml.as_bytes()).unwrap();
        assert_eq!(to_xml(&backup), xml);
        assert_eq!(backup.wrap_algorithm(), Some(algorithm.name().parse().unwrap()));
        assert!(matches!(backup.key(), Err(Error::Wrapped)));
        assert!(matches!(backup.cipher(), Err(Error::Wrapped)));
        assert!(matches!(backup.wrapped(&wrap_key(), algorithm), Err(Error::Wrapped)));
        assert_same(&backup.unwrapped(&wrap_key()).unwrap(), &sample());
        // One wrong key in sixteen gives CBC a valid padding byte.
        for seed in 0..500 {
            let wrong = WrapKey::new(&seeded_bytes(seed, 32)).unwrap();
            assert!(matches!(backup.unwrapped(&wrong), Err(Error::WrongWrapKey)));
        }
    }
}

#[test]
fn gcm_and_key_wrap_catch_every_changed_byte() {
    for algorithm in [WrapAlgorithm::Aes256Gcm, WrapAlgorithm::KwAes256] {
        let xml = unchecked(&to_xml(&sample().wrapped(&wrap_key(), algorithm).unwrap()));
        let value = content(&xml, "xenc:CipherValue");
        let bytes = STANDARD.decode(value).unwrap();
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            let xml = replaced(&xml, value, &STANDARD.encode(changed));
            let result = KeyBackup::parse(xml.as_bytes()).unwrap().unwrapped(&wrap_key());
            assert!(matches!(result, Err(Error::WrongWrapKey)), "{algorithm}, byte {index}");
        }
    }
}

#[test]
fn the_default_is_what_the_standard_requires() {
    assert_eq!(WrapAlgorithm::default().name(), "aes256-cbc");
}

#[test]
fn a_wrap_key_has_32_bytes_and_a_name() {
    assert!(matches!(WrapKey::new(&[1; 33]), Err(Error::WrapKeyLength { length: 33, .. })));
    assert!(wrap_key().with_name(" ").is_err());
    assert_eq!(wrap_key().with_name(" Safe 3\n").unwrap().name(), "Safe 3");
}

#[test]
fn debug_shows_no_key() {
    let backup = sample();
    let shown = format!("{backup:?} {:?} {:?}", backup.cipher().unwrap(), wrap_key());
    for secret in [backup.key().unwrap(), &WRAP_KEY] {
        let start = &secret[..4];
        let decimal = format!("{start:?}");
        assert!(!shown.contains(decimal.trim_matches(['[', ']'])), "{shown}");
        assert!(!shown.contains(&hex::encode(start)), "{shown}");
    }
}
