//! What has gone wrong in a mount's life, kept for `status` and `unmount`.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::background::Voice;

/// Damage can be met millions of times, so only this many different messages are said and kept.
const MAX_MESSAGES: usize = 100;

pub(super) struct Troubles {
    /// The mount point, as messages name it.
    subject: String,
    voice: Voice,
    messages: Mutex<Vec<String>>,
    failure: OnceLock<String>,
}

impl Troubles {
    pub(super) fn new(subject: String, voice: Voice) -> Self {
        Self { subject, voice, messages: Mutex::default(), failure: OnceLock::new() }
    }

    pub(super) fn report(&self, message: String) {
        let mut messages = self.messages.lock();
        if messages.len() < MAX_MESSAGES && !messages.contains(&message) {
            self.voice.warn(&format!("{}: {message}", self.subject));
            messages.push(message);
        }
    }

    /// Records why the mount has turned read-only. The first reason stays.
    pub(super) fn fail(&self, reason: String) {
        let message = format!("{} is now read-only: {reason}", self.subject);
        if self.failure.set(reason).is_ok() {
            self.voice.warn(&message);
        }
    }

    pub(super) fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    pub(super) fn messages(&self) -> Vec<String> {
        self.messages.lock().clone()
    }
}
