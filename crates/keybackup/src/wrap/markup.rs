//! The elements of XML Encryption.

use std::io;

use super::{Ciphertext, WrapAlgorithm, WrappedKey};
use crate::Result;
use crate::text::KEY_NAME;
use crate::xml::{Element, Output, encode_base64, write_group, write_text};

impl WrappedKey {
    pub(crate) fn read(data: &Element) -> Result<Self> {
        let encrypted_key = key_info(data, "EncryptedKey")?;
        let name = key_info(encrypted_key.unwrap_or(data), "KeyName")?;
        Ok(Self {
            key_name: name.map(|name| KEY_NAME.accept(name.text()?.trim())).transpose()?,
            content_key: encrypted_key.map(Ciphertext::read).transpose()?,
            content: Ciphertext::read(data)?,
        })
    }

    pub(crate) fn write(&self, output: &mut Output<'_>) -> io::Result<()> {
        let attributes = [
            ("xmlns:xenc", "http://www.w3.org/2001/04/xmlenc#"),
            ("xmlns:ds", "http://www.w3.org/2000/09/xmldsig#"),
            ("Type", "http://www.w3.org/2001/04/xmlenc#Content"),
        ];
        write_group(output, "xenc:EncryptedData", &attributes, |output| {
            self.content.write(output, |output| match &self.content_key {
                None => self.write_name(output),
                Some(key) => write_group(output, "ds:KeyInfo", &[], |output| {
                    write_group(output, "xenc:EncryptedKey", &[], |output| {
                        key.write(output, |output| self.write_name(output))
                    })
                }),
            })
        })
    }

    fn write_name(&self, output: &mut Output<'_>) -> io::Result<()> {
        let Some(name) = &self.key_name else { return Ok(()) };
        write_group(output, "ds:KeyInfo", &[], |output| write_text(output, "ds:KeyName", &[], name))
    }
}

/// The element `name` within the `KeyInfo` of `parent`.
fn key_info<'a>(parent: &'a Element, name: &str) -> Result<Option<&'a Element>> {
    let Some(info) = parent.optional("KeyInfo")? else { return Ok(None) };
    refuse_reference(info, "RetrievalMethod")?;
    info.optional(name)
}

fn refuse_reference(parent: &Element, name: &str) -> Result<()> {
    match parent.optional(name)? {
        Some(reference) => Err(reference.error("references are never followed")),
        None => Ok(()),
    }
}

impl Ciphertext {
    fn read(parent: &Element) -> Result<Self> {
        let method = parent.child("EncryptionMethod")?;
        let uri = method.attribute("Algorithm");
        let uri = uri.ok_or_else(|| method.error("the Algorithm attribute is missing"))?;
        let algorithm = WrapAlgorithm::ALL.iter().copied().find(|known| known.uri() == uri);
        let algorithm = algorithm.ok_or_else(|| method.error(WrapAlgorithm::refusal(uri)))?;

        let data = parent.child("CipherData")?;
        refuse_reference(data, "CipherReference")?;
        let value = data.child("CipherValue")?;
        let bytes = value.base64()?.to_vec();
        if !algorithm.can_produce(bytes.len()) {
            let length = bytes.len();
            return Err(value.error(format!("{length} bytes cannot be the output of {algorithm}")));
        }
        Ok(Self { algorithm, bytes })
    }

    fn write<'a>(
        &self,
        output: &mut Output<'a>,
        key_info: impl FnOnce(&mut Output<'a>) -> io::Result<()>,
    ) -> io::Result<()> {
        let method = output.create_element("xenc:EncryptionMethod");
        method.with_attribute(("Algorithm", self.algorithm.uri())).write_empty()?;
        key_info(output)?;
        write_group(output, "xenc:CipherData", &[], |output| {
            write_text(output, "xenc:CipherValue", &[], &encode_base64(&self.bytes))
        })
    }
}
