//! The contents of files.

use std::sync::Arc;

use fuser::{Errno, INodeNo, ReplyEmpty};
use rustix::fs::FallocateFlags as Flags;
use sectorlock_container::fs::{Changes, SpaceChange};

use super::super::reply::Outcome;
use super::super::{refused, trace};
use super::Tree;
use super::privileges::{self, Caller};

impl Tree {
    pub(super) fn read(&self, node: INodeNo, offset: u64, buffer: &mut [u8]) -> Outcome<usize> {
        let length =
            self.serve(|filesystem| filesystem.read(self.view.id(node), offset, buffer))?;
        self.note_read(node, offset, &buffer[..length]);
        Ok(length)
    }

    /// Serves a `write` call. The kernel follows a synchronous one with an fsync.
    pub(super) fn write_through(
        &self,
        node: INodeNo,
        offset: u64,
        data: &[u8],
        unprivileged: Option<Caller>,
    ) -> Outcome<usize> {
        let outcome =
            self.drop_privileges(node, unprivileged).and_then(|()| self.write(node, offset, data));
        let unwritten = offset + outcome.unwrap_or(0) as u64..offset + data.len() as u64;
        if !unwritten.is_empty() {
            let size = self.metadata(node).map_or(u64::MAX, |metadata| metadata.size);
            refused::drop_pages(&self.state, node, unwritten, size);
        }
        outcome
    }

    fn write(&self, node: INodeNo, offset: u64, data: &[u8]) -> Outcome<usize> {
        let id = self.view.id(node);
        let outcome = self.serve(|filesystem| {
            self.reclaim.with_space(|| filesystem.write_buffered(id, offset, data))
        });
        self.state.note_change();
        outcome
    }

    /// Sends buffered data on, after `before` has been told how much.
    pub(super) fn write_backlog(&self, before: impl FnOnce(usize)) {
        // The writer has its answer. A failure has been reported, and its next request meets it.
        let _ = self.serve_quietly(|filesystem| match filesystem.backlog() {
            0 => Ok(()),
            size => {
                before(size);
                filesystem.write_backlog()
            }
        });
    }

    /// Writes pages of a shared mapping. The kernel takes any success to mean all of them.
    pub(super) fn write_pages(&self, node: INodeNo, offset: u64, data: &[u8]) -> Outcome<usize> {
        let (mut done, mut outcome) = (0, Ok(data.len()));
        while done < data.len() {
            let at = offset + done as u64;
            let errno = match self.write(node, at, &data[done..]) {
                Ok(0) => Errno::ENOSPC,
                Ok(length) => {
                    done += length;
                    continue;
                }
                Err(errno) => errno,
            };
            outcome = Err(errno);
            // The pages after a hole may have blocks, and then need no space.
            let next = self.serve(|filesystem| filesystem.seek_data(self.view.id(node), at + 1));
            match next {
                Ok(next) if errno == Errno::ENOSPC && next > at + 1 => {
                    done = (next - offset).min(data.len() as u64) as usize;
                }
                _ => break,
            }
        }
        outcome.inspect_err(|&errno| self.state.lose_pages(node, errno))
    }

    /// A file that is written loses its capabilities, and its set-ID bits if `unprivileged` writes.
    fn drop_privileges(&self, node: INodeNo, unprivileged: Option<Caller>) -> Outcome<()> {
        let id = self.view.id(node);
        self.serve(|filesystem| {
            privileges::drop_capabilities(filesystem, id)?;
            let Some(caller) = unprivileged else { return Ok(()) };
            let shown = self.view.attributes(&filesystem.metadata(id)?);
            if let Some(mode) = privileges::without_set_id(&shown, caller) {
                filesystem.change(id, &Changes::new().with_mode(mode))?;
                self.state.drop_attributes(node);
            }
            Ok(())
        })
    }

    pub(super) fn sync(&self, node: INodeNo, data_only: bool) -> Outcome<()> {
        self.serve(|filesystem| {
            let outcome = match data_only {
                true => filesystem.sync_data(self.view.id(node)),
                false => filesystem.sync(),
            };
            self.synced(filesystem, outcome)
        })
    }

    pub(super) fn allocate(
        self: &Arc<Self>,
        node: INodeNo,
        (offset, length): (u64, u64),
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let flags = Flags::from_bits_retain(mode as u32);
        let keep_size = flags.contains(Flags::KEEP_SIZE);
        let change = match flags - Flags::KEEP_SIZE {
            Flags::PUNCH_HOLE => SpaceChange::Punch,
            Flags::ZERO_RANGE => SpaceChange::Zero { keep_size },
            rest if rest.is_empty() => SpaceChange::Reserve { keep_size },
            _ => return reply.error(Errno::EOPNOTSUPP),
        };
        let errno = match self.change(&[node], |filesystem| {
            filesystem.change_space(self.view.id(node), offset, length, change)
        }) {
            Ok(()) => return reply.ok(),
            Err(errno) => trace::failed(errno),
        };
        if errno == Errno::EOPNOTSUPP || matches!(change, SpaceChange::Reserve { .. }) {
            return reply.error(errno);
        }
        // Part of the range may be zeros now. The kernel keeps writers out until it has the reply.
        self.on_new_thread(move |tree, may_wait| {
            if may_wait {
                tree.state.drop_pages(node, offset, Some(offset + length));
            } else {
                tree.state.drop_pages_later(node, offset..offset + length);
            }
            reply.error(errno);
        });
    }
}
