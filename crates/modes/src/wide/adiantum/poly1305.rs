//! Poly1305 as a bare hash: RFC 8439 without the secret that is added at the end.
//!
//! Adiantum hashes three short strings for each sector. The `poly1305` crate's vector code takes
//! longer to start and finish each than the rest of a 512-byte sector takes in all.

use crate::support::Block;
use crate::wide::padded;

const CLAMP: u128 = 0x0ffffffc_0ffffffc_0ffffffc_0fffffff;

pub(super) struct Poly1305 {
    r: u128,
    /// The sum is `low + top·2^128`, only partly reduced: `top` is 4 at most.
    low: u128,
    top: u64,
}

impl Poly1305 {
    pub(super) fn new(r: &Block) -> Self {
        Self { r: u128::from_le_bytes(*r) & CLAMP, low: 0, top: 0 }
    }

    /// Only the last call may end in a partial block.
    pub(super) fn update(&mut self, bytes: &[u8]) {
        let (blocks, tail) = bytes.as_chunks();
        blocks.iter().for_each(|block| self.absorb(*block, 1));
        if !tail.is_empty() {
            self.absorb(padded(tail, 1), 0);
        }
    }

    /// `sum = (sum + block + bit_128·2^128) · r`, modulo 2^130 - 5.
    fn absorb(&mut self, block: Block, bit_128: u64) {
        let (h, carry) = self.low.overflowing_add(u128::from_le_bytes(block));
        let (h0, h1, h2) = (h as u64, (h >> 64) as u64, self.top + bit_128 + u64::from(carry));
        let (r0, r1) = (self.r as u64, (self.r >> 64) as u64);
        // Clamping makes r1 a multiple of 4, and 2^130 is 5, so this is r1·2^128.
        let r1_wrapped = r1 / 4 * 5;
        let times = |a: u64, b: u64| u128::from(a) * u128::from(b);

        let d0 = times(h0, r0) + times(h1, r1_wrapped);
        let d1 = times(h0, r1) + times(h1, r0) + times(h2, r1_wrapped) + (d0 >> 64);
        let d2 = h2 * r0 + (d1 >> 64) as u64;
        let (low, carry) = (d1 << 64 | u128::from(d0 as u64)).overflowing_add(times(d2 / 4, 5));
        (self.low, self.top) = (low, d2 % 4 + u64::from(carry));
    }

    /// The fully reduced sum, modulo 2^128.
    pub(super) fn finish(self) -> u128 {
        let (_, carry) = self.low.overflowing_add(5);
        let reaches_modulus = (self.top + u64::from(carry)) / 4;
        self.low.wrapping_add((5 * reaches_modulus).into())
    }
}

#[cfg(test)]
mod tests {
    use cipher::KeyInit;
    use sectorlock_testkit::Rng;

    use super::*;

    /// Blocks near 0 and 2^128 under tiny and huge keys reach carries that random ones never do.
    #[test]
    fn agrees_with_the_poly1305_crate_at_the_extremes() {
        let mut rng = Rng::with_seed(1);
        let mut extreme = || {
            let choices = [rng.u128(..6), !rng.u128(..6), rng.u128(..)];
            choices[rng.usize(..3)].to_le_bytes()
        };
        for case in 0..20_000 {
            let (r, blocks) = (extreme(), [(); 4].map(|()| extreme()));
            let message = &blocks.as_flattened()[..[16, 32, 48, 64, case % 64][case % 5]];
            let theirs = ::poly1305::Poly1305::new_from_slice([r, [0; 16]].as_flattened()).unwrap();
            let mut ours = Poly1305::new(&r);
            ours.update(message);
            assert_eq!(theirs.compute_unpadded(message), ours.finish().to_le_bytes(), "{case}");
        }
    }
}
