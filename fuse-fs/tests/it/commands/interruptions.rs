//! Signals, closed pipes and a host that refuses: no half-made file, no panic and no core dump.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use sectorlock_testkit::{skip, tool};

use crate::support::*;

/// Starts `command`, and returns once it is in the middle of reading standard input.
fn start_reading(mut command: Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&vec![7; 6 << 20]).unwrap();
    child
}

fn end_by(mut child: Child, signal: Signal) {
    // `wait` would close the pipe, and the end of the input could then beat the signal.
    let _pipe = child.stdin.take();
    kill_process(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
}

#[test]
fn a_signal_leaves_no_new_file_and_keeps_the_old_one() {
    let sandbox = Sandbox::new();
    sandbox.write("old", "precious");
    let line = format!("encrypt - old --force --header head -d key {CHEAP_KDF}");
    sandbox.assert_unchanged("old", || {
        end_by(start_reading(sandbox.command(&line)), Signal::TERM);
    });
    assert_eq!(sandbox.names(), ["key", "old"]);
}

/// gocryptfs on `host`, which like NFS and exFAT cannot hold a file that has no name.
struct ForeignHost<'a>(&'a Sandbox);

impl<'a> ForeignHost<'a> {
    fn mount(sandbox: &'a Sandbox) -> Option<Self> {
        tool("fusermount3")?;
        if fs::File::options().read(true).write(true).open("/dev/fuse").is_err() {
            skip("/dev/fuse cannot be opened");
            return None;
        }
        ["backing", "host"].iter().for_each(|name| fs::create_dir(sandbox.path(name)).unwrap());
        sandbox.judge("gocryptfs", "-q -init -scryptn 10 -passfile key backing")?;
        // The daemon may keep its streams, so they are not pipes that we would wait on.
        let mut mount = tool("gocryptfs")?;
        mount.args(["-q", "-nosyslog", "-passfile", "key", "backing", "host"]);
        mount.current_dir(sandbox.path(".")).stdout(Stdio::null()).stderr(Stdio::null());
        assert!(mount.status().unwrap().success());
        Some(Self(sandbox))
    }

    fn files(&self) -> usize {
        fs::read_dir(self.0.path("host")).unwrap().count()
    }
}

impl Drop for ForeignHost<'_> {
    fn drop(&mut self) {
        let _ = Command::new("fusermount3").arg("-uz").arg(self.0.path("host")).status();
    }
}

#[test]
fn a_host_that_needs_temporary_names_works_and_is_left_without_any() {
    let sandbox = Sandbox::new();
    let Some(host) = ForeignHost::mount(&sandbox) else { return };
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        // A test run in the background inherits ignored signals, which `env` undoes.
        let mut env = Command::new("env");
        env.args(["--default-signal", PROGRAM, "encrypt", "-", "host/new", "-d", "key"]);
        env.args(CHEAP_KDF.split(' ')).current_dir(sandbox.path("."));
        let child = start_reading(env);
        assert_eq!(host.files(), 1, "the unfinished file has a name here");
        end_by(child, signal);
        assert_eq!(host.files(), 0, "after {signal:?}");
    }
    sandbox.create("host/vault", "16M");
    sandbox.ok("put host/vault key / -d key");
    sandbox.assert_filesystem_clean("host/vault");
    assert_eq!(host.files(), 1);
}

#[test]
fn a_signal_during_put_leaves_a_sound_filesystem_without_the_file() {
    let sandbox = Sandbox::with_vault();
    end_by(start_reading(sandbox.command("put vault - half -d key")), Signal::TERM);
    sandbox.ok("put vault key whole -d key");
    assert_eq!(sandbox.ok("ls vault -d key").replace("lost+found\n", ""), "whole\n");
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn under_nohup_a_hangup_is_still_ignored() {
    let sandbox = Sandbox::new();
    let line = format!("encrypt - new -d key {CHEAP_KDF}");
    let mut child = start_reading(sandbox.command_after("trap '' HUP", &line));
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    child.stdin.as_mut().unwrap().write_all(&vec![7; 2 << 20]).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.json("info new --json")["payload_size"], 8 << 20);
}

#[test]
fn a_host_that_refuses_the_size_leaves_no_file() {
    let sandbox = Sandbox::with_vault();
    for line in [&format!("create new --size 16M -d key {CHEAP_KDF}"), "decrypt vault new -d key"] {
        sandbox.run_after("ulimit -f 2048", line).fails(7, "ulimit -f");
    }
    assert_eq!(sandbox.names(), ["key", "vault"]);
}

#[test]
fn a_closed_pipe_ends_the_program_without_a_word() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("put vault key file -d key");
    for line in ["info vault", "ls vault -d key", "cat vault file -d key", "decrypt vault - -d key"]
    {
        // Unlike closing a pipe's reader, this cannot be undone by another test's `fork`.
        let (writer, reader) = std::os::unix::net::UnixStream::pair().unwrap();
        reader.shutdown(std::net::Shutdown::Read).unwrap();
        let output = sandbox.command(line).stdout(std::os::fd::OwnedFd::from(writer)).output();
        let output = output.unwrap();
        assert_eq!(output.status.signal(), Some(Signal::PIPE.as_raw()), "{line}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
    }
}

#[test]
fn a_process_that_holds_a_key_cannot_dump_core() {
    let sandbox = Sandbox::with_vault();
    let allow = "ulimit -c $(ulimit -H -c)";
    let mut child = start_reading(sandbox.command_after(allow, "put vault - file -d key"));
    let limits = fs::read_to_string(format!("/proc/{}/limits", child.id())).unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(core.split_whitespace().next(), Some("0"));
    let _pipe = child.stdin.take();
    kill_process(Pid::from_child(&child), Signal::ABORT).unwrap();
    assert!(!child.wait().unwrap().core_dumped());
}
