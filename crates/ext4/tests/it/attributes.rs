//! Times, inheritance and extended attributes, as debugfs reads them.

use sectorlock_ext4::{Changes, Error, Filesystem, FormatOptions, NewNode, Timestamp, XattrMode};

use crate::image::{Image, MIB, fresh, new_file};

const ACCESS: &[u8] = b"system.posix_acl_access";
const DEFAULT: &[u8] = b"system.posix_acl_default";

/// `user::OWNER user:1000:rwx group::r-x mask::MASK other::OTHER`, as `setxattr` takes it.
fn acl(owner: u16, mask: u16, other: u16) -> Vec<u8> {
    let entries =
        [(1u16, owner, !0u32), (2, 7, 1000), (4, 5, !0), (0x10, mask, !0), (0x20, other, !0)];
    let mut bytes = 2u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        bytes.extend(
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat(),
        );
    }
    bytes
}

#[test]
fn times_keep_their_nanoseconds_from_1901_to_2446() {
    let image = Image::formatted(8 * MIB, &FormatOptions::new());
    for (asked, kept, stored) in [
        ((-1, 999_999_999), (-1, 999_999_999), "0xffffffff:ee6b27fc"),
        ((1 << 31, 1), (1 << 31, 1), "0x80000000:00000005"),
        ((7, 1 << 30), (7, 999_999_999), "0x00000007:ee6b27fc"),
        ((i64::MIN, 5), (-(1 << 31), 0), "0x80000000:00000000"),
        ((i64::MAX, 5), ((1 << 34) - (1 << 31) - 1, 0), "0x7fffffff:00000003"),
    ] {
        let filesystem = image.open();
        let mut time = Timestamp::default();
        (time.seconds, time.nanoseconds) = asked;
        let changes = Changes::new().with_modified(time);
        let modified = filesystem.change(filesystem.root(), &changes).unwrap().modified;
        assert_eq!(modified, Timestamp::new(kept.0, kept.1));
        filesystem.close().unwrap();
        let Some(stat) = image.debugfs("stat /") else { continue };
        assert!(stat.contains(&format!("mtime: {stored}")), "{stat}");
    }
}

#[test]
fn children_inherit_a_default_acl_and_a_setgid_group() {
    let (image, filesystem) = fresh(8 * MIB, 4096);
    let parent = NewNode::directory().with_mode(0o2777).with_umask(0o022).with_owner(1, 77);
    let parent = filesystem.create(filesystem.root(), b"parent", &parent).unwrap();
    assert_eq!(parent.mode, 0o2755);
    filesystem.set_xattr(parent.id, DEFAULT, &acl(7, 7, 1), XattrMode::Any).unwrap();

    let file = NewNode::file().with_mode(0o666).with_umask(0o777);
    let file = filesystem.create(parent.id, b"file", &file).unwrap();
    assert_eq!((file.mode, file.gid), (0o660, 77));
    assert_eq!(filesystem.xattr(file.id, ACCESS).unwrap(), acl(6, 6, 0));
    let child = filesystem.create(parent.id, b"child", &NewNode::directory()).unwrap();
    assert_eq!(child.mode, 0o2751);
    assert_eq!(filesystem.xattr(child.id, DEFAULT).unwrap(), acl(7, 7, 1));

    filesystem.change(file.id, &Changes::new().with_mode(0o421)).unwrap();
    assert_eq!(filesystem.xattr(file.id, ACCESS).unwrap(), acl(4, 2, 1));
    filesystem.set_xattr(file.id, ACCESS, &acl(7, 0, 4), XattrMode::Any).unwrap();
    assert_eq!(filesystem.metadata(file.id).unwrap().mode, 0o704);
    let malformed = filesystem.set_xattr(file.id, ACCESS, &acl(7, 0, 4)[..20], XattrMode::Any);
    assert!(matches!(malformed, Err(Error::InvalidArgument(_))));
    image.close_and_judge(&filesystem);
}

#[test]
fn an_attribute_that_does_not_fit_leaves_the_others() {
    let (image, filesystem) = fresh(8 * MIB, 4096);
    let file = new_file(&filesystem, "file");
    filesystem.set_xattr(file, b"user.small", b"kept", XattrMode::Create).unwrap();
    filesystem.set_xattr(file, "user.größe".as_bytes(), &[b'x'; 4000], XattrMode::Create).unwrap();
    let set = |name: &[u8], length, mode| filesystem.set_xattr(file, name, &vec![1; length], mode);
    assert!(matches!(set(b"user.more", 200, XattrMode::Any), Err(Error::AttributesFull)));
    assert!(matches!(set(b"user.small", 1, XattrMode::Create), Err(Error::Exists)));
    assert!(matches!(set(b"user.absent", 1, XattrMode::Replace), Err(Error::NoAttribute)));
    assert!(matches!(set(b"other.name", 1, XattrMode::Any), Err(Error::Unsupported(_))));
    image.close_and_judge(&filesystem);
    let Some(listed) = image.debugfs("ea_list file") else { return };
    assert!(listed.contains(r#"user.small (4) = "kept""#) && listed.contains("(4000)"), "{listed}");
}

#[test]
fn a_shared_attribute_block_is_copied_before_it_is_changed() {
    let Some(image) = Image::made_by_mke2fs(8 * MIB, "-t ext4 -b 1024 -I 128 -O ^metadata_csum")
    else {
        return;
    };
    image.debugfs("write /dev/null a\nwrite /dev/null b\nea_set a user.both shared");
    let stat = image.debugfs("stat a").unwrap();
    let block = stat.split("File ACL: ").nth(1).unwrap().split_whitespace().next().unwrap();
    image.debugfs(&format!(
        "sif b file_acl {block}\nsif b blocks 2\nzap_block -o 4 -l 1 -p 2 {block}"
    ));
    image.assert_clean();

    let filesystem = image.open();
    let [a, b] = [b"a", b"b"].map(|name| filesystem.lookup(filesystem.root(), name).unwrap().id);
    filesystem.set_xattr(a, b"user.both", b"changed", XattrMode::Replace).unwrap();
    assert_eq!(filesystem.xattr(b, b"user.both").unwrap(), b"shared");
    image.close_and_judge(&filesystem);
}
