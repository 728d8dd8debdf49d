//! Authenticated sectors, Twofish and Serpent beside OpenSSL and libgcrypt, on one core.
//!
//! It runs only by name: `cargo bench --bench ciphers`.
#![forbid(unsafe_code)]

use std::ffi::CStr;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use sectorlock_benches::peers::{self, libgcrypt_version, openssl_version};
use sectorlock_benches::{Buffer, Entrant, Job, cpu_name, heading};
use sectorlock_ciphers::{Serpent, Twofish};
use sectorlock_integrity::{
    Aead, AeadAlgorithm, EncryptThenMac, HashAlgorithm, Iv, SectorAuthenticator, Sectors,
};
use sectorlock_modes::SectorCipher;
use sectorlock_modes::xts::Xts;

const SECTOR: usize = 4096;

/// What an `IntegrityDevice` seals or opens in one call.
const RUN: usize = 256 << 10;

const TIME: Duration = Duration::from_secs(10);

/// One pass. The second buffer begins as a copy of the first, and takes the result.
type Work = Box<dyn FnMut(&[u8], &mut [u8])>;

struct Row {
    name: String,
    peer: &'static str,
    input: Buffer,
    /// Ours, and then the peer's.
    works: [Work; 2],
    /// The best pass of each.
    times: [Duration; 2],
}

impl Row {
    fn new(name: String, peer: &'static str, input: &[u8], works: [Work; 2]) -> Self {
        let mut row = Self { name, peer, input: plain(), works, times: [Duration::MAX; 2] };
        row.input.copy_from_slice(input);
        row
    }

    /// Opening destroys its input, so that is put back before each pass, outside the timing.
    fn time(&mut self, data: &mut [u8]) {
        for (work, best) in self.works.iter_mut().zip(&mut self.times) {
            // The first passes fill the caches and wake the vector units.
            for _ in 0..4 {
                data.copy_from_slice(&self.input);
                let start = Instant::now();
                work(&self.input, black_box(data));
                *best = start.elapsed().min(*best);
            }
        }
    }
}

fn plain() -> Buffer {
    Buffer::new(RUN, SECTOR)
}

fn in_place(mut entrant: Entrant) -> Work {
    Box::new(move |_, data| entrant.run(data))
}

fn output(work: &mut Work, input: &[u8]) -> Vec<u8> {
    let mut data = input.to_vec();
    work(input, &mut data);
    data
}

/// Our sealing and opening, and a sealed run with its tags.
fn authenticated(ours: impl SectorAuthenticator + 'static) -> ([Work; 2], Vec<u8>, Vec<u8>) {
    let at = Sectors::new(0, SECTOR).expect("a sector size");
    let (mut sealed, mut tags) = (vec![0; RUN], vec![0; RUN / SECTOR * ours.tag_size()]);
    ours.seal(at, &plain(), &mut sealed, &mut tags).expect("whole sectors");
    let sealer = Rc::new(ours);
    let (opener, mut new_tags, old_tags) = (sealer.clone(), tags.clone(), tags.clone());
    let seal: Work =
        Box::new(move |plain, sealed| sealer.seal(at, plain, sealed, &mut new_tags).unwrap());
    let open: Work = Box::new(move |_, data| opener.open(at, data, &old_tags).unwrap());
    ([seal, open], sealed, tags)
}

fn aead(algorithm: AeadAlgorithm, name: &str) -> Option<[Row; 2]> {
    let ([encrypt, decrypt], key) = (Job::both_directions(SECTOR), [7; 32]);
    let ours = Aead::new(algorithm, &key, Iv::Random).expect("a key that it takes");
    let ([seal, open], sealed, tags) = authenticated(ours);
    let mut peer_seal: Work = Box::new(peers::openssl_aead(name, &key, encrypt, tags.clone())?);
    let mut peer_open: Work = Box::new(peers::openssl_aead(name, &key, decrypt, tags)?);
    assert!(output(&mut peer_seal, &plain()) == sealed, "OpenSSL disagrees on {algorithm}");
    assert!(output(&mut peer_open, &sealed) == *plain(), "OpenSSL disagrees on {algorithm}");
    Some([
        Row::new(format!("{algorithm}, seal"), "OpenSSL", &plain(), [seal, peer_seal]),
        Row::new(format!("{algorithm}, open"), "OpenSSL", &sealed, [open, peer_open]),
    ])
}

fn xts_with_hmac() -> Option<[Row; 2]> {
    let xts = Job::new(SECTOR).tuned();
    let ours = EncryptThenMac::new(xts, HashAlgorithm::Sha256, &[7; 32], Iv::Plain64 { offset: 0 });
    let ([seal, open], sealed, _) = authenticated(ours.expect("an HMAC key"));
    let row = |verb, input: &[u8], ours| {
        let name = format!("XTS with HMAC-SHA256, {verb}");
        let peer = in_place(peers::openssl_sha256(SECTOR)?);
        Some(Row::new(name, "OpenSSL's bare SHA-256", input, [ours, peer]))
    };
    Some([row("seal", &plain(), seal)?, row("open", &sealed, open)?])
}

fn xts(name: &str, ours: impl SectorCipher + Clone + 'static, theirs: &CStr) -> Option<[Row; 2]> {
    let row = |verb, job: Job| {
        let mut pair = [job.in_runs(name, ours.clone()), peers::libgcrypt(theirs, job)?];
        job.assert_agreement(&mut pair);
        Some(Row::new(format!("{name}-XTS, {verb}"), "libgcrypt", &plain(), pair.map(in_place)))
    };
    let [encrypt, decrypt] = Job::both_directions(SECTOR);
    Some([row("encrypt", encrypt)?, row("decrypt", decrypt)?])
}

fn main() -> sectorlock_modes::Result<()> {
    // Asking for its version reports a library that is missing, and its rows are left out.
    let versions = Vec::from_iter([openssl_version(), libgcrypt_version()].into_iter().flatten());
    let key = Job::new(SECTOR).key();
    let pairs = [
        aead(AeadAlgorithm::AesGcm, "AES-256-GCM"),
        aead(AeadAlgorithm::ChaCha20Poly1305, "ChaCha20-Poly1305"),
        xts_with_hmac(),
        xts("Twofish", Xts::<Twofish>::new(&key)?, c"TWOFISH"),
        xts("Serpent", Xts::<Serpent>::new(&key)?, c"SERPENT256"),
    ];
    let mut rows = Vec::from_iter(pairs.into_iter().flatten().flatten());
    let (start, mut data) = (Instant::now(), plain());
    while !rows.is_empty() && start.elapsed() < TIME {
        rows.iter_mut().for_each(|row| row.time(&mut data));
    }

    println!("{}; {}.", cpu_name(), versions.join("; "));
    heading(
        &format!("256-bit keys, runs of {} sectors of {SECTOR} bytes, in GB/s", RUN / SECTOR),
        &["", "Peer", "sectorlock", "The peer", "Ratio"],
    );
    for Row { name, peer, times, .. } in rows {
        let [ours, theirs] = times.map(|time| RUN as f64 / time.as_secs_f64() / 1e9);
        println!("| {name} | {peer} | {ours:.2} | {theirs:.2} | {:.2} |", ours / theirs);
    }
    Ok(())
}
