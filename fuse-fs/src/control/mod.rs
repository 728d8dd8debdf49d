//! How `status` and `unmount` speak to the process behind a mount.
//!
//! It listens on an abstract Unix socket, which needs no folder and vanishes with it. The name has
//! a part that nobody can claim beforehand, so callers look it up in `/proc/net/unix`. Anyone may
//! connect to such a socket or bind one, so each side checks the other's user, and waits for nobody
//! before it has. A request is one
//! word on a line, and an answer is one line of JSON. No secret is ever sent.

mod client;
mod closing;
mod messages;
mod server;

pub(crate) use client::{Daemon, daemons_holding};
pub(crate) use closing::open_when_closed;
pub(crate) use messages::{Closed, Report};
pub(crate) use server::Listener;

/// A name is `sectorlock/DEVICE/PID/NONCE`.
const PREFIX: &str = "sectorlock/";
