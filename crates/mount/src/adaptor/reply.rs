//! One way to send any outcome to the kernel.

use std::cell::RefCell;
use std::time::Duration;

use fuser::{
    Errno, FileAttr, FileHandle, FopenFlags, Generation, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyLseek, ReplyOpen, ReplyWrite,
    ReplyXattr,
};

use super::state::FOREVER;
use super::trace;

pub(super) type Outcome<T> = Result<T, Errno>;

/// A node that the kernel now holds one more reference to, and how long it may trust its name.
pub(super) type Entry = (FileAttr, Generation, Duration);

pub(super) type Opened = (FileHandle, FopenFlags);

pub(super) trait Answer<T> {
    fn send(self, outcome: Outcome<T>);
}

macro_rules! answers {
    ($($reply:ty, $value:ty: |$this:ident, $pattern:pat_param| $success:expr;)*) => {$(
        impl Answer<$value> for $reply {
            fn send(self, outcome: Outcome<$value>) {
                match (self, outcome) {
                    ($this, Ok($pattern)) => $success,
                    (reply, Err(errno)) => reply.error(trace::failed(errno)),
                }
            }
        }
    )*};
}

answers! {
    ReplyEmpty, (): |reply, ()| reply.ok();
    ReplyAttr, FileAttr: |reply, attributes| reply.attr(&FOREVER, &attributes);
    ReplyEntry, Entry: |reply, (attributes, age, ttl)| reply.entry(&ttl, &attributes, age);
    ReplyCreate, (Entry, Opened): |reply, ((attributes, age, ttl), (handle, flags))| {
        reply.created(&ttl, &attributes, age, handle, flags)
    };
    ReplyOpen, Opened: |reply, (handle, flags)| reply.opened(handle, flags);
    ReplyData, Vec<u8>: |reply, data| reply.data(&data);
    ReplyDirectory, (): |reply, ()| reply.ok();
    ReplyDirectoryPlus, (): |reply, ()| reply.ok();
    ReplyWrite, usize: |reply, length| reply.written(length as u32);
    ReplyLseek, u64: |reply, offset| reply.offset(offset as i64);
}

/// A caller with no `room` asks for the size alone.
pub(super) fn reply_sized(reply: ReplyXattr, room: u32, outcome: Outcome<Vec<u8>>) {
    match outcome {
        Ok(value) if room == 0 => reply.size(value.len() as u32),
        Ok(value) if value.len() <= room as usize => reply.data(&value),
        Ok(_) => reply.error(Errno::ERANGE),
        Err(errno) => reply.error(trace::failed(errno)),
    }
}

/// Replies with as many bytes as `read` puts in a buffer of `size`, which this thread keeps.
pub(super) fn reply_read(
    reply: ReplyData,
    size: u32,
    read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>,
) {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    BUFFER.with_borrow_mut(|buffer| {
        let size = size as usize;
        if buffer.len() < size {
            buffer.resize(size, 0);
        }
        match read(&mut buffer[..size]) {
            Ok(length) => reply.data(&buffer[..length]),
            Err(errno) => reply.error(trace::failed(errno)),
        }
    });
}
