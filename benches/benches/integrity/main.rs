//! The experiments of Brož, Patočka and Matyáš on each construction, beside plain XTS.
//!
//! Linear reads and writes of 4 KiB, and fio's mixed load. Each row is a volume in a file under
//! `$SECTORLOCK_BENCH_DIR`, or else under `/dev/shm`. The argument `small` chooses 512-byte sectors,
//! and `quick` makes one short round.
#![forbid(unsafe_code)]

mod fio;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sectorlock_benches::{asked_for, cpu_name, heading};
use sectorlock_block::{BlockDevice, FileDevice};
use sectorlock_integrity::{
    self as integrity, Aead, AeadAlgorithm, FormatOptions, Iv, SectorAuthenticator,
};
use sectorlock_volume::{CreateOptions, Integrity, KdfOptions, NewIntegrity, NewVolume};

/// Large enough for the journal that a container of 1 GiB has.
const DEVICE_SIZE: u64 = 256 << 20;

type Device = Arc<dyn BlockDevice>;
type Make = Box<dyn Fn(Arc<FileDevice>, bool) -> Device>;

fn constructions(sector_size: usize) -> Vec<(&'static str, Make)> {
    let base =
        || CreateOptions::new().with_kdf(KdfOptions::minimal()).with_sector_size(sector_size);
    let luks = |cipher: &str, integrity| {
        base().with_cipher(cipher.parse().unwrap()).with_integrity(integrity)
    };
    let volume = |options: CreateOptions| -> Make {
        Box::new(move |file, journal| {
            Arc::new(
                options.clone().with_journal(journal).create(file, &"benchmark".into()).unwrap(),
            )
        })
    };
    let standalone = |integrity| -> Make {
        let options = NewIntegrity::new().with_integrity(integrity).with_sector_size(sector_size);
        Box::new(move |file, journal| {
            let new = NewVolume::from(options.clone().with_journal(journal));
            Arc::new(new.create(file, &"benchmark".into()).unwrap())
        })
    };
    let siv = move |file: Arc<FileDevice>, journal| -> Device {
        let siv = Aead::new(AeadAlgorithm::AesGcmSiv, &[7; 32], Iv::Random).unwrap();
        let layout = FormatOptions::new(siv.tag_size()).with_sector_size(sector_size);
        let layout = layout.plan(file.size()).unwrap();
        layout.format(&file, &siv, &mut |_, _| {}).unwrap();
        Arc::new(
            integrity::OpenOptions::new().with_journal(journal).open(file, &layout, siv).unwrap(),
        )
    };
    vec![
        ("XTS alone", volume(base())),
        ("CRC32C alone", standalone(Integrity::Crc32c)),
        ("HMAC-SHA256 alone", standalone(Integrity::HmacSha256)),
        ("XTS, HMAC-SHA256", volume(luks("aes-xts-plain64", Integrity::HmacSha256))),
        ("XTS random, HMAC-SHA256", volume(luks("aes-xts-random", Integrity::HmacSha256))),
        ("XTS, HMAC-SHA512", volume(luks("aes-xts-plain64", Integrity::HmacSha512))),
        ("XTS random, HMAC-SHA512", volume(luks("aes-xts-random", Integrity::HmacSha512))),
        ("AES-GCM", volume(luks("aes-gcm-random", Integrity::Aead))),
        ("AES-GCM-SIV", Box::new(siv)),
        ("ChaCha20-Poly1305", volume(luks("chacha20-random", Integrity::Poly1305))),
        ("AEGIS-128", volume(luks("aegis128-random", Integrity::Aead))),
    ]
}

/// MiB/s over the first `span` bytes.
fn linear(device: &dyn BlockDevice, span: u64, write: bool) -> f64 {
    let (start, mut page) = (Instant::now(), [0x5a; 4096]);
    for offset in (0..span).step_by(page.len()) {
        if write { device.write_at(offset, &page) } else { device.read_at(offset, &mut page) }
            .unwrap();
    }
    device.flush().unwrap();
    span as f64 / f64::from(1 << 20) / start.elapsed().as_secs_f64()
}

fn main() {
    let sector_size = if asked_for("small") { 512 } else { 4096 };
    let (rounds, span, time) = match asked_for("quick") {
        true => (1, 32 << 20, Duration::from_millis(100)),
        false => (3, 128 << 20, Duration::from_millis(700)),
    };
    let obstacle = fio::obstacle().inspect(|reason| println!("SKIPPED: the mixed load: {reason}"));
    let folder = std::env::var_os("SECTORLOCK_BENCH_DIR").unwrap_or("/dev/shm".into());
    let file = tempfile::tempfile_in(Path::new(&folder)).expect("a folder to write in");
    file.set_len(DEVICE_SIZE).unwrap();
    let file = Arc::new(FileDevice::new(file).unwrap());

    // The best linear read, then the best write and mix with the journal and without.
    let constructions = constructions(sector_size);
    let mut rows = vec![[0f64; 5]; constructions.len()];
    for _ in 0..rounds {
        for ((_, make), row) in constructions.iter().zip(&mut rows) {
            for (column, journal) in [(1, true), (2, false)] {
                let device = make(file.clone(), journal);
                row[column] = row[column].max(linear(&*device, span, true));
                row[0] = row[0].max(linear(&*device, span, false));
                if obstacle.is_none() {
                    row[column + 2] = row[column + 2].max(fio::mixed(device, span, time) / 1e3);
                }
            }
        }
    }

    let columns = ["", "Read", "Write", "Write, no journal", "Mix", "Mix, no journal"];
    let figures = if obstacle.is_none() { 5 } else { 3 };
    heading(
        &format!("{}, {sector_size}-byte sectors: MiB/s and 1,000 requests/s", cpu_name()),
        &columns[..=figures],
    );
    for ((name, _), row) in constructions.iter().zip(&rows) {
        let cell = |(own, xts): (&f64, f64)| format!("{own:.0} ({:.2})", own / xts);
        let cells = row[..figures].iter().zip(rows[0]).map(cell);
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }
}
