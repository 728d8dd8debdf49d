//! Reads a line from the terminal without showing it.
//!
//! The terminal's own line editing does the work, as it does for cryptsetup, so the same keys give
//! the same bytes. Password libraries drop tabs and bytes that are not UTF-8.

use std::fs::File;
use std::io::{self, Write};

use parking_lot::Mutex;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr,
    tcsetattr,
};
use sectorlock_container::volume::Passphrase;
use signal_hook::consts::SIGINT;
use zeroize::Zeroizing;

use super::{no_passphrase, read_line};
use crate::failure::{Failure, Result};
use crate::signals;

/// What a special character is set to when it is switched off.
const DISABLED: u8 = if cfg!(target_os = "linux") { 0 } else { 0xff };

/// The terminal whose echo is off, and its usual settings.
static HIDING: Mutex<Option<(File, Termios)>> = Mutex::new(None);

/// Puts the terminal back for a program that is about to die. No prompt can begin or end after it.
pub(crate) fn abandon_prompt() {
    let hiding = HIDING.lock();
    if let Some((terminal, usual)) = &*hiding {
        // Half a passphrase must not reach the shell.
        let _ = tcflush(terminal, QueueSelector::IFlush);
        let _ = tcsetattr(terminal, OptionalActions::Now, usual);
    }
    std::mem::forget(hiding);
}

pub(super) struct Prompt {
    terminal: File,
}

impl Prompt {
    /// Uses `input`, which is a terminal, or else the controlling one.
    pub(super) fn open(input: Option<File>) -> Option<Self> {
        let controlling = || File::options().read(true).write(true).open("/dev/tty").ok();
        input.or_else(controlling).map(|terminal| Self { terminal })
    }

    fn show(&self, text: &str) {
        // `< /dev/tty` gives a terminal that cannot be written to.
        if (&self.terminal).write_all(text.as_bytes()).is_err() {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }

    /// For an answer that is no secret.
    pub(super) fn ask_aloud(&self, question: &str) -> Result<Zeroizing<Vec<u8>>> {
        self.show(question);
        let line = read_line(&self.terminal, b"\n")?;
        if line.is_empty() {
            self.show("\n");
            return Err(Failure::usage("the question was not answered").hint("nothing was changed"));
        }
        Ok(line)
    }

    pub(super) fn ask(&self, question: &str) -> Result<Passphrase> {
        let usual = tcgetattr(&self.terminal).map_err(io::Error::from)?;
        let interrupt = usual.special_codes[SpecialCodeIndex::VINTR];
        let mut hidden = usual.clone();
        hidden.local_modes -= LocalModes::ECHO | LocalModes::ECHONL;
        hidden.local_modes |= LocalModes::ICANON;
        // Ctrl-C ends the line, so that it also works on a terminal that sends us no signals.
        hidden.special_codes[SpecialCodeIndex::VINTR] = DISABLED;
        hidden.special_codes[SpecialCodeIndex::VEOL] = interrupt;
        // After Ctrl-Z and `fg`, a shell would have left echo on.
        hidden.special_codes[SpecialCodeIndex::VSUSP] = DISABLED;

        signals::watch()?;
        {
            let mut hiding = HIDING.lock();
            *hiding = Some((self.terminal.try_clone()?, usual.clone()));
            tcsetattr(&self.terminal, OptionalActions::Now, &hidden).map_err(io::Error::from)?;
        }
        self.show(question);
        let line = read_line(&self.terminal, &[b'\n', interrupt]);
        let _ = tcsetattr(&self.terminal, OptionalActions::Now, &usual);
        *HIDING.lock() = None;
        self.show("\n");

        match line?.split_last() {
            Some((b'\n', typed)) => {
                // Ctrl-Z has done nothing that could be seen, so it is no part of the passphrase.
                let mut typed = Zeroizing::new(typed.to_vec());
                typed.retain(|&byte| byte != usual.special_codes[SpecialCodeIndex::VSUSP]);
                Ok(Passphrase::new(&*typed))
            }
            last => {
                if last.is_some_and(|(&end, _)| end == interrupt) {
                    signals::end_by(SIGINT);
                }
                Err(no_passphrase("the prompt was cancelled"))
            }
        }
    }
}
