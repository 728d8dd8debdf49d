//! Speaking to the process behind a mount, as `sectorlock status`, `grow` and `unmount` do.
//!
//! A process that starts a [`Listener`] can be reached as a [`Daemon`].
//!
//! It listens on an abstract Unix socket, which needs no folder and vanishes with it. The name has
//! a part that nobody can claim beforehand, so callers look it up in `/proc/net/unix`. Anyone may
//! connect to such a socket or bind one, so each side checks the other's user, and waits for nobody
//! before it has. A request is a line that begins with one word, and an answer is one line of JSON.
//! No secret is ever sent.

mod client;
mod lookup;
mod messages;
mod resize;
mod server;

pub use client::{Daemon, PendingClose, daemons_holding};
pub use lookup::{find, is_strangers};
pub use messages::{Closed, Report};
pub use resize::{NewSize, Refusal, RefusalKind, Resize, Resized};
pub use server::Listener;

/// A name is `sectorlock/DEVICE/PID/NONCE`.
const PREFIX: &str = "sectorlock/";
