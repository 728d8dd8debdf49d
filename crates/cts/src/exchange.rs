/// The stealing step of XTS and ECB-CTS (IEEE 1619, 5.3.2), which is its own inverse.
///
/// `ending` is the last whole block of a message, already through the cipher once, and then the
/// partial block. The partial block changes places with the start of the whole one, which the
/// caller then puts through the cipher again. Bytes past the second block are left alone, and so
/// is an `ending` with no partial block.
///
/// ```
/// let mut ending = *b"ABCDEFGHxyz";
/// sectorlock_cts::exchange(&mut ending, 8);
/// assert_eq!(&ending, b"xyzDEFGHABC");
/// ```
#[inline]
pub fn exchange(ending: &mut [u8], block_size: usize) {
    if let Some((whole, partial)) = ending.split_at_mut_checked(block_size) {
        whole.iter_mut().zip(partial).for_each(|(a, b)| core::mem::swap(a, b));
    }
}
