//! From each of the kernel's requests to the method that serves it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use fuser::{
    BsdFileFlags, Errno, FileHandle, Forget, INodeNo, InitFlags, IoctlFlags, KernelConfig,
    LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyIoctl, ReplyLseek, ReplyOpen, ReplyStatfs,
    ReplyStatx, ReplyWrite, ReplyXattr, Request, StatxAttr, StatxMask, TimeOrNow, WriteFlags,
};
use sectorlock_container::fs::{Changes, NewNode};

use super::super::attributes::{kind_in_mode, permissions, timestamp, unpack_device};
use super::super::busy_poll::InFlight;
use super::super::reply::{Answer, Entry, Opened, reply_read, reply_sized};
use super::super::state::FOREVER;
use super::super::trace;
use super::Tree;
use super::privileges::Caller;

/// The umask is ours to apply, because a default ACL overrides it.
const CAPABILITIES: InitFlags = InitFlags::FUSE_POSIX_ACL
    .union(InitFlags::FUSE_DONT_MASK)
    .union(InitFlags::FUSE_DO_READDIRPLUS)
    .union(InitFlags::FUSE_NO_OPENDIR_SUPPORT)
    .union(InitFlags::FUSE_CACHE_SYMLINKS);

/// Moving this many bytes takes about as long as waking a thread.
const QUICK_TRANSFER: usize = 16 << 10;

pub(in super::super) struct Requests(pub(in super::super) Arc<Tree>);

impl Requests {
    fn quick(&self, request: &Request) -> InFlight<'_> {
        self.0.state.busy_poll.quick(request.pid())
    }

    fn long(&self) -> InFlight<'_> {
        self.0.state.busy_poll.long()
    }

    fn transfer(&self, request: &Request, size: usize) -> InFlight<'_> {
        if size <= QUICK_TRANSFER { self.quick(request) } else { self.long() }
    }

    fn opened(&self, entry: Entry, flags: i32) -> (Entry, Opened) {
        (entry, self.0.state.open(entry.0.ino, OpenFlags(flags)))
    }
}

fn with_mode(node: NewNode<'_>, mode: u32, umask: u32) -> NewNode<'_> {
    node.with_mode(permissions(mode)).with_umask(permissions(umask))
}

// `flush`, the locks and `copy_file_range` keep their default, `ENOSYS`: the kernel then does
// without them, or does the work itself.
#[rustfmt::skip] // One parameter to a line would bury the bodies.
impl fuser::Filesystem for Requests {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        self.0.state.negotiate(config, CAPABILITIES)
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("lookup", request, parent);
        reply.send(self.0.lookup(parent, name));
    }

    fn forget(&self, request: &Request, node: INodeNo, count: u64) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("forget", request, node, count);
        self.0.forget(node, count);
    }

    fn batch_forget(&self, request: &Request, nodes: &[Forget]) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("batch_forget", request, INodeNo(0), count = nodes.len());
        nodes.iter().for_each(|node| self.0.forget(node.ino(), node.nlookup()));
    }

    fn getattr(&self, request: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("getattr", request, node);
        self.0.stat(node, request.pid(), |outcome| reply.send(outcome));
    }

    fn statx(
        &self, request: &Request, node: INodeNo, _: Option<FileHandle>, _: u32, _: StatxMask,
        reply: ReplyStatx,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("statx", request, node);
        self.0.stat(node, request.pid(), |outcome| match outcome {
            Ok(attributes) => {
                // Small inodes have no room for a birth time.
                let btime = Some(attributes.crtime).filter(|&time| time != UNIX_EPOCH);
                reply.statx(&FOREVER, &StatxAttr { btime, ..attributes.into() });
            }
            Err(errno) => reply.error(trace::failed(errno)),
        });
    }

    fn setattr(
        &self, request: &Request, node: INodeNo, mode: Option<u32>, uid: Option<u32>,
        gid: Option<u32>, size: Option<u64>, accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>, _: Option<SystemTime>, _: Option<FileHandle>,
        _: Option<SystemTime>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<BsdFileFlags>, drop_set_id: bool, reply: ReplyAttr,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("setattr", request, node, size);
        let mut changes = Changes::new();
        (changes.mode, changes.size) = (mode.map(permissions), size);
        (changes.uid, changes.gid) = (uid, gid);
        (changes.accessed, changes.modified) = (accessed.map(timestamp), modified.map(timestamp));
        if modified == Some(TimeOrNow::Now) {
            // One reading of the clock serves all the times that are set to now.
            changes.changed = changes.modified;
            if accessed == modified {
                changes.accessed = changes.modified;
            }
        }
        reply.send(self.0.set_attributes(node, changes, Caller::of(request), drop_set_id));
    }

    fn readlink(&self, request: &Request, node: INodeNo, reply: ReplyData) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("readlink", request, node);
        reply.send(self.0.serve(|filesystem| filesystem.read_link(self.0.view.id(node))));
    }

    fn mknod(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32, device: u32,
        owner: Owner, reply: ReplyEntry,
    ) {
        let _span = trace::enter!("mknod", request, parent);
        reply.send(kind_in_mode(mode).and_then(|kind| {
            let node = with_mode(NewNode::special(kind, unpack_device(device)), mode, umask);
            self.0.create(parent, Some(name), node, owner)
        }));
    }

    fn mkdir(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32,
        owner: Owner, reply: ReplyEntry,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("mkdir", request, parent);
        let node = with_mode(NewNode::directory(), mode, umask);
        reply.send(self.0.create(parent, Some(name), node, owner));
    }

    fn symlink(
        &self, request: &Request, parent: INodeNo, name: &OsStr, target: &Path, owner: Owner,
        reply: ReplyEntry,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("symlink", request, parent);
        let node = NewNode::symlink(target.as_os_str().as_bytes());
        reply.send(self.0.create(parent, Some(name), node, owner));
    }

    fn create(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32, flags: i32,
        _: bool, owner: Owner, reply: ReplyCreate,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("create", request, parent);
        let file = with_mode(NewNode::file(), mode, umask);
        let made = self.0.create(parent, Some(name), file, owner);
        reply.send(made.map(|entry| self.opened(entry, flags)));
    }

    fn tmpfile(
        &self, request: &Request, parent: INodeNo, mode: u32, umask: u32, flags: i32, _: bool,
        owner: Owner, reply: ReplyCreate,
    ) {
        let _span = trace::enter!("tmpfile", request, parent);
        let made = self.0.create(parent, None, with_mode(NewNode::file(), mode, umask), owner);
        reply.send(made.map(|entry| self.opened(entry, flags)));
    }

    fn link(
        &self, request: &Request, node: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("link", request, node);
        reply.send(self.0.link(node, parent, name));
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("unlink", request, parent);
        reply.send(self.0.unlink(parent, name));
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("rmdir", request, parent);
        reply.send(self.0.remove_dir(parent, name));
    }

    fn rename(
        &self, request: &Request, parent: INodeNo, name: &OsStr, new_parent: INodeNo,
        new_name: &OsStr, flags: RenameFlags, _: Option<Owner>, reply: ReplyEmpty,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("rename", request, parent);
        reply.send(self.0.rename((parent, name), (new_parent, new_name), flags));
    }

    fn open(&self, request: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("open", request, node);
        let opened = self.0.state.open(node, flags);
        // Holes that the kernel has read can now be filled through a mapping.
        if self.0.zero_reads.contains(node) && self.0.state.handles.is_mappable(node) {
            self.0.state.drop_attributes(node);
        }
        reply.send(Ok(opened));
    }

    fn release(
        &self, request: &Request, node: INodeNo, handle: FileHandle, _: OpenFlags,
        _: Option<LockOwner>, _: bool, reply: ReplyEmpty,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("release", request, node);
        self.0.state.handles.release(node, handle);
        reply.ok();
    }

    fn read(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: u64, size: u32,
        _: OpenFlags, _: Option<LockOwner>, reply: ReplyData,
    ) {
        let is_large = size as usize > QUICK_TRANSFER;
        let sequential = is_large.then(|| self.0.sequential(node, offset, size)).flatten();
        // The thread that has read ahead is the best one to take the next request.
        let _in_flight =
            if is_large && sequential.is_none() { self.long() } else { self.quick(request) };
        let _span = trace::enter!("read", request, node, offset, size);
        match sequential {
            Some(read) => self.0.read_sequential(read, reply),
            None => reply_read(reply, size, |buffer| self.0.read(node, offset, buffer)),
        }
    }

    fn write(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: u64, data: &[u8],
        how: WriteFlags, _: OpenFlags, _: Option<LockOwner>, reply: ReplyWrite,
    ) {
        let mut in_flight = self.transfer(request, data.len());
        let _span = trace::enter!("write", request, node, offset, size = data.len());
        if how.contains(WriteFlags::FUSE_WRITE_CACHE) {
            reply.send(self.0.write_pages(node, offset, data));
        } else {
            self.0.state.handles.note_writer(node, request.pid());
            let unprivileged = how.contains(WriteFlags::FUSE_WRITE_KILL_SUIDGID);
            let unprivileged = unprivileged.then(|| Caller::of(request));
            reply.send(self.0.write_through(node, offset, data, unprivileged));
        }
        // The writer prepares its next write meanwhile.
        self.0.write_backlog(|size| if size > QUICK_TRANSFER { in_flight.prolong() });
    }

    fn fsync(
        &self, request: &Request, node: INodeNo, _: FileHandle, data_only: bool, reply: ReplyEmpty,
    ) {
        let _in_flight = self.long();
        let _span = trace::enter!("fsync", request, node);
        reply.send(self.0.sync(node, data_only));
    }

    fn fallocate(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: u64, length: u64, mode: i32,
        reply: ReplyEmpty,
    ) {
        let _in_flight = self.long();
        let _span = trace::enter!("fallocate", request, node, offset, length, mode);
        self.0.allocate(node, (offset, length), mode, reply);
    }

    fn lseek(
        &self, request: &Request, node: INodeNo, _: FileHandle, offset: i64, whence: i32,
        reply: ReplyLseek,
    ) {
        let _span = trace::enter!("lseek", request, node, offset, whence);
        self.0.seek(node, (offset, whence), request.pid(), |outcome| reply.send(outcome));
    }

    /// There are none. But the kernel keeps asking, for each `isatty`, so the answer must be quick.
    fn ioctl(
        &self, request: &Request, node: INodeNo, _: FileHandle, _: IoctlFlags, _: u32, _: &[u8],
        _: u32, reply: ReplyIoctl,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("ioctl", request, node);
        reply.error(Errno::ENOTTY);
    }

    fn opendir(&self, request: &Request, node: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let _span = trace::enter!("opendir", request, node);
        self.0.open_dir(reply);
    }

    fn readdir(
        &self, request: &Request, node: INodeNo, _: FileHandle, cursor: u64,
        mut reply: ReplyDirectory,
    ) {
        let _span = trace::enter!("readdir", request, node);
        let listed = self.0.list(node, cursor, &mut reply);
        reply.send(listed);
    }

    fn readdirplus(
        &self, request: &Request, node: INodeNo, _: FileHandle, cursor: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("readdirplus", request, node);
        let listed = self.0.list_with_attributes(node, cursor, &mut reply);
        reply.send(listed);
    }

    /// Commits everything, since `sync` and `syncfs` never reach us.
    fn fsyncdir(
        &self, request: &Request, node: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty,
    ) {
        let _in_flight = self.long();
        let _span = trace::enter!("fsyncdir", request, node);
        reply.send(self.0.sync(node, false));
    }

    fn statfs(&self, request: &Request, node: INodeNo, reply: ReplyStatfs) {
        let _in_flight = self.long();
        let _span = trace::enter!("statfs", request, node);
        self.0.statistics(|outcome| match outcome {
            Ok(all) => reply.statfs(
                all.blocks, all.free_blocks, all.available_blocks, all.inodes, all.free_inodes,
                all.block_size, all.max_name_length, all.block_size,
            ),
            Err(errno) => reply.error(trace::failed(errno)),
        });
    }

    fn getxattr(
        &self, request: &Request, node: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("getxattr", request, node);
        let loss = self.0.state.loss_attribute(node, name);
        reply_sized(reply, room, loss.map_or_else(|| self.0.xattr(node, name.as_bytes()), Ok));
    }

    fn listxattr(&self, request: &Request, node: INodeNo, room: u32, reply: ReplyXattr) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("listxattr", request, node);
        reply_sized(reply, room, self.0.xattr_names(node, Caller::of(request)));
    }

    fn setxattr(
        &self, request: &Request, node: INodeNo, name: &OsStr, value: &[u8], flags: i32, _: u32,
        reply: ReplyEmpty,
    ) {
        let _in_flight = self.quick(request);
        let _span = trace::enter!("setxattr", request, node);
        reply.send(self.0.set_xattr(node, (name.as_bytes(), value), flags, Caller::of(request)));
    }

    fn removexattr(&self, request: &Request, node: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let _span = trace::enter!("removexattr", request, node);
        reply.send(self.0.remove_xattr(node, name.as_bytes()));
    }
}
