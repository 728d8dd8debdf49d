//! Unlocking, beside `cryptsetup open --test-passphrase` on the same header, in alternate rounds.
//!
//! Arguments narrow it to the cases whose names contain one of them.
#![forbid(unsafe_code)]

use sectorlock_volume::{NewVeraCrypt, NewVolume, TrueCryptOptions};
use std::fs::{self, File};
use std::time::{Duration, Instant};

use sectorlock_block::FileDevice;
use sectorlock_testkit::{run, tool};
use sectorlock_volume::{Credential, OpenOptions, Volume};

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
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    for (_, flags) in CASES.into_iter().filter(|(name, _)| is_wanted(name)) {
        File::create(&disk).unwrap().set_len(32 << 20).unwrap();
        cryptsetup(&format!("luksFormat -q {flags} disk key"));
        let open =
            || Volume::open(FileDevice::open_read_only(&disk).unwrap(), "correct horse").unwrap();
        let kdf = open().info().key_slots.remove(0).kdf;
        compare(&kdf.to_string(), open, || {
            cryptsetup("open --test-passphrase disk --key-file key")
        });
    }
    if is_wanted("veracrypt") {
        File::create(&disk).unwrap().set_len(1 << 20).unwrap();
        let device = || FileDevice::open(&disk).unwrap();
        NewVolume::from(NewVeraCrypt::new(0)).create(device(), &"correct horse".into()).unwrap();
        let passphrase = Credential::Passphrase("correct horse".into());
        let open =
            || OpenOptions::of(TrueCryptOptions::veracrypt(0)).open(device(), &passphrase).unwrap();
        compare("veracrypt", open, || {
            let typed = File::open(folder.path().join("key")).unwrap();
            run(tool("cryptsetup")
                .unwrap()
                .args(["tcryptDump", "--veracrypt-pim", "485"])
                .arg(&disk)
                .stdin(typed))
        });
    }
}

fn compare(name: &str, open: impl Fn() -> Volume, cryptsetup: impl Fn() -> String) {
    let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
    for _ in 0..ROUNDS {
        theirs = theirs.min(time(&cryptsetup));
        ours = ours.min(time(&open));
    }
    let ratio = ours.div_duration_f64(theirs);
    println!("{name}: {ours:.2?}, cryptsetup {theirs:.2?}, ratio {ratio:.2}");
}
