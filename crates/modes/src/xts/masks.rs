use crate::doubling::double;
use crate::support::opaque_debug;

/// The endless sequence of one data unit's masks, for building XTS on an outside block cipher.
///
/// Block `j` of the unit is XORed with mask `j` before and after it goes through the cipher.
#[derive(Clone)]
pub struct Masks(u128);

opaque_debug!(Masks);

impl Masks {
    /// Begins with the unit's tweak, already encrypted under the tweak key.
    #[inline]
    pub const fn new(encrypted_tweak: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(encrypted_tweak))
    }

    /// The next mask. This is [`Iterator::next`] without the `Option`.
    #[inline]
    pub const fn advance(&mut self) -> [u8; 16] {
        let mask = self.0;
        self.0 = double(mask);
        mask.to_le_bytes()
    }
}

impl Iterator for Masks {
    type Item = [u8; 16];

    #[inline]
    fn next(&mut self) -> Option<[u8; 16]> {
        Some(self.advance())
    }
}
