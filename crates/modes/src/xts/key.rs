use crate::{Error, Result};

/// The data key and the tweak key.
pub(super) fn halves(key: &[u8]) -> Result<(&[u8], &[u8])> {
    if key.is_empty() || !key.len().is_multiple_of(2) {
        return Err(Error::KeyLength { length: key.len() });
    }
    Ok(key.split_at(key.len() / 2))
}

/// Takes the same time wherever the halves differ.
pub(super) fn refuse_equal_halves(key: &[u8]) -> Result<()> {
    let (data, tweak) = halves(key)?;
    let difference =
        data.iter().zip(tweak).fold(0, |seen, (a, b)| core::hint::black_box(seen | (a ^ b)));
    if difference == 0 { Err(Error::EqualKeyHalves) } else { Ok(()) }
}
