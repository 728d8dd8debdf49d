//! From a file's bytes to text with plain line feeds.

use quick_xml::Reader;
use quick_xml::events::Event;
use zeroize::Zeroizing;

use crate::{Error, Result};

/// Bytes 0x80 to 0x9F, where Windows-1252 differs from ISO-8859-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ";

/// The first bytes outrank the declaration, which editors leave as it was when they convert a file.
pub(crate) fn decode(file: &[u8]) -> Result<Zeroizing<String>> {
    match file {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(unsupported("UTF-32")),
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [b'<' | b' ' | b'\r' | b'\n', 0, ..] => utf16(file, u16::from_le_bytes),
        [0, b'<' | b' ' | b'\r' | b'\n', ..] => utf16(file, u16::from_be_bytes),
        _ => as_declared(file),
    }
}

fn as_declared(file: &[u8]) -> Result<Zeroizing<String>> {
    let Some(label) = declared_encoding(file) else { return utf8(file) };
    match label.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "iso88591" | "latin1" | "l1" => single_bytes(file, char::from),
        "windows1252" | "cp1252" => single_bytes(file, windows_1252),
        // Real UTF-16 was recognised by its first bytes.
        "utf8" | "utf16" | "utf16le" | "utf16be" | "usascii" | "ascii" => utf8(file),
        _ if file.is_ascii() => utf8(file),
        _ => Err(unsupported(&label)),
    }
}

fn declared_encoding(file: &[u8]) -> Option<String> {
    let start = file.trim_ascii_start().utf8_chunks().next()?.valid();
    let Ok(Event::Decl(declaration)) = Reader::from_str(start).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into_owned())
}

fn windows_1252(byte: u8) -> char {
    let special = byte.checked_sub(0x80).and_then(|index| WINDOWS_1252.chars().nth(index.into()));
    special.unwrap_or(byte.into())
}

fn single_bytes(file: &[u8], character: fn(u8) -> char) -> Result<Zeroizing<String>> {
    collect(file.iter().map(|&byte| Some(character(byte))), file.len(), "single-byte")
}

fn utf8(file: &[u8]) -> Result<Zeroizing<String>> {
    let characters = file.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().map(Some).chain(chunk.invalid().first().map(|_| None))
    });
    collect(characters, file.len(), "UTF-8")
}

fn utf16(file: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Zeroizing<String>> {
    let (pairs, odd_byte) = file.as_chunks();
    let characters = char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok);
    // A line feed that a byte-wise tool appended is harmless.
    let cut_short = odd_byte.iter().filter(|&&byte| byte != b'\n').map(|_| None);
    collect(characters.chain(cut_short), file.len(), "UTF-16")
}

/// Joins `characters`, among which `None` stands for bytes that do not decode.
fn collect(
    characters: impl Iterator<Item = Option<char>>,
    file_size: usize,
    encoding: &str,
) -> Result<Zeroizing<String>> {
    // No byte becomes more than three, so the text is never moved and leaves no copy of a key.
    let mut text = Zeroizing::new(String::with_capacity(3 * file_size));
    let mut previous = None;
    for character in characters {
        match character {
            Some('\n') if previous == Some('\r') => {}
            Some('\r') => text.push('\n'),
            Some(character) => text.push(character),
            None => {
                let problem = format!("this is not {encoding} text; save a key backup as UTF-8");
                return Err(Error::malformed(None, 1 + text.matches('\n').count(), problem));
            }
        }
        previous = character;
    }
    // Padding to a block, and the end-of-file mark of DOS.
    let length = text.trim_end_matches(['\0', '\x1A']).len();
    text.truncate(length);
    Ok(text)
}

fn unsupported(encoding: &str) -> Error {
    let problem = format!("the encoding {encoding} is not supported; save the file as UTF-8");
    Error::malformed(None, 1, problem)
}
