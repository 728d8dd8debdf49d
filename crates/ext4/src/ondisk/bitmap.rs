//! Runs of bits in an allocation bitmap, whose length is a multiple of eight bytes.

use std::ops::Range;

/// The first bit in `range` that equals `value`, or the end of the range.
pub(crate) fn find(bitmap: &[u8], range: Range<u64>, value: bool) -> u64 {
    let (words, _) = bitmap.as_chunks::<8>();
    let flip = if value { 0 } else { !0 };
    let mut position = range.start;
    while position < range.end {
        let word = (u64::from_le_bytes(words[(position / 64) as usize]) ^ flip) >> (position % 64);
        if word != 0 {
            return range.end.min(position + u64::from(word.trailing_zeros()));
        }
        position = (position / 64 + 1) * 64;
    }
    range.end
}

pub(crate) fn is_all(bitmap: &[u8], range: Range<u64>, value: bool) -> bool {
    find(bitmap, range.clone(), !value) == range.end
}

pub(crate) fn fill(bitmap: &mut [u8], range: Range<u64>, value: bool) {
    let mut position = range.start;
    while position < range.end {
        let count = (8 - position % 8).min(range.end - position);
        let mask = (0xFF >> (8 - count)) << (position % 8);
        let byte = &mut bitmap[(position / 8) as usize];
        *byte = if value { *byte | mask } else { *byte & !mask };
        position += count;
    }
}

/// How many of the first `length` bits are clear.
pub(crate) fn count_clear(bitmap: &[u8], length: u64) -> u64 {
    let whole = (length / 8) as usize;
    let in_whole: u64 = bitmap[..whole].iter().map(|byte| u64::from(byte.count_zeros())).sum();
    in_whole + (0..length % 8).filter(|bit| bitmap[whole] >> bit & 1 == 0).count() as u64
}
