//! The mount's end of the socket.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use parking_lot::Mutex;
use serde::Serialize;

use super::messages::{CLOSE, Closed, DIRSYNC, PREPARE, RESIZE, Report, STATUS};
use super::{PREFIX, Resize};
use crate::table::{Entry, is_trusted};
use crate::{Handle, Status};

/// How long a caller may keep us waiting.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Answers for one mount. What waits for the container gets a thread of its own.
pub struct Listener {
    mount: Handle,
    /// The parts of a report that do not change.
    report: Report,
    ending: Mutex<Ending>,
}

#[derive(Default)]
struct Ending {
    /// The callers who wait for `closed`. They stay connected, and so see when this process ends.
    waiting: Vec<UnixStream>,
    closed: Option<Closed>,
}

impl Listener {
    /// Listens on a new thread, which keeps the listener until the process ends. `report` has the
    /// parts that `mount` does not know.
    ///
    /// # Errors
    /// If there is no socket or no thread to be had.
    pub fn start(entry: &Entry, mount: Handle, report: Report) -> io::Result<Arc<Self>> {
        let (pid, nonce) = (std::process::id(), RandomState::new().hash_one(0));
        let name = format!("{PREFIX}{}/{pid}/{nonce:016x}", entry.device);
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        let report = Report { source: Some(entry.source.clone()), ..report };
        let listener = Arc::new(Self { mount, report, ending: Mutex::default() });
        let shared = listener.clone();
        let serve = move || {
            for caller in socket.incoming() {
                match caller {
                    Ok(caller) => drop(shared.answer(caller)),
                    Err(_) => std::thread::sleep(TIMEOUT),
                }
            }
        };
        std::thread::Builder::new().spawn(serve).map(|_| listener)
    }

    /// Tells those who wait, and any who come later, how the mount ended.
    pub fn finish(&self, closed: Closed) {
        let mut ending = self.ending.lock();
        ending.waiting.iter().for_each(|caller| drop(send(caller, &closed)));
        ending.closed = Some(closed);
    }

    fn answer(self: &Arc<Self>, caller: UnixStream) -> io::Result<()> {
        if !is_trusted(getsockopt(&caller, PeerCredentials)?.uid()) {
            return Ok(());
        }
        caller.set_read_timeout(Some(TIMEOUT))?;
        caller.set_write_timeout(Some(TIMEOUT))?;
        let mut request = String::new();
        BufReader::new((&caller).take(256)).read_line(&mut request)?;
        let (word, rest) = request.split_once([' ', '\n']).unwrap_or((&request, ""));
        match word {
            STATUS => send(&caller, &self.report())?,
            PREPARE => {
                let listener = self.clone();
                self.mount.write_back(move || listener.keep_waiting(caller));
            }
            DIRSYNC => {
                self.mount.set_dirsync();
                send(&caller, &())?;
            }
            RESIZE => {
                let (resize, mount) = (serde_json::from_str::<Resize>(rest)?, self.mount.clone());
                std::thread::Builder::new().spawn(move || send(&caller, &resize.run_in(&mount)))?;
            }
            CLOSE => self.mount.close(),
            _ => {}
        }
        Ok(())
    }

    fn report(&self) -> Report {
        let Status { container, read_only, closing, failure, loss, problems, .. } =
            self.mount.status();
        let file = container.unwrap_or_default();
        Report { file, read_only, closing, failure, loss, problems, ..self.report.clone() }
    }

    fn keep_waiting(&self, caller: UnixStream) {
        let Ending { waiting, closed } = &mut *self.ending.lock();
        waiting.push(caller);
        // Sending to them all finds those who have gone.
        waiting.retain(|caller| send(caller, closed).is_ok());
    }
}

fn send(mut caller: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    caller.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
