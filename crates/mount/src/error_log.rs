//! What has gone wrong in a mount: reported at once, and kept for its status.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// Damage can be met millions of times, so only this many different messages are reported and kept.
const MAX_MESSAGES: usize = 100;

type Callback = dyn Fn(&str) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct WarningSink(pub(crate) Option<Arc<Callback>>);

impl WarningSink {
    pub(crate) fn warn(&self, text: &str) {
        self.0.iter().for_each(|sink| sink(text));
    }
}

impl fmt::Debug for WarningSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WarningSink").finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
pub(crate) struct ErrorLog {
    /// The mount point, as messages name it.
    subject: String,
    sink: WarningSink,
    pub(crate) messages: Mutex<Vec<String>>,
    pub(crate) failure: OnceLock<String>,
    pub(crate) loss: OnceLock<String>,
}

impl ErrorLog {
    pub(crate) fn new(subject: String, sink: WarningSink) -> Self {
        Self { subject, sink, ..Self::default() }
    }

    pub(crate) fn report(&self, message: String) {
        let mut messages = self.messages.lock();
        if messages.len() < MAX_MESSAGES && !messages.contains(&message) {
            self.warn(&message);
            messages.push(message);
        }
    }

    /// Records why the mount has turned read-only. The first reason stays.
    pub(crate) fn fail(&self, reason: String) {
        let message = format!("{} is now read-only: {reason}", self.subject);
        if self.failure.set(reason).is_ok() {
            self.sink.warn(&message);
        }
    }

    /// Records that bytes were lost after their writer had been told otherwise. The mount goes on.
    pub(crate) fn lose(&self, what: &str) {
        let message = format!("data was lost: {what}");
        // The first is reported however many messages came before it.
        if self.loss.set(what.to_owned()).is_ok() {
            self.warn(&message);
        } else if self.loss.get().is_some_and(|first| first != what) {
            self.report(message);
        }
    }

    fn warn(&self, message: &str) {
        self.sink.warn(&format!("{}: {message}", self.subject));
    }
}
