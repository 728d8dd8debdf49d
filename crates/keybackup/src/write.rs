//! From a backup to its file.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use zeroize::Zeroizing;

use crate::backup::Material;
use crate::xml::{Output, encode_base64, write_group, write_text};
use crate::{KeyBackup, Result, check};

/// Holds the longest comments, fully escaped. A buffer that grew would leave the key behind.
const CAPACITY: usize = 16 << 10;
const BASE64: &[(&str, &str)] = &[("Encoding", "Base64")];
const INTEGER: &[(&str, &str)] = &[("Encoding", "Integer")];

pub(crate) fn backup(backup: &KeyBackup) -> Result<Zeroizing<Vec<u8>>> {
    let standard_comment = check::join(backup.layout().join(backup.standard_comment())?, backup)?;
    let mut file = Zeroizing::new(Vec::with_capacity(CAPACITY));
    let output = &mut Writer::new_with_indent(&mut *file, ' ', 2);
    output.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    // The standard's DTD does not allow for a wrapped key.
    if let Material::Clear(_) = backup.material {
        let declaration = BytesText::from_escaped(r#"KeyBackup SYSTEM "keybackup.dtd""#);
        output.write_event(Event::DocType(declaration))?;
    }
    write_group(output, "KeyBackup", &[], |output| {
        write_group(output, "StructureID", &[], |output| {
            write_text(output, "ID", BASE64, &encode_base64(&backup.id))?;
            write_optional(output, "Comment", backup.comment())
        })?;
        write_group(output, "Standard", &[], |output| {
            write_text(output, "StandardNumber", &[], &backup.standard_number)?;
            write_optional(output, "StandardComment", standard_comment.as_deref())
        })?;
        write_group(output, "KeyScope", &[], |output| {
            write_text(output, "KeyScopeStart", INTEGER, &backup.scope.start().to_string())?;
            write_text(output, "DataUnitSize", INTEGER, &backup.scope.unit_bits().to_string())?;
            write_text(output, "KeyScopeLength", INTEGER, &backup.scope.units().to_string())
        })?;
        write_group(output, "Transform", &[], |output| {
            write_text(output, "TransformName", &[], backup.transform.name())
        })?;
        write_group(output, "KeyMaterial", &[], |output| write_material(output, backup))
    })?;
    file.push(b'\n');
    Ok(file)
}

fn write_optional(output: &mut Output<'_>, name: &str, text: Option<&str>) -> io::Result<()> {
    text.map_or(Ok(()), |text| write_text(output, name, &[], text))
}

fn write_material(output: &mut Output<'_>, backup: &KeyBackup) -> io::Result<()> {
    write_text(output, "KeyLength", INTEGER, &backup.transform.key_bits().to_string())?;
    match &backup.material {
        Material::Clear(key) => write_text(output, "KeyValue", BASE64, &encode_base64(key)),
        Material::Wrapped(key) => {
            write_group(output, "KeyValue", BASE64, |output| key.write(output))
        }
    }
}
