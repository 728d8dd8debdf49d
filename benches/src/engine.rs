//! An ECB engine with a real cost per call: another thread, which sleeps between requests.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use aes::Aes256;
use sectorlock_batch::{CipherEngine, EcbEngine, ExtendedXts};
use sectorlock_modes::{Direction, Result};

use crate::{Entrant, Job};

type Blocks = Vec<[u8; 16]>;

/// No direction means the tweak key.
type Request = (Option<Direction>, Blocks);

/// AES-256 on a thread of its own.
pub struct ThreadEngine(Mutex<(Sender<Request>, Receiver<Blocks>)>);

impl ThreadEngine {
    /// From one sector to 1 MiB.
    pub const REQUEST_SIZES: [usize; 5] = [512, 4 << 10, 32 << 10, 256 << 10, 1 << 20];

    /// Extended requests, and then a request for each sector.
    pub fn entrants(job: Job) -> Vec<Entrant> {
        let xts = || ExtendedXts::new(Self::start(&job.key()));
        vec![job.in_runs("extended", xts()), job.by_sector("per sector", xts())]
    }

    fn start(key: &[u8]) -> Self {
        let engine = CipherEngine::<Aes256>::new(key).expect("a good key");
        let ((queue, requests), (reply, replies)) = (channel::<Request>(), channel());
        std::thread::spawn(move || {
            for (direction, mut blocks) in requests {
                let result = match direction {
                    Some(direction) => engine.process(direction, &mut blocks),
                    None => engine.encrypt_tweaks(&mut blocks),
                };
                result.expect("software does not fail");
                reply.send(blocks).expect("a waiting caller");
            }
        });
        Self(Mutex::new((queue, replies)))
    }

    fn call(&self, direction: Option<Direction>, blocks: &mut [[u8; 16]]) -> Result<()> {
        let (queue, replies) = &*self.0.lock().expect("no earlier panic");
        queue.send((direction, blocks.to_vec())).expect("a running engine");
        blocks.copy_from_slice(&replies.recv().expect("a running engine"));
        Ok(())
    }
}

impl EcbEngine for ThreadEngine {
    fn encrypt_tweaks(&self, blocks: &mut [[u8; 16]]) -> Result<()> {
        self.call(None, blocks)
    }

    fn process(&self, direction: Direction, blocks: &mut [[u8; 16]]) -> Result<()> {
        self.call(Some(direction), blocks)
    }
}
