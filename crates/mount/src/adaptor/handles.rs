//! Open files. Every one of them goes through the kernel's page cache.
//!
//! `FOPEN_DIRECT_IO` would make large writes faster, but no kernel keeps it in step with the cache.
//! Linux drops cached pages after such a write only since 6.19 (commit b359af8275a9, which some
//! stable series took too). Even then, dropping a page first writes it back, so a page that was
//! mapped and changed during the write undoes it. And a handle cannot leave that mode when someone
//! else maps the file. `O_DIRECT` still bypasses the cache, by the kernel's generic code.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fuser::{FileHandle, FopenFlags, INodeNo, OpenAccMode, OpenFlags};
use parking_lot::Mutex;

/// A handle says only whether it can be mapped for writing.
const MAPPABLE: FileHandle = FileHandle(1);
const UNMAPPABLE: FileHandle = FileHandle(0);

/// A thread that wrote this recently may be in the middle of its next write.
const RECENT_WRITE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct OpenFile {
    handles: u32,
    mappable: u32,
    /// The last two threads that wrote, and when.
    writers: [Option<(u32, Instant)>; 2],
}

#[derive(Default)]
pub(super) struct Handles(Mutex<HashMap<INodeNo, OpenFile>>);

impl Handles {
    pub(super) fn open(&self, node: INodeNo, flags: OpenFlags) -> (FileHandle, FopenFlags) {
        let is_mappable = flags.acc_mode() == OpenAccMode::O_RDWR;
        let mut files = self.0.lock();
        let file = files.entry(node).or_default();
        file.handles += 1;
        file.mappable += u32::from(is_mappable);
        if is_mappable {
            // Its `close` writes mapped pages back, and reports those that were lost.
            (MAPPABLE, FopenFlags::FOPEN_KEEP_CACHE)
        } else {
            (UNMAPPABLE, FopenFlags::FOPEN_KEEP_CACHE | FopenFlags::FOPEN_NOFLUSH)
        }
    }

    pub(super) fn release(&self, node: INodeNo, handle: FileHandle) {
        let mut files = self.0.lock();
        let Some(file) = files.get_mut(&node) else { return };
        file.handles -= 1;
        file.mappable = file.mappable.saturating_sub(u32::from(handle == MAPPABLE));
        if file.handles == 0 {
            files.remove(&node);
        }
    }

    pub(super) fn any_open(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Whether the file may be mapped for writing. A mapping keeps its handle open.
    pub(super) fn is_mappable(&self, node: INodeNo) -> bool {
        self.0.lock().get(&node).is_some_and(|file| file.mappable > 0)
    }

    pub(super) fn mappable_nodes(&self) -> Vec<INodeNo> {
        let files = self.0.lock();
        files.iter().filter(|(_, file)| file.mappable > 0).map(|(node, _)| *node).collect()
    }

    pub(super) fn note_writer(&self, node: INodeNo, thread: u32) {
        if let Some(OpenFile { writers, .. }) = self.0.lock().get_mut(&node) {
            if writers[0].is_some_and(|(last, _)| last != thread) {
                writers[1] = writers[0];
            }
            writers[0] = Some((thread, Instant::now()));
        }
    }

    /// Whether a thread other than `thread` may be writing to the file.
    pub(super) fn has_other_writer(&self, node: INodeNo, thread: u32) -> bool {
        let files = self.0.lock();
        let mut writers = files.get(&node).into_iter().flat_map(|file| file.writers).flatten();
        writers.any(|(writer, time)| writer != thread && time.elapsed() < RECENT_WRITE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: INodeNo = INodeNo(12);

    #[test]
    fn a_file_is_mappable_while_it_is_open_for_reading_and_writing() {
        use rustix::fs::OFlags;

        let handles = Handles::default();
        let [writer, both] = [OFlags::WRONLY, OFlags::RDWR]
            .map(|flags| handles.open(FILE, OpenFlags(flags.bits() as i32)).0);
        assert_eq!(handles.mappable_nodes(), [FILE]);
        handles.release(FILE, both);
        assert!(!handles.is_mappable(FILE) && handles.any_open());
        handles.release(FILE, writer);
        assert!(!handles.any_open());
    }
}
