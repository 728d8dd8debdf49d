use crate::{Defect, Error, NodeId, Result, Structure};

pub(crate) const NOT_FAT: Error = Error::Unrecognised("FAT or exFAT");

pub(crate) fn bad_boot_sector<T>(defect: Defect, message: &str) -> Result<T> {
    Err(Structure::Superblock.damaged(defect, message))
}

pub(crate) fn bad_directory<T>(id: NodeId, defect: Defect, message: &str) -> Result<T> {
    Err(Structure::Directory.damaged_at(id.0, defect, message))
}

pub(crate) fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::Unsupported(what.into()))
}
