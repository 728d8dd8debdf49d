//! Extended attributes, access control lists among them.

use fuser::{Errno, INodeNo};
use rustix::fs::XattrFlags;
use sectorlock_container::fs::{self, Changes, XattrMode};

use super::super::reply::Outcome;
use super::Tree;
use super::privileges::{Caller, SET_GID};

const ACL_PREFIX: &[u8] = b"system.posix_acl_";
const ACCESS_ACL: &[u8] = b"system.posix_acl_access";

impl Tree {
    pub(super) fn xattr(&self, node: INodeNo, name: &[u8]) -> Outcome<Vec<u8>> {
        self.serve(|filesystem| match filesystem.xattr(self.view.id(node), name) {
            // The kernel would fail every permission check with any other error.
            Err(fs::Error::Unsupported(_)) if name.starts_with(ACL_PREFIX) => {
                Err(fs::Error::NoAttribute)
            }
            outcome => outcome,
        })
    }

    pub(super) fn xattr_names(&self, node: INodeNo, caller: Caller) -> Outcome<Vec<u8>> {
        let mut names = self.serve(|filesystem| filesystem.xattr_names(self.view.id(node)))?;
        names.retain(|name| caller.is_root() || !name.starts_with(b"trusted."));
        Ok(names.into_iter().flat_map(|name| name.into_iter().chain([0])).collect())
    }

    pub(super) fn set_xattr(
        &self,
        node: INodeNo,
        (name, value): (&[u8], &[u8]),
        flags: i32,
        caller: Caller,
    ) -> Outcome<()> {
        let id = self.view.id(node);
        let mode = match XattrFlags::from_bits_retain(flags as u32) {
            XattrFlags::CREATE => XattrMode::Create,
            XattrFlags::REPLACE => XattrMode::Replace,
            flags if flags.is_empty() => XattrMode::Any,
            _ => return Err(Errno::EINVAL),
        };
        self.change(&[node], |filesystem| {
            // Setting the access list is a `chmod`, and costs an outsider the same bit.
            if name == ACCESS_ACL {
                let file = self.view.attributes(&filesystem.metadata(id)?);
                if file.perm & SET_GID != 0 && !caller.may_keep_set_gid(file.gid) {
                    filesystem.change(id, &Changes::new().with_mode(file.perm & !SET_GID))?;
                }
            }
            filesystem.set_xattr(id, name, value, mode)
        })
    }

    pub(super) fn remove_xattr(&self, node: INodeNo, name: &[u8]) -> Outcome<()> {
        self.change(&[node], |filesystem| match filesystem.remove_xattr(self.view.id(node), name) {
            // As on Linux's own filesystems, removing an absent list succeeds.
            Err(fs::Error::NoAttribute) if name.starts_with(ACL_PREFIX) => Ok(()),
            outcome => outcome,
        })
    }
}
