//! From a file's bytes to text with plain line feeds.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use quick_xml::Reader;
use quick_xml::events::Event;
use zeroize::Zeroizing;

use crate::{Error, Result};

pub(crate) fn decode(file: &[u8]) -> Result<Zeroizing<String>> {
    // A byte-order mark outranks the declaration, which editors leave as it was.
    let mut decoder = encoding_of(file)?.new_decoder();
    // Allocated once, so that the text is never moved and leaves no copy of a key.
    let room = decoder.max_utf8_buffer_length_without_replacement(file.len());
    let mut decoded = Zeroizing::new(String::with_capacity(room.ok_or(Error::TooLarge)?));
    // Half a character at the end can only be a line feed that a byte-wise tool appended.
    let is_last = !file.ends_with(b"\n");
    let (outcome, _) = decoder.decode_to_string_without_replacement(file, &mut decoded, is_last);

    // The web reads ISO-8859-1 as Windows-1252, but in XML it means what it says.
    let says_1252 = || declared_label(file).is_some_and(|label| label.contains("1252"));
    if decoder.encoding() == WINDOWS_1252 && !says_1252() {
        decoded.clear();
        decoded.extend(file.iter().copied().map(char::from));
    }

    let mut text = Zeroizing::new(String::with_capacity(decoded.len()));
    // Padding to a block, and the end-of-file mark of DOS.
    for (index, piece) in decoded.trim_end_matches(['\0', '\x1A']).split('\r').enumerate() {
        text.extend((index > 0 && !piece.starts_with('\n')).then_some('\n'));
        text.push_str(piece);
    }
    if outcome != DecoderResult::InputEmpty {
        let name = decoder.encoding().name();
        let problem = format!("this is not {name} text; save a key backup as UTF-8");
        return Err(Error::malformed(None, 1 + text.matches('\n').count(), problem));
    }
    Ok(text)
}

/// As in appendix F of the XML specification.
fn encoding_of(file: &[u8]) -> Result<&'static Encoding> {
    match file {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(unsupported("UTF-32")),
        [b'<' | b' ' | b'\r' | b'\n', 0, ..] => Ok(UTF_16LE),
        [0, b'<' | b' ' | b'\r' | b'\n', ..] => Ok(UTF_16BE),
        _ => match declared_label(file).filter(|_| !file.is_ascii()) {
            // What was read a byte at a time is not UTF-16, whatever it says.
            Some(label) => Encoding::for_label_no_replacement(label.as_bytes())
                .map(Encoding::output_encoding)
                .ok_or_else(|| unsupported(&label)),
            None => Ok(UTF_8),
        },
    }
}

fn declared_label(file: &[u8]) -> Option<String> {
    let start = file.trim_ascii_start().utf8_chunks().next()?.valid();
    let Ok(Event::Decl(declaration)) = Reader::from_str(start).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into_owned())
}

fn unsupported(encoding: &str) -> Error {
    let problem = format!("the encoding {encoding} is not supported; save the file as UTF-8");
    Error::malformed(None, 1, problem)
}
