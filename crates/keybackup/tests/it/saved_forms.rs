//! One backup as other tools and editors save it.

use sectorlock_keybackup::{KeyBackup, KeyScope, WrapAlgorithm};
use sectorlock_testkit::{Rng, campaign, seeded_bytes};

use crate::{assert_same, content, replaced, sample, sample_with, to_xml, unchecked, wrap_key};

const DOCTYPE: &str = r#"<!DOCTYPE KeyBackup SYSTEM "keybackup.dtd">"#;

#[track_caller]
fn assert_is_sample(file: impl AsRef<[u8]>) {
    let backup = KeyBackup::parse(file.as_ref()).unwrap();
    assert_same(&backup.unwrapped(&wrap_key()).unwrap(), &sample());
}

#[test]
fn every_encoding_and_line_ending() {
    for ending in ["\n", "\r\n", "\r"] {
        let xml = to_xml(&sample()).replace('\n', ending);
        let declaring = |label| replaced(&xml, "UTF-8", label);
        assert_is_sample(&xml);
        assert_is_sample(declaring("utf-16"));
        for label in ["ISO-8859-1", "latin1", "Windows-1252"] {
            assert_is_sample(declaring(label).chars().map(|c| c as u8).collect::<Vec<_>>());
        }
        // An editor that converts a file leaves its declaration alone.
        for label in ["UTF-8", "UTF-16", "ISO-8859-1"] {
            let marked = format!("\u{FEFF}{}", declaring(label));
            assert_is_sample(&marked);
            for text in [marked, declaring(label)] {
                for order in [u16::to_le_bytes, u16::to_be_bytes] {
                    assert_is_sample(text.encode_utf16().flat_map(order).collect::<Vec<_>>());
                }
            }
        }
    }
}

#[test]
fn windows_1252_has_its_own_punctuation() {
    let xml = replaced(&to_xml(&sample_with(64, "@")), "UTF-8", "windows-1252");
    let (before, after) = xml.split_once('@').unwrap();
    let file = [before.as_bytes(), b"\x80\x93\x94\x9F\xA0\xFF", after.as_bytes()].concat();
    assert_eq!(KeyBackup::parse(&file).unwrap().comment(), Some("€“”Ÿ\u{A0}ÿ"));
}

#[test]
fn markup_that_means_the_same() {
    let xml = to_xml(&sample());
    let key = content(&xml, "KeyValue");
    let subset = r#"<!DOCTYPE KeyBackup [<!ENTITY unused "a > b"> <!-- ]> --> <!ELEMENT ID ANY>]>"#;
    for (from, to) in [
        (DOCTYPE, ""),
        (DOCTYPE, subset),
        (DOCTYPE, "<!-- <KeyBackup> --><?xml-stylesheet href='a.xsl'?>"),
        (r#"<?xml version="1.0" encoding="UTF-8"?>"#, ""),
        ("<?xml", "\n\n  <?xml"),
        ("\"", "'"),
        ("  ", "\t"),
        ("  ", "\u{A0}"),
        ("\n", ""),
        (r#" Encoding="Integer""#, ""),
        (r#"Encoding="Base64""#, "\n Encoding = 'B&#97;se64' "),
        ("<KeyBackup>", r#"<KeyBackup xmlns="urn:example" xmlns:Encoding="urn:other">"#),
        ("Zoë's disk", "Zo&#235;&apos;s&#x20;disk"),
        ("Zoë's disk", "<![CDATA[Zoë's]]><!-- hers --> disk"),
        (">1083<", ">\n  +0010<!-- -->83\n<"),
        (">XTS-AES-256<", ">\n  XTS-AES-256\n  <"),
        (key, &format!("\n\t{}\r\n\t{}&#13;\n", &key[..30], &key[30..])),
        (key, &format!("<![CDATA[{key}]]>")),
        (key, key.trim_end_matches('=')),
        ("</KeyBackup>\n", "</KeyBackup >\n<!-- end -->\n\x1A"),
    ] {
        assert_is_sample(replaced(&xml, from, to));
    }
}

#[test]
fn any_namespace_prefix() {
    for &algorithm in WrapAlgorithm::ALL {
        let xml = to_xml(&sample().wrapped(&wrap_key(), algorithm).unwrap());
        assert_is_sample(replaced(&replaced(&xml, "xenc:", "e:"), ":xenc", ":e"));
        assert_is_sample(replaced(&replaced(&xml, "xenc:", ""), ":xenc", ""));
    }
    let xml = to_xml(&sample());
    let body = xml.split_once(DOCTYPE).unwrap().1.replace('<', "<k:").replace("<k:/", "</k:");
    assert_is_sample(replaced(&body, "<k:KeyBackup>", r#"<k:KeyBackup xmlns:k="urn:example">"#));
}

#[test]
fn any_comment_comes_back_the_same() {
    let pieces: Vec<_> =
        "<|>|&|&amp;|&#10;|]]>|<!--|\"|'| |\t|\r|\n|\u{85}|\u{FEFF}|é|鍵|🔑|\u{202E}|]|a"
            .split('|')
            .collect();
    let mut rng = Rng::with_seed(5);
    for _ in 0..campaign(500, 50_000) {
        let text: String = (0..rng.usize(..20)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        let mut backup = sample_with(32, &text).with_standard_comment(&text).unwrap();
        if rng.bool() {
            backup = backup.with_payload_offset(rng.u64(..)).with_32_bit_tweaks(rng.bool());
        }
        let read = KeyBackup::parse(to_xml(&backup).as_bytes()).unwrap();
        assert_eq!((read.comment(), read.standard_comment()), (Some(&*text), Some(&*text)));
        assert_same(&read, &backup);
    }
}

#[test]
fn the_layout_is_a_note_in_the_standard_comment() {
    let scope = KeyScope::new(0, 4096, 100).unwrap().with_tweak_step(8).unwrap();
    let backup = KeyBackup::new(&seeded_bytes(1, 64), scope).unwrap().with_payload_offset(1 << 24);
    let xml = to_xml(&backup);
    let note = "[sectorlock tweak-step=8 payload-offset=16777216]";
    assert_eq!(content(&unchecked(&xml), "StandardComment"), note);
    assert_same(&KeyBackup::parse(xml.as_bytes()).unwrap(), &backup);

    let edited = "Old [sectorlock\n payload-offset=16777216\n tweak-step=8 ] laptop";
    let read = KeyBackup::parse(replaced(&xml, note, edited).as_bytes()).unwrap();
    assert_same(&read, &backup.with_standard_comment("Old laptop").unwrap());
}
