//! A mount that holds one file, `volume`, with the whole of a device in it.

use std::ffi::OsStr;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, FileType, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenFlags, ReplyAttr, ReplyData, ReplyDirectory, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, ReplyXattr, Request, TimeOrNow, WriteFlags,
};
use parking_lot::RwLock;
use sectorlock_container::block::{self, BlockDevice, Unaligned};
use sectorlock_container::fs;

use super::attributes::{blank, mounting_user};
use super::reply::{Answer, Outcome, reply_read, reply_sized};
use super::state::{FOREVER, State};
use super::{Backend, refused, trace};

const NAME: &str = "volume";
const FILE: INodeNo = INodeNo(2);

type Device = Unaligned<Arc<dyn BlockDevice>>;

pub(super) struct Volume {
    /// Gone once closed. A write holds it alone, since it must overlap no other request.
    device: RwLock<Option<Device>>,
    /// Why nothing more is written. A failed write or flush is never retried into success.
    failure: OnceLock<String>,
    size: u64,
    mounted: SystemTime,
    state: Arc<State>,
}

impl Volume {
    pub(super) fn new(device: Arc<dyn BlockDevice>, state: Arc<State>) -> Self {
        let device = Unaligned::new(device);
        let (size, mounted) = (device.size(), SystemTime::now());
        Self { device: RwLock::new(Some(device)), failure: OnceLock::new(), size, mounted, state }
    }

    fn attributes(&self, node: INodeNo) -> FileAttr {
        let (uid, gid) = mounting_user();
        let (atime, mtime, ctime) = (self.mounted, self.mounted, self.mounted);
        let root = blank(node, FileType::Directory);
        let root = FileAttr { perm: 0o500, nlink: 2, uid, gid, atime, mtime, ctime, ..root };
        if node != FILE {
            return root;
        }
        let (size, blocks) = (self.size, self.size / 512);
        let perm = if self.state.writable { 0o600 } else { 0o400 };
        FileAttr { kind: FileType::RegularFile, perm, nlink: 1, size, blocks, ..root }
    }

    /// How much of a request lies inside the volume.
    fn clamp(&self, offset: u64, length: usize) -> usize {
        self.size.saturating_sub(offset).min(length as u64) as usize
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Outcome<usize> {
        self.state.note_activity();
        let length = self.clamp(offset, buffer.len());
        let device = self.device.read();
        let device = device.as_ref().ok_or(Errno::ENOTCONN)?;
        let read = device.read_at(offset.min(self.size), &mut buffer[..length]);
        read.map(|()| length).map_err(|error| self.state.errno(&error.into()))
    }

    fn write(&self, offset: u64, data: &[u8]) -> Outcome<usize> {
        self.state.note_activity();
        let length = self.clamp(offset, data.len());
        if length == 0 {
            return Err(Errno::ENOSPC);
        }
        let write = |device: &Device| device.write_at(offset, &data[..length]);
        let written = self.change(self.device.write().as_ref(), write);
        self.state.note_change();
        written.map(|()| length).map_err(|error| self.state.errno(&error))
    }

    fn sync(&self) -> Outcome<()> {
        self.commit().map_err(|error| self.state.errno(&error))
    }

    fn change(
        &self,
        device: Option<&Device>,
        action: impl FnOnce(&Device) -> block::Result<()>,
    ) -> fs::Result<()> {
        if let Some(reason) = self.failure.get() {
            return Err(fs::Error::Failed(reason.clone()));
        }
        action(device.ok_or(fs::Error::ReadOnly)?).map_err(|error| {
            // Patching a sector reads it first, and a failed read has changed nothing.
            if matches!(error, block::Error::Io { operation, .. } if operation != block::Operation::Read)
            {
                self.stop_writing(&error.to_string());
            }
            error.into()
        })
    }
}

impl Backend for Volume {
    fn commit(&self) -> fs::Result<()> {
        // Alone, because the host reports a lost write to only one of two flushes.
        self.change(self.device.upgradable_read().as_ref(), Device::flush)
    }

    fn stop_writing(&self, reason: &str) {
        let _ = self.failure.set(reason.to_owned());
    }

    fn close(&self) -> fs::Result<()> {
        let mut device = self.device.write();
        self.change(device.take().as_ref(), Device::flush)
    }
}

pub(super) struct Requests(pub(super) Arc<Volume>);

#[rustfmt::skip] // One parameter to a line would bury the bodies.
impl fuser::Filesystem for Requests {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        self.0.state.negotiate(config, InitFlags::empty())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let _span = trace::enter!("lookup", request, parent);
        let entry = (self.0.attributes(FILE), Generation(0), FOREVER);
        reply.send(if name == NAME { Ok(entry) } else { Err(Errno::ENOENT) });
    }

    fn getattr(&self, request: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let _span = trace::enter!("getattr", request, node);
        reply.send(Ok(self.0.attributes(node)));
    }

    /// Truncating is ignored, as a block device ignores it, so that `dd` and `>` work.
    fn setattr(
        &self, request: &Request, node: INodeNo, mode: Option<u32>, uid: Option<u32>,
        gid: Option<u32>, size: Option<u64>, _: Option<TimeOrNow>, _: Option<TimeOrNow>,
        _: Option<SystemTime>, _: Option<FileHandle>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<SystemTime>, _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        let _span = trace::enter!("setattr", request, node, size);
        reply.send(match (mode.or(uid).or(gid), size) {
            (Some(_), _) => Err(Errno::EPERM),
            (_, Some(size)) if size > self.0.size => Err(Errno::EFBIG),
            _ => Ok(self.0.attributes(node)),
        });
    }

    fn readdir(
        &self, request: &Request, node: INodeNo, _: FileHandle, at: u64, mut reply: ReplyDirectory,
    ) {
        let _span = trace::enter!("readdir", request, node);
        let entries = [(1, ".", INodeNo::ROOT), (2, "..", INodeNo::ROOT), (3, NAME, FILE)];
        for (next, name, node) in entries {
            if next > at && reply.add(node, next, self.0.attributes(node).kind, name) {
                break;
            }
        }
        reply.ok();
    }

    fn open(&self, request: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let _span = trace::enter!("open", request, node);
        reply.send(Ok(self.0.state.open(node, flags)));
    }

    fn release(
        &self, request: &Request, node: INodeNo, handle: FileHandle, _: OpenFlags,
        _: Option<LockOwner>, _: bool, reply: ReplyEmpty,
    ) {
        let _span = trace::enter!("release", request, node);
        self.0.state.handles.release(node, handle);
        reply.ok();
    }

    fn read(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: u64, size: u32,
        _: OpenFlags, _: Option<LockOwner>, reply: ReplyData,
    ) {
        let _span = trace::enter!("read", request, node, offset, size);
        reply_read(reply, size, |buffer| self.0.read(offset, buffer));
    }

    fn write(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: u64, data: &[u8],
        how: WriteFlags, _: OpenFlags, _: Option<LockOwner>, reply: ReplyWrite,
    ) {
        let _span = trace::enter!("write", request, node, offset, size = data.len());
        let written = self.0.write(offset, data);
        match written {
            Err(errno) if how.contains(WriteFlags::FUSE_WRITE_CACHE) => {
                self.0.state.lose_pages(FILE, errno);
            }
            Err(_) if !data.is_empty() => {
                let range = offset..offset + data.len() as u64;
                refused::drop_pages(&self.0.state, FILE, range, self.0.size);
            }
            _ => {}
        }
        reply.send(written);
    }

    fn getxattr(
        &self, request: &Request, node: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr,
    ) {
        let _span = trace::enter!("getxattr", request, node);
        reply_sized(reply, room, self.0.state.loss_attribute(node, name).ok_or(Errno::EOPNOTSUPP));
    }

    fn fsync(&self, request: &Request, node: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        let _span = trace::enter!("fsync", request, node);
        reply.send(self.0.sync());
    }

    fn fsyncdir(
        &self, request: &Request, node: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty,
    ) {
        let _span = trace::enter!("fsyncdir", request, node);
        reply.send(self.0.sync());
    }

    fn statfs(&self, request: &Request, node: INodeNo, reply: ReplyStatfs) {
        let _span = trace::enter!("statfs", request, node);
        reply.statfs(self.0.size / 512, 0, 0, 2, 0, 4096, 255, 512);
    }
}
