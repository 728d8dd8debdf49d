//! `kill -9` on a busy mount.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::process::Signal;
use sectorlock_testkit::{Rng, campaign, seeded_bytes};

use super::site::Site;
use crate::support::wait_until;

/// Not a multiple of any block, so that records share blocks with those synced before them.
const RECORD: usize = 5003;

/// A way to make numbered pieces of data durable, one after another.
#[derive(Clone, Copy, Debug)]
enum Writer {
    AppendAndFsync,
    AppendWithSyncFlag,
    /// Into reserved space, through the page cache, with `fdatasync`.
    FillReserved,
    /// A new file for each piece, renamed over the last.
    Replace,
}

impl Writer {
    const ALL: [Self; 4] =
        [Self::AppendAndFsync, Self::AppendWithSyncFlag, Self::FillReserved, Self::Replace];

    fn piece(self, round: u64, number: u64) -> Vec<u8> {
        let mut piece = seeded_bytes(round << 32 | number << 2 | self as u64, RECORD);
        piece[..8].copy_from_slice(&number.to_le_bytes());
        piece
    }

    /// Writes until the mount dies, and counts each piece that was acknowledged.
    fn write(self, folder: &Path, round: u64, acknowledged: &AtomicU64) -> io::Result<()> {
        let path = folder.join(format!("{self:?}"));
        let mut options = File::options();
        match self {
            Self::AppendWithSyncFlag => options.custom_flags(OFlags::SYNC.bits() as i32),
            _ => options.read(matches!(self, Self::FillReserved)),
        };
        let mut file = options.write(true).create(true).open(&path)?;
        if let Self::FillReserved = self {
            rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, 1 << 20)?;
        }
        for number in 0..4000 {
            let piece = self.piece(round, number);
            match self {
                Self::AppendAndFsync => file.write_all(&piece).and_then(|()| file.sync_all())?,
                Self::AppendWithSyncFlag => file.write_all(&piece)?,
                Self::FillReserved => {
                    file.write_all_at(&piece, number * RECORD as u64)?;
                    file.sync_data()?;
                }
                Self::Replace => {
                    fs::write(folder.join("draft"), &piece)?;
                    fs::rename(folder.join("draft"), &path)?;
                    File::open(folder)?.sync_all()?;
                }
            }
            acknowledged.store(number + 1, Ordering::SeqCst);
        }
        Ok(())
    }

    fn verify(self, folder: &Path, round: u64, acknowledged: u64) {
        let found = fs::read(folder.join(format!("{self:?}"))).unwrap();
        let intact = if let Self::Replace = self {
            let number = u64::from_le_bytes(found[..8].try_into().unwrap());
            number + 1 >= acknowledged && found == self.piece(round, number)
        } else {
            let pieces = (0..acknowledged).flat_map(|number| self.piece(round, number));
            found.starts_with(&pieces.collect::<Vec<u8>>())
        };
        assert!(intact, "round {round}: {self:?} lost some of {acknowledged} pieces");
    }
}

/// Never syncs, and keeps blocks, inodes and orphans changing hands.
fn churn(folder: &Path, seed: u64) -> io::Result<()> {
    let mut random = Rng::with_seed(seed);
    loop {
        let home = folder.join(format!("churn{}", random.u8(..4)));
        fs::create_dir_all(&home)?;
        let path = home.join(random.u8(..40).to_string());
        fs::write(&path, vec![0xee; random.usize(..200_000)])?;
        let open = File::options().write(true).open(&path)?;
        match random.u8(..40) {
            0 => fs::remove_dir_all(&home)?,
            1..15 => fs::remove_file(&path)?,
            _ => {}
        }
        open.set_len(random.u64(..100_000))?;
    }
}

#[test]
fn killing_a_busy_mount_loses_nothing_acknowledged() {
    let Some(site) = Site::mounted("128M", &[]) else { return };
    let mut random = Rng::with_seed(9);
    let folder = |round: u64| site.path(format!("m/round{round}"));
    let mut last_counts = [0; 4];
    for round in 0..campaign(8, 200) {
        fs::create_dir(folder(round)).unwrap();
        let counts: [AtomicU64; 4] = Default::default();
        std::thread::scope(|scope| {
            for (writer, count) in Writer::ALL.into_iter().zip(&counts) {
                scope.spawn(move || writer.write(&folder(round), round, count).is_err());
            }
            scope.spawn(|| churn(&site.path("m"), round).is_err());
            // The kill must come even if the wait fails, or the scope would never end.
            let started = std::panic::catch_unwind(|| {
                wait_until("all write", || counts.iter().all(|n| n.load(Ordering::SeqCst) > 0));
            });
            std::thread::sleep(Duration::from_millis(random.u64(..250)));
            site.signal(Signal::KILL);
            assert!(started.is_ok());
        });

        site.mount("");
        let counts = counts.map(AtomicU64::into_inner);
        for (index, writer) in Writer::ALL.into_iter().enumerate() {
            writer.verify(&folder(round), round, counts[index]);
            if round > 0 {
                writer.verify(&folder(round - 1), round - 1, last_counts[index]);
            }
        }
        if round > 0 {
            fs::remove_dir_all(folder(round - 1)).unwrap();
        }
        last_counts = counts;
        if round % 4 == 3 {
            site.finish();
            site.mount("");
        }
    }
}
