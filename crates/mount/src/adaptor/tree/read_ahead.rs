//! Reads the next part of a file while its reader is busy with the last one.
//!
//! The kernel reads ahead only 128 KiB, and asks for the next piece when it has the last. So
//! without this, the reader and the mount would take turns, and one core would idle.

use fuser::{INodeNo, ReplyData};
use parking_lot::Mutex;

use super::super::reply::{Answer, reply_read};
use super::Tree;

/// Where a read starts, and how many changes the mount had seen before it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Position {
    node: INodeNo,
    offset: u64,
    changes: u64,
}

/// It follows one reader. Several keep the cores busy by themselves.
#[derive(Default)]
pub(super) struct ReadAhead {
    expected: Mutex<Option<Position>>,
    /// A piece of a file, and where it is from.
    piece: Mutex<(Vec<u8>, Option<Position>)>,
}

/// A read that begins where the last large one ended, with no change between them.
pub(super) struct Sequential {
    start: Position,
    size: usize,
}

impl Tree {
    /// Notes a large read.
    pub(super) fn sequential(&self, node: INodeNo, offset: u64, size: u32) -> Option<Sequential> {
        let start = Position { node, offset, changes: self.state.changes() };
        let next = Position { offset: offset.saturating_add(size.into()), ..start };
        let expected = self.read_ahead.expected.lock().replace(next);
        (expected == Some(start)).then_some(Sequential { start, size: size as usize })
    }

    /// Answers the read, and then prepares the answer to the next.
    pub(super) fn read_sequential(&self, Sequential { start, size }: Sequential, reply: ReplyData) {
        let Position { node, offset, .. } = start;
        let (piece, held) = &mut *self.read_ahead.piece.lock();
        if held.take() != Some(start) || piece.len() < size {
            reply_read(reply, size as u32, |buffer| self.read(node, offset, buffer));
        } else if let Err(errno) = self.serve(|_| Ok(())) {
            return reply.send(Err(errno));
        } else {
            self.note_read(node, offset, &piece[..size]);
            reply.data(&piece[..size]);
        }
        let next = Position { offset: offset.saturating_add(size as u64), ..start };
        piece.resize(size, 0);
        // A failure is left for the read that wants these bytes, if one comes.
        let read =
            self.serve_quietly(|it| Ok(it.read(self.view.id(node), next.offset, piece).ok()));
        *held = (read == Ok(Some(size))).then_some(next);
    }
}
