//! Runs the real program, with cryptsetup, e2fsck and containers written by Linux as judges.

mod commands;
mod keys;
mod pty;
mod support;
