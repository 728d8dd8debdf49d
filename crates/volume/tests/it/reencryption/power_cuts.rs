//! Power cuts during a reencryption, and again during its recovery.

use std::sync::Mutex;

use sectorlock_block as block;
use sectorlock_testkit::{PowerCutDevice, Rng, campaign};

use super::cryptsetup::finished_by_cryptsetup;
use super::*;

/// The data's device, and then that of a detached header.
type Disks = Vec<MemoryDevice>;

/// Devices that lose their power together, and are flushed apart.
struct Recording {
    devices: Vec<PowerCutDevice>,
    /// Where each device was before each request, and whether that was a flush.
    moments: Mutex<Vec<(Vec<usize>, bool)>>,
}

struct Recorded(Arc<Recording>, usize);

impl Recording {
    fn of(disks: &Disks) -> Arc<Self> {
        let devices = disks.iter().cloned().map(PowerCutDevice::new).collect();
        Arc::new(Self { devices, moments: Mutex::default() })
    }

    fn note(&self, is_flush: bool) {
        let now = self.devices.iter().map(PowerCutDevice::moment).collect();
        self.moments.lock().unwrap().push((now, is_flush));
    }

    /// A cut within the first `requests`. Half are just before a flush, when the most is at stake.
    fn cut(&self, requests: usize, rng: &mut Rng) -> Disks {
        let (moments, wants_flush) = (self.moments.lock().unwrap(), rng.bool());
        let fitting = moments.iter().take(requests).filter(|it| it.1 || !wants_flush);
        let (moment, _) = rng.choice(Vec::from_iter(fitting)).unwrap();
        self.devices.iter().zip(moment).map(|(it, &at)| it.cut(at, rng.u64(..))).collect()
    }

    fn snapshot(&self) -> Disks {
        self.devices.iter().map(PowerCutDevice::snapshot).collect()
    }
}

impl BlockDevice for Recorded {
    fn size(&self) -> u64 {
        self.0.devices[self.1].size()
    }

    fn sector_size(&self) -> usize {
        512
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        self.0.devices[self.1].read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> block::Result<()> {
        self.0.note(false);
        self.0.devices[self.1].write_at(offset, data)
    }

    fn flush(&self) -> block::Result<()> {
        self.0.note(true);
        self.0.devices[self.1].flush()
    }
}

struct Case {
    start: Disks,
    options: ReencryptOptions,
    passphrases: &'static [&'static str],
    has_recovery_key: bool,
}

impl Case {
    fn new(start: CreateOptions, options: ReencryptOptions) -> Self {
        let start = vec![MemoryDevice::clone(&filled(start))];
        Self { start, options, passphrases: &["first"], has_recovery_key: false }
    }

    fn open(&self, disks: &Disks, key: Passphrase) -> Volume {
        let with_header = |options: OpenOptions, it: &MemoryDevice| options.with_header(it.clone());
        let options = disks[1..].iter().try_fold(OpenOptions::new(), with_header).unwrap();
        options.open(disks[0].clone(), &key.into()).unwrap()
    }

    fn assert_readable(&self, disks: &Disks) {
        self.passphrases.iter().for_each(|&text| assert_whole(&self.open(disks, text.into())));
    }

    fn run(&self, recording: &Arc<Recording>) -> Result<Hooks> {
        let device = |index| Arc::new(Recorded(recording.clone(), index)) as Arc<dyn BlockDevice>;
        let header = (recording.devices.len() > 1).then(|| device(1));
        let mut hooks = Hooks::default();
        assert!(plan(device(0), header, &self.options, self.passphrases)?.run(&mut hooks)?);
        Ok(hooks)
    }

    /// Runs to the end from `disks`, and checks all that must hold there.
    fn finish(&self, disks: &Disks) -> Arc<Recording> {
        let recording = Recording::of(disks);
        let recovery_key = self.run(&recording).unwrap().recovery_key;
        let durable = Vec::from_iter(recording.devices.iter().map(|it| it.cut(it.moment(), 0)));
        self.assert_readable(&durable);
        assert!(!is_reencrypting(durable.last().unwrap()));
        assert_eq!(recovery_key.is_some(), self.has_recovery_key);
        recovery_key.into_iter().for_each(|key| assert_whole(&self.open(&durable, key)));
        recording
    }

    /// Each round is one cut in the reencryption, and one in the run that follows. So the eight cases
    /// of a long run make 2,000.
    fn cut_throughout(&self, seed: u64, is_judged: bool) {
        let (first, mut rng) = (self.finish(&self.start), Rng::with_seed(seed));
        let (end, rounds, mut torn, mut judged) = (first.snapshot(), campaign(2, 125), 0, 0);
        for round in 0..rounds {
            // Few cuts fall among a hotzone's writes by chance, so a third are drawn until they do.
            let mut cuts = std::iter::repeat_with(|| first.cut(usize::MAX, &mut rng)).take(2000);
            let remains = cuts.find(|it| round % 3 > 0 || !self.torn(it, &end).is_empty()).unwrap();
            torn += usize::from(!self.torn(&remains, &end).is_empty());
            self.assert_readable(&remains);
            if is_judged && round < campaign(1, 30) && is_reencrypting(&remains[0]) {
                judged += usize::from(self.judge(&remains, &end).is_some());
            }
            // Recovery comes first in a run.
            let again =
                self.finish(&remains).cut(if rng.bool() { 10 } else { usize::MAX }, &mut rng);
            self.assert_readable(&again);
            self.finish(&again);
        }
        println!("{rounds} rounds, {torn} with torn sectors, {judged} also finished by cryptsetup");
    }

    /// The offsets on the data's device of the 4096 bytes that are partly old and partly new.
    fn torn(&self, remains: &Disks, end: &Disks) -> Vec<u64> {
        let size = remains[0].size();
        let is_torn = |&offset: &u64| {
            let [old, found, new] =
                [&self.start, remains, end].map(|it| read(&it[0], offset, 4096));
            found != old && found != new
        };
        (size - PAYLOAD..size).step_by(4096).filter(is_torn).collect()
    }

    /// cryptsetup takes a sector of 4096 bytes that is torn for a new one. So for such sectors it is
    /// given a disk that writes them whole.
    fn judge(&self, remains: &Disks, end: &Disks) -> Option<()> {
        let disk = remains[0].clone();
        if self.open(remains, "first".into()).sector_size() > 512 {
            for (offset, whole) in
                self.torn(remains, end).into_iter().zip([&self.start, end].iter().cycle())
            {
                patch(&disk, offset, &read(&whole[0], offset, 4096));
            }
        }
        self.assert_readable(&vec![finished_by_cryptsetup(&disk)?]);
        Some(())
    }
}

#[test]
fn with_sectors_of_4096_bytes() {
    Case::new(luks2(), options()).cut_throughout(1, true);
}

#[test]
fn with_sectors_of_512_bytes() {
    Case::new(luks2().with_sector_size(512), options()).cut_throughout(2, true);
}

#[test]
fn with_more_passphrases_a_recovery_key_and_a_longer_key() {
    let case = Case::new(luks2().with_key_bits(256), options().with_key_bits(512));
    let (mut header, key) = unlocked(&case.start[0]);
    for new in ["dropped".into(), Passphrase::recovery().unwrap(), "second".into()] {
        header.add_key(&key, &new, None, &cheap()).unwrap();
    }
    Case { passphrases: &["first", "second"], has_recovery_key: true, ..case }
        .cut_throughout(3, true);
}

#[test]
fn with_a_detached_header() {
    let (data, header) =
        (Arc::new(MemoryDevice::new(PAYLOAD)), Arc::new(MemoryDevice::new(HEADER)));
    fill(&luks2().with_header(header.clone()).create(data.clone(), &"first".into()).unwrap());
    let start = vec![MemoryDevice::clone(&data), MemoryDevice::clone(&header)];
    Case { start, ..Case::new(luks2(), options()) }.cut_throughout(4, false);
}

#[test]
fn from_cbc_in_large_sectors() {
    let start = in_cipher("aes-cbc-essiv:sha256", 4096);
    Case::new(start.clone(), to_cipher("aes-xts-plain64")).cut_throughout(5, false);
    Case::new(start, options()).cut_throughout(6, false);
}

#[test]
fn to_and_from_wide_block_ciphers() {
    let narrow = in_cipher("aes-lrw-benbi", 4096);
    Case::new(narrow, to_cipher("aes-hctr2-plain64")).cut_throughout(7, false);
    Case::new(in_cipher("aes-hctr2-plain64", 4096), options()).cut_throughout(8, false);
}

/// The run that follows sees writes that are not durable, as it does after a kill.
#[test]
fn a_failed_request_and_then_a_power_cut_lose_nothing() {
    let (case, mut rng) = (Case::new(luks2(), options()), Rng::with_seed(9));
    let requests = case.finish(&case.start).devices[0].moment();
    // The last few end the reencryption, so that the run after them begins another.
    for moment in (0..requests).filter(|it| it % campaign(11, 1) == 0 || it + 7 > requests) {
        let recording = Recording::of(&case.start);
        recording.devices[0].fail_at(moment, io::ErrorKind::StorageFull);
        assert!(case.run(&recording).is_err());
        recording.moments.lock().unwrap().clear();
        case.run(&recording).unwrap();
        for _ in 0..campaign(3, 10) {
            case.assert_readable(&recording.cut(rng.usize(2..10), &mut rng));
        }
    }
}
