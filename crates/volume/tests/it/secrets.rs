use std::collections::BTreeSet;
use std::io;

use sectorlock_testkit::seeded_bytes;
use sectorlock_volume::{
    CreateOptions, Credential, Format, OpenOptions, Passphrase, Volume, VolumeKey,
};

use crate::support::container;

#[test]
fn debug_shows_no_secret() {
    let credential = Credential::Passphrase("hunter2".into());
    assert_eq!(format!("{credential:?}"), "Passphrase(Passphrase { .. })");
    let options = CreateOptions::new().with_volume_key(VolumeKey::new([171; 64]));
    assert!(format!("{options:?}").contains("Some(VolumeKey { .. })"));
}

#[test]
fn a_key_file_is_read_exactly_up_to_its_limit() {
    for length in [0, 1, 4095, 4096, 4097, 20_000] {
        let bytes = seeded_bytes(1, length);
        assert_eq!(Passphrase::read_from(&bytes[..], length).unwrap().expose(), bytes);
    }
    let endless = Passphrase::read_from(io::repeat(0), 4096);
    assert_eq!(endless.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
}

#[test]
fn recovery_keys_use_all_sixteen_letters() {
    let keys = (0..40).map(|_| Passphrase::recovery().unwrap().expose().to_vec());
    let keys = BTreeSet::from_iter(keys);
    assert_eq!(keys.len(), 40);
    for key in &keys {
        assert_eq!(Vec::from_iter(key.split(|&byte| byte == b'-').map(<[u8]>::len)), [8; 8]);
    }
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(keys.into_iter().flatten())),
        b"-bcdefghijklnrtuv"
    );
}

#[test]
fn a_recovery_key_is_told_by_its_form() {
    let key = ["cbdefghi", "jklnrtuv"].repeat(4).join("-");
    assert!(Passphrase::new(&key).is_recovery_key());
    for other in ["", &key[1..], &format!("{key}-"), &key.replace('-', "c"), &key.replace('v', "a")]
    {
        assert!(!Passphrase::new(other).is_recovery_key(), "{other}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_keeps_a_key_out_of_core_dumps() {
    let key = VolumeKey::random(64).unwrap();
    let address = key.expose().as_ptr().addr();
    let holds_key = |line: &str| {
        let mut bounds = line.split(['-', ' ']).map(|hex| usize::from_str_radix(hex, 16));
        matches!((bounds.next(), bounds.next()), (Some(Ok(start)), Some(Ok(end))) if (start..end).contains(&address))
    };
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let mut mapping = maps.lines().skip_while(|line| !holds_key(line));
    let flags = mapping.find(|line| line.starts_with("VmFlags:")).unwrap();
    assert!(flags.contains(" dd"), "{flags}");
}

#[test]
fn a_passphrase_goes_in_as_text_or_as_itself_and_a_wrong_one_is_an_io_error() {
    let disk = container(Format::Luks2);
    assert!(Volume::open(disk.clone(), Passphrase::from("first")).is_ok());
    let wrong = io::Error::from(OpenOptions::new().open(disk, &"second".into()).unwrap_err());
    assert_eq!(wrong.kind(), io::ErrorKind::PermissionDenied);
    assert!(wrong.to_string().starts_with("wrong passphrase"), "{wrong}");
}
