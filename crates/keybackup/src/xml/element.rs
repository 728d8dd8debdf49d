use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::{DecodeError, Engine};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// An element under its local name. No two names in the format differ by namespace alone, so
/// any prefix will do.
pub(crate) struct Element {
    name: String,
    line: usize,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
    /// Kept in pieces, since a string that grew would leave copies of a key behind.
    text: Vec<Zeroizing<String>>,
}

impl Element {
    pub(super) fn new(name: &str, line: usize) -> Self {
        let name = name.to_owned();
        Self { name, line, attributes: Vec::new(), children: Vec::new(), text: Vec::new() }
    }

    pub(super) fn push_attribute(&mut self, name: &str, value: &str) {
        self.attributes.push((name.to_owned(), value.to_owned()));
    }

    pub(super) fn push_child(&mut self, child: Self) {
        self.children.push(child);
    }

    pub(super) fn push_text(&mut self, text: &str) {
        self.text.push(text.to_owned().into());
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn error(&self, problem: impl AsRef<str>) -> Error {
        Error::malformed(Some(&self.name), self.line, problem)
    }

    /// Gives a refused value the line of the element, at or below this one, that holds it.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match error {
            Error::Invalid { element, problem } => {
                self.find(element).unwrap_or(self).error(problem)
            }
            other => other,
        }
    }

    fn find(&self, name: &str) -> Option<&Self> {
        if self.name == name {
            return Some(self);
        }
        self.children.iter().find_map(|child| child.find(name))
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim())
    }

    pub(crate) fn optional(&self, name: &str) -> Result<Option<&Self>> {
        let mut matches = self.children.iter().filter(|child| child.name == name);
        match (matches.next(), matches.next()) {
            (Some(first), Some(second)) => {
                Err(second.error(format!("it appears twice, first on line {}", first.line)))
            }
            (first, _) => Ok(first),
        }
    }

    pub(crate) fn child(&self, name: &str) -> Result<&Self> {
        self.optional(name)?.ok_or_else(|| self.error(format!("<{name}> is missing")))
    }

    /// Refuses text, and any child that is not one of `names`.
    pub(crate) fn holds_only(&self, names: &[&str]) -> Result<&Self> {
        if let Some(other) = self.children.iter().find(|child| !names.contains(&child.name())) {
            let (parent, names) = (&self.name, names.join(", "));
            return Err(
                other.error(format!("it does not belong in <{parent}>, which holds {names}"))
            );
        }
        if self.text.iter().any(|piece| !piece.trim().is_empty()) {
            return Err(self.error("there is stray text between its elements"));
        }
        Ok(self)
    }

    /// The DTD fixes the `Encoding` attribute, so it may be left out but not changed.
    pub(crate) fn encoded_as(&self, fixed: &str) -> Result<&Self> {
        match self.attribute("Encoding") {
            Some(other) if !other.eq_ignore_ascii_case(fixed) => {
                Err(self.error(format!("its Encoding must be \"{fixed}\", not \"{other}\"")))
            }
            _ => Ok(self),
        }
    }

    pub(crate) fn text(&self) -> Result<Zeroizing<String>> {
        if let Some(child) = self.children.first() {
            return Err(
                child.error(format!("it does not belong in <{}>, which holds text", self.name))
            );
        }
        let pieces: Vec<&str> = self.text.iter().map(|piece| piece.as_str()).collect();
        Ok(pieces.concat().into())
    }

    pub(crate) fn base64(&self) -> Result<Zeroizing<Vec<u8>>> {
        let mut text = self.text()?;
        text.retain(|character| !character.is_whitespace());
        let mut bytes = Zeroizing::new(Vec::with_capacity(text.len() + 3));
        match STANDARD_PAD_INDIFFERENT.decode_vec(text.as_bytes(), &mut bytes) {
            Ok(()) => Ok(bytes),
            Err(DecodeError::InvalidByte(offset, _)) => {
                Err(self.error(format!("character {} is not Base64", offset + 1)))
            }
            Err(_) => Err(self.error("the Base64 ends wrongly: characters are missing or changed")),
        }
    }
}
