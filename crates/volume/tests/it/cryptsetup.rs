//! cryptsetup and this crate take turns on one header.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use sectorlock_block::BlockDevice;
use sectorlock_testkit::{run, tool};
use sectorlock_volume::{
    ErrorKind, Format, KdfAlgorithm, LuksHeader, LuksOptions, OpenOptions, Volume,
};
use tempfile::TempDir;

use crate::support::*;

const CHEAP: &str = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000";

/// A folder in which each passphrase is also a key file of that name.
struct Bench(TempDir);

impl Bench {
    fn new() -> Option<Self> {
        tool("cryptsetup")?;
        let folder = TempDir::new().unwrap();
        for name in ["first", "second", "third", "fourth", "fifth"] {
            fs::write(folder.path().join(name), name).unwrap();
        }
        Some(Self(folder))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = tool("cryptsetup").unwrap();
        command.current_dir(&self.0).env("LC_ALL", "C").arg("-q").args(arguments.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        run(&mut self.command(arguments))
    }

    /// Both programs must accept exactly these passphrases for `disk`.
    #[track_caller]
    fn assert_opens(&self, disk: &str, expected: &[&str]) {
        let before = fs::read(self.path(disk)).unwrap();
        for name in ["first", "second", "third", "fourth", "fifth"] {
            let test = format!("open --test-passphrase {disk} --key-file {name}");
            let code = self.command(&test).output().unwrap().status.code();
            assert_eq!(code, Some(if expected.contains(&name) { 0 } else { 2 }), "{name}");
            let ours = slot_of(&file(&self.path(disk)), name);
            assert_eq!(ours.is_some(), expected.contains(&name), "{name}");
        }
        // cryptsetup silently rewrites a header copy that it finds fault with.
        assert!(fs::read(self.path(disk)).unwrap() == before);
    }

    fn format(&self, format: Format, more: &str) {
        new_file(&self.path("disk"), 4 * MIB);
        let name = format.name();
        self.run(&format!("luksFormat --type {name} --offset 4096 {more} disk first"));
    }
}

#[test]
fn both_add_change_and_remove_keys_in_turn() {
    for (format, made_by_us) in
        BOTH.into_iter().flat_map(|format| [(format, true), (format, false)])
    {
        let Some(bench) = Bench::new() else { return };
        let path = bench.path("disk");
        if made_by_us {
            in_format(format, luks1()).create(new_file(&path, 4 * MIB), &"first".into()).unwrap();
        } else {
            bench.format(format, CHEAP);
        }
        let kdf = if format == Format::Luks2 { cheap_argon2() } else { cheap() };
        let (mut header, key) = unlocked(file(&path));

        bench.run(&format!("luksAddKey {CHEAP} disk second --key-file first"));
        assert_eq!(header.add_key(&key, &"third".into(), None, &kdf).unwrap(), 2);
        bench.assert_opens("disk", &["first", "second", "third"]);

        bench.run(&format!("luksChangeKey {CHEAP} disk fourth --key-file third"));
        header.change_key(&key, &"fifth".into(), 1, &kdf).unwrap();
        bench.assert_opens("disk", &["first", "fourth", "fifth"]);

        bench.run("luksRemoveKey disk fifth");
        let header_now = LuksHeader::read(file(&path)).unwrap();
        header.remove_slot(0, &header_now.find_slots(&"fourth".into(), None).unwrap()).unwrap();
        bench.assert_opens("disk", &["fourth"]);
    }
}

#[test]
fn header_backups_are_interchangeable() {
    for format in BOTH {
        let Some(bench) = Bench::new() else { return };
        bench.format(format, CHEAP);
        let disk = file(&bench.path("disk"));
        bench.run("luksHeaderBackup disk --header-backup-file theirs");
        LuksHeader::read(&disk).unwrap().backup(&new_file(&bench.path("ours"), 0)).unwrap();
        let theirs = fs::read(bench.path("theirs")).unwrap();
        assert!(fs::read(bench.path("ours")).unwrap() == theirs);

        disk.write_at(0, &vec![0; 2 << 20]).unwrap();
        bench.run("luksHeaderRestore disk --header-backup-file ours");
        bench.assert_opens("disk", &["first"]);

        bench.run(&format!("luksChangeKey {CHEAP} disk second --key-file first"));
        let theirs = sectorlock_block::MemoryDevice::from_bytes(&theirs);
        LuksHeader::read(&theirs).unwrap().restore_to(&disk).unwrap();
        bench.assert_opens("disk", &["first"]);
    }
}

#[test]
fn cryptsetup_reads_every_option_and_finds_our_key() {
    let Some(bench) = Bench::new() else { return };
    let uuid = "01234567-89ab-cdef-0123-456789abcdef";
    let argon2i = cheap_argon2().with_algorithm(KdfAlgorithm::Argon2i);
    let hashes = ["sha1", "sha224", "sha384", "sha512", "ripemd160", "whirlpool"];
    let kdfs =
        hashes.map(|hash| cheap().with_hash(hash)).into_iter().chain([cheap_argon2(), argon2i]);
    for (index, kdf) in (0..).zip(kdfs) {
        let (name, sector_size) = (format!("disk{index}"), 512 << (index % 4));
        let options = luks2().with_kdf(kdf).with_key_slot(4 * index).with_sector_size(sector_size);
        let options = options.with_label("Größe \"1\"").with_uuid(&uuid.to_uppercase());
        let options = options.with_key_bits([256, 512][index as usize % 2]);
        options.create(new_file(&bench.path(&name), 3 * MIB), &"first".into()).unwrap();

        let dump = bench.run(&format!("luksDump {name}"));
        let slot = format!("  {}: luks2", 4 * index);
        for expected in ["Größe \"1\"", uuid, &format!("sector: {sector_size} "), &slot] {
            assert!(dump.contains(expected), "{expected} in {dump}");
        }
        let dump = "luksDump --dump-volume-key --key-file first --volume-key-file";
        bench.run(&format!("{dump} key{index} {name}"));
        let (_, key) = unlocked(file(&bench.path(&name)));
        assert_eq!(fs::read(bench.path(&format!("key{index}"))).unwrap(), key.expose());
    }
}

#[test]
fn detached_headers_pass_both_ways() {
    for format in BOTH {
        let Some(bench) = Bench::new() else { return };
        let options = in_format(format, luks1().with_header(new_file(&bench.path("ours"), 0)));
        options.create(new_file(&bench.path("data"), MIB), &"first".into()).unwrap();
        bench.run("open --test-passphrase data --header ours --key-file first");
        assert_eq!(fs::read(bench.path("data")).unwrap(), [0; MIB as usize]);

        bench.run(&format!(
            "luksFormat --type {} {CHEAP} --header theirs data first",
            format.name()
        ));
        let options = OpenOptions::of(LuksOptions::new().with_header(file(&bench.path("theirs"))));
        let volume = options.open(file(&bench.path("data")), &passphrase("first")).unwrap();
        assert_eq!(volume.size(), MIB);
        let (mut header, key) = unlocked(file(&bench.path("theirs")));
        header.add_key(&key, &"second".into(), Some(7), &cheap()).unwrap();
        bench.run("open --test-passphrase data --header theirs --key-file second");
        let alone = Volume::open(file(&bench.path("theirs")), "first");
        assert_refused(alone, ErrorKind::Unrecognised, "detached header");
    }
}

#[test]
fn tokens_priorities_and_unbound_slots_survive() {
    let Some(bench) = Bench::new() else { return };
    bench.format(Format::Luks2, &format!("{CHEAP} --luks2-metadata-size 64k --subsystem sub"));
    let token = r#"{"type":"other","keyslots":["0"],"blob":{"path":"a/b","list":[1,null]}}"#;
    fs::write(bench.path("token"), token).unwrap();
    bench.run("token import --json-file token disk");
    bench.run("config --priority prefer --key-slot 0 disk");
    bench.run(&format!("luksAddKey --unbound --key-size 128 {CHEAP} disk second"));
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let exported = || parsed(&bench.run("token export --token-id 0 disk"));

    let disk = file(&bench.path("disk"));
    let (mut header, key) = unlocked(&disk);
    assert_eq!(slot_of(&disk, "second"), None);
    assert!(!header.info().key_slots[1].opens_volume);
    let first = header.find_slots(&"first".into(), None).unwrap();
    assert_refused(header.remove_passphrase(&first), ErrorKind::InvalidInput, "last");
    assert_eq!(header.change_key(&key, &"third".into(), 0, &cheap_argon2()).unwrap(), 0);
    assert_eq!(exported(), parsed(token));
    let dump = bench.run("luksDump disk");
    assert!(
        dump.contains("preferred") && dump.contains("unbound") && dump.contains("\tsub"),
        "{dump}"
    );

    header.add_key(&key, &"fourth".into(), None, &cheap()).unwrap();
    let fourth = header.find_slots(&"fourth".into(), None).unwrap();
    header.remove_slot(0, &fourth).unwrap();
    header.remove_slot(1, &fourth).unwrap();
    bench.assert_opens("disk", &["fourth"]);
    assert_eq!(exported(), parsed(&token.replace(r#"["0"]"#, "[]")));

    // The secondary copy is not at its usual offset.
    disk.write_at(0, &[0; 4096]).unwrap();
    assert_eq!(slot_of(&disk, "fourth"), Some(2));
}

#[test]
fn a_volume_in_mid_reencryption_is_described_and_takes_no_edits() {
    let Some(bench) = Bench::new() else { return };
    bench.format(Format::Luks2, CHEAP);
    let (earlier, _) = unlocked(file(&bench.path("disk")));
    let first = earlier.find_slots(&"first".into(), None).unwrap();
    let flags = "--init-only --force-offline-reencrypt --disable-locks";
    bench.run(&format!("reencrypt {flags} {CHEAP} disk --key-file first"));
    let disk = file(&bench.path("disk"));
    let mut header = LuksHeader::read(&disk).unwrap();
    assert!(header.info().requirements[0].starts_with("online-reencrypt"));
    assert_refused(header.remove_slot(0, &first), ErrorKind::Unsupported, "mid-reencryption");
    assert!(Volume::open(disk, "first").unwrap().is_read_only());
}
