//! XTS-AES on a CPU's own AES instructions.
//!
//! The kernel avoids closures and iterator adaptors around vector operations: one that was not
//! inlined would be compiled without the CPU's features.
#![allow(clippy::needless_range_loop)]

#[cfg_attr(target_arch = "x86_64", path = "x86/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "armv8.rs")]
mod cpu;
mod integer_masks;
mod kernel;
mod rounds;
mod schedule;
mod simd;
mod stealing;
mod vector_masks;

pub(super) use cpu::avoids_512_bits;
use schedule::Schedule;

use super::{Kernel, UNIT_SIZES};
use crate::{Direction, Result, Run};

/// One kernel, compiled for instructions that this CPU is known to have.
#[derive(Clone, Copy)]
struct Entry {
    encrypt: fn(&Schedule, Run<'_>),
    decrypt: fn(&Schedule, Run<'_>),
}

/// Compiles the kernel for `$features`, and gives its [`Entry`] if `$detector` finds them.
macro_rules! entry {
    ($detector:ident, $features:literal, $simd:expr, $vectors:literal) => {{
        use super::{Run, Schedule, kernel};

        #[target_feature(enable = $features)]
        fn compiled<const DECRYPT: bool>(schedule: &Schedule, run: Run<'_>) {
            kernel::process::<_, $vectors, DECRYPT>($simd, schedule, run);
        }

        fn detected<const DECRYPT: bool>(schedule: &Schedule, run: Run<'_>) {
            // SAFETY: this function leaves the block only once the features have been found.
            unsafe { compiled::<DECRYPT>(schedule, run) }
        }

        $detector::get().then_some(Entry { encrypt: detected::<false>, decrypt: detected::<true> })
    }};
}
use entry;

/// A key, and the kernel that uses it.
#[derive(Clone)]
pub(super) struct Fused {
    schedule: Schedule,
    entry: Entry,
}

impl Fused {
    /// Takes a key of 32, 48 or 64 bytes. Gives `None` if the CPU lacks the instructions.
    pub(super) fn new(kernel: Kernel, key: &[u8]) -> Option<Self> {
        let (data_key, tweak_key) = key.split_at(key.len() / 2);
        cpu::detect(kernel)
            .map(|entry| Self { schedule: Schedule::new(data_key, tweak_key), entry })
    }

    #[inline]
    pub(super) fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        UNIT_SIZES.check(run.unit_size())?;
        match direction {
            Direction::Encrypt => (self.entry.encrypt)(&self.schedule, run),
            Direction::Decrypt => (self.entry.decrypt)(&self.schedule, run),
        }
        Ok(())
    }
}
