//! The format's text fields and their limits.

use crate::{Error, Result};

/// An element that holds free text.
pub(crate) struct TextField {
    pub(crate) element: &'static str,
    /// In bytes of UTF-8, so that the file's encoding makes no difference.
    limit: usize,
}

pub(crate) const COMMENT: TextField = TextField { element: "Comment", limit: 1024 };
pub(crate) const STANDARD_NUMBER: TextField = TextField { element: "StandardNumber", limit: 128 };
pub(crate) const STANDARD_COMMENT: TextField = TextField { element: "StandardComment", limit: 256 };
pub(crate) const TRANSFORM_NAME: TextField = TextField { element: "TransformName", limit: 16 };
/// This limit is ours. XML Signature sets none.
pub(crate) const KEY_NAME: TextField = TextField { element: "KeyName", limit: 1024 };

impl TextField {
    pub(crate) fn accept(&self, text: &str) -> Result<String> {
        let problem = if text.len() > self.limit {
            format!("{} bytes of text are over the limit of {}", text.len(), self.limit)
        } else if let Some(character) = text.chars().find(|&character| !is_xml(character)) {
            format!("XML cannot hold the character U+{:04X}", u32::from(character))
        } else {
            return Ok(text.to_owned());
        };
        Err(Error::invalid(self.element, problem))
    }
}

/// The `Char` production of XML 1.0.
fn is_xml(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}
