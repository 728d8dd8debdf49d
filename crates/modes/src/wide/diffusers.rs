//! Elephant's two unkeyed diffusers (Ferguson, "AES-CBC + Elephant diffuser", 2006).

use crate::Direction;
use crate::support::vectorised;

/// A diffuser is serial within a sector, so this many sectors go through side by side.
const LANES: usize = 8;
type Words = [u32; LANES];

/// `d[i] ∓= d[i + 2·side] ⊕ (d[i + 5·side] <<< rotations[i % 4])`, with indexes that wrap.
#[derive(Clone, Copy)]
struct Diffuser {
    side: isize,
    rotations: [u32; 4],
}

const A: Diffuser = Diffuser { side: -1, rotations: [9, 0, 13, 0] };
const B: Diffuser = Diffuser { side: 1, rotations: [0, 10, 0, 25] };

/// How many times each diffuser passes over the sector.
#[derive(Clone, Copy)]
pub(crate) struct Cycles {
    pub(crate) a: u8,
    pub(crate) b: u8,
}

impl Cycles {
    pub(crate) const BITLOCKER: Self = Self { a: 5, b: 3 };

    /// Diffuses each unit, or undoes that. A unit is a multiple of 512 bytes, up to 8192.
    pub(crate) fn apply(self, direction: Direction, data: &mut [u8], unit_size: usize) {
        match unit_size {
            ..=512 => self.apply_with_room::<128>(direction, data, unit_size),
            513..=4096 => self.apply_with_room::<1024>(direction, data, unit_size),
            _ => self.apply_with_room::<2048>(direction, data, unit_size),
        }
    }

    /// Not inlined, so that small sectors need only a small stack.
    #[inline(never)]
    fn apply_with_room<const WORDS: usize>(
        self,
        direction: Direction,
        data: &mut [u8],
        size: usize,
    ) {
        let d = &mut [[0; LANES]; WORDS][..size / 4];
        for units in data.chunks_mut(LANES * size) {
            for (lane, unit) in units.chunks_exact(size).enumerate().take(LANES) {
                for (words, bytes) in d.iter_mut().zip(unit.as_chunks().0) {
                    words[lane] = u32::from_le_bytes(*bytes);
                }
            }
            vectorised(
                #[inline(always)]
                || self.diffuse(direction, d.as_chunks_mut().0),
            );
            for (lane, unit) in units.chunks_exact_mut(size).enumerate().take(LANES) {
                for (words, bytes) in d.iter().zip(unit.as_chunks_mut().0) {
                    *bytes = words[lane].to_le_bytes();
                }
            }
        }
    }

    #[inline(always)]
    fn diffuse(self, direction: Direction, d: &mut [[Words; 4]]) {
        match direction {
            Direction::Encrypt => {
                A.cycles::<true>(self.a, d);
                B.cycles::<true>(self.b, d);
            }
            Direction::Decrypt => {
                B.cycles::<false>(self.b, d);
                A.cycles::<false>(self.a, d);
            }
        }
    }
}

impl Diffuser {
    /// Encryption subtracts from the last word down, and decryption adds from the first word up.
    ///
    /// Words go in fours, with the eight that they read, so that every offset is a constant.
    #[inline(always)]
    fn cycles<const ENCRYPT: bool>(self, cycles: u8, d: &mut [[Words; 4]]) {
        let n = d.len();
        for _ in 0..cycles {
            for count in 0..n {
                let at = if ENCRYPT { n - 1 - count } else { count };
                let wrap = |index: usize| if index < n { index } else { index - n };
                let (mut window, first) = match self.side {
                    1 => ([d[at], d[wrap(at + 1)], d[wrap(at + 2)]], 0),
                    _ => ([d[wrap(at + n - 2)], d[wrap(at + n - 1)], d[at]], 8),
                };
                let words = window.as_flattened_mut();
                let [a, b, c, e] = if ENCRYPT { [3, 2, 1, 0] } else { [0, 1, 2, 3] };
                self.step::<ENCRYPT>(words, first + a);
                self.step::<ENCRYPT>(words, first + b);
                self.step::<ENCRYPT>(words, first + c);
                self.step::<ENCRYPT>(words, first + e);
                d[at] = window[first / 4];
            }
        }
    }

    #[inline(always)]
    fn step<const ENCRYPT: bool>(self, d: &mut [Words], i: usize) {
        let near = d[i.wrapping_add_signed(2 * self.side)];
        let far = d[i.wrapping_add_signed(5 * self.side)];
        for lane in 0..LANES {
            let term = near[lane] ^ far[lane].rotate_left(self.rotations[i % 4]);
            let word = &mut d[i][lane];
            *word = if ENCRYPT { word.wrapping_sub(term) } else { word.wrapping_add(term) };
        }
    }
}
