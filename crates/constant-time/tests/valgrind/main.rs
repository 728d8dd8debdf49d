//! Keys and data are marked as undefined, so valgrind reports any branch or address that depends
//! on them. That covers key expansion and both directions. Valgrind cannot run VAES, so those
//! kernels are covered only in the source that they share with AES-NI.
//!
//! Only a release build is tested, because a debug build's overflow checks are branches.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod memcheck;
mod modes;

use std::hint::black_box;

use memcheck::{errors_in, is_all_secret, mark_secret, under_valgrind};
use modes::Boxed;
use sectorlock_modes::xts::{Kernel, XtsAes};
use sectorlock_modes::{Direction, Result, Run, SectorCipher, Tweaks, UnitSizes};

/// Lone units and runs, with and without a partial block or batch.
const SHAPES: [(usize, usize); 9] =
    [(16, 67), (31, 1), (80, 3), (512, 1), (512, 9), (520, 1), (520, 65), (1100, 2), (4096, 2)];

fn secret(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter((0..length).map(|i| (i * 167 % 251) as u8));
    mark_secret(&mut bytes);
    bytes
}

/// How many branches and addresses depend on a secret while a mode is keyed, used and dropped.
fn leaks(keying: impl Fn(&[u8]) -> Boxed) -> usize {
    errors_in(|| {
        let mode = keying(&secret(128));
        let shapes = SHAPES.into_iter().filter(|&(size, _)| mode.unit_sizes().check(size).is_ok());
        assert!(shapes.clone().count() >= 2);
        for (size, units) in shapes {
            for direction in [Direction::Encrypt, Direction::Decrypt] {
                let (mut input, tweaks) = (secret(size * units), Tweaks::counter(7));
                let mut output = vec![0; input.len()];
                mode.process(direction, Run::between(&input, &mut output, size, tweaks).unwrap())
                    .unwrap();
                mode.process(direction, Run::in_place(&mut input, size, tweaks).unwrap()).unwrap();
                assert!(is_all_secret(&output) && is_all_secret(&input), "valgrind lost track");
            }
        }
    })
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn no_xts_kernel_leaks() {
    under_valgrind(|| {
        assert!(Kernel::AesNi.is_available() || !is_x86_feature_detected!("aes"));
        for kernel in Kernel::available() {
            let builder = XtsAes::builder().with_kernel(kernel).with_equal_halves(true);
            for length in [32, 48, 64] {
                let found = leaks(|key| Box::new(builder.build(&key[..length]).unwrap()));
                assert_eq!(found, 0, "{kernel}, with a key of {length} bytes");
            }
        }
    });
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn no_mode_leaks() {
    under_valgrind(|| {
        let leaking = modes::ALL.iter().filter(|(_, keying)| leaks(keying) > 0);
        assert_eq!(Vec::from_iter(leaking.map(|(name, _)| *name)), [""; 0]);
    });
}

/// XTS, and then a use of a byte that it computed from the key alone.
struct Planted(XtsAes, fn(u8));

impl SectorCipher for Planted {
    fn unit_sizes(&self) -> UnitSizes {
        self.0.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let mut block = [0; 16];
        self.0.encrypt(&mut block, 16, Tweaks::counter(0))?;
        self.1(block[0]);
        self.0.process(direction, run)
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn a_planted_branch_or_table_is_caught() {
    under_valgrind(|| {
        let leaks_with = |using| leaks(|key| Box::new(Planted(modes::xts(key), using)));
        let arithmetic: fn(u8) = |byte| _ = black_box(byte ^ 0x87);
        let branch: fn(u8) = |byte| {
            if byte >= 0x80 {
                black_box(0x87);
            }
        };
        let table: fn(u8) = |byte| _ = black_box(black_box(&[0_u8; 256])[usize::from(byte)]);
        assert_eq!(leaks_with(arithmetic), 0);
        assert_ne!(leaks_with(branch), 0);
        assert_ne!(leaks_with(table), 0);
    });
}
