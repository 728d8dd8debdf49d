//! The mount's end of the socket.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use serde_json::Value;

use super::super::table::Entry;
use super::PREFIX;
use super::messages::{CLOSE, Closed, DIRSYNC, PREPARE, Report, STATUS};

/// How long a caller may keep us waiting.
const PATIENCE: Duration = Duration::from_secs(2);

/// A mount, as the socket sees it. No method may wait for the container.
pub(crate) trait Controlled: Send + Sync + 'static {
    fn report(&self) -> Report;
    fn prepare(&self, watcher: Watcher);
    fn set_dirsync(&self);
    fn close(&self);
}

/// A caller who waits to hear how the mount ends.
pub(crate) struct Watcher(UnixStream);

impl Watcher {
    pub(crate) fn tell_prepared(&self) {
        let _ = send(&self.0, &Value::Null);
    }

    pub(crate) fn is_listening(&self) -> bool {
        send(&self.0, &Value::Null).is_ok()
    }

    /// The socket stays open, so that the caller sees it close when this process ends.
    pub(crate) fn tell_closed(self, closed: &Closed) {
        let _ = send(&self.0, &closed.to_json());
        std::mem::forget(self);
    }
}

/// Answers for the mount behind `entry`, on a new thread.
pub(crate) fn listen(entry: &Entry, mount: Arc<dyn Controlled>) -> io::Result<()> {
    let (pid, nonce) = (std::process::id(), RandomState::new().hash_one(0));
    let name = format!("{PREFIX}{}/{pid}/{nonce:016x}", entry.device);
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    let serve = move || {
        for caller in listener.incoming() {
            match caller {
                Ok(caller) => drop(answer(caller, &*mount)),
                Err(_) => std::thread::sleep(PATIENCE),
            }
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

fn answer(caller: UnixStream, mount: &dyn Controlled) -> io::Result<()> {
    let user = getsockopt(&caller, PeerCredentials)?.uid();
    if user != 0 && user != rustix::process::getuid().as_raw() {
        return Ok(());
    }
    caller.set_read_timeout(Some(PATIENCE))?;
    caller.set_write_timeout(Some(PATIENCE))?;
    let mut request = String::new();
    BufReader::new((&caller).take(64)).read_line(&mut request)?;
    match request.trim_end() {
        STATUS => send(&caller, &mount.report().to_json())?,
        PREPARE => mount.prepare(Watcher(caller)),
        DIRSYNC => {
            mount.set_dirsync();
            send(&caller, &Value::Null)?;
        }
        CLOSE => mount.close(),
        _ => {}
    }
    Ok(())
}

fn send(mut caller: &UnixStream, message: &Value) -> io::Result<()> {
    caller.write_all(format!("{message}\n").as_bytes())
}
