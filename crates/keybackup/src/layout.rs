//! What the standard's fields cannot say, kept as a note in `StandardComment`:
//! `[sectorlock tweak-step=8 payload-offset=16777216]`.

use crate::text::STANDARD_COMMENT;
use crate::{Error, Result};

const OPENING: &str = "[sectorlock";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) tweak_step: u64,
    pub(crate) payload_offset: Option<u64>,
    pub(crate) tweaks_are_32_bits: bool,
}

impl Layout {
    /// What a backup without a note means.
    const STANDARD: Self = Self { tweak_step: 1, payload_offset: None, tweaks_are_32_bits: false };

    /// The whole of `StandardComment`: `text`, and then the note if one is needed.
    pub(crate) fn join(self, text: Option<&str>) -> Result<Option<String>> {
        if text.is_some_and(|text| text.contains(OPENING)) {
            return Err(refusal(format!("{OPENING} ...] is reserved for one note of the layout")));
        }
        if self == Self::STANDARD {
            return text.map(|text| STANDARD_COMMENT.accept(text)).transpose();
        }
        let mut whole = text.map(|text| format!("{text} ")).unwrap_or_default();
        whole += &format!("{OPENING} tweak-step={}", self.tweak_step);
        if let Some(offset) = self.payload_offset {
            whole += &format!(" payload-offset={offset}");
        }
        if self.tweaks_are_32_bits {
            whole += " tweak-bits=32";
        }
        STANDARD_COMMENT.accept(&(whole + "]")).map(Some)
    }

    /// The note in `StandardComment`, and the text around it.
    pub(crate) fn split(whole: Option<String>) -> Result<(Self, Option<String>)> {
        let Some((before, rest)) = whole.as_deref().and_then(|text| text.split_once(OPENING))
        else {
            return Ok((Self::STANDARD, whole));
        };
        let (settings, after) = rest
            .split_once(']')
            .ok_or_else(|| refusal(format!("the note {OPENING} ... lacks its closing ]")))?;
        if after.contains(OPENING) {
            return Err(refusal("there are two notes of the layout"));
        }
        let text = format!("{}{after}", before.strip_suffix(' ').unwrap_or(before));
        let has_text = !before.is_empty() || !after.is_empty();
        Ok((Self::parse(settings)?, has_text.then_some(text)))
    }

    /// A setting that is unknown may change how data decrypts, so it is refused.
    fn parse(settings: &str) -> Result<Self> {
        let mut layout = Self::STANDARD;
        let mut seen = Vec::new();
        for setting in settings.split_whitespace() {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            match (name, value.parse()) {
                _ if seen.contains(&name) => return Err(refusal(format!("{name} is set twice"))),
                ("tweak-step", Ok(step)) => layout.tweak_step = step,
                ("payload-offset", Ok(offset)) => layout.payload_offset = Some(offset),
                ("tweak-bits", Ok(32)) => layout.tweaks_are_32_bits = true,
                _ => return Err(refusal(format!("the setting \"{setting}\" is not understood"))),
            }
            seen.push(name);
        }
        Ok(layout)
    }
}

fn refusal(problem: impl Into<String>) -> Error {
    Error::invalid(STANDARD_COMMENT.element, problem)
}
