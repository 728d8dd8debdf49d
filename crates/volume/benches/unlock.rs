//! Unlocking, beside `cryptsetup open --test-passphrase` on the same header, in alternate rounds.
//!
//! Arguments narrow it to the cases whose names contain one of them.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use sectorlock_block::FileDevice;
use sectorlock_testkit::{run, tool};
use sectorlock_volume::Volume;

const ROUNDS: usize = 3;

/// cryptsetup makes each header, with the costs that it would choose for these flags.
const CASES: [(&str, &str); 6] = [
    ("argon2id", "--pbkdf argon2id"),
    ("pbkdf2-sha256", "--pbkdf pbkdf2 --iter-time 500"),
    ("pbkdf2-sha512", "--pbkdf pbkdf2 --iter-time 500 --hash sha512"),
    ("pbkdf2-sha1", "--type luks1 --iter-time 500 --hash sha1"),
    ("pbkdf2-ripemd160", "--type luks1 --iter-time 500 --hash ripemd160"),
    ("pbkdf2-whirlpool", "--type luks1 --iter-time 500 --hash whirlpool"),
];

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn main() {
    if tool("cryptsetup").is_none() {
        return;
    }
    let filters = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let folder = tempfile::tempdir().unwrap();
    let disk = folder.path().join("disk");
    fs::write(folder.path().join("key"), "correct horse").unwrap();
    let cryptsetup = |arguments: &str| {
        run(tool("cryptsetup").unwrap().current_dir(&folder).args(arguments.split(' ')))
    };
    for (name, flags) in CASES {
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
            continue;
        }
        File::create(&disk).unwrap().set_len(32 << 20).unwrap();
        cryptsetup(&format!("luksFormat -q {flags} disk key"));
        let open = || {
            let device = FileDevice::new(File::open(&disk).unwrap()).unwrap();
            Volume::open(device, "correct horse").unwrap()
        };
        let kdf = open().info().key_slots.remove(0).kdf;
        let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
        for _ in 0..ROUNDS {
            theirs = theirs.min(time(|| cryptsetup("open --test-passphrase disk --key-file key")));
            ours = ours.min(time(open));
        }
        let ratio = ours.div_duration_f64(theirs);
        println!("{kdf}: {ours:.2?}, cryptsetup {theirs:.2?}, ratio {ratio:.2}");
    }
}
