use std::io;

use sectorlock_keybackup::{Error, KeyBackup, KeyScope, WrapAlgorithm};
use sectorlock_testkit::{Rng, campaign};

use crate::{content, replaced, sample, sample_with, to_xml, unchecked, wrap_key};

fn refusal(file: impl AsRef<[u8]>) -> String {
    KeyBackup::parse(file.as_ref()).unwrap_err().to_string()
}

#[track_caller]
fn assert_refused(xml: &str, from: &str, to: &str, expected: &str) {
    for ending in ["\n", "\r\n"] {
        let message = refusal(replaced(xml, from, to).replace('\n', ending));
        assert!(message.starts_with(expected), "{to}: {message}");
    }
}

#[test]
fn an_error_names_the_line_and_the_element() {
    let xml = unchecked(&to_xml(&sample()));
    let (id, key) = (content(&xml, "ID"), content(&xml, "KeyValue"));
    let largest = format!(">{}<", u128::MAX);
    for (from, to, expected) in [
        ("KeyBackup>", "html>", "line 3, in <html>: this is not a key backup"),
        (id, "AAAA", "line 5, in <ID>: an ID is 16 bytes, not 3"),
        (r#"ID Encoding="Base64""#, "ID Encoding='Hex'", "line 5, in <ID>: its Encoding must be"),
        ("Zoë's", "R & D", "line 6, in <Comment>: "),
        ("Zoë's", "&#27;", "line 6, in <Comment>: XML cannot hold the character U+001B"),
        ("Zoë's", "<b>x</b>", "line 6, in <b>: it does not belong in <Comment>"),
        ("</Comment>", "\n</Remark>", "line 7, in <Comment>: "),
        ("</Comment>", "</Comment>\n<Comment/>", "line 7, in <Comment>: it appears twice"),
        ("IEEE STD 1619-2007", "FIPS 197", "line 9, in <StandardNumber>: \"FIPS 197\" is not"),
        (">Disk<", ">[sectorlock tweak-step=0]<", "line 10, in <StandardComment>: the tweak step"),
        (
            ">Disk<",
            ">[sectorlock shift=1]<",
            "line 10, in <StandardComment>: the setting \"shift=1",
        ),
        (">Disk<", ">[sectorlock tweak-step=8<", "line 10, in <StandardComment>: the note"),
        (">Disk<", ">[sectorlock][sectorlock]<", "line 10, in <StandardComment>: there are two"),
        ("<KeyScope>", "<KeyScope>7", "line 12, in <KeyScope>: there is stray text"),
        ("KeyScopeStart", "Start", "line 13, in <Start>: it does not belong in <KeyScope>"),
        (">7<", ">-7<", "line 13, in <KeyScopeStart>: \"-7\" is not a whole number"),
        (">7<", ">340282366920938463463374607431768211456<", "line 13, in <KeyScopeStart>: \"34"),
        (">4096<", ">127<", "line 14, in <DataUnitSize>: a data unit is at least 128 bits"),
        (">1083<", ">1,083<", "line 15, in <KeyScopeLength>: \"1,083\" is not a whole number"),
        (">1083<", ">0<", "line 15, in <KeyScopeLength>: a scope needs at least one"),
        (">1083<", &largest, "line 15, in <KeyScopeLength>: the last unit's tweak would pass"),
        ("<TransformName>XTS-AES-256</TransformName>", "", "line 17, in <Transform>: <Transform"),
        ("XTS-AES-256", "XTS-AES-192", "line 18, in <TransformName>: \"XTS-AES-192\" is neither"),
        ("XTS-AES-256", "XTS-AES-256-PLAIN", "line 18, in <TransformName>: 17 bytes of text"),
        (">512<", ">256<", "line 21, in <KeyLength>: XTS-AES-256 has a key of 512 bits, not 256"),
        (key, &key[..40], "line 22, in <KeyValue>: the key has 240 bits"),
        (key, &format!("{}!{}", &key[..8], &key[9..]), "line 22, in <KeyValue>: character 9 is"),
        ("</KeyBackup>\n", "", "line 24, in <KeyBackup>: the file ends before"),
        ("</KeyBackup>", "</KeyBackup>\n<KeyBackup/>", "line 25, in <KeyBackup>: a file holds one"),
        ("</KeyBackup>", "</KeyBackup>\n\nRegards", "line 26: there is text outside"),
        ("UTF-8", "IBM037", "line 1: the encoding IBM037 is not supported"),
    ] {
        assert_refused(&xml, from, to, expected);
    }
    assert_eq!(refusal(""), "line 1: the file holds no <KeyBackup>");
}

#[test]
fn faults_in_the_wrapping_are_located() {
    let xml = to_xml(&sample().wrapped(&wrap_key(), WrapAlgorithm::Aes256Cbc).unwrap());
    let value = content(&xml, "xenc:CipherValue");
    for (from, to, expected) in [
        ("aes256-cbc", "tripledes-cbc", "line 23, in <EncryptionMethod>: \"http://www.w3.org/2001"),
        ("ds:KeyName", "ds:RetrievalMethod", "line 25, in <RetrievalMethod>: references are never"),
        ("CipherValue", "CipherReference", "line 28, in <CipherReference>: references are never"),
        (value, &value[..60], "line 28, in <CipherValue>: 45 bytes cannot be the output of aes256"),
    ] {
        assert_refused(&xml, from, to, expected);
    }
}

#[test]
fn no_entity_is_expanded() {
    let folder = tempfile::TempDir::new().unwrap();
    let outside = folder.path().join("outside.txt");
    std::fs::write(&outside, "from outside").unwrap();
    for definition in ["\"text\"".to_owned(), format!("SYSTEM \"{}\"", outside.display())] {
        let subset = format!("[<!ENTITY name {definition}>]");
        let xml = replaced(&to_xml(&sample()), r#"SYSTEM "keybackup.dtd""#, &subset);
        assert_refused(&xml, "Zoë", "&name;", "line 6, in <Comment>: entities are never expanded");
        assert_refused(&xml, "<Comment>", "<Comment a='&name;'>", "line 6, in <Comment>: ");
    }
}

#[test]
fn size_and_depth_have_limits() {
    let mut file = to_xml(&sample()).into_bytes();
    file.resize(1 << 20, b' ');
    assert!(KeyBackup::read_from(&file[..]).is_ok());
    file.push(b' ');
    assert!(matches!(KeyBackup::parse(&file), Err(Error::TooLarge)));
    assert!(matches!(KeyBackup::read_from(io::repeat(b' ')), Err(Error::TooLarge)));

    let nested = |levels| "<a>".repeat(levels) + &"</a>".repeat(levels);
    assert!(refusal(nested(32)).contains("not a key backup"));
    assert_eq!(refusal(nested(33)), "line 1, in <a>: nesting is over the limit of 32 levels");
    let attributes: String = (0..50_000).map(|index| format!(" a{index}=''")).collect();
    assert!(refusal(format!("<a{attributes}/>")).contains("limit of 256 attributes"));
}

#[test]
fn text_limits_count_bytes_in_both_directions() {
    let xml = unchecked(&to_xml(&sample()));
    for (from, limit) in [("Zoë's disk", 1024), ("IEEE STD 1619-2007", 128), ("Disk", 256)] {
        let longest = format!("1619{}", "é".repeat(limit / 2 - 2));
        assert!(KeyBackup::parse(replaced(&xml, from, &longest).as_bytes()).is_ok());
        let message = refusal(replaced(&xml, from, &format!("{longest}x")));
        assert!(message.ends_with(&format!("over the limit of {limit}")), "{message}");
    }
    assert!(sample().with_comment(&"é".repeat(513)).is_err());
    assert!(sample().with_comment("\0").is_err());
    assert!(sample().with_standard_comment(&"x".repeat(257)).is_err());
    assert!(sample().with_standard_comment("[sectorlock tweak-step=2]").is_err());
    assert!(sample().with_standard_comment("[check-values]").is_err());
    assert!(sample().with_standard_comment(&"x".repeat(256)).is_err());
    let full =
        KeyBackup::parse(xml.as_bytes()).unwrap().with_standard_comment(&"x".repeat(256)).unwrap();
    assert!(full.with_payload_offset(0).write_to(io::sink()).is_err());
    assert!(KeyBackup::new(&[1; 48], KeyScope::new(0, 16, 1).unwrap()).is_err());
}

#[test]
fn messages_are_short_and_printable() {
    let message = refusal(format!("<\x1B[2J{}/>", "a".repeat(100_000)));
    assert!(message.len() < 200 && !message.contains('\x1B'), "{message}");
}

#[test]
fn no_changed_or_added_character_makes_a_message_repeat_the_key() {
    let written = to_xml(&sample());
    let key = content(&written, "KeyValue");
    for xml in [written.clone(), replaced(&written, r#"KeyValue Encoding="Base64""#, "KeyValue")] {
        for at in xml.find("<KeyMaterial").unwrap()..xml.len() {
            for (mark, removed) in "<>&;/\"x ".chars().flat_map(|mark| [(mark, 0), (mark, 1)]) {
                let damaged = format!("{}{mark}{}", &xml[..at], &xml[at + removed..]);
                let Err(error) = KeyBackup::parse(damaged.as_bytes()) else { continue };
                let message = format!("{error} {error:?}");
                let mut parts = (0..key.len() - 6).map(|start| &key[start..start + 6]);
                assert!(!parts.any(|part| message.contains(part)), "{message}");
            }
        }
    }
}

#[test]
fn damaged_files_never_panic_and_what_is_accepted_can_be_written() {
    let clear = sample_with(32, "é").with_payload_offset(512);
    let mut files = vec![to_xml(&clear)];
    files.extend(
        WrapAlgorithm::ALL.iter().map(|&a| to_xml(&clear.wrapped(&wrap_key(), a).unwrap())),
    );
    let mut rng = Rng::with_seed(9);
    for _ in 0..campaign(10_000, 2_000_000) {
        let mut file = rng.choice(&files).unwrap().clone().into_bytes();
        let at = rng.usize(..file.len());
        match rng.u8(..4) {
            0 => file.truncate(at),
            1 => file[at] = rng.u8(..),
            2 => file.insert(at, rng.choice(*b"<>&;/\"'![]?-#\0\r").unwrap()),
            _ => drop(file.drain(at..file.len().min(at + rng.usize(..40)))),
        }
        match KeyBackup::parse(&file) {
            Ok(backup) => {
                let again = KeyBackup::parse(to_xml(&backup).as_bytes()).unwrap();
                assert_eq!(format!("{again:?}"), format!("{backup:?}"));
                let _ = backup.unwrapped(&wrap_key());
            }
            Err(error) => assert!(matches!(error, Error::Malformed { .. }), "{error}"),
        }
    }
}
