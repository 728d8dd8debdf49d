//! Runs the program on a pseudo-terminal, as a person would.
//!
//! rexpect turns echo off, which these tests must see, and expectrl spins while it waits.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{LocalModes, Winsize, tcgetattr};
use rustix_openpty::{Pty, openpty};

use crate::support::PATIENCE;

pub(crate) struct Terminal {
    keyboard: File,
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen earlier expectations have passed.
    matched: usize,
}

impl Terminal {
    /// Starts `command` with all three streams on a new terminal.
    pub(crate) fn spawn(command: Command) -> Self {
        Self::spawn_with(command, |_| {})
    }

    /// As [`spawn`](Self::spawn), but `redirect` may send some streams elsewhere.
    pub(crate) fn spawn_with(mut command: Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let size = Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let Pty { controller: ours, user: theirs } = openpty(None, Some(&size)).unwrap();
        command.stdin(theirs.try_clone().unwrap()).stdout(theirs.try_clone().unwrap());
        redirect(command.stderr(theirs).env("TERM", "xterm"));
        let child = command.spawn().unwrap();
        Self { keyboard: ours.into(), child, screen: Vec::new(), matched: 0 }
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Waits until `text` appears.
    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) {
        loop {
            let mut unmatched = self.screen[self.matched..].windows(text.len());
            if let Some(start) = unmatched.position(|shown| shown == text.as_bytes()) {
                self.matched += start + text.len();
                return;
            }
            assert!(self.read_more(), "{text:?} never appeared in: {}", self.shown());
        }
    }

    /// Types what `answer` makes of the text since its last answer, until the program ends.
    pub(crate) fn answer_all(&mut self, mut answer: impl FnMut(&str) -> Option<&'static str>) {
        while self.read_more() {
            if let Some(line) = answer(&String::from_utf8_lossy(&self.screen[self.matched..])) {
                self.matched = self.screen.len();
                self.type_line(line);
            }
        }
    }

    pub(crate) fn press(&mut self, keys: &[u8]) {
        self.keyboard.write_all(keys).unwrap();
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, question: &str, line: &str) {
        self.expect(question);
        self.type_line(line);
    }

    pub(crate) fn type_line(&mut self, line: &str) {
        self.press(format!("{line}\r").as_bytes());
    }

    /// Waits for the end, checks that echo was left on, and gives all that was shown.
    #[track_caller]
    pub(crate) fn finish(mut self) -> (ExitStatus, String) {
        while self.read_more() {}
        let status = self.child.wait().unwrap();
        let modes = tcgetattr(&self.keyboard).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO), "echo was left off");
        (status, self.shown())
    }

    /// False once every process has closed the terminal.
    #[track_caller]
    fn read_more(&mut self) -> bool {
        let mut waiting = [PollFd::new(&self.keyboard, PollFlags::IN)];
        if poll(&mut waiting, Some(&PATIENCE.try_into().unwrap())) == Ok(0) {
            let _ = self.child.kill();
            panic!("the program hangs after: {}", self.shown());
        }
        let mut chunk = [0; 4096];
        let length = self.keyboard.read(&mut chunk).unwrap_or(0);
        self.screen.extend(&chunk[..length]);
        length > 0
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.screen).into_owned()
    }
}
