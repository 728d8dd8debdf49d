//! What the fuzz targets share.

#[cfg(feature = "parsers")]
pub mod filesystem;
mod input;
#[cfg(feature = "parsers")]
pub mod luks;
#[cfg(feature = "parsers")]
pub mod luks2;
mod sectors;

use std::path::Path;
use std::{env, fs, process};

pub use input::{Choices, Input};
pub use libfuzzer_sys;
pub use sectors::{Order, exercise, read_sector};

/// Runs one input, and gives `Some` if it opened, so that the code behind the parser ran.
pub type Run = fn(&[u8]) -> Option<()>;

/// Makes a fuzz target of a [`Run`] and of a function that gives its seeds.
#[macro_export]
macro_rules! target {
    ($run:expr, $seeds:expr) => {
        $crate::libfuzzer_sys::fuzz_target!(init: $crate::write_seeds($run, $seeds), |input: &[u8]| {
            $run(input);
        });
    };
}

/// If `SECTORLOCK_SEEDS` names a directory, checks that each seed opens, puts it there, and exits.
pub fn write_seeds(run: Run, seeds: fn() -> Vec<Vec<u8>>) {
    let Some(directory) = env::var_os("SECTORLOCK_SEEDS") else { return };
    fs::create_dir_all(&directory).unwrap();
    for (index, seed) in seeds().iter().enumerate() {
        fs::write(Path::new(&directory).join(format!("seed-{index}")), seed).unwrap();
        assert!(run(seed).is_some(), "seed {index} does not open");
    }
    process::exit(0);
}

/// Bytes that are neither zeros nor repeated, for keys and salts.
pub fn pattern(first: u8, length: usize) -> Vec<u8> {
    (0..length).map(|index| first.wrapping_add((index * 7 + index / 256) as u8)).collect()
}

/// `length` bytes with a signature at the start, and numbers given as offset, width and value.
pub fn structure(length: usize, signature: &[u8], numbers: &[(usize, usize, u64)]) -> Vec<u8> {
    let mut bytes = signature.to_vec();
    bytes.resize(length, 0);
    for &(offset, width, value) in numbers {
        bytes[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    bytes
}
