//! SCC (El-Fotouh and Diepold, table 5) over AES as FIPS 197 writes it.

use std::array::from_fn;
use std::sync::LazyLock;

use super::{Block, blocks, bytes};

fn times(a: u8, b: u8) -> u8 {
    let xtime = |a: u8| a << 1 ^ if a > 127 { 0x1b } else { 0 };
    (0..8).rev().fold(0, |product, bit| xtime(product) ^ if b >> bit & 1 == 1 { a } else { 0 })
}

static S_BOX: LazyLock<[u8; 256]> = LazyLock::new(|| {
    from_fn(|byte| {
        let inverse = (1..=255).find(|&other| times(byte as u8, other) == 1).unwrap_or(0);
        (0..5).fold(0x63, |s, by| s ^ inverse.rotate_left(by))
    })
});

fn expand_key(key: &[u8]) -> Vec<Block> {
    let nk = key.len() / 4;
    let mut w = key.as_chunks::<4>().0.to_vec();
    let mut rcon = 1;
    for i in nk..4 * (nk + 7) {
        let mut temp = w[i - 1];
        if i % nk == 0 {
            temp = from_fn(|j| S_BOX[usize::from(temp[(j + 1) % 4])]);
            temp[0] ^= rcon;
            rcon = times(rcon, 2);
        } else if nk > 6 && i % nk == 4 {
            temp = temp.map(|byte| S_BOX[usize::from(byte)]);
        }
        w.push(from_fn(|j| w[i - nk][j] ^ temp[j]));
    }
    blocks(w.as_flattened())
}

fn aes_encrypt(ex_key: &[Block], input: Block) -> Block {
    (1..ex_key.len()).fold(input ^ ex_key[0], |state, round| {
        let s = state.to_le_bytes().map(|byte| S_BOX[usize::from(byte)]);
        let mut s: [u8; 16] = from_fn(|i| s[(i + 4 * (i % 4)) % 16]);
        if round < ex_key.len() - 1 {
            s = from_fn(|i| {
                let row = |down| s[i / 4 * 4 + (i + down) % 4];
                times(row(0), 2) ^ times(row(1), 3) ^ row(2) ^ row(3)
            });
        }
        Block::from_le_bytes(s) ^ ex_key[round]
    })
}

pub(crate) fn aes(key: &[u8], input: Block) -> Block {
    aes_encrypt(&expand_key(key), input)
}

pub(crate) fn scc([ek, tk, bk]: [&[u8]; 3], sid: Block, plain: &[u8]) -> Vec<u8> {
    let bk = expand_key(bk);
    let bt: Vec<Block> = (0..64u128).map(|n| aes_encrypt(&bk, n.swap_bytes())).collect();
    let t = aes(tk, sid);
    let mut ex_key = expand_key(ek);
    let (x, y, z) = if ek.len() == 16 { (4, 5, 6) } else { (5, 7, 10) };
    let input = blocks(plain);

    (ex_key[y], ex_key[x], ex_key[z]) = (t, bt[0], bt[1]);
    let mut out = vec![aes_encrypt(&ex_key, input[0])];
    for i in 1..=31 {
        ex_key[x] = bt[2 * i];
        ex_key[z] = bt[2 * i + 1];
        ex_key[y] = out[i - 1] ^ t;
        out.push(aes_encrypt(&ex_key, input[i]));
    }
    bytes(out)
}

/// FIPS 197, C.1 and C.3.
#[test]
fn its_aes_is_aes() {
    let key: [u8; 32] = from_fn(|i| i as u8);
    let encrypt = |key| aes(key, 0x00112233445566778899aabbccddeeff_u128.swap_bytes()).swap_bytes();
    assert_eq!(encrypt(&key[..16]), 0x69c4e0d86a7b0430d8cdb78070b4c55a);
    assert_eq!(encrypt(&key), 0x8ea2b7ca516745bfeafc49904b496089);
}
