//! Extended attributes by name, and the rules that tie ACLs to modes.

mod acl;
mod packing;
mod storage;

use acl::{Acl, Encoding};
use packing::{Attribute, Key};

use crate::ondisk::inode::Inode;
use crate::store::state::State;
use crate::{Defect, Error, FileKind, Result, Structure, XattrMode};

const ACCESS_ACL: u8 = 2;
const DEFAULT_ACL: u8 = 3;
/// Holds `system.data`, the rest of an inline file, which is not shown.
const SYSTEM: u8 = 7;
const PREFIXES: [(u8, &[u8]); 6] = [
    (1, b"user."),
    (ACCESS_ACL, b"system.posix_acl_access"),
    (DEFAULT_ACL, b"system.posix_acl_default"),
    (4, b"trusted."),
    (6, b"security."),
    (10, b"gnu."),
];
const MAX_NAME_LENGTH: usize = 255;
const RWX_BITS: u16 = 0o777;

impl Key {
    fn parse(name: &[u8]) -> Result<Self> {
        if name.len() > MAX_NAME_LENGTH {
            return Err(Error::NameTooLong);
        }
        let known = PREFIXES.iter().find_map(|&(prefix, text)| {
            Some(Self { prefix, suffix: name.strip_prefix(text)?.to_vec() })
        });
        match known.filter(|key| !key.is_acl() || key.suffix.is_empty()) {
            None => Err(Error::Unsupported("that namespace of extended attributes".into())),
            Some(key) if key.suffix.contains(&0) || !key.is_acl() && key.suffix.is_empty() => {
                Err(Error::InvalidArgument("an attribute needs a name without NUL"))
            }
            Some(key) => Ok(key),
        }
    }

    fn acl(prefix: u8) -> Self {
        Self { prefix, suffix: Vec::new() }
    }

    fn is_acl(&self) -> bool {
        matches!(self.prefix, ACCESS_ACL | DEFAULT_ACL)
    }

    fn name(&self) -> Option<Vec<u8>> {
        let (_, text) = PREFIXES.iter().find(|known| known.0 == self.prefix)?;
        Some([text, &self.suffix[..]].concat())
    }
}

fn acl_attribute(prefix: u8, acl: &Acl) -> Attribute {
    Attribute { key: Key::acl(prefix), value: acl.encode(Encoding::Disk) }
}

impl State {
    fn attribute(&mut self, inode: &Inode, key: &Key) -> Result<Option<Vec<u8>>> {
        let attributes = self.attributes(inode)?;
        Ok(attributes.into_iter().find(|attribute| attribute.key == *key).map(|found| found.value))
    }

    fn acl(&mut self, inode: &Inode, prefix: u8) -> Result<Option<Acl>> {
        let Some(value) = self.attribute(inode, &Key::acl(prefix))? else { return Ok(None) };
        let acl = Acl::decode(&value, Encoding::Disk)
            .ok_or_else(|| inode.damaged(Structure::Xattr, Defect::Malformed, "has a bad ACL"))?;
        Ok((!acl.is_empty()).then_some(acl))
    }

    /// Sets an attribute or, with no value, makes sure that it is absent.
    fn put_attribute(&mut self, inode: &mut Inode, key: Key, value: Option<Vec<u8>>) -> Result<()> {
        let mut all = self.attributes(inode)?;
        all.retain(|attribute| attribute.key != key);
        all.extend(value.map(|value| Attribute { key, value }));
        self.set_attributes(inode, all)
    }

    pub(crate) fn xattr(&mut self, inode: &Inode, name: &[u8]) -> Result<Vec<u8>> {
        let key = Key::parse(name)?;
        let value = match key.is_acl() {
            true => self.acl(inode, key.prefix)?.map(|acl| acl.encode(Encoding::SystemCall)),
            false => self.attribute(inode, &key)?,
        };
        value.ok_or(Error::NoAttribute)
    }

    pub(crate) fn xattr_names(&mut self, inode: &Inode) -> Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for Attribute { key, .. } in self.attributes(inode)? {
            let Some(name) = key.name() else { continue };
            if !Key::parse(&name).is_ok_and(|parsed| parsed == key) {
                let how = "has an attribute with an impossible name";
                return Err(inode.damaged(Structure::Xattr, Defect::Malformed, how));
            }
            // An ACL with no entries counts as absent.
            let is_empty_acl = key.is_acl() && matches!(self.acl(inode, key.prefix), Ok(None));
            names.extend((!is_empty_acl).then_some(name));
        }
        Ok(names)
    }

    pub(crate) fn set_xattr(
        &mut self,
        inode: &mut Inode,
        name: &[u8],
        value: &[u8],
        mode: XattrMode,
    ) -> Result<()> {
        let key = Key::parse(name)?;
        if key.is_acl() {
            return self.set_acl(inode, key, value);
        }
        match (mode, self.attribute(inode, &key)?) {
            (XattrMode::Create, Some(_)) => Err(Error::Exists),
            (XattrMode::Replace, None) => Err(Error::NoAttribute),
            _ => self.put_attribute(inode, key, Some(value.to_vec())),
        }
    }

    /// As on Linux, removing an ACL that is not there succeeds.
    pub(crate) fn remove_xattr(&mut self, inode: &mut Inode, name: &[u8]) -> Result<()> {
        let key = Key::parse(name)?;
        if !key.is_acl() && self.attribute(inode, &key)?.is_none() {
            return Err(Error::NoAttribute);
        }
        self.put_attribute(inode, key, None)
    }

    fn set_acl(&mut self, inode: &mut Inode, key: Key, value: &[u8]) -> Result<()> {
        let acl = Acl::decode(value, Encoding::SystemCall);
        if acl.is_none() && !value.is_empty() {
            return Err(Error::InvalidArgument("the ACL is malformed"));
        }
        let mut acl = acl.filter(|acl| !acl.is_empty());
        if let Some(given) = &acl {
            if inode.kind == FileKind::Symlink {
                return Err(Error::Unsupported("an ACL on a symbolic link".into()));
            } else if key.prefix == ACCESS_ACL {
                inode.set_mode(inode.mode() & !RWX_BITS | given.permissions());
                acl = acl.filter(Acl::is_extended);
            } else if !inode.is_directory() {
                return Err(Error::NotPermitted("only a directory has a default ACL"));
            }
        }
        self.put_attribute(inode, key, acl.map(|acl| acl.encode(Encoding::Disk)))
    }

    /// Sets the mode, and the access ACL's view of it.
    pub(crate) fn change_mode(&mut self, inode: &mut Inode, mode: u16) -> Result<()> {
        inode.set_mode(mode);
        let Some(mut acl) = self.acl(inode, ACCESS_ACL)? else { return Ok(()) };
        acl.set_permissions(mode);
        self.put_attribute(inode, Key::acl(ACCESS_ACL), Some(acl.encode(Encoding::Disk)))
    }

    /// Narrows a new node's mode by its directory's default ACL, which it inherits, or by `umask`.
    pub(crate) fn inherit_acl(
        &mut self,
        directory: &Inode,
        node: &mut Inode,
        umask: u16,
    ) -> Result<()> {
        let Some(mut acl) = self.acl(directory, DEFAULT_ACL)? else {
            node.set_mode(node.mode() & !(umask & RWX_BITS));
            return Ok(());
        };
        let mut inherited = Vec::new();
        inherited.extend(node.is_directory().then(|| acl_attribute(DEFAULT_ACL, &acl)));
        node.set_mode(node.mode() & (!RWX_BITS | acl.permissions()));
        acl.set_permissions(node.mode());
        inherited.extend(acl.is_extended().then(|| acl_attribute(ACCESS_ACL, &acl)));
        self.set_attributes(node, inherited)
    }

    /// The contents of an inode that holds them itself: at least the whole map, whatever its size.
    pub(crate) fn inline_data(&mut self, inode: &Inode) -> Result<Vec<u8>> {
        let rest = self.attribute(inode, &Key { prefix: SYSTEM, suffix: b"data".to_vec() })?;
        Ok([&inode.map()[..], &rest.unwrap_or_default()].concat())
    }
}
