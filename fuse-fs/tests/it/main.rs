//! Runs the real program, with cryptsetup, e2fsck and containers written by Linux as judges.

mod commands;
mod keys;
mod mount;
mod pty;
mod support;
