//! Passphrases that look the same as a given one, to explain why it was refused.

use sectorlock_container::volume::Passphrase;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

/// A passphrase to try, and what to say if it is the right one.
pub(crate) struct NearMiss {
    pub(crate) passphrase: Passphrase,
    pub(crate) explanation: String,
}

const ENDINGS: [(&[u8], &str); 4] = [
    (b"\r\n", "a Windows line ending (CR LF)"),
    (b"\n", "a newline"),
    (b"\r", "a carriage return"),
    (b"", "no line ending"),
];

/// The likeliest first. Each costs a run of the key derivation, so there are few.
pub(crate) fn near_misses(given: &Passphrase) -> Vec<NearMiss> {
    let given = given.expose();
    let split = |&(ending, name)| Some((given.strip_suffix(ending)?, ending, name));
    let (body, ending, ending_name) = ENDINGS.iter().find_map(split).unwrap_or((given, b"", ""));
    let text = str::from_utf8(body).ok();

    let mut misses = Vec::new();
    let mut add = |body: &[u8], (new_ending, new_name): (&[u8], &str), change: Option<&str>| {
        let bytes = Zeroizing::new([body, new_ending].concat());
        let line_ending = (new_ending != ending).then(|| {
            format!(
                "the line ending is the cause: what you gave ends with {ending_name}, and the \
                 container's passphrase is the same text with {new_name}. A key file counts to \
                 its last byte; a typed or piped passphrase stops before the newline"
            )
        });
        let causes: Vec<&str> = change.into_iter().chain(line_ending.as_deref()).collect();
        if !causes.is_empty() && !bytes.is_empty() {
            let explanation = causes.join("; also, ");
            misses.push(NearMiss { passphrase: Passphrase::new(&*bytes), explanation });
        }
    };

    let [windows, newline, _, none] = ENDINGS;
    add(body, none, None);
    // A binary key may gain a line ending in an editor, but was not made by typing a line.
    let Some(text) = text else { return misses };
    for (respelt, change) in respellings(text) {
        add(respelt.as_bytes(), (ending, ending_name), Some(change));
        if !ending.is_empty() {
            add(respelt.as_bytes(), none, Some(change));
        }
    }
    add(body, newline, None);
    add(body, windows, None);
    misses
}

/// The other ways to encode `text` that people cannot see.
fn respellings(text: &str) -> Vec<(Zeroizing<String>, &'static str)> {
    let collect = |characters: &mut dyn Iterator<Item = char>| {
        // Normalising at most triples UTF-8, and growing would leave copies behind.
        let mut respelt = Zeroizing::new(String::with_capacity(3 * text.len()));
        respelt.extend(characters);
        respelt
    };
    let mut all = vec![
        (
            collect(&mut text.nfc()),
            "the Unicode form is the cause: the container's passphrase is the same text with \
             composed accents (NFC), as most keyboards type them",
        ),
        (
            collect(&mut text.nfd()),
            "the Unicode form is the cause: the container's passphrase is the same text with \
             separate accents (NFD), as macOS often stores them",
        ),
        (
            collect(&mut text.strip_prefix('\u{feff}').unwrap_or(text).chars()),
            "a byte-order mark is the cause: save the key file as UTF-8 without one",
        ),
    ];
    all.retain(|(respelt, _)| **respelt != text);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(given: &[u8]) -> Vec<Vec<u8>> {
        let misses = near_misses(&Passphrase::new(given));
        misses.iter().map(|miss| miss.passphrase.expose().to_vec()).collect()
    }

    #[test]
    fn few_are_tried_and_never_the_one_given() {
        assert_eq!(tried(b"a"), [&b"a\n"[..], b"a\r\n"]);
        assert_eq!(tried(b"a\r\n"), [&b"a"[..], b"a\n"]);
        assert_eq!(tried(b"\xff\n"), [b"\xff"]);
        assert!(tried(b"\xff\x00").is_empty());
    }
}
