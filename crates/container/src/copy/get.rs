//! Copies a tree out of a container.
//!
//! Names from a container are data. Each is one component, checked by the walk, and is used only in
//! an open directory and by calls that follow no link. So nothing lands outside the destination.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::omissions::{Omissions, SELINUX_LABEL};
use crate::error::{Inside, OnHost};
use crate::files::{BUFFER, Last, Node, Step, Walk, read_names, resolve};
use crate::fs::{self, FileKind, Filesystem, Metadata, NodeId};
use crate::host::attributes::{Handle, Xattrs, host_kind};
use crate::host::descent::Descent;
use crate::host::draft::{Draft, Spare};
use crate::host::lock::{lock, refuse_if_held, refuse_unnamed_loop_devices};
use crate::host::{Identity, Inputs, ends_in_slash, open_folder, open_parent, system};
use crate::progress::Meter;
use crate::text::{escape, shown, split};
use crate::{AsPath, Container, CopyOptions, CopyReport, Error, OnProgress, Result, Stage};

impl Container {
    /// Copies a file or a tree out to the host, as `cp -a` would: with hard and symbolic links,
    /// holes, special files, modes, times, extended attributes and ACLs, and with owners where the
    /// host allows. Nothing is written outside `destination`, whatever the container holds.
    ///
    /// If `destination` is a directory, the copy goes into it under its own name; the root, or a
    /// `path` that ends in `/.`, gives its entries instead. Otherwise the copy is `destination`.
    /// An empty `/lost+found` is left out.
    ///
    /// # Errors
    /// It stops at a name that is taken, a file that is locked or [an input](Inputs), or a full or failing
    /// host. It goes on past damage in a tree, and past a special file, mode, time or attribute that
    /// the host refuses, and then gives [`Error::Incomplete`]. Owners and the attributes that only
    /// root may set count only for root. Either way, each file that it made is whole.
    pub fn get(
        &self,
        path: impl AsPath,
        destination: impl AsRef<Path>,
        options: &CopyOptions,
        progress: OnProgress<'_>,
    ) -> Result<CopyReport> {
        let (fs, path, to) = (&**self.filesystem(), path.path_bytes(), destination.as_ref());
        let metadata = resolve(fs, path, Last::Keep).inside(path)?;
        let (base, name, shown) = if to.is_dir() {
            let name = split(path).map_or(&b"."[..], |(_, name)| name);
            (open_folder(to)?, name.to_vec(), to.to_owned())
        } else if ends_in_slash(to) && metadata.kind != FileKind::Directory {
            return Err(Errno::NOTDIR).on_host("write into", to);
        } else {
            let (parent, name) = open_parent(to).on_host("create", to)?;
            (parent, name, to.parent().unwrap_or(to).to_owned())
        };
        let top = Node { parent: fs.root(), name, metadata };

        let total = total_bytes(Walk::new(fs, top.clone(), path));
        let export = Export {
            fs,
            options,
            inputs: self.payload().storage().inputs(),
            walk: Walk::new(fs, top, path),
            descent: Descent::new(base),
            base_path: shown,
            levels: Vec::new(),
            linked: HashMap::new(),
            buffer: vec![0; BUFFER],
            meter: Stage::Copying.begin(Some(total), progress)?,
            report: CopyReport::default(),
            omissions: Omissions::default(),
        };
        export.run().and_then(|report| self.verify_up_to_date().map(|()| report))
    }
}

fn total_bytes(walk: Walk<'_>) -> u64 {
    let files = walk.filter_map(|step| match step {
        Ok(Step::Leaf(Node { metadata, .. })) if metadata.kind == FileKind::File => Some(metadata),
        _ => None,
    });
    let sizes: HashMap<NodeId, u64> = files.map(|file| (file.id, file.size)).collect();
    sizes.into_values().fold(0, u64::saturating_add)
}

/// A directory that is being filled.
struct Level {
    name: Vec<u8>,
    takes_attributes: bool,
    /// What this copy has put in it, if files may be replaced.
    placed: HashSet<Identity>,
}

struct Export<'a> {
    fs: &'a dyn Filesystem,
    options: &'a CopyOptions,
    inputs: Inputs,
    walk: Walk<'a>,
    descent: Descent,
    base_path: PathBuf,
    levels: Vec<Level>,
    /// The names on the way from the base to the first copy of each file that has more names.
    linked: HashMap<NodeId, Vec<Vec<u8>>>,
    buffer: Vec<u8>,
    meter: Meter<'a>,
    report: CopyReport,
    omissions: Omissions,
}

impl Export<'_> {
    fn run(mut self) -> Result<CopyReport> {
        while let Some(step) = self.walk.next() {
            let outcome = step.and_then(|step| match step {
                Step::Enter(node) | Step::Leave(node) if self.is_empty_lost_and_found(&node) => {
                    Ok(())
                }
                Step::Enter(node) => self.enter(node),
                Step::Leaf(node) => self.copy_leaf(&node),
                Step::Leave(node) => self.leave(&node),
            });
            match outcome {
                // The container's fault, in a tree: there is more to be saved.
                Err(error @ Error::File { .. }) if self.report.directories > 0 => {
                    self.omissions.add(error);
                }
                other => other?,
            }
        }
        self.omissions.or(self.report)
    }

    fn is_empty_lost_and_found(&self, node: &Node) -> bool {
        let mut names = Vec::new();
        !self.levels.is_empty()
            && node.parent == self.fs.root()
            && node.name == b"lost+found"
            && read_names(self.fs, node.metadata.id, &mut names).is_ok()
            && names.is_empty()
    }

    fn names_to<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.levels.iter().map(|level| &level.name[..]).chain([name]).filter(|name| *name != b".")
    }

    /// The path of `name` in the current directory, for messages alone.
    fn host_path(&self, name: &[u8]) -> PathBuf {
        let mut path = self.base_path.clone();
        path.extend(self.names_to(name).map(OsStr::from_bytes));
        path
    }

    fn failed<T>(&self, name: &[u8], outcome: Result<T, impl Into<std::io::Error>>) -> Result<T> {
        outcome.or_else(|error| Err(error).on_host("write to", &self.host_path(name)))
    }

    fn enter(&mut self, Node { name, .. }: Node) -> Result<()> {
        let made = match rustix::fs::mkdirat(self.descent.current(), &name[..], Mode::RWXU) {
            Err(Errno::EXIST) => false,
            made => self.failed(&name, made).map(|()| true)?,
        };
        self.refuse_collision(&name)?;
        self.note_placed(&name);
        let entered = self.descent.enter(&name).map_err(|error| match error {
            Errno::NOTDIR | Errno::LOOP => Errno::EXIST,
            other => other,
        });
        self.failed(&name, entered)?;
        let takes_attributes = made || (self.options.overwrite && name != b".");
        self.levels.push(Level { name, takes_attributes, placed: HashSet::new() });
        self.report.directories += 1;
        Ok(())
    }

    fn leave(&mut self, node: &Node) -> Result<()> {
        let level = self.levels.pop().expect("each directory that is left was entered");
        let left = self.descent.leave();
        let directory = self.failed(&node.name, left)?;
        if level.takes_attributes {
            self.restore(node, Handle::Open(directory.as_fd()))?;
        }
        Ok(())
    }

    fn copy_leaf(&mut self, node: &Node) -> Result<()> {
        let Node { name, metadata, .. } = node;
        self.refuse_collision(name)?;
        let replaced = self.check_destination(name)?;
        if !self.link_again(node)? {
            if metadata.kind == FileKind::File {
                self.copy_file(node, replaced.is_some())?;
            } else if !self.copy_special(node)? {
                return Ok(());
            }
            if metadata.links > 1 {
                self.linked.insert(metadata.id, self.names_to(name).map(<[u8]>::to_vec).collect());
            }
        }
        self.note_placed(name);
        self.report.files += 1;
        Ok(())
    }

    fn replaceable(&self, name: &[u8]) -> Option<Identity> {
        let stat = || rustix::fs::statat(self.descent.current(), name, AtFlags::SYMLINK_NOFOLLOW);
        self.options.overwrite.then(stat)?.ok().map(|stat| Identity::of(&stat))
    }

    fn note_placed(&mut self, name: &[u8]) {
        if let (Some(identity), Some(level)) = (self.replaceable(name), self.levels.last_mut()) {
            level.placed.insert(identity);
        }
    }

    /// On a host that ignores case, a name may lead to something from this same copy.
    fn refuse_collision(&self, name: &[u8]) -> Result<()> {
        match (self.replaceable(name), self.levels.last()) {
            (Some(identity), Some(level)) if level.placed.contains(&identity) => {
                Err(Error::invalid(format!(
                    "{}: the host cannot tell this name from another in its folder",
                    shown(&self.host_path(name))
                )))
            }
            _ => Ok(()),
        }
    }

    /// Gives the file that is about to be replaced, locked.
    fn check_destination(&self, name: &[u8]) -> Result<Option<File>> {
        let folder = rustix::fs::fstat(self.descent.current()).map(|stat| Identity::of(&stat));
        // Only then is the path built, which takes longer the deeper it is.
        if let Some(folder) = folder.ok().filter(|&folder| self.inputs.contains(folder)) {
            self.inputs.check_folder(folder, &self.host_path(name))?;
        }
        let refusal =
            match rustix::fs::statat(self.descent.current(), name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => return Ok(None),
                Err(error) => error,
                Ok(old) if FileType::from_raw_mode(old.st_mode) == FileType::Directory => {
                    Errno::ISDIR
                }
                Ok(_) if !self.options.overwrite => Errno::EXIST,
                Ok(old) => {
                    self.inputs.check_file(Identity::of(&old), &self.host_path(name))?;
                    let is_file = FileType::from_raw_mode(old.st_mode) == FileType::RegularFile;
                    return if is_file { self.lock_old(name) } else { Ok(None) };
                }
            };
        self.failed(name, Err(refusal))
    }

    /// Refuses a file that is locked, as an open container is.
    fn lock_old(&self, name: &[u8]) -> Result<Option<File>> {
        refuse_unnamed_loop_devices(&self.host_path(name), true)?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open =
            |mode| rustix::fs::openat(self.descent.current(), name, flags | mode, Mode::empty());
        // NFS gives an exclusive lock only to a writer.
        let Ok(old) = open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY)).map(File::from) else {
            return refuse_if_held(&self.host_path(name)).map(|()| None);
        };
        match lock(&old, true, &self.host_path(name)) {
            Err(error @ (Error::InUse { .. } | Error::LoopDevice { .. })) => Err(error),
            _ => Ok(Some(old)),
        }
    }

    /// Makes a hard link if the node was copied before, and says whether it did.
    fn link_again(&mut self, node: &Node) -> Result<bool> {
        let Some((first, way)) =
            self.linked.get(&node.metadata.id).and_then(|way| way.split_last())
        else {
            return Ok(false);
        };
        let here = self.descent.current();
        let there = way.iter().try_fold(self.descent.base().clone(), |directory, name| {
            system::open_anchor(&directory, name, false).map(Arc::new)
        });
        let linked = there.and_then(|there| {
            Spare::make(here, |spare| {
                rustix::fs::linkat(&there, &first[..], here, spare, AtFlags::empty())
            })
        });
        match linked {
            Ok((spare, ())) => self.publish(spare, node).map(|()| true),
            Err(error) => {
                self.warn(node, b"the hard link, so it is a copy", error);
                Ok(false)
            }
        }
    }

    fn publish(&self, spare: Spare, node: &Node) -> Result<()> {
        self.failed(&node.name, spare.rename(&node.name, self.options.overwrite))
    }

    fn copy_file(&mut self, node: &Node, replaces: bool) -> Result<()> {
        let draft = self.failed(&node.name, Draft::new(self.descent.current()))?;
        self.copy_data(node, &draft.file)?;
        self.restore(node, Handle::Open(draft.file.as_fd()))?;
        // A crash must not take the old file and the new. And the hosts on which a draft needs a
        // name, such as NFS, may report a failed write only now.
        if replaces || draft.file.metadata().is_ok_and(|draft| draft.nlink() > 0) {
            match rustix::fs::fsync(&draft.file) {
                Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {}
                synced => self.failed(&node.name, synced)?,
            }
        }
        self.failed(&node.name, draft.publish(&node.name, self.options.overwrite))
    }

    fn copy_data(&mut self, node: &Node, file: &File) -> Result<()> {
        let (Metadata { id, size, .. }, mut offset) = (&node.metadata, 0);
        while offset < *size {
            let start = match self.fs.seek_data(*id, offset) {
                Err(fs::Error::NoSuchOffset) => break,
                start => start.inside(self.walk.path())?,
            };
            let end = self.fs.seek_hole(*id, start).inside(self.walk.path())?;
            self.meter.advance(start.saturating_sub(offset))?;
            offset = start;
            while offset < end {
                let buffer = &mut self.buffer[..(end - offset).min(BUFFER as u64) as usize];
                let count = self.fs.read(*id, offset, buffer).inside(self.walk.path())?;
                if count == 0 {
                    // Another thread has cut the file short.
                    return Ok(());
                }
                self.failed(&node.name, file.write_all_at(&self.buffer[..count], offset))?;
                offset += count as u64;
                self.report.bytes += count as u64;
                self.meter.advance(count as u64)?;
            }
        }
        if offset < *size {
            self.failed(&node.name, file.set_len(*size))?;
            self.meter.advance(size - offset)?;
        }
        Ok(())
    }

    /// Makes a symbolic link or a special file, and says whether the host took it.
    fn copy_special(&mut self, node: &Node) -> Result<bool> {
        let (Metadata { id, kind, device, .. }, here) =
            (&node.metadata, self.descent.current().clone());
        let made = if *kind == FileKind::Symlink {
            let target = self.fs.read_link(*id).inside(self.walk.path())?;
            if target.is_empty() || target.contains(&0) {
                return Err(fs::Structure::Inode.damaged_at(
                    id.0,
                    fs::Defect::Malformed,
                    "a link leads nowhere",
                ))
                .inside(self.walk.path());
            }
            Spare::make(&here, |spare| rustix::fs::symlinkat(&target[..], &here, spare))
        } else {
            Spare::make(&here, |spare| system::make_node(&here, spare, host_kind(*kind)?, *device))
        };
        if let Err(error @ (Errno::PERM | Errno::NOTSUP | Errno::NOSYS)) = made {
            self.omit(node, b"this kind of file", error);
            return Ok(false);
        }
        let (spare, ()) = self.failed(&node.name, made)?;
        self.restore(node, Handle::Named(here.as_fd(), spare.name()))?;
        self.publish(spare, node).map(|()| true)
    }

    fn restore(&mut self, node: &Node, handle: Handle<'_>) -> Result<()> {
        let mut metadata = node.metadata.clone();
        (metadata.uid, metadata.gid) = self.options.owner.unwrap_or((metadata.uid, metadata.gid));
        let xattrs = xattrs(self.fs, metadata.id).inside(self.walk.path())?;
        handle.restore(&metadata, xattrs, &mut |what, error| {
            let needs_root = what.starts_with(b"trusted.") || what.starts_with(b"security.");
            if what == SELINUX_LABEL || needs_root && !rustix::process::geteuid().is_root() {
                self.warn(node, what, error);
            } else {
                self.omit(node, what, error);
            }
        });
        Ok(())
    }

    fn omit(&mut self, node: &Node, what: &[u8], error: Errno) {
        let cause = std::io::Error::other(format!("could not keep {}: {error}", escape(what)));
        let path = self.host_path(&node.name);
        self.omissions.add(Error::Host { action: "finish", path, cause });
    }

    fn warn(&mut self, node: &Node, what: &[u8], error: Errno) {
        let path = shown(&self.host_path(&node.name));
        self.report.warn(format_args!("{path}: could not keep {}: {error}", escape(what)));
    }
}

fn xattrs(fs: &dyn Filesystem, id: NodeId) -> fs::Result<Xattrs> {
    let with_value = |name: Vec<u8>| fs.xattr(id, &name).map(|value| (name, value));
    fs.xattr_names(id)?.into_iter().map(with_value).collect()
}
