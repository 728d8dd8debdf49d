//! Timing by the best of many short, alternating rounds, so that noise and drift hit all alike.

use std::hint::black_box;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

/// Long enough to dwarf the clock, and short enough to fit between interruptions.
const ROUND: Duration = Duration::from_micros(300);
const FEWEST_ROUNDS: usize = 2;
const VISITS: u32 = 12;

/// Something that transforms a buffer in place.
pub struct Entrant {
    /// Its name in tables and charts.
    pub name: String,
    work: Work,
}

type Work = Box<dyn FnMut(&mut [u8])>;

impl Entrant {
    /// `work` takes the whole buffer in each call.
    pub fn new(name: impl Into<String>, work: impl FnMut(&mut [u8]) + 'static) -> Self {
        Self { name: name.into(), work: Box::new(work) }
    }

    /// One pass over `data`.
    pub fn run(&mut self, data: &mut [u8]) {
        (self.work)(black_box(data));
    }

    fn seconds_per_pass(&mut self, data: &mut [u8], passes: u32) -> f64 {
        let start = Instant::now();
        (0..passes).for_each(|_| self.run(data));
        start.elapsed().as_secs_f64() / f64::from(passes)
    }
}

/// Each entrant's best speed over `data` in GB/s, from rounds that take about `time` in all.
pub fn best_rates(entrants: &mut [Entrant], data: &mut [u8], time: Duration) -> Vec<f64> {
    let mut best: Vec<f64> =
        entrants.iter_mut().map(|entrant| entrant.seconds_per_pass(data, 1)).collect();
    let start = Instant::now();
    for _ in (0..).take_while(|&round| round < FEWEST_ROUNDS || start.elapsed() < time) {
        for (entrant, best) in entrants.iter_mut().zip(&mut best) {
            let passes = (ROUND.as_secs_f64() / *best).clamp(1.0, 1e5) as u32;
            *best = best.min(entrant.seconds_per_pass(data, passes));
        }
    }
    best.iter().map(|seconds| data.len() as f64 / seconds / 1e9).collect()
}

/// Entrants and the buffer they share: one row of a table.
pub struct Race {
    /// Who takes part.
    pub entrants: Vec<Entrant>,
    /// Each one's best speed so far, in GB/s.
    pub rates: Vec<f64>,
    data: Buffer,
}

impl Race {
    /// A race that has not been run.
    pub fn new(entrants: Vec<Entrant>, data: Buffer) -> Self {
        Self { rates: vec![0.0; entrants.len()], entrants, data }
    }

    /// Gives each race about `time`, in several visits, so that a noisy second spoils no row.
    pub fn run_all(races: &mut [Self], time: Duration) {
        for _ in 0..VISITS {
            for race in &mut *races {
                let rates = best_rates(&mut race.entrants, &mut race.data, time / VISITS);
                race.rates.iter_mut().zip(rates).for_each(|(best, rate)| *best = best.max(rate));
            }
        }
    }
}

/// Bytes that begin on a page, as I/O buffers do.
pub struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    /// As many whole units as fit in `length` bytes.
    pub fn new(length: usize, unit_size: usize) -> Self {
        let mut bytes = vec![0; length + 4096];
        let start = bytes.as_ptr().align_offset(4096);
        bytes.truncate(start + length - length % unit_size);
        bytes[start..].iter_mut().enumerate().for_each(|(i, byte)| *byte = (i % 251) as u8);
        Self { bytes, start }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}
