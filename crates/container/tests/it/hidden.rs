use sectorlock_container::fs::FilesystemType;
use sectorlock_container::volume::{self, NewVeraCrypt, TrueCryptOptions};
use sectorlock_container::{
    Contents, CreateOptions, ErrorKind, OpenOptions, Storage, Target, create,
};

use crate::support::*;

#[test]
fn a_hidden_volume_is_added_in_place_once_the_outer_files_are_known_to_be_spared() {
    let (scratch, new) = (Scratch::new(), NewVeraCrypt::new(1));
    let fat = CreateOptions::new().with_filesystem(Some(FilesystemType::Fat));
    let outer =
        scratch.create("c", &fat.clone().with_volume(new.clone()).with_size(8 * MIB)).unwrap();
    outer.open_filesystem().unwrap().write("decoy", vec![1; 3 << 20]).unwrap();
    drop(outer);
    let (path, secret) = (scratch.path("c"), "hidden".into());
    let hidden = |size| fat.clone().with_volume(new.clone().with_hidden_size(size));
    let unseen = create(&path, &secret, &hidden(MIB), &mut |_| {});
    assert_fails(unseen, ErrorKind::InvalidInput, "outer volume's files");

    let opening = volume::OpenOptions::of(TrueCryptOptions::veracrypt(1).with_hash("sha512"));
    let storage = Storage::open(&path, &OpenOptions::new().with_volume(opening)).unwrap();
    let add = |size| {
        let plan = Target::on(&storage, &hidden(size))?.plan(Contents::Files)?;
        let plan = plan.spare_files_of(&storage.unlock(&passphrase().into())?)?;
        plan.run(&secret, &mut |_| {})
    };
    assert_fails(add(6 * MIB), ErrorKind::InvalidInput, "leave room");
    assert!(add(MIB).unwrap().payload.volume().abilities().is_hidden);
    let outer = storage.unlock(&passphrase().into()).unwrap().open_filesystem().unwrap();
    assert_eq!(outer.read("decoy").unwrap(), vec![1; 3 << 20]);
}
