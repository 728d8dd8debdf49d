//! Copies a host's tree into a container.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use super::Source;
use super::collisions::Placed;
use super::omissions::{Omissions, SELINUX_LABEL};
use crate::error::{Inside, OnHost};
use crate::files::{BUFFER, Place, write_all};
use crate::fs::{self, Changes, FileKind, Filesystem, NewNode, NodeId, XattrMode};
use crate::host::attributes::{Handle, stray_acls};
use crate::host::walk::{HostStep, HostWalk, Item};
use crate::host::{Directory, Identity, system};
use crate::progress::Meter;
use crate::text::{escape, shown};
use crate::{CopyReport, Error, OnProgress, Result, Stage};

/// Where the top of a tree goes.
#[derive(Clone, Copy)]
pub(super) enum Placement<'a> {
    /// Under a name in a directory.
    Named(NodeId, &'a [u8]),
    /// Its entries join a directory's, which keeps its own attributes.
    Merge(NodeId),
    /// Its entries join a directory's, which takes its attributes.
    Become(NodeId),
}

/// A directory that is being filled.
struct Level<'a> {
    placed: Placed<'a>,
    id: NodeId,
    takes_attributes: bool,
    path_length: usize,
}

pub(super) struct Import<'a> {
    fs: &'a dyn Filesystem,
    source: &'a Source,
    walk: HostWalk,
    /// The path inside the container of the latest step.
    path: Vec<u8>,
    linked: HashMap<Identity, NodeId>,
    buffer: Vec<u8>,
    meter: Meter<'a>,
    report: CopyReport,
    omissions: Omissions,
}

impl<'a> Import<'a> {
    pub(super) fn new(
        fs: &'a dyn Filesystem,
        source: &'a Source,
        path: &[u8],
        progress: OnProgress<'a>,
    ) -> Result<Self> {
        Ok(Self {
            fs,
            source,
            walk: source.walk(),
            path: path.to_vec(),
            linked: HashMap::new(),
            buffer: vec![0; BUFFER],
            meter: Stage::Copying.begin(Some(source.needs().bytes), progress)?,
            report: CopyReport::default(),
            omissions: Omissions::default(),
        })
    }

    pub(super) fn run(mut self, top: Placement<'_>) -> Result<CopyReport> {
        let mut levels: Vec<Level<'a>> = Vec::new();
        while let Some(step) = self.walk.next()? {
            let (HostStep::Enter(item) | HostStep::Leaf(item, _) | HostStep::Leave(item, _)) =
                &step;
            if let HostStep::Leave(_, directory) = &step {
                let level = levels.pop().expect("each directory that is left was entered");
                self.path.truncate(level.path_length);
                if level.takes_attributes {
                    self.copy_attributes(item, Handle::Open(directory.as_fd()), level.id)?;
                }
                continue;
            }
            let placement = levels.last().map_or(top, |parent| {
                self.path.truncate(parent.path_length);
                self.path.push(b'/');
                self.path.extend_from_slice(&item.name);
                Placement::Named(parent.id, &item.name)
            });
            if let Some(parent) = levels.last() {
                parent.placed.refuse_collision(&item.name).inside(&self.path)?;
            }
            let entered = match (&step, placement) {
                (HostStep::Leaf(_, directory), Placement::Named(parent, name)) => {
                    self.copy_leaf(item, directory, parent, name).map(|()| None)?
                }
                _ => Some(self.enter(placement).inside(&self.path)?),
            };
            if let Some(parent) = levels.last_mut() {
                parent.placed.add(&item.name);
            }
            levels.extend(entered);
        }
        self.omissions.or(self.report)
    }

    fn enter(&mut self, placement: Placement<'_>) -> fs::Result<Level<'a>> {
        let (id, takes_attributes) = match placement {
            Placement::Merge(id) => (id, false),
            Placement::Become(id) => (id, true),
            Placement::Named(parent, name) => match self.fs.lookup(parent, name) {
                Ok(old) if old.kind == FileKind::Directory => {
                    (old.id, self.source.options.overwrite)
                }
                Ok(_) => return Err(fs::Error::Exists),
                Err(fs::Error::NotFound) => {
                    // If the copy stops early, what it made is still the owner's to use.
                    let above = self.fs.metadata(parent)?;
                    let node =
                        NewNode::directory().with_mode(0o700).with_owner(above.uid, above.gid);
                    (self.fs.create(parent, name, &node)?.id, true)
                }
                Err(error) => return Err(error),
            },
        };
        self.report.directories += 1;
        Ok(Level {
            placed: Placed::new(self.fs, id),
            id,
            takes_attributes,
            path_length: self.path.len(),
        })
    }

    fn copy_leaf(
        &mut self,
        item: &Item,
        from: &Directory,
        parent: NodeId,
        name: &[u8],
    ) -> Result<()> {
        if self.source.excluded.contains(&item.identity) {
            let path = shown(self.walk.path());
            self.report.warn(format_args!("{path} was left out: it is the container"));
            return Ok(());
        }
        let place = Place::claim(self.fs, parent, name, self.source.options.overwrite)
            .inside(&self.path)?;
        self.report.files += 1;
        match self.linked.get(&item.identity).map(|&first| place.link(first)) {
            // Where the filesystem will not link it, it gets a copy.
            Some(Err(fs::Error::TooManyLinks | fs::Error::Unsupported(_))) | None => {}
            Some(linked) => return linked.inside(&self.path),
        }
        let id = match item.metadata.kind {
            FileKind::File => {
                let file = item.open(from).on_host("read", self.walk.path())?;
                place.file(&NewNode::file(), &self.path.clone(), |id| {
                    self.copy_data(item, &file, id)?;
                    self.copy_attributes(item, Handle::Open(file.as_fd()), id).map(|()| id)
                })?
            }
            _ => self.copy_special(item, from, &place)?,
        };
        if item.metadata.links > 1 {
            self.linked.insert(item.identity, id);
        }
        Ok(())
    }

    fn copy_special(&mut self, item: &Item, from: &Directory, place: &Place<'_>) -> Result<NodeId> {
        let made = if item.metadata.kind == FileKind::Symlink {
            let target = rustix::fs::readlinkat(from, &item.name[..], Vec::new());
            place.node(&NewNode::symlink(target.on_host("read", self.walk.path())?.as_bytes()))
        } else {
            place.node(&NewNode::special(item.metadata.kind, item.metadata.device))
        };
        let id = made.inside(&self.path)?;
        // Without `/proc`, only its whole path leads to its attributes.
        let path = self.walk.path().as_os_str().as_bytes().to_vec();
        let handle = match system::path_to(from.as_fd(), &item.name) {
            Some(_) => Handle::Named(from.as_fd(), &item.name),
            None => Handle::Named(rustix::fs::CWD, &path),
        };
        self.copy_attributes(item, handle, id).map(|()| id)
    }

    fn copy_data(&mut self, item: &Item, file: &File, id: NodeId) -> Result<()> {
        let mut offset = 0;
        while let Some(run) = item.next_data(file, offset) {
            offset = run.start;
            while offset < run.end {
                let wanted = (run.end - offset).min(BUFFER as u64) as usize;
                let count = match file.read_at(&mut self.buffer[..wanted], offset) {
                    Ok(0) => return Ok(()),
                    Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                    count => count.on_host("read", self.walk.path())?,
                };
                write_all(self.fs, id, offset, &self.buffer[..count]).inside(&self.path)?;
                offset += count as u64;
                self.report.bytes += count as u64;
                self.meter.advance(count as u64)?;
            }
        }
        // The rest is a hole.
        let size = Changes::new().with_size(item.metadata.size.max(offset));
        self.fs.change(id, &size).map(drop).inside(&self.path)
    }

    fn copy_attributes(&mut self, item: &Item, handle: Handle<'_>, id: NodeId) -> Result<()> {
        let xattrs = handle.xattrs().on_host("read the attributes of", self.walk.path())?;
        let inherited = self.fs.xattr_names(id).inside(&self.path)?;
        for name in stray_acls(item.metadata.kind, &xattrs) {
            if inherited.iter().any(|present| present == name) {
                self.fs.remove_xattr(id, name).inside(&self.path)?;
            }
        }
        for (name, value) in xattrs {
            match self.fs.set_xattr(id, &name, &value, XattrMode::Any) {
                Err(error) if cannot_hold(&error) => self.leave_out(&name, &error),
                other => other.inside(&self.path)?,
            }
        }
        let host = &item.metadata;
        let (uid, gid) = self.source.options.owner.unwrap_or((host.uid, host.gid));
        // Reading the source moves its access times, so a reproducible copy cannot use them.
        let (accessed, modified) = match self.source.latest {
            Some(latest) => (host.modified.min(latest), host.modified.min(latest)),
            None => (host.accessed, host.modified),
        };
        let mut changes = Changes::new().with_uid(uid).with_gid(gid);
        changes = changes.with_accessed(accessed).with_modified(modified);
        if host.kind != FileKind::Symlink {
            changes = changes.with_mode(host.mode);
        }
        self.fs.change(id, &changes).map(drop).inside(&self.path)
    }

    fn leave_out(&mut self, attribute: &[u8], error: &fs::Error) {
        let what = format!("could not keep {}: {error}", escape(attribute));
        // FAT has no attributes at all, and other namespaces are settings of the host's filesystem.
        if matches!(error, fs::Error::Unsupported(_)) || attribute == SELINUX_LABEL {
            return self.report.warn(format_args!("{}: {what}", escape(&self.path)));
        }
        let (path, cause) = (self.walk.path().into(), std::io::Error::other(what));
        self.omissions.add(Error::Host { action: "copy all of", path, cause });
    }
}

/// Whether an attribute was refused for what it is, and not because the filesystem is failing.
fn cannot_hold(error: &fs::Error) -> bool {
    use fs::Error::{AttributesFull, InvalidArgument, NameTooLong, NotPermitted, Unsupported};
    matches!(
        error,
        AttributesFull | Unsupported(_) | InvalidArgument(_) | NotPermitted(_) | NameTooLong
    )
}
