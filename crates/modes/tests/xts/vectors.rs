use std::collections::BTreeMap;
use std::fs::read_to_string;

use sectorlock_modes::{SectorCipher, Tweaks};
use sectorlock_testkit::shared;

use crate::on_every_kernel;

fn check(name: &str, key: &str, tweak: &str, plaintext: &str, ciphertext: &str) {
    let [key, tweak, plaintext, ciphertext] =
        [key, tweak, plaintext, ciphertext].map(|text| hex::decode(text).unwrap());
    let tweaks = Tweaks::counter(u128::from_le_bytes(tweak.try_into().unwrap()));
    for xts in on_every_kernel(&key) {
        let mut data = plaintext.clone();
        xts.encrypt(&mut data, plaintext.len(), tweaks).unwrap();
        assert_eq!(data, ciphertext, "{name} on {xts:?}");
        xts.decrypt(&mut data, plaintext.len(), tweaks).unwrap();
        assert_eq!(data, plaintext, "{name} on {xts:?}");
    }
}

/// IEEE 1619-2007, Annex B, so that one known answer needs no file.
#[test]
fn ieee_1619_vector_1() {
    let ciphertext = "917cf69ebd68b2ec9b9fe9a3eadda692cd43d2f59598ed858c02c2652fbf922e";
    check("vector 1", &"00".repeat(32), &"00".repeat(16), &"00".repeat(32), ciphertext);
}

#[test]
fn ieee_1619_annex_b() {
    let Some(path) = shared("vectors/xts-aes-ieee1619.json") else { return };
    let vectors: Vec<BTreeMap<String, String>> =
        serde_json::from_str(&read_to_string(path).unwrap()).unwrap();
    assert!(vectors.len() >= 19);
    for v in vectors {
        check(&v["id"], &v["key"], &v["tweak"], &v["plaintext"], &v["ciphertext"]);
    }
}

#[test]
fn nist_cavp_with_units_of_any_number_of_bits() {
    let Some(folder) = shared("vectors/nist-xts") else { return };
    let (mut cases, mut not_whole_bytes) = (0, 0);
    for form in ["tweak-128hexstr", "tweak-dataunitseqno"] {
        for file in ["XTSGenAES128.rsp", "XTSGenAES256.rsp"] {
            let text = read_to_string(folder.join(form).join(file)).unwrap();
            for case in text.split("COUNT").skip(1) {
                let lines = case.split(['\r', '\n']);
                let bits = check_nist(&lines.filter_map(|line| line.split_once(" = ")).collect());
                cases += 1;
                not_whole_bytes += usize::from(!bits.is_multiple_of(8));
            }
        }
    }
    assert_eq!((cases, not_whole_bytes), (4000, 1200));
}

/// Gives the unit's length in bits.
fn check_nist(case: &BTreeMap<&str, &str>) -> usize {
    let bytes = |name| hex::decode(case[name]).unwrap();
    let bits = case["DataUnitLen"].parse().unwrap();
    let tweak = match case.get("DataUnitSeqNumber") {
        Some(number) => number.parse::<u128>().unwrap().to_le_bytes(),
        None => bytes("i").try_into().unwrap(),
    };
    for xts in on_every_kernel(&bytes("Key")) {
        let mut data = bytes("PT");
        xts.encrypt_bits(&mut data, bits, tweak).unwrap();
        assert_eq!(data, bytes("CT"), "{case:?} on {xts:?}");
        xts.decrypt_bits(&mut data, bits, tweak).unwrap();
        assert_eq!(data, bytes("PT"), "{case:?} on {xts:?}");
    }
    bits
}
