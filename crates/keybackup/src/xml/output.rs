use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quick_xml::Writer;
use quick_xml::escape::partial_escape;
use quick_xml::events::BytesText;
use zeroize::Zeroizing;

pub(crate) type Output<'a> = Writer<&'a mut Vec<u8>>;

/// Writes an element that holds other elements.
pub(crate) fn write_group<'a>(
    output: &mut Output<'a>,
    name: &str,
    attributes: &[(&str, &str)],
    children: impl FnOnce(&mut Output<'a>) -> io::Result<()>,
) -> io::Result<()> {
    let element = output.create_element(name).with_attributes(attributes.iter().copied());
    element.write_inner_content(children).map(drop)
}

/// Writes an element that holds text. Carriage returns are escaped, so they survive reading.
pub(crate) fn write_text(
    output: &mut Output<'_>,
    name: &str,
    attributes: &[(&str, &str)],
    text: &str,
) -> io::Result<()> {
    let element = output.create_element(name).with_attributes(attributes.iter().copied());
    element.write_text_content(BytesText::from_escaped(partial_escape(text))).map(drop)
}

pub(crate) fn encode_base64(bytes: &[u8]) -> Zeroizing<String> {
    STANDARD.encode(bytes).into()
}
