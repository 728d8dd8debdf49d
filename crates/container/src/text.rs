//! Names from a container are data, and this makes them safe to show.
//!
//! ```
//! use sectorlock_container::text::escape;
//!
//! assert_eq!(escape(b"caf\xc3\xa9\x1b[2J\xff"), r"café\x1b[2J\xff");
//! ```

use std::fmt::Write;
use std::path::Path;

/// Escapes control characters, backslashes and bytes that are not UTF-8. Different bytes stay
/// different.
pub fn escape(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            let _ = match character {
                '\\' | '\n' | '\r' | '\t' => write!(text, "{}", character.escape_default()),
                _ if character.is_ascii_control() => write!(text, "\\x{:02x}", character as u8),
                _ if is_control(character) => write!(text, "{}", character.escape_unicode()),
                _ => text.write_char(character),
            };
        }
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}

/// Whether a terminal may act on `character`, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A path on the host, [escaped](escape).
pub fn shown(path: &Path) -> String {
    escape(path.as_os_str().as_encoded_bytes())
}

/// Splits off the last name. There is none if the path ends at the root, `.` or `..`.
pub(crate) fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = path.iter().rposition(|&byte| byte != b'/')? + 1;
    let start = path[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let name = &path[start..end];
    (name != b"." && name != b"..").then_some((&path[..start], name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_keeps_text_and_disarms_the_rest() {
        assert_eq!(escape("Grüße 日本語 'a b'"), "Grüße 日本語 'a b'");
        assert_eq!(escape(b"a\x1b[2J\n\\n\xff"), r"a\x1b[2J\n\\n\xff");
        assert_eq!(escape("\u{9b}\u{202e}\u{7f}"), r"\u{9b}\u{202e}\x7f");
    }
}
