use super::backup::{KeyBackup, KeyScope};
use super::{Error, Result, XTS, XTS_32_BIT_TWEAKS};
use crate::volume::{self, CipherSpec, Info, ReadOnly, Unlocked};

/// Refuses what [`export`] would refuse, without needing the key.
///
/// # Errors
/// [`Error::NotExportable`], which names the cipher; or an error for a volume with no payload.
pub fn check_export(info: &Info) -> Result<()> {
    scope(info).map(drop)
}

/// A backup of the volume's key, in the clear, with the payload's offset and tweak step.
///
/// It opens the volume until that is reencrypted: no change of passphrase revokes it.
///
/// # Errors
/// As [`check_export`], or a failure of the system's random number generator.
pub fn export(unlocked: &Unlocked) -> Result<KeyBackup> {
    let info = &unlocked.info;
    let uuid = info.uuid.as_deref().map(|uuid| format!(" {}", uuid.escape_default()));
    Ok(KeyBackup::new(unlocked.key.expose(), scope(info)?)?
        .with_comment(&format!("{} volume{}", info.format, uuid.unwrap_or_default()))?
        .with_payload_offset(info.payload_offset)
        .with_32_bit_tweaks(uses(info, XTS_32_BIT_TWEAKS)))
}

fn scope(info: &Info) -> Result<KeyScope> {
    let refuse = |uses| Err(Error::NotExportable { uses });
    let cipher = &info.cipher;
    if info.abilities.read_only == Some(ReadOnly::Reencrypting) {
        return Err(crate::Error::from(volume::Error::Reencrypting).into());
    }
    if let Some(integrity) = &info.integrity {
        return refuse(format!("{cipher} with {integrity} authentication"));
    }
    if !uses(info, XTS) && !uses(info, XTS_32_BIT_TWEAKS) {
        return refuse(cipher.clone());
    }
    if let Some(bits) = info.key_bits.filter(|bits| !matches!(bits, 256 | 512)) {
        return refuse(format!("{cipher} with a key of {bits} bits ({})", info.cipher_name));
    }
    let unit = info.sector_size as u128;
    let units = u128::from(info.payload_size) / unit;
    if units == 0 {
        let reason = "there is no payload: name the container as well as its detached header";
        return Err(crate::Error::invalid(reason).into());
    }
    let scope = KeyScope::new(info.first_tweak, info.sector_size, units)?
        .with_tweak_step(info.tweak_step)?;
    if uses(info, XTS_32_BIT_TWEAKS) && scope.last() > u32::MAX.into() {
        return refuse(format!("{cipher}, whose tweaks repeat after 2^32"));
    }
    Ok(scope)
}

/// Compares by meaning, since a header may spell one cipher in several ways.
fn uses(info: &Info, cipher: &str) -> bool {
    info.cipher.parse::<CipherSpec>().is_ok_and(|spec| spec.to_string() == cipher)
}
