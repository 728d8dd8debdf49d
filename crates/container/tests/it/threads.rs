//! A container that several threads use, its own among them.

use std::io::{self, Read};
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use sectorlock_container::block::MemoryDevice;
use sectorlock_container::{Container, CopyOptions, ErrorKind};

use crate::support::*;

/// An empty input that does something when it is read.
struct Meanwhile<F>(F);

impl<F: FnMut()> Read for Meanwhile<F> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0();
        Ok(0)
    }
}

#[test]
fn a_name_that_is_taken_during_a_write_is_replaced_only_with_leave() {
    for vault in Scratch::new().each_filesystem() {
        let write = |path, overwrite| {
            let input = b"ours".chain(Meanwhile(|| vault.write(path, "theirs").unwrap()));
            vault.write_from(path, input, &CopyOptions::new().with_overwrite(overwrite))
        };
        write("a", true).unwrap();
        assert_fails(write("b", false), ErrorKind::Exists, "exists");
        assert_eq!(["a", "b"].map(|path| vault.read_to_string(path).unwrap()), ["ours", "theirs"]);
    }
}

#[test]
fn threads_that_write_one_new_path_all_succeed() {
    for vault in Scratch::new().each_filesystem() {
        for round in 0..100 {
            let (start, path) = (Barrier::new(3), format!("{round}/written"));
            let write = |byte| {
                start.wait();
                vault.write(&path, [byte; 100]).unwrap();
                vault.create_file(format!("{round}/created")).unwrap();
            };
            thread::scope(|scope| (0..3).for_each(|byte| drop(scope.spawn(move || write(byte)))));
            let data = vault.read(&path).unwrap();
            assert_eq!(data, [data[0]; 100]);
            assert_eq!(vault.list(round.to_string()).unwrap().len(), 2);
        }
    }
}

#[test]
fn listings_survive_removals_beside_them() {
    for vault in Scratch::new().each_filesystem() {
        vault.write("d/stays", "1").unwrap();
        thread::scope(|scope| {
            let remover = scope.spawn(|| {
                for _ in 0..40 {
                    (0..20).for_each(|n| vault.write(format!("d/{}/{n}", n % 4), "22").unwrap());
                    (0..20).for_each(|n| vault.write(format!("d/file {n}"), "22").unwrap());
                    (0..4).for_each(|n| vault.remove_all(format!("d/{n}")).unwrap());
                    (0..20).for_each(|n| vault.remove(format!("d/file {n}")).unwrap());
                }
            });
            while !remover.is_finished() {
                for entries in [vault.list("d").unwrap(), vault.list_all("d").unwrap()] {
                    assert!(entries.iter().any(|entry| entry.name == b"stays"));
                }
                assert!(vault.read_dir("d").unwrap().all(|entry| entry.is_ok()));
            }
        });
    }
}

#[test]
fn changes_become_durable_by_themselves_unless_that_is_switched_off() {
    let scratch = Scratch::new();
    let is_durable = |vault: &Container| {
        let image = std::fs::read(vault.payload().storage().path().unwrap()).unwrap();
        let crashed = unlock_device(MemoryDevice::from_bytes(&image));
        crashed.open_filesystem().unwrap().read("a").is_ok_and(|data| data == b"new")
    };
    let manual = scratch.container().with_auto_commit(false);
    let automatic: Vec<_> = scratch.each_filesystem().collect();
    for vault in [&manual].into_iter().chain(&automatic) {
        vault.write("a", "new").unwrap();
    }
    // A loaded machine may be late, so only the outcome is tested.
    let has_committed = |_| {
        thread::sleep(Duration::from_secs(4));
        automatic.iter().all(is_durable)
    };
    assert!((0..15).any(has_committed));
    assert!(!is_durable(&manual));
}
