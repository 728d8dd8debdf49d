//! The S-boxes and their inverses as Boolean circuits. Word `i` holds bit `i` of each nibble.
//!
//! The circuits come from a random search for few gates, where `a & !b` counts as one. Any circuit
//! that passes the test below would do.

use super::word::Word;

#[inline(always)]
pub(super) fn s0<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = d ^ a;
    let t1 = t0 ^ c;
    let t2 = t1 ^ b;
    let y3 = t2 ^ (d & a);
    let t3 = (t0 & b) ^ a;
    let t4 = y3 | (!t1 ^ t3);
    let y0 = t4 ^ t1;
    let y1 = t4 ^ t3;
    let y2 = (t3 | c) ^ t2;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s1<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = !b;
    let t1 = (t0 | a) ^ c;
    let t2 = t0 ^ a;
    let t3 = (t2 | d) ^ b;
    let t4 = t1 ^ t3;
    let y2 = t1 ^ d;
    let t5 = y2 ^ t2;
    let y0 = (t4 & !t5) ^ t3;
    let y1 = t5 ^ (t1 | t3);
    let y3 = y1 ^ t4;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s2<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = (c ^ a) ^ b;
    let t1 = (c & a) ^ d;
    let t2 = t0 ^ t1;
    let y0 = t2 ^ a;
    let t3 = c & !t1;
    let t4 = t1 & b;
    let t5 = t4 | t2;
    let y1 = t3 | (t5 & t0);
    let y2 = t5 & !t3;
    let y3 = !t0 ^ t4;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s3<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = d | a;
    let t1 = t0 & !(b & a);
    let t2 = ((t1 | c) ^ (b | a)) ^ d;
    let t3 = (t2 | t1) ^ a;
    let y2 = (t0 & !t2) ^ c;
    let y0 = (t3 & !y2) ^ t1;
    let y1 = t3 ^ y2;
    let y3 = t2 ^ t1;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s4<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = (a & !d) ^ c;
    let t1 = a ^ d;
    let t2 = t0 ^ (t1 | b);
    let y0 = !t2;
    let t3 = t1 ^ b;
    let t4 = t0 ^ a;
    let y1 = ((t3 | d) & !t4) ^ b;
    let y2 = (t4 | t2) ^ t3;
    let y3 = (t2 | b) ^ t1;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s5<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = b ^ a;
    let t1 = !d;
    let t2 = (b | a) ^ c;
    let t3 = (t0 | t1) ^ t2;
    let y0 = t3 ^ a;
    let y1 = (y0 & !d) ^ t0;
    let t4 = (y0 & t2) ^ t1;
    let y2 = t4 ^ t0;
    let y3 = (y1 & !t4) ^ t3;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s6<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = !a;
    let t1 = d ^ t0;
    let t2 = t1 ^ b;
    let t3 = t2 ^ c;
    let t4 = (t3 & !t1) ^ t0;
    let y3 = (t4 | b) ^ t3;
    let t5 = (t4 ^ t2) | y3;
    let y0 = t5 ^ t4;
    let y1 = (d | a) ^ t3;
    let y2 = t5 ^ t2;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn s7<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = b ^ a;
    let t1 = c ^ b;
    let t2 = (t1 & t0) ^ d;
    let y0 = (!(t0 | c) | t2) ^ a;
    let y1 = (t2 & !(a & !t1)) ^ c;
    let y3 = t1 ^ (a & !t2);
    let y2 = (y3 & !(b & !d)) ^ t2;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s0<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = !a;
    let t1 = b ^ a;
    let t2 = t0 ^ (t1 | d);
    let t3 = (t0 & !b) ^ c;
    let y0 = (t2 & t3) ^ (t1 ^ d);
    let t4 = t3 ^ t2;
    let y1 = (t4 | y0) ^ t3;
    let y2 = t3 ^ d;
    let y3 = y0 ^ t4;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s1<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = d ^ b;
    let t1 = (t0 & !b) ^ a;
    let y3 = t1 ^ c;
    let t2 = (a & !t0) ^ b;
    let t3 = t0 ^ c;
    let t4 = t2 ^ t3;
    let t5 = y3 & t4;
    let t6 = !t3;
    let y0 = t5 ^ t6;
    let y1 = t5 ^ t2;
    let y2 = (t6 | t4) ^ t1;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s2<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = c ^ b;
    let t1 = !d;
    let t2 = (t0 | t1) ^ b;
    let t3 = t1 ^ a;
    let t4 = (t2 & !t3) ^ t0;
    let y1 = t4 ^ a;
    let y0 = (t2 & !y1) ^ t3;
    let y2 = t4 ^ t2;
    let y3 = (y2 & y0) ^ t2;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s3<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = (b & !c) ^ a;
    let t1 = d | t0;
    let t2 = t1 ^ b;
    let y0 = t2 ^ c;
    let t3 = (t0 & d) ^ (y0 & t1);
    let t4 = (b & !t0) ^ t3;
    let y1 = (t4 | y0) ^ t0;
    let y2 = t3 ^ t2;
    let y3 = y1 ^ t4;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s4<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = (c ^ d) ^ (b & !a);
    let t1 = !a;
    let t2 = t1 ^ t0;
    let y1 = ((t0 | d) & !t2) ^ b;
    let y3 = (y1 & d) ^ t0;
    let t3 = (y1 | t1) ^ d;
    let y0 = y3 ^ t3;
    let y2 = (y3 & !t3) ^ t2;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s5<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = c ^ b;
    let t1 = (d | a) ^ t0;
    let t2 = (t1 | b) ^ d;
    let t3 = a & !t2;
    let t4 = t3 ^ (t0 & !a);
    let y0 = (t4 | b) ^ t1;
    let t5 = t3 ^ b;
    let y1 = y0 ^ t5;
    let y2 = (t5 & !c) ^ t2;
    let y3 = !t4;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s6<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = (c & !a) ^ d;
    let y1 = t0 ^ !b;
    let t1 = c ^ a;
    let t2 = y1 ^ t1;
    let t3 = (t1 & !t0) ^ c;
    let y3 = t2 ^ (t3 & !b);
    let t4 = t3 ^ b;
    let y0 = y3 ^ t4;
    let y2 = (t2 & !t4) ^ t0;
    [y0, y1, y2, y3]
}

#[inline(always)]
pub(super) fn inverse_s7<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let t0 = c | d;
    let t1 = d & a;
    let t2 = t0 & !t1;
    let t3 = !(c ^ a) ^ (t2 | b);
    let y0 = t3 ^ (t2 & d);
    let y1 = (y0 & !t1) ^ (t2 ^ b);
    let y2 = (t0 & !t3) ^ b;
    let y3 = (y2 & !y1) ^ t2;
    [y0, y1, y2, y3]
}

#[cfg(test)]
mod tests {
    use super::*;

    type Circuit = fn([u32; 4]) -> [u32; 4];

    /// The specification's tables, with a hexadecimal digit for each entry.
    const TABLES: [(u64, Circuit, Circuit); 8] = [
        (0x38f1_a65b_ed42_709c, s0, inverse_s0),
        (0xfc27_905a_1be8_6d34, s1, inverse_s1),
        (0x8679_3caf_d1e4_0b52, s2, inverse_s2),
        (0x0fb8_c963_d124_a75e, s3, inverse_s3),
        (0x1f83_c0b6_254a_9e7d, s4, inverse_s4),
        (0xf52b_4a9c_03e8_d671, s5, inverse_s5),
        (0x72c5_846b_e91f_d3a0, s6, inverse_s6),
        (0x1df0_e82b_74ca_9356, s7, inverse_s7),
    ];

    #[test]
    fn each_circuit_gives_its_table() {
        let spread = |nibble: u64| [0, 1, 2, 3].map(|bit| (nibble >> bit & 1) as u32 * u32::MAX);
        for (table, forward, inverse) in TABLES {
            for nibble in 0..16 {
                let (input, output) = (spread(nibble), spread(table >> (60 - 4 * nibble)));
                assert_eq!((forward(input), inverse(output)), (output, input), "{table:x}");
            }
        }
    }
}
