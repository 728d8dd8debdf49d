//! The fixed permutations and matrices, computed at compile time from their definitions.

/// The permutations q0 and q1 of section 4.3.5.
pub(super) static Q: [[u8; 256]; 2] = [
    permutation([
        0x817d_6f32_0b59_eca4,
        0xecb8_1235_f4a6_709d,
        0xba5e_6d90_c8f3_2471,
        0xd7f4_126e_9b30_85ca,
    ]),
    permutation([
        0x28bd_f76e_3194_0ac5,
        0x1e2b_4c37_6da5_f908,
        0x4c75_169a_0ed8_2b3f,
        0xb951_c3de_647f_208a,
    ]),
];

/// Each column of the MDS matrix of section 4.2, multiplied by every byte.
pub(super) static MDS: [[u32; 256]; 4] = [
    multiples([0x01, 0x5b, 0xef, 0xef]),
    multiples([0xef, 0xef, 0x5b, 0x01]),
    multiples([0x5b, 0xef, 0x01, 0xef]),
    multiples([0x5b, 0x01, 0xef, 0x5b]),
];

/// The rows of the Reed-Solomon matrix of section 4.3.
pub(super) const RS: [[u8; 8]; 4] = [
    [0x01, 0xa4, 0x55, 0x87, 0x5a, 0x58, 0xdb, 0x9e],
    [0xa4, 0x56, 0x82, 0xf3, 0x1e, 0xc6, 0x68, 0xe5],
    [0x02, 0xa1, 0xfc, 0xc1, 0x47, 0xae, 0x3d, 0x19],
    [0xa4, 0x55, 0x87, 0x5a, 0x58, 0xdb, 0x9e, 0x03],
];

/// x^8 + x^6 + x^3 + x^2 + 1, without its top term.
pub(super) const RS_MODULUS: u8 = 0x4d;

/// x^8 + x^6 + x^5 + x^3 + 1, without its top term.
const MDS_MODULUS: u8 = 0x69;

/// The product in GF(2^8).
pub(super) const fn multiply(mut a: u8, mut b: u8, modulus: u8) -> u8 {
    let mut product = 0;
    while a != 0 {
        product ^= b * (a & 1);
        b = (b << 1) ^ (modulus * (b >> 7));
        a >>= 1;
    }
    product
}

/// `boxes` are t0 to t3, with a hexadecimal digit for each entry.
const fn permutation(boxes: [u64; 4]) -> [u8; 256] {
    const fn mix(byte: u8, high_box: u64, low_box: u64) -> (u8, u8) {
        let (a, b) = (byte >> 4, byte & 15);
        let (a, b) = (a ^ b, (a ^ (b >> 1) ^ (b << 3) ^ (a << 3)) & 15);
        ((high_box >> (60 - 4 * a)) as u8 & 15, (low_box >> (60 - 4 * b)) as u8 & 15)
    }
    let (mut table, mut x) = ([0; 256], 0);
    while x < 256 {
        let (a, b) = mix(x as u8, boxes[0], boxes[1]);
        let (a, b) = mix(a << 4 | b, boxes[2], boxes[3]);
        table[x] = b << 4 | a;
        x += 1;
    }
    table
}

const fn multiples(column: [u8; 4]) -> [u32; 256] {
    let (mut table, mut i) = ([0; 256], 0);
    while i < 4 * 256 {
        let (x, row) = (i / 4, i % 4);
        table[x] |= (multiply(column[row], x as u8, MDS_MODULUS) as u32) << (8 * row);
        i += 1;
    }
    table
}
