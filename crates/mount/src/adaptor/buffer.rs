//! The memory that reads are answered from.

use std::cell::RefCell;

use fuser::{Errno, ReplyData};

use super::trace;

/// Replies with as many bytes as `read` puts in a buffer of `size`, which this thread keeps.
pub(super) fn reply_with(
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
