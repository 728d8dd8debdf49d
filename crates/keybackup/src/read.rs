//! From a tree of elements to a checked backup.

use crate::backup::Material;
use crate::check::{Coverage, Stated};
use crate::layout::Layout;
use crate::text::{COMMENT, STANDARD_COMMENT, STANDARD_NUMBER, TRANSFORM_NAME, TextField};
use crate::wrap::WrappedKey;
use crate::xml::{self, Element};
use crate::{KeyBackup, KeyScope, Result, Transform};

pub(crate) fn backup(file: &[u8]) -> Result<KeyBackup> {
    let root = xml::parse(&xml::decode(file)?, "KeyMaterial")?;
    if root.name() != "KeyBackup" {
        return Err(root.error("this is not a key backup, which begins with <KeyBackup>"));
    }
    fields(&root).map_err(|error| root.locate(error))
}

fn fields(root: &Element) -> Result<KeyBackup> {
    root.holds_only(&["StructureID", "Standard", "KeyScope", "Transform", "KeyMaterial"])?;
    let structure = root.child("StructureID")?.holds_only(&["ID", "Comment"])?;
    let id = id(structure.child("ID")?)?;
    let comment = free_text(structure, &COMMENT)?;

    let standard = root.child("Standard")?.holds_only(&["StandardNumber", "StandardComment"])?;
    let standard_number = standard_number(standard.child("StandardNumber")?)?;
    let (stated, standard_comment) = Stated::split(free_text(standard, &STANDARD_COMMENT)?)?;
    let (layout, standard_comment) = Layout::split(standard_comment)?;

    let scope = scope(root.child("KeyScope")?)?.with_tweak_step(layout.tweak_step)?;
    let transform = transform(root.child("Transform")?)?;
    let backup = KeyBackup {
        id,
        comment,
        standard_number,
        standard_comment,
        payload_offset: layout.payload_offset,
        tweaks_are_32_bits: layout.tweaks_are_32_bits,
        scope,
        transform,
        material: material(root.child("KeyMaterial")?, transform)?,
        coverage: Coverage::Nothing,
    };
    let Some(stated) = stated else { return Ok(backup) };
    Ok(KeyBackup { coverage: stated.verify(&backup)?, ..backup })
}

fn free_text(parent: &Element, field: &TextField) -> Result<Option<String>> {
    parent.optional(field.element)?.map(|element| field.accept(&element.text()?)).transpose()
}

fn id(element: &Element) -> Result<[u8; 16]> {
    let id = element.encoded_as("Base64")?.base64()?;
    id[..].try_into().map_err(|_| element.error(format!("an ID is 16 bytes, not {}", id.len())))
}

/// Any edition will do: the transform's name fixes the cipher.
fn standard_number(element: &Element) -> Result<String> {
    let number = STANDARD_NUMBER.accept(element.text()?.trim())?;
    if !number.contains("1619") {
        return Err(element.error(format!("\"{number}\" is not IEEE STD 1619-2007")));
    }
    Ok(number)
}

fn scope(element: &Element) -> Result<KeyScope> {
    element.holds_only(&["KeyScopeStart", "DataUnitSize", "KeyScopeLength"])?;
    let field = |name| integer(element.child(name)?);
    KeyScope::from_bits(field("KeyScopeStart")?, field("DataUnitSize")?, field("KeyScopeLength")?)
}

fn transform(parent: &Element) -> Result<Transform> {
    let element = parent.holds_only(&["TransformName"])?.child("TransformName")?;
    let name = TRANSFORM_NAME.accept(element.text()?.trim())?;
    Transform::named(&name)
        .ok_or_else(|| element.error(format!("\"{name}\" is neither XTS-AES-128 nor XTS-AES-256")))
}

fn material(parent: &Element, transform: Transform) -> Result<Material> {
    let length = parent.holds_only(&["KeyLength", "KeyValue"])?.child("KeyLength")?;
    let (stated, needed) = (integer(length)?, transform.key_bits());
    if stated != needed as u128 {
        return Err(length.error(format!("{transform} has a key of {needed} bits, not {stated}")));
    }
    let value = parent.child("KeyValue")?.encoded_as("Base64")?;
    if let Some(encrypted) = value.optional("EncryptedData")? {
        value.holds_only(&["EncryptedData"])?;
        return WrappedKey::read(encrypted).map(Material::Wrapped);
    }
    let key = value.base64()?;
    if key.len() != transform.key_bytes() {
        let bits = key.len() * 8;
        return Err(value.error(format!("the key has {bits} bits, but KeyLength says {needed}")));
    }
    Ok(Material::Clear(key))
}

fn integer(element: &Element) -> Result<u128> {
    let text = element.encoded_as("Integer")?.text()?;
    text.trim().parse().map_err(|_| {
        // The longest valid number has 39 digits, and a key in the wrong place has more letters.
        let value = Some(text.trim()).filter(|value| value.len() <= 40);
        let shown = value.map_or("the value".to_owned(), |value| format!("\"{value}\""));
        element.error(format!("{shown} is not a whole number, in plain digits, below 2^128"))
    })
}
