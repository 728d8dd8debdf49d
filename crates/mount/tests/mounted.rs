//! Mounts that are made, used and ended in this process.
#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use sectorlock_container::block::{self, BlockDevice, FileDevice};
use sectorlock_container::{Container, CreateOptions, OpenOptions, Storage, create, volume};
use sectorlock_mount::{Content, Error, MountOptions, MountPoint, Mounted, Server, mount, table};
use sectorlock_testkit::{run, skip, tool};
use tempfile::TempDir;

struct Site {
    file: PathBuf,
    dir: PathBuf,
    _folder: TempDir,
    _alone: MutexGuard<'static, ()>,
}

impl Site {
    fn new() -> Option<Self> {
        // Between its fork and its exec, one test's child would hold the files of the others.
        static ALONE: Mutex<()> = Mutex::new(());
        if let Err(error) = File::options().read(true).write(true).open("/dev/fuse") {
            skip(&format!("/dev/fuse cannot be opened: {error}"));
            return None;
        }
        tool("fusermount3")?;
        let (_alone, _folder) = (ALONE.lock(), tempfile::tempdir().unwrap());
        let top = _folder.path().canonicalize().unwrap();
        let (file, dir) = (top.join("vault"), top.join("m"));
        let quick = volume::CreateOptions::new().with_kdf(volume::KdfOptions::minimal());
        let options = CreateOptions::new().with_volume(quick).with_size(16 << 20);
        create(&file, &"key".into(), &options, &mut |_| {}).unwrap();
        Some(Self { file, dir, _folder, _alone })
    }

    fn open(&self) -> Container {
        Container::open(&self.file, "key", &OpenOptions::new()).unwrap()
    }

    fn mount(&self) -> Mounted {
        mount(self.open(), &self.dir, &MountOptions::new()).unwrap()
    }

    #[track_caller]
    fn assert_closed_with(&self, note: &[u8]) {
        assert_eq!((table::at(&self.dir).unwrap(), self.dir.exists()), (None, false));
        assert!(sectorlock_container::holders(&self.file).is_empty());
        assert_eq!(self.open().read("note").unwrap(), note);
    }
}

#[test]
fn unmounting_and_dropping_both_close_the_container_even_with_a_file_open() {
    let Some(site) = Site::new() else { return };
    let endings: [fn(Mounted); 2] = [|mounted| mounted.unmount().unwrap(), drop];
    for (number, end) in (0..).zip(endings) {
        let mounted = site.mount();
        let handle = mounted.handle().clone();
        let mut file = File::create(site.dir.join("note")).unwrap();
        file.write_all(&[number]).unwrap();
        end(mounted);
        site.assert_closed_with(&[number]);
        assert!(handle.status().closing && file.write_all(b"late").is_err());
    }
}

#[test]
fn a_server_that_is_never_run_unmounts_too() {
    let Some(site) = Site::new() else { return };
    let point = MountPoint::new(&site.dir).unwrap();
    let server = Server::start(site.open().into(), point, &MountOptions::new()).unwrap();
    fs::write(site.dir.join("note"), "kept").unwrap();
    drop(server);
    site.assert_closed_with(b"kept");
}

#[test]
fn a_read_only_mount_keeps_earlier_changes_and_ends_when_idle() {
    let Some(site) = Site::new() else { return };
    let vault = site.open();
    vault.write("note", b"early").unwrap();
    let options = MountOptions::new().with_read_only(true).with_idle(Duration::from_millis(1));
    mount(vault, &site.dir, &options).unwrap().wait().unwrap();
    site.assert_closed_with(b"early");
}

#[test]
fn a_container_that_is_open_for_reading_is_mounted_read_only() {
    let Some(site) = Site::new() else { return };
    let vault = Container::open(&site.file, "key", &OpenOptions::new().with_read_only(true));
    let mounted = mount(vault.unwrap(), &site.dir, &MountOptions::new()).unwrap();
    assert!(table::at(&site.dir).unwrap().unwrap().is_read_only());
    let refusal = fs::write(site.dir.join("note"), "no").unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::ReadOnlyFilesystem);
    mounted.unmount().unwrap();
}

#[test]
fn a_raw_mount_writes_to_the_payload() {
    let Some(site) = Site::new() else { return };
    let key = volume::Passphrase::new("key").into();
    let unlock = || Storage::open(&site.file, &OpenOptions::new()).unwrap().unlock(&key).unwrap();
    let mounted = mount(Content::Raw(unlock()), &site.dir, &MountOptions::new()).unwrap();
    let raw = File::options().write(true).open(site.dir.join("volume"));
    raw.unwrap().write_all_at(b"raw", 5).unwrap();
    mounted.unmount().unwrap();
    let mut start = [0; 4096];
    unlock().device().read_at(0, &mut start).unwrap();
    assert_eq!(&start[5..8], b"raw");
}

#[test]
fn unmounting_reports_mapped_pages_that_found_no_space() {
    let (Some(site), Some(_)) = (Site::new(), tool("python3")) else { return };
    let (sender, warnings) = mpsc::channel();
    let options = MountOptions::new().with_warnings(move |text| drop(sender.send(text.to_owned())));
    let mounted = mount(site.open(), &site.dir, &options).unwrap();
    let overfill = "import mmap, os, sys
file = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
os.ftruncate(file, 24 << 20)
pages = mmap.mmap(file, 0)
pages[:] = b'x' * (24 << 20)
os._exit(0)";
    run(Command::new("python3").args(["-c", overfill]).arg(site.dir.join("big")));
    assert!(matches!(mounted.unmount(), Err(Error::DataLost(_))));
    assert!(warnings.try_iter().any(|text| text.contains("data was lost")));
}

#[test]
fn unmounting_reports_a_container_that_was_deleted() {
    let Some(site) = Site::new() else { return };
    let mounted = site.mount();
    fs::write(site.dir.join("note"), "doomed").unwrap();
    fs::remove_file(&site.file).unwrap();
    assert!(matches!(mounted.unmount(), Err(Error::NotDurable(_))));
}

#[test]
fn an_unfit_folder_is_refused_by_kind() {
    let Some(site) = Site::new() else { return };
    let refusal = |dir| mount(site.open(), dir, &MountOptions::new()).unwrap_err();
    assert!(matches!(refusal(&*site.file), Error::NotAFolder(_)));
    assert!(matches!(refusal(site.file.parent().unwrap()), Error::HidesContainer(_)));
    let _mounted = site.mount();
    let second = MountPoint::new(&site.dir).unwrap().check(None, |_| {});
    assert!(matches!(second, Err(Error::Occupied { .. })));
}

/// Panics in the next read after it has been armed.
struct PanickingDevice(FileDevice, Arc<AtomicBool>);

impl BlockDevice for PanickingDevice {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn sector_size(&self) -> usize {
        self.0.sector_size()
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        assert!(!self.1.swap(false, Ordering::SeqCst), "on purpose");
        self.0.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> block::Result<()> {
        self.0.write_at(offset, data)
    }

    fn flush(&self) -> block::Result<()> {
        self.0.flush()
    }
}

#[test]
fn nothing_is_written_after_a_request_has_panicked() {
    let Some(site) = Site::new() else { return };
    site.open().write("note", [7; 8192]).unwrap();
    let armed = Arc::new(AtomicBool::new(false));
    let file = File::options().read(true).write(true).open(&site.file).unwrap();
    let device = PanickingDevice(FileDevice::new(file).unwrap(), armed.clone());
    let storage = Storage::from_device(device, &OpenOptions::new());
    let payload = storage.unlock(&volume::Passphrase::new("key").into()).unwrap();
    let vault = payload.open_filesystem().unwrap();
    let mounted = mount(vault, &site.dir, &MountOptions::new()).unwrap();

    armed.store(true, Ordering::SeqCst);
    // The kernel may try again, and then succeed.
    let _ = fs::read(site.dir.join("note"));
    assert!(fs::write(site.dir.join("note"), "later").is_err());
    assert!(matches!(mounted.unmount(), Err(Error::NotDurable(why)) if why.contains("panicked")));
    site.assert_closed_with(&[7; 8192]);
}
