use aes::Aes256;
use cipher::KeyInit;

use super::{
    Block, E, backward, blocks, bytes, forward, gcm_multiply, multiply, multiply_modulo, sum,
    times_power_of_two,
};

pub(crate) fn cmc(e: E, e_tweak: E, t: Block, plain: &[u8]) -> Vec<u8> {
    let p = blocks(plain);
    let m = p.len();
    let mut ppp = vec![e_tweak(t)];
    for i in 1..=m {
        ppp.push(e(p[i - 1] ^ ppp[i - 1]));
    }
    let mask = multiply((ppp[1] ^ ppp[m]).swap_bytes(), 2).swap_bytes();
    let ccc: Vec<Block> = [0].into_iter().chain((1..=m).map(|i| ppp[m + 1 - i] ^ mask)).collect();
    let mut c: Vec<Block> = (1..=m).map(|i| e(ccc[i]) ^ ccc[i - 1]).collect();
    c[0] ^= e_tweak(t);
    bytes(c)
}

pub(crate) fn eme(e: E, t: Block, plain: &[u8]) -> Vec<u8> {
    let p = blocks(plain);
    let l = multiply(e(0), 2);
    let ppp: Vec<Block> = (0..p.len()).map(|i| e(p[i] ^ times_power_of_two(l, i))).collect();
    let mp = ppp[0] ^ sum(&ppp[1..]) ^ t;
    let mc = e(mp);
    let mut ccc: Vec<Block> =
        (0..p.len()).map(|i| ppp[i] ^ times_power_of_two(mp ^ mc, i)).collect();
    ccc[0] = mc ^ sum(&ccc[1..]) ^ t;
    bytes((0..p.len()).map(|i| e(ccc[i]) ^ times_power_of_two(l, i)))
}

/// With a tweak of one block.
pub(crate) fn eme2(e: E, k_ad: Block, k_ecb: Block, t: Block, plain: &[u8]) -> Vec<u8> {
    let t_star = e(t ^ multiply(k_ad, 2)) ^ multiply(k_ad, 2);
    let (m, short) = (plain.len() / 16, plain.len() % 16);
    let p = blocks(plain);
    let pad = |block: Block| block & ((1 << (8 * short)) - 1) | 0x80 << (8 * short);

    let mut ppp: Vec<Block> = (0..m).map(|i| e(p[i] ^ times_power_of_two(k_ecb, i))).collect();
    ppp.extend(p.get(m).map(|&last| pad(last)));
    let mp1 = sum(&ppp) ^ t_star;
    let mc1 = if short == 0 { e(mp1) } else { e(e(mp1)) };
    let (m1, mut mask) = (mp1 ^ mc1, mp1 ^ mc1);
    let mut ccc = vec![0];
    for (i, ppp) in ppp.iter().enumerate().take(m).skip(1) {
        if i % 128 == 0 {
            let mp = ppp ^ m1;
            mask = mp ^ e(mp);
            ccc.push(e(mp) ^ m1);
        } else {
            mask = multiply(mask, 2);
            ccc.push(ppp ^ mask);
        }
    }
    let c_last = p.get(m).map(|last| last ^ e(mp1));
    ccc.extend(c_last.map(pad));
    ccc[0] = mc1 ^ sum(&ccc[1..]) ^ t_star;
    let c = (0..m).map(|i| e(ccc[i]) ^ times_power_of_two(k_ecb, i));
    bytes(c.chain(c_last))[..plain.len()].to_vec()
}

/// The 2007 version, with AES-256.
pub(crate) fn xcb(key: &[u8], z: Block, plain: &[u8]) -> Vec<u8> {
    let e_k = forward(Aes256::new_from_slice(key).unwrap());
    let subkey =
        |n: u128| Aes256::new_from_slice(&bytes([n, n + 1].map(|n| e_k(n.swap_bytes())))).unwrap();
    let (h, k_e, k_d, k_c) = (e_k(0), forward(subkey(1)), subkey(3), forward(subkey(5)));
    let lengths = |x: &[Block], y: &[Block]| {
        ((128 * x.len() as u128) << 64 | (128 * y.len() as u128)).swap_bytes()
    };
    let ghash = |x: &[Block], y: &[Block]| {
        [x, y, &[lengths(x, y)]].concat().iter().fold(0, |sum, block| gcm_multiply(sum ^ block, h))
    };

    let mut b = blocks(plain);
    let a = b.pop().unwrap();
    let d = k_e(a) ^ ghash(&[0, z], &[&b[..], &[0]].concat());
    let mut counter = d.to_le_bytes();
    let mut e = Vec::new();
    for b in &b {
        e.push(b ^ k_c(Block::from_le_bytes(counter)));
        let low = counter.last_chunk_mut().unwrap();
        *low = u32::from_be_bytes(*low).wrapping_add(1).to_be_bytes();
    }
    let f = d ^ ghash(&[z, 0], &[&e[..], &[lengths(&[z, 0], &b)]].concat());
    bytes(e.into_iter().chain([backward(k_d, f)]))
}

/// With a tweak of two blocks.
pub(crate) fn hctr2(e: E, t: [Block; 2], plain: &[u8]) -> Vec<u8> {
    // RFC 8452, section 3: POLYVAL multiplies by h·x^-128 in its own field.
    let times = |a, b| multiply_modulo(a, b, 1 << 127 | 1 << 126 | 1 << 121 | 1);
    let h = times(e(0), 1 << 127 | 1 << 124 | 1 << 121 | 1 << 114 | 1);
    let hash = |message: &[u8]| {
        let input = match message.len() % 16 {
            0 => [&[2 * 256 + 2], &t[..], &blocks(message)].concat(),
            _ => [&[2 * 256 + 3], &t[..], &blocks(&[message, &[1]].concat())].concat(),
        };
        input.iter().fold(0, |sum, block| times(sum ^ block, h))
    };
    let (m, n) = (blocks(plain)[0], &plain[16..]);
    let mm = m ^ hash(n);
    let uu = e(mm);
    let s = mm ^ uu ^ e(1);
    let mut v = bytes(blocks(n).into_iter().zip(1..).map(|(n, i)| n ^ e(s ^ i)));
    v.truncate(n.len());
    [bytes([uu ^ hash(&v)]), v].concat()
}

/// Elephant up to its last layer: the sector key, then El-Fotouh and Diepold's table 9.
pub(crate) fn diffuse(e_sec: E, [ac, bc]: [u8; 2], offset: Block, plain: &[u8]) -> Vec<u8> {
    let k_s = [e_sec(offset), e_sec(offset ^ 128 << 120)];
    let keyed = bytes(blocks(plain).iter().zip(k_s.iter().cycle()).map(|(p, k)| p ^ k));
    let mut d: Vec<u32> =
        keyed.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let n = d.len();
    for _ in 0..ac {
        for i in (0..n).rev() {
            let t = d[(i + n - 5) % n].rotate_left([9, 0, 13, 0][i % 4]) ^ d[(i + n - 2) % n];
            d[i] = d[i].wrapping_sub(t);
        }
    }
    for _ in 0..bc {
        for i in (0..n).rev() {
            let t = d[(i + 5) % n].rotate_left([0, 10, 0, 25][i % 4]) ^ d[(i + 2) % n];
            d[i] = d[i].wrapping_sub(t);
        }
    }
    d.into_iter().flat_map(u32::to_le_bytes).collect()
}
