//! Power cuts while key slots are edited beside a writer, whose requests fall between the editor's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use sectorlock_block::{self as block, BlockDevice, MemoryDevice};
use sectorlock_simulator::{Device, Recording, Stack, save_image};
use sectorlock_testkit::{Rng, assert_e2fsck_clean, campaign, scratch_folder};
use sectorlock_volume::{
    CreateOptions, Integrity, KdfOptions, LuksHeader, NewVolume, OpenOptions, Passphrase, VolumeKey,
};

const CUTS_PER_RECORDING: usize = 40;
/// The editor gets one request in, after this many of the writer's.
const TURN: usize = 9;

/// What the editor has done, by the disk's count of requests.
#[derive(Default)]
struct Log {
    requests: AtomicUsize,
    editors_requests: Mutex<Vec<usize>>,
    /// The passphrases that work after each edit, and when it returned.
    edits: Mutex<Vec<(usize, Vec<String>)>>,
}

/// The two threads hand over at fixed points, so a seed always gives the same order of requests.
enum Role {
    Writer(SyncSender<()>),
    Editor(Mutex<Receiver<()>>),
}

struct User {
    disk: Device,
    log: Arc<Log>,
    role: Role,
}

impl User {
    fn request(&self, request: impl FnOnce() -> block::Result<()>) -> block::Result<()> {
        let send = || request().map(|()| self.log.requests.fetch_add(1, Ordering::SeqCst));
        match &self.role {
            Role::Writer(editor) => {
                if send()? % TURN == 0 {
                    // The second is taken when the editor is ready for its next request.
                    (0..2).for_each(|_| editor.send(()).unwrap());
                }
            }
            Role::Editor(turns) => {
                let turns = turns.lock().unwrap();
                let is_first = self.log.editors_requests.lock().unwrap().is_empty();
                for _ in 0..2 - usize::from(is_first) {
                    turns.recv().map_err(|_| block::Error::ReadOnly)?;
                }
                let moment = send()?;
                self.log.editors_requests.lock().unwrap().push(moment);
            }
        }
        Ok(())
    }
}

impl BlockDevice for User {
    fn size(&self) -> u64 {
        self.disk.size()
    }

    fn sector_size(&self) -> usize {
        self.disk.sector_size()
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        self.disk.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> block::Result<()> {
        self.request(|| self.disk.write_at(offset, data))
    }

    fn flush(&self) -> block::Result<()> {
        self.request(|| self.disk.flush())
    }

    fn discard(&self, offset: u64, length: u64) -> block::Result<()> {
        self.request(|| self.disk.discard(offset, length))
    }
}

/// Adds a passphrase, changes it and removes the old one, until the writer has gone.
fn edit(disk: User, key: &VolumeKey) -> sectorlock_volume::Result<()> {
    let (log, kdf) = (disk.log.clone(), KdfOptions::minimal());
    let note = |working: &[&str]| {
        let working = working.iter().map(|&text| text.to_owned()).collect();
        log.edits.lock().unwrap().push((log.requests.load(Ordering::SeqCst), working));
    };
    let mut header = LuksHeader::read(disk)?;
    for round in 0.. {
        let [old, added, new] = [0, 1, 2].map(|step| (2 * round + step).to_string());
        header.add_key(key, &Passphrase::new(&added), None, &kdf)?;
        note(&[&old, &added]);
        let slots = header.find_slots(&Passphrase::new(&added), None)?;
        header.change_passphrase(&slots, &Passphrase::new(&new), &kdf)?;
        note(&[&old, &new]);
        header.remove_passphrase(&header.find_slots(&Passphrase::new(&old), None)?)?;
        note(&[&new]);
    }
    Ok(())
}

/// The first disk that it opens gets an editor.
struct Edited {
    options: CreateOptions,
    key: Mutex<Option<VolumeKey>>,
    log: Arc<Log>,
    editor: Mutex<Option<JoinHandle<()>>>,
}

impl Stack for Edited {
    fn create(&self, size: u64) -> MemoryDevice {
        let plan = NewVolume::from(self.options.clone()).plan_for_payload(size).unwrap();
        let disk = Arc::new(MemoryDevice::new(plan.device_size));
        self.options.create(disk.clone(), &"0".into()).unwrap();
        let header = LuksHeader::read(&disk).unwrap();
        let unlocked = header.unlock(&Passphrase::new("0").into(), None).unwrap();
        *self.key.lock().unwrap() = Some(unlocked.key);
        self.log.edits.lock().unwrap().push((0, vec!["0".into()]));
        MemoryDevice::clone(&disk)
    }

    fn open(&self, mut disk: Device) -> Result<Device, String> {
        let key = self.key.lock().unwrap().clone().unwrap();
        if self.log.requests.load(Ordering::SeqCst) == 0 {
            let (sender, turns) = sync_channel(0);
            let user = |role| User { disk: disk.clone(), log: self.log.clone(), role };
            let (editor, key) = (user(Role::Editor(turns.into())), key.clone());
            *self.editor.lock().unwrap() = Some(thread::spawn(move || drop(edit(editor, &key))));
            disk = Arc::new(user(Role::Writer(sender)));
        }
        let volume = OpenOptions::new().open(disk, &key.into());
        Ok(Arc::new(volume.map_err(|error| error.to_string())?))
    }
}

/// The passphrases must be those of the last edit that had returned, or of the one under way.
fn assert_keys(remains: &MemoryDevice, log: &Log, moment: usize, context: &str) {
    let edits = log.edits.lock().unwrap();
    let done = edits.partition_point(|&(returned, _)| returned <= moment);
    let header = LuksHeader::read(remains).expect(context);
    let opens = |text: &String| header.unlock(&Passphrase::new(text).into(), None).is_ok();
    let holds = |(_, working): &(usize, Vec<String>)| {
        header.info().key_slots.len() == working.len() && working.iter().all(opens)
    };
    assert!(edits[done - 1..=done].iter().any(holds), "{context}: {:?}", edits[done - 1]);
}

fn cut_beside_edits(options: CreateOptions, cuts: usize) {
    let folder = scratch_folder();
    for seed in 0..cuts.div_ceil(CUTS_PER_RECORDING) as u64 {
        let options = options.clone().with_kdf(KdfOptions::minimal());
        let stack = Edited { options, key: None.into(), log: Arc::default(), editor: None.into() };
        let (recording, mut rng) = (Recording::new(&stack, seed), Rng::with_seed(seed));
        stack.editor.lock().unwrap().take().unwrap().join().unwrap();
        let edits = stack.log.edits.lock().unwrap().clone();
        assert!(edits.len() > 6, "only {} edits were made", edits.len());

        // Half of the cuts follow one of the editor's own requests.
        let mut moments = recording.moments(CUTS_PER_RECORDING, &mut rng);
        let span = moments[0]..edits[edits.len() - 1].0 - 1;
        let editors = stack.log.editors_requests.lock().unwrap().clone();
        let editors = Vec::from_iter(editors.into_iter().filter(|at| span.contains(at)));
        for (index, moment) in moments.iter_mut().enumerate() {
            if index % 2 == 1 || !span.contains(moment) {
                *moment = rng.choice(&editors).unwrap() + 1;
            }
        }
        moments.sort_unstable();
        for moment in moments {
            let context = format!("seed {seed}, moment {moment}");
            let remains = recording.cut(moment, rng.u64(..));
            assert_keys(&remains, &stack.log, moment, &context);
            let (_, device) = recording.recover(Arc::new(remains), moment).expect(&context);
            save_image(&device, &folder.path().join("image"));
            assert_e2fsck_clean(&folder.path().join("image"));
        }
    }
}

#[test]
fn keys_and_files_survive() {
    cut_beside_edits(CreateOptions::new(), campaign(40, 2000));
}

#[test]
fn keys_and_files_survive_with_tags() {
    let options = CreateOptions::new().with_integrity(Integrity::HmacSha256);
    cut_beside_edits(options, campaign(40, 2000));
}
