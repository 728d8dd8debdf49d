//! Multiplication by x in GF(2^128), modulo x^128 + x^7 + x^2 + x + 1.

/// The modulus without its top term.
pub(crate) const REDUCTION: u8 = 0x87;

/// Doubles `element`, whose bit `i` is the coefficient of x^i, without a branch.
///
/// XTS and EME read a block into this form with `u128::from_le_bytes`.
#[inline(always)]
pub(crate) const fn double(element: u128) -> u128 {
    let carry = ((element >> 64) as i64 >> 63) as u64;
    (element << 1) ^ (carry & REDUCTION as u64) as u128
}
