//! What a command reads is not changed by it, and what it is given is not taken for more.

use crate::mount::site::Site;

#[test]
fn a_folder_of_keyfiles_is_neither_changed_nor_joined() {
    let Some(site) = Site::new(&[]) else { return };
    site.checked(
        r#"V='--type veracrypt --veracrypt-pim 1 --hash sha512 -d key --veracrypt-keyfile keys'
        mkdir keys; echo one >keys/k1; echo two >linked; ln -s ../linked keys/k2; ln -s keys/new way
        mkdir -p tree/keys; echo other >tree/keys/k3; echo other >tree/linked
        sectorlock create vault --size 4M --from tree $V
        exits 1 'is being read' sectorlock decrypt vault keys/k1 --force $V
        exits 1 'is being read' sectorlock decrypt vault linked --force $V
        exits 1 'change the key' sectorlock decrypt vault way --force $V
        exits 1 'change the key' sectorlock create keys/w --size 4M $V
        exits 1 'change the key' sectorlock key export vault --output keys/x --no-wrap $V
        exits 1 'is being read' sectorlock get vault linked keys $V
        exits 1 'is being read' sectorlock get vault linked . --force $V
        exits 1 'change the key' sectorlock get vault keys . --force $V
        sectorlock key test vault $V"#,
    );
}

#[test]
fn empty_input_replaces_no_file() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.checked(
        r#"sectorlock put vault key /dump -d key
        exits 1 'is empty' sectorlock put vault - dump --force -d key </dev/null
        exits 1 'is empty' sectorlock put vault <(true) dump --force -d key
        mkfifo pipe; exits 5 'replaces nothing' sectorlock put vault pipe dump --force -d key
        sectorlock cat vault dump -d key | cmp - key
        for round in 1 2; do sectorlock put vault - empty --force -d key </dev/null; done"#,
    );
}

#[test]
fn piped_input_obeys_the_umask() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.checked(
        "(umask 077; sectorlock put vault - a/secret -d key <key)
        (umask 002; sectorlock put vault - b/shared -d key <key)",
    );
    let listing = site.json("ls vault -R --json -d key");
    let mode = |name: &str| {
        let entry = listing.as_array().unwrap().iter().find(|entry| entry["name"] == name);
        entry.unwrap()["mode"].clone()
    };
    assert_eq!(["a", "a/secret", "b", "b/shared"].map(mode), ["0700", "0600", "0775", "0664"]);
}

#[test]
fn a_size_that_is_too_small_is_quoted_as_it_was_given() {
    let Some(site) = Site::new(&[]) else { return };
    site.checked("exits 1 ' 100 bytes is too small' sectorlock create vault --size 100 $NEW");
}
