//! The little XML that the format needs, over `quick-xml`. Nothing here knows about keys, except
//! that any text may be one.

mod element;
mod encoding;
mod output;
mod parser;

pub(crate) use element::Element;
pub(crate) use encoding::decode;
pub(crate) use output::{Output, encode_base64, write_group, write_text};
pub(crate) use parser::parse;
