//! Where a new container goes: files that appear together when it is whole, or block devices.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use super::lock::lock;
use super::{HostFile, Identity, NewFile, resolved};
use crate::block::BlockDevice;
use crate::error::OnHost;
use crate::{Access, CreateOptions, Error, OnProgress, OpenOptions, Result, Stage, Storage};

pub(super) struct Target {
    data: Part,
    header: Option<Part>,
    opening: OpenOptions,
}

struct Part {
    file: Arc<HostFile>,
    /// `None` for a block device, which is written in place.
    new: Option<NewFile>,
}

impl Part {
    fn claim(path: &Path, options: &CreateOptions) -> Result<Self> {
        let &CreateOptions { overwrite, locks, .. } = options;
        if overwrite && is_block_device(path) {
            return Ok(Self {
                file: Arc::new(HostFile::open(path, Access::ReadWrite, locks)?),
                new: None,
            });
        }
        let new = NewFile::start(path, overwrite, locks)?;
        let file = new.file().try_clone().on_host("create", path)?;
        if locks {
            lock(&file, true, path)?;
        }
        Ok(Self { file: Arc::new(HostFile::unplaced(file, &resolved(path))?), new: Some(new) })
    }
}

pub(super) fn is_block_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_block_device())
}

impl Target {
    pub(super) fn claim(path: &Path, options: &CreateOptions) -> Result<Self> {
        let header = options.header.as_deref();
        if header.is_some_and(|header| resolved(header) == resolved(path)) {
            return Err(Error::invalid("a detached header needs a file of its own"));
        }
        Ok(Self {
            data: Part::claim(path, options)?,
            header: header.map(|header| Part::claim(header, options)).transpose()?,
            opening: OpenOptions::new().with_volume(options.volume.open_options()),
        })
    }

    pub(super) fn file(&self) -> &HostFile {
        &self.data.file
    }

    pub(super) fn storage(&self) -> Storage {
        let header = self.header.as_ref().map(|header| header.file.clone());
        Storage::from_files(self.data.file.clone(), header, &self.opening)
    }

    /// The size of a block device, which is not ours to choose.
    pub(super) fn fixed_size(&self) -> Option<u64> {
        self.data.new.is_none().then(|| self.data.file.size())
    }

    pub(super) fn is_detached(&self) -> bool {
        self.header.is_some()
    }

    /// The files being made, and those that they replace.
    pub(super) fn identities(&self) -> Vec<Identity> {
        let parts = self.header.iter().chain([&self.data]);
        let old = parts.filter_map(|part| part.new.as_ref()?.old_identity());
        old.chain(self.storage().identities()).collect()
    }

    pub(super) fn commit(self, progress: OnProgress<'_>) -> Result<()> {
        Stage::Syncing.announce(progress);
        let (mut files, mut new) = (Vec::new(), Vec::new());
        for part in self.header.into_iter().chain([self.data]) {
            part.file.flush()?;
            files.push(part.file);
            new.extend(part.new);
        }
        match (new.pop(), new.pop()) {
            (Some(data), Some(header)) => header.commit_with(data)?,
            (Some(only), None) => only.commit()?,
            (None, _) => {}
        }
        files.iter().try_for_each(|file| file.watch())
    }
}
