//! What encryption costs a mount: the experiment in chapter 5 of Alam's thesis on IEEE 1619.
//!
//! The same adaptor and filesystem serve a file on a real disk, with and without the cipher.
//! An argument that is a folder chooses the disk.
#![forbid(unsafe_code)]

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rustix::fs::{Advice, FallocateFlags};
use rustix::time::{ClockId, clock_gettime};
use sectorlock_container::block::{BlockDevice, FileDevice};
use sectorlock_container::volume::{CreateOptions, KdfOptions, Passphrase};
use sectorlock_ext4::{Ext4, FormatOptions, OpenOptions};
use sectorlock_mount::{Content, MountOptions};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BLOCK: usize = 64 << 10;
const FILE_MIB: usize = 256;
const CONTAINER_SIZE: u64 = 512 << 20;
const RUNS: usize = 10;
/// Student's t for a two-sided 95% interval, with one degree of freedom fewer than [`RUNS`].
const T_95: f64 = 2.262;

const FIGURES: [&str; 4] =
    ["Write, MiB/s", "CPU while writing, %", "Read, MiB/s", "CPU while reading, %"];

fn main() -> Result<()> {
    if File::options().read(true).write(true).open("/dev/fuse").is_err() {
        println!("SKIPPED: /dev/fuse cannot be opened");
        return Ok(());
    }
    let disk = std::env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir());
    let folder = tempfile::tempdir_in(disk.unwrap_or(env!("CARGO_TARGET_TMPDIR").into()))?;
    let mut runs = [Vec::new(), Vec::new()];
    // The first round only warms up, and the two sides take turns to go first.
    for round in 0..=RUNS {
        for side in [round % 2, 1 - round % 2] {
            let figures = run(folder.path(), side == 1)?;
            runs[side].extend((round > 0).then_some(figures));
        }
    }

    println!(
        "{}; {RUNS} runs of {FILE_MIB} MiB in 64 KiB blocks.\n",
        sectorlock_benches::cpu_name()
    );
    println!(
        "| | Plain: mean | SD | 95% interval | Encrypted: mean | SD | 95% interval | Change |"
    );
    println!("|{}", " --- |".repeat(8));
    for (index, name) in FIGURES.iter().enumerate() {
        let [(plain, plain_cells), (encrypted, encrypted_cells)] =
            runs.each_ref().map(|runs| summarise(runs.iter().map(|figures| figures[index])));
        let change = 100.0 * (encrypted / plain - 1.0);
        println!("| {name} | {plain_cells} | {encrypted_cells} | {change:+.1}% |");
    }
    Ok(())
}

/// The mean, and the table's cells.
fn summarise(values: impl Iterator<Item = f64> + Clone) -> (f64, String) {
    let count = RUNS as f64;
    let mean = values.clone().sum::<f64>() / count;
    let deviation =
        (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let margin = T_95 * deviation / count.sqrt();
    (mean, format!("{mean:.0} | {deviation:.0} | {:.0} to {:.0}", mean - margin, mean + margin))
}

/// Writes and syncs a file in a new container, then reads it with every cache empty.
fn run(folder: &Path, encrypted: bool) -> Result<[f64; 4]> {
    let container = tempfile::tempfile_in(folder)?;
    container.set_len(CONTAINER_SIZE)?;
    // As `create` does, where the host can.
    let _ = rustix::fs::fallocate(&container, FallocateFlags::empty(), 0, CONTAINER_SIZE);
    let mut device: Arc<dyn BlockDevice> = Arc::new(FileDevice::new(container.try_clone()?)?);
    if encrypted {
        let kdf = KdfOptions::minimal();
        device = Arc::new(
            CreateOptions::new().with_kdf(kdf).create(device, &Passphrase::from("bench"))?,
        );
    }
    sectorlock_ext4::format(device.clone(), &FormatOptions::new())?;

    let blocks = 0..(FILE_MIB << 20) / BLOCK;
    let mut block: Vec<u8> = (0..BLOCK).map(|index| (index * 167 % 251) as u8).collect();
    let [write, write_cpu] = measure(&device, folder, |path| {
        let mut file = File::create(path)?;
        blocks.clone().try_for_each(|_| file.write_all(&block))?;
        file.sync_all()
    })?;
    rustix::fs::fadvise(&container, 0, None, Advice::DontNeed)?;
    let written = block.clone();
    let [read, read_cpu] = measure(&device, folder, |path| {
        let mut file = File::open(path)?;
        blocks.clone().try_for_each(|_| file.read_exact(&mut block))
    })?;
    assert!(block == written);
    Ok([write, write_cpu, read, read_cpu])
}

/// The speed of `work` in a fresh mount, and the share of all cores that it and the mount used.
fn measure(
    device: &Arc<dyn BlockDevice>,
    folder: &Path,
    work: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<[f64; 2]> {
    let point = tempfile::tempdir_in(folder)?;
    let content = Content::Filesystem(Arc::new(Ext4::open(device.clone(), &OpenOptions::new())?));
    let options = MountOptions::new().with_map_owner(true);
    let mounted = sectorlock_mount::mount(content, point.path(), &options)?;

    // A virtual machine gives idle memory back to its host, and getting a page again costs more
    // than the work that is timed. So first touch more memory than the work needs.
    drop(std::hint::black_box(vec![1_u8; (4 * FILE_MIB) << 20]));
    let (start, cpu_at_start) = (Instant::now(), cpu_seconds());
    let outcome = work(&point.path().join("file"));
    let (elapsed, cpu) = (start.elapsed().as_secs_f64(), cpu_seconds() - cpu_at_start);

    mounted.unmount()?;
    outcome?;
    let cores = std::thread::available_parallelism()?.get() as f64;
    Ok([FILE_MIB as f64 / elapsed, 100.0 * cpu / elapsed / cores])
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
