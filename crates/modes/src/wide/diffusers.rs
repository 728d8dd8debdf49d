//! Elephant's two unkeyed diffusers (Ferguson, "AES-CBC + Elephant diffuser", 2006).

use crate::Direction;

/// A diffuser is serial within a sector, so this many sectors go through side by side.
const LANES: usize = 8;
type Words = [u32; LANES];

const ROTATIONS_A: [u32; 4] = [9, 0, 13, 0];
const ROTATIONS_B: [u32; 4] = [0, 10, 0, 25];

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
            self.diffuse(direction, d);
            for (lane, unit) in units.chunks_exact_mut(size).enumerate().take(LANES) {
                for (words, bytes) in d.iter().zip(unit.as_chunks_mut().0) {
                    *bytes = words[lane].to_le_bytes();
                }
            }
        }
    }

    fn diffuse(self, direction: Direction, d: &mut [Words]) {
        let n = d.len();
        let (a, b) = ([n - 2, n - 5], [2, 5]);
        match direction {
            Direction::Encrypt => {
                (0..self.a).for_each(|_| encrypt_cycle(d, a, ROTATIONS_A));
                (0..self.b).for_each(|_| encrypt_cycle(d, b, ROTATIONS_B));
            }
            Direction::Decrypt => {
                (0..self.b).for_each(|_| decrypt_cycle(d, b, ROTATIONS_B));
                (0..self.a).for_each(|_| decrypt_cycle(d, a, ROTATIONS_A));
            }
        }
    }
}

// Both cycles take four steps at a time, which makes each rotation a constant.
#[inline(always)]
fn encrypt_cycle(d: &mut [Words], offsets: [usize; 2], rotations: [u32; 4]) {
    for quad in (0..d.len() / 4).rev() {
        for k in (0..4).rev() {
            step(d, 4 * quad + k, offsets, rotations[k], u32::wrapping_sub);
        }
    }
}

#[inline(always)]
fn decrypt_cycle(d: &mut [Words], offsets: [usize; 2], rotations: [u32; 4]) {
    for quad in 0..d.len() / 4 {
        for (k, rotation) in rotations.into_iter().enumerate() {
            step(d, 4 * quad + k, offsets, rotation, u32::wrapping_add);
        }
    }
}

/// `d[i] = d[i] ± (d[i + near] ⊕ (d[i + far] <<< rotation))`, with indexes modulo the length.
#[inline(always)]
fn step(
    d: &mut [Words],
    i: usize,
    [near, far]: [usize; 2],
    rotation: u32,
    combine: impl Fn(u32, u32) -> u32,
) {
    let at = |index: usize| d[if index < d.len() { index } else { index - d.len() }];
    let (near, far, mut words) = (at(i + near), at(i + far), d[i]);
    for lane in 0..LANES {
        words[lane] = combine(words[lane], near[lane] ^ far[lane].rotate_left(rotation));
    }
    d[i] = words;
}
