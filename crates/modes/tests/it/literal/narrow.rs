use cipher::BlockCipherEncrypt;

use super::{Block, E, blocks, bytes, gcm_multiply, multiply, times_power_of_two};

pub(crate) fn ecb(e: E, plain: &[u8]) -> Vec<u8> {
    bytes(blocks(plain).into_iter().map(e))
}

pub(crate) fn cbc(e: E, iv: Block, plain: &[u8]) -> Vec<u8> {
    let mut c = vec![iv];
    for (i, p) in blocks(plain).into_iter().enumerate() {
        c.push(e(p ^ c[i]));
    }
    bytes(c.split_off(1))
}

pub(crate) fn cbc_64(des: &des::TdesEde3, iv: u64, plain: &[u8]) -> Vec<u8> {
    let mut c = iv.to_le_bytes().to_vec();
    for (i, p) in plain.chunks(8).enumerate() {
        let mut block = cipher::Array::from_fn(|j| p[j] ^ c[8 * i + j]);
        des.encrypt_block(&mut block);
        c.extend(block);
    }
    c.split_off(8)
}

pub(crate) fn cfb(e: E, iv: Block, plain: &[u8]) -> Vec<u8> {
    let mut c = vec![iv];
    for (i, p) in blocks(plain).into_iter().enumerate() {
        c.push(p ^ e(c[i]));
    }
    bytes(c.split_off(1))
}

/// `C[i] = E(P[i] ⊕ mask(i)) ⊕ mask(i)`, with `i` from 0.
fn masked(e: E, plain: &[u8], mask: impl Fn(usize) -> Block) -> Vec<u8> {
    bytes(
        blocks(plain).into_iter().enumerate().map(|(i, p)| (p, mask(i))).map(|(p, t)| e(p ^ t) ^ t),
    )
}

pub(crate) fn xex(e: E, n: Block, plain: &[u8]) -> Vec<u8> {
    masked(e, plain, |i| times_power_of_two(e(n), i + 1))
}

pub(crate) fn lrw(e: E, key: Block, first: Block, plain: &[u8]) -> Vec<u8> {
    let index = |i| first.swap_bytes().wrapping_add(i as u128);
    masked(e, plain, |i| multiply(key.swap_bytes(), index(i)).swap_bytes())
}

pub(crate) fn lrw_gcm_order(e: E, key: Block, first: Block, plain: &[u8]) -> Vec<u8> {
    let index = |i| first.swap_bytes().wrapping_add(i as u128);
    masked(e, plain, |i| gcm_multiply(key, index(i).swap_bytes()))
}

/// IEEE 1619, 5.3.2, with the last two blocks in the standard's order or left unswapped.
pub(crate) fn xts(e1: E, e2: E, swapped: bool, i: Block, plain: &[u8]) -> Vec<u8> {
    let mask = |j| times_power_of_two(e2(i), j);
    let (m, b) = (plain.len() / 16, plain.len() % 16);
    let mut c = masked(e1, &plain[..16 * m], mask);
    if b > 0 {
        let cc = c.split_off(16 * (m - 1));
        let whole = masked(e1, &[&plain[16 * m..], &cc[b..]].concat(), |_| mask(m));
        c.extend(if swapped { [&whole, &cc[..b]] } else { [&cc[..b], &whole] }.concat());
    }
    c
}

pub(crate) fn mcb([m_key, t_key, e_key]: [E; 3], sector: Block, plain: &[u8]) -> Vec<u8> {
    let mask: Vec<Block> = (0..64u128).map(|n| m_key(n.swap_bytes())).collect();
    let (t, p) = (t_key(sector), blocks(plain));
    bytes((0..32).map(|n| e_key(p[n] ^ mask[n] ^ t) ^ mask[32 + n] ^ t))
}
