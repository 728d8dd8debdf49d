//! Finds where a host's file or tree goes in a container, as `cp` would.

use std::path::Path;

use super::Source;
use super::import::{Import, Placement};
use crate::error::{Inside, OnHost};
use crate::files::{Last, make_directories, make_parent, resolve};
use crate::fs::{self, FileKind};
use crate::host::{ends_in_slash, open_folder, open_parent};
use crate::{AsPath, Container, CopyOptions, CopyReport, Error, OnProgress, Result, Stage};

impl Container {
    /// Copies a file or a tree in from the host, as `cp -a` would: with hard and symbolic links,
    /// holes, special files, owners, modes, times, extended attributes and ACLs. It is durable on
    /// return.
    ///
    /// If `path` is a directory, or ends in `/`, the copy goes into it under its own name; a source
    /// that ends in `/.` gives its entries instead. Otherwise the copy is `path`. Missing parents
    /// are made. The container itself is left out of a tree that holds it.
    ///
    /// # Errors
    /// It stops at a source that cannot be read, a name that is taken, or a full container. The
    /// files before that stay, each whole, and one that was being replaced is as it was. It goes on
    /// past an attribute that ext4 has no room for, and then gives [`Error::Incomplete`].
    pub fn put(
        &self,
        source: impl AsRef<Path>,
        path: impl AsPath,
        options: &CopyOptions,
        progress: OnProgress<'_>,
    ) -> Result<CopyReport> {
        let (fs, from, path) = (self.changeable()?, source.as_ref(), path.path_bytes());
        let (parent, name) = open_parent(from).on_host("read", from)?;
        let own = self.payload().storage().identities();
        let mut source = match ends_in_slash(from) {
            true => Source::new(open_folder(from)?, b".", from, own, options)?,
            false => Source::new(parent, &name, from, own, options)?,
        };

        let into = match resolve(fs, path, Last::Follow) {
            Ok(found) if found.kind == FileKind::Directory => Some(found.id),
            Err(error @ (fs::Error::Corrupt(_) | fs::Error::Device(_))) => {
                return Err(error).inside(path);
            }
            _ if path.ends_with(b"/") => Some(make_directories(fs, path, options).inside(path)?.id),
            _ => None,
        };
        let prefix = path.strip_suffix(b"/").unwrap_or(path);
        let (placement, shown) = match into {
            Some(directory) if name == b"." => (Placement::Merge(directory), prefix.to_vec()),
            Some(directory) => (Placement::Named(directory, &name), [prefix, b"/", &name].concat()),
            None => {
                let (parent, name) = make_parent(fs, path, options).inside(path)?;
                (Placement::Named(parent.id, name), path.to_vec())
            }
        };
        if options.map_owner {
            let (Placement::Named(into, _) | Placement::Merge(into) | Placement::Become(into)) =
                placement;
            let into = fs.metadata(into).inside(path)?;
            source.options.owner.get_or_insert((into.uid, into.gid));
        }
        let report = Import::new(fs, &source, &shown, progress)?.run(placement);
        if matches!(report, Ok(_) | Err(Error::Incomplete { .. })) {
            Stage::Syncing.announce(progress)?;
            self.sync()?;
        }
        report
    }
}
