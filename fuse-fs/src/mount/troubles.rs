//! What has gone wrong in a mount's life: said at once, and kept for `status` and `unmount`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::background::Role;
use crate::terminal;

/// Damage can be met millions of times, so only this many different messages are said and kept.
const MAX_MESSAGES: usize = 100;

pub(super) struct Troubles {
    /// The mount point, as messages name it.
    subject: String,
    voice: Voice,
    messages: Mutex<Vec<String>>,
    failure: OnceLock<String>,
    loss: OnceLock<String>,
}

impl Troubles {
    pub(super) fn new(subject: String, voice: Voice) -> Self {
        Self {
            subject,
            voice,
            messages: Mutex::default(),
            failure: OnceLock::new(),
            loss: OnceLock::new(),
        }
    }

    pub(super) fn report(&self, message: String) {
        let mut messages = self.messages.lock();
        if messages.len() < MAX_MESSAGES && !messages.contains(&message) {
            self.say(&message);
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

    /// Records that bytes were lost after their writer had been told otherwise. The mount goes on.
    pub(super) fn lose(&self, what: &str) {
        let message = format!("data was lost: {what}");
        // The first is said however many messages came before it.
        if self.loss.set(what.to_owned()).is_ok() {
            self.say(&message);
        } else if self.loss().is_some_and(|first| first != what) {
            self.report(message);
        }
    }

    pub(super) fn say(&self, message: &str) {
        self.voice.warn(&format!("{}: {message}", self.subject));
    }

    /// Says how the mount ended, unless standard error goes to the same place.
    pub(super) fn say_last(&self, message: &str) {
        if self.voice.is_apart() {
            self.say(message);
        }
    }

    pub(super) fn loss(&self) -> Option<&String> {
        self.loss.get()
    }

    pub(super) fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    pub(super) fn messages(&self) -> Vec<String> {
        self.messages.lock().clone()
    }
}

/// Where a mount's warnings go.
#[derive(Default)]
pub(super) struct Voice {
    /// The terminal that started the mount, held by a path only: that does not keep it open.
    terminal: Option<OwnedFd>,
}

impl Voice {
    /// Remembers the terminal, if `role` is about to leave it.
    pub(super) fn new(role: Role) -> Self {
        let leaves_terminal = role == Role::Background && io::stderr().is_terminal();
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let find = || rustix::fs::open("/proc/self/fd/2", flags, Mode::empty()).ok();
        Self { terminal: leaves_terminal.then(find).flatten() }
    }

    /// Whether it reaches a terminal that standard error no longer does.
    fn is_apart(&self) -> bool {
        self.terminal.is_some()
    }

    pub(super) fn warn(&self, text: &str) {
        let Some(terminal) = &self.terminal else { return terminal::warn(text) };
        let path = format!("/proc/self/fd/{}", terminal.as_raw_fd());
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        if let Ok(terminal) = rustix::fs::open(path, flags, Mode::empty()) {
            let _ = writeln!(File::from(terminal), "sectorlock: {}", terminal::escape(text));
        }
    }
}
