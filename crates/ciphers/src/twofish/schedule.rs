//! The key schedule of section 4.3.

use zeroize::Zeroizing;

use super::Twofish;
use super::constants::{MDS, Q, RS, RS_MODULUS, multiply};

/// In the function h, the permutation that each byte passes before word `i` of the list is added.
const BEFORE_WORD: [[usize; 4]; 4] = [[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [1, 0, 0, 1]];

/// The permutation that each byte passes last.
const LAST: [usize; 4] = [1, 0, 1, 0];

/// `key` has 16, 24 or 32 bytes.
pub(super) fn expand(key: &[u8]) -> Twofish {
    let (pairs, _) = key.as_chunks::<8>();
    let mut lists = Zeroizing::new([[[0; 4]; 4]; 3]);
    let [even, odd, sbox_keys] = lists.each_mut().map(|list| &mut list[..pairs.len()]);
    for (i, pair) in pairs.iter().enumerate() {
        even[i].copy_from_slice(&pair[..4]);
        odd[i].copy_from_slice(&pair[4..]);
        sbox_keys[pairs.len() - 1 - i] = RS.map(|row| {
            row.iter().zip(pair).fold(0, |sum, (&a, &b)| sum ^ multiply(a, b, RS_MODULUS))
        });
    }

    let mut cipher = Twofish { tables: [[0; 256]; 4], keys: [[0; 4]; 10] };
    for (keys, i) in cipher.keys.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(0..) {
        let (a, b) = (h(2 * i, even), h(2 * i + 1, odd).rotate_left(8));
        *keys = [a.wrapping_add(b), a.wrapping_add(b).wrapping_add(b).rotate_left(9)];
    }
    for (column, table) in cipher.tables.iter_mut().enumerate() {
        for (entry, byte) in table.iter_mut().zip(0..=255) {
            *entry = h_column(column, byte, sbox_keys);
        }
    }
    cipher
}

/// The function h of section 4.3.2, on a word of four equal bytes.
fn h(byte: u8, list: &[[u8; 4]]) -> u32 {
    (0..4).fold(0, |sum, column| sum ^ h_column(column, byte, list))
}

/// What one byte of the input adds to h.
fn h_column(column: usize, mut byte: u8, list: &[[u8; 4]]) -> u32 {
    for (word, before) in list.iter().zip(&BEFORE_WORD).rev() {
        byte = Q[before[column]][usize::from(byte)] ^ word[column];
    }
    MDS[column][usize::from(Q[LAST[column]][usize::from(byte)])]
}
