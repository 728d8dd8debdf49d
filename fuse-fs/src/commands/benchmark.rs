//! `benchmark`: how fast each cipher runs here, in memory.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use sectorlock_container::volume::{self, CipherSpec, SectorCrypt, VolumeKey};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::json;
use crate::progress::with_spinner;
use crate::terminal::print_table;
use crate::units::{parse_key_bits, parse_sector_size};

/// What each thread works on: small enough to stay in its cache.
const BUFFER: usize = 256 << 10;
/// The best of several short rounds is the figure least disturbed by other programs.
const ROUND: Duration = Duration::from_millis(20);
const ALL_ROUNDS: Duration = Duration::from_millis(80);

/// Measure each cipher that a container can use, in memory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock benchmark
  sectorlock benchmark --cipher aes-xts-plain64 --sector-size 512 --threads 2")]
pub(crate) struct Benchmark {
    /// Measure only this cipher, as cryptsetup spells it
    #[arg(long, short)]
    cipher: Option<CipherSpec>,

    /// Measure only keys of this size
    #[arg(long, short = 's', value_name = "BITS", value_parser = parse_key_bits)]
    key_size: Option<usize>,

    /// The size of a sector
    #[arg(long, value_name = "BYTES", default_value = "4096", value_parser = parse_sector_size)]
    sector_size: usize,

    /// Run this many threads at once, and add up their speeds
    #[arg(long, value_name = "NUMBER", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Measurement {
    cipher: CipherSpec,
    key_bits: usize,
    encrypt_bytes_per_s: u64,
    decrypt_bytes_per_s: u64,
}

type Direction = fn(&SectorCrypt, u64, &mut [u8]) -> volume::Result<()>;

impl Benchmark {
    pub(crate) fn run(self) -> Result<()> {
        let ciphers = self.ciphers()?;
        let measured: Result<Vec<_>> = with_spinner("measuring", || {
            ciphers.into_iter().map(|(cipher, key_bits)| self.measure(cipher, key_bits)).collect()
        });
        if self.json {
            return json::print(&measured?.iter().map(|one| self.to_json(one)).collect());
        }
        let header =
            ["Cipher", "Key bits", "Algorithm", "Encrypt MiB/s", "Decrypt MiB/s", "Backend"];
        print_table(&header, &measured?.iter().map(to_row).collect::<Vec<_>>())
    }

    fn ciphers(&self) -> Result<Vec<(CipherSpec, usize)>> {
        if let Some(cipher) = &self.cipher {
            return Ok(vec![(cipher.clone(), self.key_size.unwrap_or(cipher.default_key_bits()))]);
        }
        let mut ciphers = CipherSpec::common();
        ciphers.retain(|(_, bits)| self.key_size.is_none_or(|wanted| wanted == *bits));
        if ciphers.is_empty() {
            return Err(Failure::usage("none of the usual ciphers has a key of that size")
                .hint("try --key-size 256 or 512, or name the cipher with --cipher"));
        }
        Ok(ciphers)
    }

    fn measure(&self, cipher: CipherSpec, key_bits: usize) -> Result<Measurement> {
        let crypt = SectorCrypt::new(&cipher, &VolumeKey::random(key_bits / 8)?, self.sector_size)?;
        let best = |direction| {
            let (start, mut best) = (Instant::now(), 0);
            while best == 0 || start.elapsed() < ALL_ROUNDS {
                best = self.round(&crypt, direction)?.max(best);
            }
            Ok::<_, Failure>(best)
        };
        Ok(Measurement {
            cipher,
            key_bits,
            encrypt_bytes_per_s: best(SectorCrypt::encrypt)?,
            decrypt_bytes_per_s: best(SectorCrypt::decrypt)?,
        })
    }

    /// All threads' bytes over one clock, so that threads that take turns do not count twice.
    fn round(&self, crypt: &SectorCrypt, direction: Direction) -> Result<u64> {
        let mut buffers = vec![vec![1; BUFFER]; self.threads.into()];
        let start = Instant::now();
        let work = |buffer: &mut [u8]| {
            let mut bytes = 0;
            while bytes == 0 || start.elapsed() < ROUND {
                direction(crypt, 0, black_box(&mut *buffer))?;
                bytes += BUFFER;
            }
            Ok::<_, Failure>(bytes)
        };
        let bytes = thread::scope(|scope| {
            let (own, others) = buffers.split_at_mut(1);
            let spawned = others
                .iter_mut()
                .map(|buffer| thread::Builder::new().spawn_scoped(scope, || work(buffer)));
            let threads = spawned.collect::<Result<Vec<_>, _>>()?;
            threads.into_iter().try_fold(work(&mut own[0])?, |sum, thread| {
                let bytes = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                bytes.map(|bytes| sum + bytes)
            })
        })?;
        Ok((bytes as f64 / start.elapsed().as_secs_f64()) as u64)
    }

    fn to_json(&self, measurement: &Measurement) -> Value {
        json!({
            "cipher": measurement.cipher.to_string(),
            "key_size": measurement.key_bits,
            "sector_size": self.sector_size,
            "threads": self.threads,
            "backend": measurement.cipher.backend(),
            "encrypt_bytes_per_s": measurement.encrypt_bytes_per_s,
            "decrypt_bytes_per_s": measurement.decrypt_bytes_per_s,
        })
    }
}

fn to_row(measurement: &Measurement) -> Vec<String> {
    let speed = |bytes_per_s: u64| format!("{:>13.1}", bytes_per_s as f64 / f64::from(1 << 20));
    vec![
        measurement.cipher.to_string(),
        format!("{:>8}", measurement.key_bits),
        measurement.cipher.describe(measurement.key_bits),
        speed(measurement.encrypt_bytes_per_s),
        speed(measurement.decrypt_bytes_per_s),
        measurement.cipher.backend(),
    ]
}
