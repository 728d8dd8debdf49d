//! How `status` and `unmount` speak to the process behind a mount.
//!
//! It listens on an abstract Unix socket, which needs no folder and vanishes with it. The name has
//! a part that nobody can claim beforehand, so callers look it up in `/proc/net/unix`. Anyone may
//! connect to such a socket or bind one, so each side checks the other's user, and waits for nobody
//! before it has. A request is one
//! word on a line, and an answer is one line of JSON. No secret is ever sent.

mod client;
mod messages;
mod server;

pub(super) use client::{Daemon, daemons_holding, is_being_closed};
pub(super) use messages::{Closed, Report};
pub(super) use server::{Controlled, Watcher, listen};

/// A name is `sectorlock/DEVICE/PID/NONCE`.
const PREFIX: &str = "sectorlock/";
