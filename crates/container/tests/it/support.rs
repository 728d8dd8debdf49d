//! What the tests share.

use std::fmt::Debug;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sectorlock_container::block::BlockDevice;
use sectorlock_container::fs::FilesystemType;
use sectorlock_container::volume::{self, KdfOptions, Passphrase};
use sectorlock_container::{
    Container, CopyOptions, CopyReport, CreateOptions, Created, ErrorKind, GrowOptions, Growth,
    OpenOptions, Payload, Result, Storage, create, create_on, encrypt_file,
};
use sectorlock_testkit::{Fixture, assert_e2fsck_clean, run, tool};
use tempfile::TempDir;

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const PASSPHRASE: &str = Fixture::PASSPHRASE;

pub(crate) fn passphrase() -> Passphrase {
    PASSPHRASE.into()
}

pub(crate) fn quick_volume() -> volume::CreateOptions {
    volume::CreateOptions::new().with_kdf(KdfOptions::minimal())
}

pub(crate) fn quick_luks1() -> volume::CreateOptions<volume::Luks1> {
    volume::CreateOptions::luks1().with_kdf(KdfOptions::minimal())
}

pub(crate) fn with_sectors(bytes: usize) -> volume::CreateOptions {
    quick_volume().with_sector_size(bytes)
}

pub(crate) fn quick() -> CreateOptions {
    CreateOptions::new().with_volume(quick_volume())
}

pub(crate) fn reading() -> OpenOptions {
    OpenOptions::new().with_read_only(true)
}

pub(crate) fn open(path: &Path) -> Container {
    Container::open(path, PASSPHRASE, &OpenOptions::new()).unwrap()
}

pub(crate) fn unlock(path: &Path, options: &OpenOptions) -> Payload {
    Storage::open(path, options).unwrap().unlock(&passphrase().into()).unwrap()
}

pub(crate) fn unlock_device(device: impl BlockDevice + 'static) -> Payload {
    let storage = Storage::from_device(device, &OpenOptions::new());
    storage.unlock(&passphrase().into()).unwrap()
}

pub(crate) fn replacing() -> CopyOptions {
    CopyOptions::new().with_overwrite(true)
}

pub(crate) fn create_in(storage: &Storage, options: &CreateOptions) -> Result<Created> {
    create_on(storage, &passphrase(), options, &mut |_| {})
}

pub(crate) fn put(container: &Container, from: impl AsRef<Path>, to: &str) -> Result<CopyReport> {
    container.put(from, to, &CopyOptions::new(), &mut |_| {})
}

pub(crate) fn get(container: &Container, from: &str, to: impl AsRef<Path>) -> Result<CopyReport> {
    container.get(from, to, &CopyOptions::new(), &mut |_| {})
}

pub(crate) fn grow(payload: &Payload, size: u64) -> Result<Growth> {
    payload.grow(size, &GrowOptions::new(), &mut |_| {})
}

pub(crate) fn convert(payload: &Payload, to: &Path, options: &CreateOptions) -> Result<Payload> {
    payload.convert(to, &passphrase(), options, &mut |_| {})
}

pub(crate) fn decrypt(payload: &Payload, to: impl AsRef<Path>) -> Result<()> {
    payload.decrypt_to_file(to, &CopyOptions::new(), &mut |_| {})
}

pub(crate) fn decrypted(payload: &Payload) -> Vec<u8> {
    let mut bytes = Vec::new();
    payload.decrypt_to(&mut bytes, &mut |_| {}).unwrap();
    bytes
}

pub(crate) fn bytes_of(device: &dyn BlockDevice) -> Vec<u8> {
    let mut bytes = vec![0; device.size() as usize];
    device.read_at(0, &mut bytes).unwrap();
    bytes
}

/// Fails the test unless `result` is an error of that kind, whose message has `words` in it.
#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[track_caller]
pub(crate) fn assert_clean(payload: &Payload) {
    let image = tempfile::NamedTempFile::new().unwrap();
    payload.decrypt_to(&mut image.as_file(), &mut |_| {}).unwrap();
    assert_e2fsck_clean(image.path());
}

#[track_caller]
pub(crate) fn close_clean(container: Container) {
    let payload = container.payload().clone();
    container.close().unwrap();
    assert_clean(&payload);
}

pub(crate) fn overwrite_at(path: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(path).unwrap().write_all_at(bytes, offset).unwrap();
}

pub(crate) fn set_length(path: &Path, length: u64) {
    File::options().write(true).open(path).unwrap().set_len(length).unwrap();
}

pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let mut names: Vec<String> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

/// Runs `commands` on an unencrypted image, with leave to write.
pub(crate) fn debugfs(image: &Path, commands: &[&str]) -> Option<String> {
    let mut outputs = String::new();
    for command in commands {
        outputs += &run(tool("debugfs")?.args(["-w", "-R", command]).arg(image));
    }
    Some(outputs)
}

/// A temporary folder.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name)
    }

    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub(crate) fn create(&self, name: &str, options: &CreateOptions) -> Result<Payload> {
        create(self.path(name), &passphrase(), options, &mut |_| {}).map(|created| created.payload)
    }

    /// A new 24 MiB container named `c`, open.
    pub(crate) fn container(&self) -> Container {
        self.create("c", &quick().with_size(24 * MIB)).unwrap().open_filesystem().unwrap()
    }

    pub(crate) fn with_container() -> (Self, Container) {
        let scratch = Self::new();
        let container = scratch.container();
        (scratch, container)
    }

    /// A new container with each filesystem that can be written, named after it.
    pub(crate) fn each_filesystem(&self) -> impl Iterator<Item = Container> {
        [("ext4", FilesystemType::Ext4), ("vfat", FilesystemType::Fat)].into_iter().map(
            |(name, kind)| {
                let options = quick().with_size(24 * MIB).with_filesystem(Some(kind));
                Container::create(self.path(name), PASSPHRASE, &options).unwrap()
            },
        )
    }

    /// An image that mke2fs made.
    pub(crate) fn mke2fs(&self, size: u64, arguments: &[&str]) -> Option<PathBuf> {
        let image = self.file("image", "");
        set_length(&image, size);
        run(tool("mke2fs")?.args(["-q", "-F", "-t", "ext4"]).args(arguments).arg(&image));
        Some(image)
    }

    pub(crate) fn encrypt(&self, image: &Path, options: &CreateOptions) -> Result<Payload> {
        encrypt_file(image, self.path("encrypted"), &passphrase(), options, &mut |_| {})
    }

    /// What cryptsetup shows of a header, once it has accepted the passphrase.
    pub(crate) fn luks_dump(&self, name: &str) -> Option<String> {
        let (key, header) = (self.file("key", PASSPHRASE), self.path(name));
        let test = ["open", "--disable-locks", "--test-passphrase", "--key-file"];
        run(tool("cryptsetup")?.args(test).arg(key).arg(&header));
        let dump = run(tool("cryptsetup")?.args(["luksDump", "--disable-locks"]).arg(header));
        Some(dump.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
