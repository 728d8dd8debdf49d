use std::io;

use fastrand::Rng;
use parking_lot::Mutex;
use sectorlock_block::{BlockDevice, Error, MemoryDevice, Operation, Result};

/// The least that a disk writes whole.
const TEAR: usize = 512;

/// A device in memory that remembers every request, to show what a power cut could have left.
///
/// ```
/// use sectorlock_block::{BlockDevice, MemoryDevice};
/// use sectorlock_testkit::PowerCutDevice;
///
/// let device = PowerCutDevice::new(MemoryDevice::new(4096));
/// device.write_at(0, &[1; 512])?;
/// device.flush()?;
/// device.write_at(512, &[2; 512])?;
///
/// let remains = device.cut(device.moment(), 7).to_vec();
/// assert_eq!(remains[0], 1);
/// assert!(matches!(remains[512], 0 | 2));
/// # Ok::<(), sectorlock_block::Error>(())
/// ```
#[derive(Debug)]
pub struct PowerCutDevice {
    live: MemoryDevice,
    history: Mutex<History>,
}

#[derive(Debug)]
struct History {
    initial: MemoryDevice,
    events: Vec<Event>,
    /// The contents after so many events, kept so that cuts in rising order cost little.
    replayed: (usize, MemoryDevice),
    failure: Option<(usize, io::ErrorKind)>,
}

#[derive(Debug)]
enum Event {
    Write { offset: u64, data: Vec<u8> },
    Discard { offset: u64, length: u64 },
    Resize { size: u64 },
    Flush,
}

impl PowerCutDevice {
    /// Starts from `initial`, which counts as flushed.
    pub fn new(initial: MemoryDevice) -> Self {
        let bytewise = initial.clone().with_sector_size(1).with_read_only(false);
        let history = History {
            replayed: (0, bytewise.clone()),
            initial: bytewise,
            events: Vec::new(),
            failure: None,
        };
        Self { live: initial, history: Mutex::new(history) }
    }

    /// How many writes, flushes, discards and resizes have happened so far.
    pub fn moment(&self) -> usize {
        self.history.lock().events.len()
    }

    /// Whether the request at `moment` was a flush. Just before one, the most is at stake.
    pub fn is_flush(&self, moment: usize) -> bool {
        matches!(self.history.lock().events.get(moment), Some(Event::Flush))
    }

    /// What a power cut at `moment` could have left. `seed` chooses which writes since the last
    /// flush are kept, dropped or torn at 512 bytes, and in what order they land. What a given
    /// seed chooses may change between releases.
    pub fn cut(&self, moment: usize, seed: u64) -> MemoryDevice {
        let History { initial, events, replayed, .. } = &mut *self.history.lock();
        let events = &events[..moment.min(events.len())];
        let flushed = events.iter().rposition(|e| matches!(e, Event::Flush)).map_or(0, |at| at + 1);
        if replayed.0 > flushed {
            *replayed = (0, initial.clone());
        }
        for event in &events[replayed.0..flushed] {
            event.land(&replayed.1, &mut || true);
        }
        replayed.0 = flushed;

        let remains = replayed.1.clone();
        let mut rng = Rng::with_seed(seed);
        let mut unflushed: Vec<&Event> = events[flushed..].iter().collect();
        if rng.bool() {
            rng.shuffle(&mut unflushed);
        }
        // Losing almost nothing finds other faults than losing almost everything.
        let kept = [0.1, 0.5, 0.9, 0.98][rng.usize(..4)];
        for event in unflushed {
            if rng.f64() < kept {
                event.land(&remains, &mut || true);
            } else if rng.bool() {
                event.land(&remains, &mut || rng.bool());
            }
        }
        remains.with_sector_size(self.live.sector_size())
    }

    /// The contents with every write kept, as after a crash of the program alone.
    pub fn snapshot(&self) -> MemoryDevice {
        self.live.clone()
    }

    /// Fails the one request that would happen at `moment`. Later ones succeed again.
    pub fn fail_at(&self, moment: usize, cause: io::ErrorKind) {
        self.history.lock().failure = Some((moment, cause));
    }

    fn record(&self, event: Event, request: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut history = self.history.lock();
        let now = history.events.len();
        if let Some((_, cause)) = history.failure.take_if(|(moment, _)| *moment <= now) {
            return Err(match event {
                Event::Write { offset, .. } => Error::io(Operation::Write, offset, cause),
                Event::Discard { offset, .. } => Error::io(Operation::Discard, offset, cause),
                Event::Resize { size } => Error::io(Operation::Resize, size, cause),
                Event::Flush => Error::io(Operation::Flush, 0, cause),
            });
        }
        request()?;
        history.events.push(event);
        Ok(())
    }
}

impl Event {
    /// Applies those pieces of the event that `keep` chooses.
    fn land(&self, device: &MemoryDevice, keep: &mut dyn FnMut() -> bool) {
        // A request fails here only if it lies beyond a resize that was lost, and is lost with it.
        match self {
            Self::Write { offset, data } => {
                let (head, rest) = data.split_at((TEAR - *offset as usize % TEAR).min(data.len()));
                let mut position = *offset;
                for piece in [head].into_iter().chain(rest.chunks(TEAR)) {
                    if keep() {
                        let _ = device.write_at(position, piece);
                    }
                    position += piece.len() as u64;
                }
            }
            Self::Discard { offset, length } if keep() => drop(device.discard(*offset, *length)),
            Self::Resize { size } if keep() => drop(device.resize(*size)),
            Self::Discard { .. } | Self::Resize { .. } | Self::Flush => {}
        }
    }
}

impl BlockDevice for PowerCutDevice {
    fn size(&self) -> u64 {
        self.live.size()
    }

    fn sector_size(&self) -> usize {
        self.live.sector_size()
    }

    fn is_read_only(&self) -> bool {
        self.live.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.live.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        let event = Event::Write { offset, data: data.to_vec() };
        self.record(event, || self.live.write_at(offset, data))
    }

    fn flush(&self) -> Result<()> {
        self.record(Event::Flush, || Ok(()))
    }

    fn resize(&self, size: u64) -> Result<()> {
        self.record(Event::Resize { size }, || self.live.resize(size))
    }

    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        self.record(Event::Discard { offset, length }, || self.live.discard(offset, length))
    }
}
