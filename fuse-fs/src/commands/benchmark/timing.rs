//! Timing one cipher.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::volume::{
    self, CreateOptions, KdfOptions, NewVolume, SectorCrypt, VolumeKey,
};

use super::Subject;
use crate::failure::Result;

/// What each thread works on: small enough to stay in its cache.
const BUFFER: usize = 256 << 10;
/// The best of several short rounds is the figure least disturbed by other programs.
const ROUND: Duration = Duration::from_millis(20);
const ALL_ROUNDS: Duration = Duration::from_millis(80);

/// One direction of a cipher. It takes the number of the calling thread, and that thread's buffer.
type Pass<'a> = &'a (dyn Fn(u64, &mut [u8]) -> volume::Result<()> + Sync);

/// Bytes a second, encrypting and decrypting.
pub(super) fn measure(subject: &Subject, sector_size: usize, threads: u16) -> Result<[u64; 2]> {
    let both = |encrypt: Pass<'_>, decrypt: Pass<'_>| {
        Ok([best_round(encrypt, threads)?, best_round(decrypt, threads)?])
    };
    let Some(integrity) = subject.integrity else {
        let key = VolumeKey::random(subject.key_bits / 8)?;
        let crypt = SectorCrypt::new(&subject.cipher, &key, sector_size)?;
        return both(&|_, data| crypt.encrypt(0, data), &|_, data| crypt.decrypt(0, data));
    };
    // Only data with good tags decrypts, so each thread has its own part of a volume in memory.
    let options = CreateOptions::new()
        .with_cipher(subject.cipher.clone())
        .with_key_bits(subject.key_bits)
        .with_integrity(integrity)
        .with_sector_size(sector_size)
        .with_journal(false)
        .with_kdf(KdfOptions::minimal());
    let options = NewVolume::from(options);
    let start = |thread: u64| thread * BUFFER as u64;
    let memory = MemoryDevice::new(options.plan_for_payload(start(threads.into()))?.device_size);
    let volume = options.create(memory, &"benchmark".into())?;
    let encrypt: Pass<'_> = &|thread, data| Ok(volume.write_at(start(thread), data)?);
    both(encrypt, &|thread, data| Ok(volume.read_at(start(thread), data)?))
}

fn best_round(pass: Pass<'_>, threads: u16) -> Result<u64> {
    let (start, mut best) = (Instant::now(), 0);
    while best == 0 || start.elapsed() < ALL_ROUNDS {
        best = round(pass, threads)?.max(best);
    }
    Ok(best)
}

/// All threads' bytes over one clock, so that threads that take turns do not count twice.
fn round(pass: Pass<'_>, threads: u16) -> Result<u64> {
    let mut buffers = vec![vec![1; BUFFER]; threads.into()];
    let start = Instant::now();
    let work = |thread: u64, buffer: &mut [u8]| -> Result<usize> {
        let mut bytes = 0;
        while bytes == 0 || start.elapsed() < ROUND {
            pass(thread, black_box(&mut *buffer))?;
            bytes += BUFFER;
        }
        Ok(bytes)
    };
    let bytes = thread::scope(|scope| {
        let (own, others) = buffers.split_at_mut(1);
        let spawned = (1..).zip(others).map(|(thread, buffer)| {
            thread::Builder::new().spawn_scoped(scope, move || work(thread, buffer))
        });
        let threads = spawned.collect::<Result<Vec<_>, _>>()?;
        threads.into_iter().try_fold(work(0, &mut own[0])?, |sum, thread| {
            let bytes = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            bytes.map(|bytes| sum + bytes)
        })
    })?;
    Ok((bytes as f64 / start.elapsed().as_secs_f64()) as u64)
}
