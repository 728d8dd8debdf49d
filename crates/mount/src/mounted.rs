use std::path::Path;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use crate::{Content, Error, Handle, MountOptions, MountPoint, Result, Server};

/// Shows `content`, which is usually a [`Container`](sectorlock_container::Container), in the
/// folder `dir`. A missing folder is made, and removed again in the end.
///
/// # Errors
/// Those of [`MountPoint::check`] and [`Server::start`]. The container is then closed.
pub fn mount(
    content: impl Into<Content>,
    dir: impl AsRef<Path>,
    options: &MountOptions,
) -> Result<Mounted> {
    let (content, point) = (content.into(), MountPoint::new(dir)?);
    point.check(content.path().as_deref(), |text| options.warnings.warn(text))?;
    // The thread comes first, so that nothing can fail once the folder is in use.
    let (sender, receiver) = mpsc::channel();
    let thread = thread::Builder::new()
        .spawn(move || receiver.recv().map_or(Ok(()), Server::run))
        .map_err(|source| Error::Refused { dir: point.path().to_owned(), source })?;
    let server = Server::start(content, point, options)?;
    let handle = server.handle();
    let _ = sender.send(server);
    Ok(Mounted { handle, thread: Some(thread) })
}

/// A mount that is served in the background.
///
/// Dropping it unmounts, but only [`unmount`](Self::unmount) reports a failure. Close this
/// process's own files in the folder before it exits: the kernel would wait for the mount's threads
/// to flush them, and those are gone by then.
#[derive(Debug)]
#[must_use = "dropping it unmounts"]
pub struct Mounted {
    handle: Handle,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Mounted {
    /// For other threads to watch and stop the mount.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Unmounts, and returns once all that was written is durable and the container is closed.
    ///
    /// It does not wait for files that are still open. What was written to them is kept, mapped
    /// pages included, and then they stop working.
    ///
    /// # Errors
    /// As [`Server::run`].
    pub fn unmount(self) -> Result<()> {
        self.handle.stop();
        self.wait()
    }

    /// Serves until the mount is removed, falls idle or is [stopped](Handle::stop).
    ///
    /// # Errors
    /// As [`Server::run`].
    pub fn wait(mut self) -> Result<()> {
        self.join()
    }

    fn join(&mut self) -> Result<()> {
        let panicked = |_| Err(Error::NotDurable("the mount's thread panicked".to_owned()));
        self.thread.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(panicked))
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        self.handle.stop();
        let _ = self.join();
    }
}
