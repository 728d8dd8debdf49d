//! `benchmark`: how fast each cipher runs here, in memory.

mod timing;

use sectorlock_container::volume::{CipherSpec, Integrity};
use sectorlock_modes::xts::Kernel;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::json;
use crate::progress::with_spinner;
use crate::terminal::print_table;
use crate::units::{parse_key_bits, parse_sector_size};

const BLOCK_CIPHERS: [&str; 4] = ["aes", "twofish", "serpent", "camellia"];
/// With the size of the whole key in bits.
const NARROW_MODES: [(&str, usize); 4] =
    [("xts-plain64", 256), ("xts-plain64", 512), ("cbc-essiv:sha256", 256), ("lrw-benbi", 384)];
const WIDE: [&str; 3] =
    ["aes-hctr2-plain64", "xchacha12,aes-adiantum-plain64", "xchacha20,aes-adiantum-plain64"];
const AUTHENTICATED: [(&str, Integrity); 7] = [
    ("aes-xts-plain64", Integrity::HmacSha256),
    ("aes-xts-plain64", Integrity::HmacSha512),
    ("aes-xts-random", Integrity::HmacSha256),
    ("aes-xts-random", Integrity::HmacSha512),
    ("aes-gcm-random", Integrity::Aead),
    ("chacha20-random", Integrity::Poly1305),
    ("aegis128-random", Integrity::Aead),
];

/// Measure each cipher that a container can use, in memory
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  sectorlock benchmark
  sectorlock benchmark --cipher aes-xts-plain64 --sector-size 512 --threads 2
  sectorlock benchmark --integrity hmac-sha256")]
pub(crate) struct Benchmark {
    /// Measure only this cipher, as cryptsetup spells it
    #[arg(long, short)]
    cipher: Option<CipherSpec>,

    /// Measure only ciphers with this kind of tag: hmac-sha256, hmac-sha512, aead or poly1305
    #[arg(long, short = 'I', value_name = "ALGORITHM")]
    integrity: Option<Integrity>,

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

/// What one row measures.
struct Subject {
    cipher: CipherSpec,
    /// As `--key-size` has it: without the key of an HMAC.
    key_bits: usize,
    integrity: Option<Integrity>,
}

impl Subject {
    /// The XTS-AES kernel that this processor runs, or `generic` for any other cipher.
    fn backend(&self) -> String {
        let kernel = Kernel::available().next();
        let kernel = kernel.filter(|_| self.cipher.to_string().starts_with("aes-xts-"));
        kernel.map_or("generic".to_owned(), |kernel| kernel.to_string())
    }
}

impl Benchmark {
    pub(crate) fn run(self) -> Result<()> {
        let subjects = self.subjects()?;
        let measure = |subject| timing::measure(subject, self.sector_size, self.threads);
        let speeds: Result<Vec<_>> =
            with_spinner("measuring", || subjects.iter().map(measure).collect());
        let rows = subjects.iter().zip(speeds?);
        if self.json {
            return json::print(&rows.map(|row| self.to_json(row)).collect());
        }
        let header = [
            "Cipher",
            "Integrity",
            "Key bits",
            "Algorithm",
            "Encrypt MiB/s",
            "Decrypt MiB/s",
            "Backend",
        ];
        print_table(&header, &rows.map(to_row).collect::<Vec<_>>())
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        let mut usual = usual_subjects()?;
        if let Some(cipher) = &self.cipher {
            // A cipher that cannot do without tags gets its usual ones.
            let listed = usual.iter().find(|subject| subject.cipher == *cipher);
            let integrity = self.integrity.or(listed.and_then(|subject| subject.integrity));
            let key_bits = self.key_size.unwrap_or(cipher.default_key_bits());
            return Ok(vec![Subject { cipher: cipher.clone(), key_bits, integrity }]);
        }
        usual.retain(|subject| self.integrity.is_none_or(|it| subject.integrity == Some(it)));
        if usual.is_empty() {
            return Err(Failure::usage("none of the usual ciphers has that integrity")
                .hint("try --integrity hmac-sha256, or name the cipher with --cipher"));
        }
        usual.retain(|subject| self.key_size.is_none_or(|bits| subject.key_bits == bits));
        if usual.is_empty() {
            return Err(Failure::usage("none of the usual ciphers has a key of that size")
                .hint("try --key-size 256 or 512, or name the cipher with --cipher"));
        }
        Ok(usual)
    }

    fn to_json(&self, (subject, [encrypt, decrypt]): (&Subject, [u64; 2])) -> Value {
        let mut row = json!({
            "cipher": subject.cipher.to_string(),
            "key_size": subject.key_bits,
            "sector_size": self.sector_size,
            "threads": self.threads,
            "backend": subject.backend(),
            "encrypt_bytes_per_s": encrypt,
            "decrypt_bytes_per_s": decrypt,
        });
        if let Some(integrity) = subject.integrity {
            row["integrity"] = integrity.name().into();
        }
        row
    }
}

/// Those with no tags come first.
fn usual_subjects() -> Result<Vec<Subject>> {
    let narrow = BLOCK_CIPHERS
        .iter()
        .flat_map(|cipher| NARROW_MODES.map(|(mode, bits)| (format!("{cipher}-{mode}"), bits)));
    let mut subjects = Vec::new();
    for (name, key_bits) in narrow.chain(WIDE.map(|name| (name.to_owned(), 256))) {
        subjects.push(Subject { cipher: name.parse()?, key_bits, integrity: None });
    }
    for (name, integrity) in AUTHENTICATED {
        let cipher: CipherSpec = name.parse()?;
        let key_bits = cipher.default_key_bits();
        subjects.push(Subject { cipher, key_bits, integrity: Some(integrity) });
    }
    Ok(subjects)
}

fn to_row((subject, [encrypt, decrypt]): (&Subject, [u64; 2])) -> Vec<String> {
    let speed = |bytes_per_s: u64| format!("{:>13.1}", bytes_per_s as f64 / f64::from(1 << 20));
    vec![
        subject.cipher.to_string(),
        subject.integrity.map_or("-", Integrity::name).to_owned(),
        format!("{:>8}", subject.key_bits),
        subject.cipher.describe(subject.key_bits),
        speed(encrypt),
        speed(decrypt),
        subject.backend(),
    ]
}
