//! Worker threads for the device's end of a stream.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use crate::Result;

const MAX_WORKERS: usize = 4;
const CHUNKS_PER_WORKER: usize = 4;

pub(super) struct Chunk {
    pub(super) offset: u64,
    pub(super) data: Vec<u8>,
}

type Work<'a> = &'a (dyn Fn(&mut Chunk) -> Result<()> + Sync);

/// Workers that take chunks in turn and give them back in the same order.
pub(super) struct OrderedPipeline<'a> {
    work: Work<'a>,
    lanes: Vec<Lane>,
    submitted: usize,
    collected: usize,
}

struct Lane {
    requests: Sender<Chunk>,
    answers: Receiver<Result<Chunk>>,
    /// Where the system gave no thread: the requests, for the calling thread to work on itself.
    inline_queue: Option<Receiver<Chunk>>,
}

impl<'a> OrderedPipeline<'a> {
    pub(super) fn start(scope: &'a Scope<'a, '_>, work: Work<'a>) -> Self {
        // The calling thread needs a core too.
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = (cores - 1).clamp(1, MAX_WORKERS);
        let lanes = (0..workers).map(|_| Lane::start(scope, work)).collect();
        Self { work, lanes, submitted: 0, collected: 0 }
    }

    /// Whether a chunk must be collected before the next is submitted.
    pub(super) fn is_busy(&self) -> bool {
        self.submitted - self.collected == self.lanes.len() * CHUNKS_PER_WORKER
    }

    pub(super) fn submit(&mut self, chunk: Chunk) {
        let lane = &self.lanes[self.submitted % self.lanes.len()];
        lane.requests.send(chunk).expect("a worker stops early only by panicking");
        self.submitted += 1;
    }

    pub(super) fn collect(&mut self) -> Result<Chunk> {
        let lane = &self.lanes[self.collected % self.lanes.len()];
        self.collected += 1;
        let answer = match &lane.inline_queue {
            Some(requests) => requests.recv().map(|chunk| perform(self.work, chunk)),
            None => lane.answers.recv(),
        };
        answer.expect("a worker stops early only by panicking")
    }

    pub(super) fn finish(mut self, mut sink: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        while self.collected < self.submitted {
            sink(self.collect()?)?;
        }
        Ok(())
    }
}

impl Lane {
    fn start<'a>(scope: &'a Scope<'a, '_>, work: Work<'a>) -> Self {
        let (requests, inbox) = mpsc::channel();
        let (outbox, answers) = mpsc::channel();
        let serve = move || inbox.iter().all(|chunk| outbox.send(perform(work, chunk)).is_ok());
        if thread::Builder::new().spawn_scoped(scope, serve).is_ok() {
            return Self { requests, answers, inline_queue: None };
        }
        let (requests, inbox) = mpsc::channel();
        Self { requests, answers, inline_queue: Some(inbox) }
    }
}

fn perform(work: Work<'_>, mut chunk: Chunk) -> Result<Chunk> {
    work(&mut chunk).map(|()| chunk)
}
