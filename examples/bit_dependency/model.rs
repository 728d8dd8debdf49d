//! The paper's dependency matrix (section 6.3), which counts addition as XOR.

pub(crate) const BITS: usize = 4096;
const WORDS: usize = BITS / 32;
const BLOCK_BITS: usize = 128;

/// The layer after the diffusers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer {
    Cbc,
    Scc,
}

/// The order in which a diffuser's cycle visits the words. Encryption goes down.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Up,
    Down,
}

struct Diffuser {
    /// How far ahead the plain and the rotated word are.
    offsets: [usize; 2],
    rotations: [usize; 4],
}

const A: Diffuser = Diffuser { offsets: [WORDS - 2, WORDS - 5], rotations: [9, 0, 13, 0] };
const B: Diffuser = Diffuser { offsets: [2, 5], rotations: [0, 10, 0, 25] };

/// A set of input bits.
type Inputs = [u64; BITS / 64];

fn union(a: Inputs, b: &Inputs) -> Inputs {
    std::array::from_fn(|i| a[i] | b[i])
}

/// For each bit of the sector, the input bits that it depends on.
struct Matrix(Vec<Inputs>);

impl Matrix {
    fn identity() -> Self {
        Self(
            (0..BITS)
                .map(|bit| std::array::from_fn(|i| u64::from(i == bit / 64) << (bit % 64)))
                .collect(),
        )
    }

    fn diffuse(&mut self, diffuser: &Diffuser, cycles: u8, order: Order) {
        for step in (0..cycles).flat_map(|_| 0..WORDS) {
            let i = if order == Order::Up { step } else { WORDS - 1 - step };
            let [plain, rotated] = diffuser.offsets.map(|offset| (i + offset) % WORDS * 32);
            for bit in 0..32 {
                let before_rotation = (bit + 32 - diffuser.rotations[i % 4]) % 32;
                let term = union(self.0[plain + bit], &self.0[rotated + before_rotation]);
                self.0[32 * i + bit] = union(term, &self.0[32 * i + bit]);
            }
        }
    }

    fn block(&self, start: usize) -> Inputs {
        self.0[start..][..BLOCK_BITS].iter().fold([0; _], union)
    }

    /// In CBC and SCC alike, a ciphertext block depends on all the plaintext up to its end.
    fn encrypt(&mut self) {
        let mut so_far = [0; _];
        for start in (0..BITS).step_by(BLOCK_BITS) {
            so_far = union(so_far, &self.block(start));
            self.0[start..][..BLOCK_BITS].fill(so_far);
        }
    }

    /// A plaintext bit depends on its own block, and on one bit (CBC) or all (SCC) of the previous.
    fn decrypt(&mut self, layer: Layer) {
        for start in (0..BITS).step_by(BLOCK_BITS).rev() {
            let mut whole = self.block(start);
            if start > 0 && layer == Layer::Scc {
                whole = union(whole, &self.block(start - BLOCK_BITS));
            }
            for bit in start..start + BLOCK_BITS {
                let above = bit.checked_sub(BLOCK_BITS);
                self.0[bit] = above.map_or(whole, |above| union(whole, &self.0[above]));
            }
        }
    }

    fn density(&self) -> f64 {
        let ones: u32 = self.0.as_flattened().iter().map(|word| word.count_ones()).sum();
        f64::from(ones) / (BITS * BITS) as f64
    }
}

/// BD-Encryption's result, which passes at 1.
pub(crate) fn encryption([a, b]: [u8; 2]) -> f64 {
    let mut matrix = Matrix::identity();
    matrix.diffuse(&A, a, Order::Down);
    matrix.diffuse(&B, b, Order::Down);
    matrix.encrypt();
    matrix.density()
}

/// BD-Decryption's result, which passes at 1. Only [`Order::Up`] undoes the diffusers.
pub(crate) fn decryption(layer: Layer, [a, b]: [u8; 2], order: Order) -> f64 {
    let mut matrix = Matrix::identity();
    matrix.decrypt(layer);
    matrix.diffuse(&B, b, order);
    matrix.diffuse(&A, a, order);
    matrix.density()
}

/// The cycles of A and B, fewest in total, that pass both tests.
pub(crate) fn least_cycles(layer: Layer, order: Order) -> [u8; 2] {
    let mut by_total = (0..=16).flat_map(|total| (0..=total).map(move |a| [a, total - a]));
    let passes =
        |&cycles: &[u8; 2]| encryption(cycles) == 1.0 && decryption(layer, cycles, order) == 1.0;
    by_total.find(passes).expect("sixteen cycles are plenty")
}
