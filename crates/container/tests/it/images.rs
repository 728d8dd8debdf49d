use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::thread;

use rustix::fs::{CWD, FileType, Mode};
use sectorlock_container::block::BlockDevice;
use sectorlock_container::{
    Access, Container, ErrorKind, Inputs, OpenOptions, Stage, Storage, encrypt,
};
use sectorlock_testkit::{kernel_fixture, seeded_bytes, sha256_hex};

use crate::support::*;

#[test]
fn decrypt_and_convert_give_what_linux_read() {
    for name in ["luks2-aes-xts-512", "luks2-aes-xts-4096", "luks1-aes-xts-plain64"] {
        let Some(fixture) = kernel_fixture(name) else { return };
        let (scratch, before) = (Scratch::new(), fs::read(&fixture.path).unwrap());
        let (source, length) =
            (unlock(&fixture.path, &reading()), fixture.row["plaintext_bytes"].parse().unwrap());
        decrypt(&source, scratch.path("image")).unwrap();
        let image = fs::read(scratch.path("image")).unwrap();
        assert_eq!(sha256_hex(&image[..length]), fixture.row["plaintext_sha256"]);
        assert_eq!(scratch.path("image").metadata().unwrap().mode() & 0o7777, 0o600);

        let mut verified = 0;
        let converted =
            source.convert(scratch.path("new"), &passphrase(), &quick(), &mut |progress| {
                verified =
                    if progress.stage == Stage::Verifying { progress.done } else { verified };
            });
        assert!(decrypted(&converted.unwrap()) == image);
        assert_eq!(verified, image.len() as u64);
        assert!(fs::read(&fixture.path).unwrap() == before);
        let Some(dump) = scratch.luks_dump("new") else { return };
        assert!(dump.contains("Version: 2"), "{dump}");
    }
}

#[test]
fn sectors_are_as_large_as_the_size_and_the_filesystem_allow() {
    let luks1 = quick().with_volume(quick_luks1());
    let sectors = |bytes| quick().with_volume(with_sectors(bytes));
    let cases = [
        ("4096", 8 * MIB, quick(), Ok(4096)),
        ("2048", 8 * MIB, quick(), Ok(2048)),
        ("1024", 8 * MIB, quick(), Ok(1024)),
        ("4096", 8 * MIB + 512, quick(), Ok(512)),
        ("4096", 8 * MIB, sectors(512), Ok(512)),
        ("4096", 8 * MIB, luks1, Ok(512)),
        ("1024", 8 * MIB, sectors(4096), Err("cannot mount")),
        ("4096", 8 * MIB + 512, sectors(4096), Err("not whole 4096-byte")),
    ];
    for (block_size, size, options, expected) in cases {
        let scratch = Scratch::new();
        let Some(image) = scratch.mke2fs(size, &["-b", block_size]) else { return };
        match (scratch.encrypt(&image, &options), expected) {
            (outcome, Err(words)) => assert_fails(outcome, ErrorKind::InvalidInput, words),
            (outcome, Ok(sector_size)) => {
                drop(outcome.unwrap());
                let payload = unlock(&scratch.path("encrypted"), &reading());
                assert_eq!(payload.volume().sector_size(), sector_size);
                assert!(decrypted(&payload) == fs::read(image).unwrap());
            }
        }
    }
    let scratch = Scratch::new();
    let unknown = scratch.encrypt(&scratch.file("noise", seeded_bytes(1, 1 << 20)), &quick());
    assert_eq!(unknown.unwrap().volume().sector_size(), 512);
}

#[test]
fn a_stream_of_any_length_comes_back_through_pipes() {
    let scratch = Scratch::new();
    for length in [512, 128 << 10, (128 << 10) + 512, (1 << 20) + (128 << 10), (65 << 20) + 512] {
        let (data, path) = (seeded_bytes(2, length), scratch.path("c"));
        let (mut reader, mut writer) = io::pipe().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                (data.chunks(7777).try_for_each(|piece| writer.write_all(piece)), drop(writer))
            });
            encrypt(&mut reader, &path, &passphrase(), &quick().with_overwrite(true), &mut |_| {})
                .unwrap();
        });
        assert_eq!(path.metadata().unwrap().len(), 2 * MIB + length as u64);

        let fifo = scratch.path(&format!("fifo {length}"));
        rustix::fs::mknodat(CWD, &fifo, FileType::Fifo, Mode::RWXU, 0).unwrap();
        thread::scope(|scope| {
            let copy = scope.spawn(|| fs::read(&fifo).unwrap());
            decrypt(&unlock(&path, &reading()), &fifo).unwrap();
            assert!(copy.join().unwrap() == data);
        });
    }
}

#[test]
fn an_image_that_is_not_whole_sectors_leaves_no_file() {
    let scratch = Scratch::new();
    for (length, words) in [(0, "is empty"), (100, "pad it to 512"), (3 * MIB + 1, "3145729 bytes")]
    {
        let mut stream = io::repeat(1).take(length);
        let outcome = encrypt(&mut stream, scratch.path("c"), &passphrase(), &quick(), &mut |_| {});
        assert_fails(outcome, ErrorKind::InvalidInput, words);
        let image = scratch.file("image", vec![1; length as usize]);
        assert_fails(scratch.encrypt(&image, &quick()), ErrorKind::InvalidInput, words);
        assert_eq!(names_in(scratch.root()), ["image"]);
    }
}

#[test]
fn no_output_replaces_its_own_source_or_anything_unasked() {
    let scratch = Scratch::new();
    let (payload, forced) = (scratch.container().payload().clone(), quick().with_overwrite(true));
    let (own, other) = (scratch.path("c"), scratch.file("other", "precious"));
    assert_fails(decrypt(&payload, &other), ErrorKind::Exists, "other");
    assert_fails(convert(&payload, &other, &quick()), ErrorKind::Exists, "other");
    let inputs = Inputs::new().with_path(&other);
    let keeping = unlock(&own, &reading().with_access(Access::Inspect).with_inputs(inputs.clone()));
    for refusal in [
        keeping.decrypt_to_file(&other, &replacing(), &mut |_| {}),
        Storage::open(&other, &OpenOptions::new().with_inputs(inputs)).map(drop),
        payload.decrypt_to_file(&own, &replacing(), &mut |_| {}),
        convert(&payload, &own, &forced).map(drop),
        scratch.encrypt(&scratch.file("encrypted", [0; 512]), &forced).map(drop),
    ] {
        assert_fails(refusal, ErrorKind::InvalidInput, "is being read");
    }
    assert_eq!(fs::read(other).unwrap(), b"precious");
}

#[test]
fn a_writer_that_fails_stops_the_stream() {
    let scratch = Scratch::new();
    let payload = scratch.container().payload().clone();
    let outcome = payload.decrypt_to(&mut &mut vec![0; 3 << 20][..], &mut |_| {});
    assert_fails(outcome, ErrorKind::Io, "the stream failed");
}

#[test]
fn convert_has_a_new_passphrase_and_notices_a_bad_copy() {
    let (scratch, container) = Scratch::with_container();
    container.write("file", b"carried over").unwrap();
    let (source, new) = (container.payload().clone(), scratch.path("new"));
    drop(container);

    let outcome = source.convert(&new, &"fresh".into(), &quick(), &mut |progress| {
        if progress.stage == Stage::Verifying && progress.done == 0 {
            overwrite_at(&scratch.path("c"), 22 * MIB, &[0xff; 4096]);
        }
    });
    assert_fails(outcome, ErrorKind::Damaged, "differs from its source at byte 209715");
    assert_eq!(names_in(scratch.root()), ["c"]);

    source.convert(&new, &"fresh".into(), &quick(), &mut |_| {}).unwrap();
    assert_fails(Container::open(&new, PASSPHRASE, &reading()), ErrorKind::WrongKey, "");
    assert_eq!(
        Container::open(&new, "fresh", &reading()).unwrap().read("file").unwrap(),
        b"carried over"
    );
}

#[test]
fn a_truncated_container_gives_what_is_left_only_as_a_stream() {
    let scratch = Scratch::new();
    drop(scratch.container());
    set_length(&scratch.path("c"), 10 * MIB);
    let (payload, mut left) = (unlock(&scratch.path("c"), &reading()), Vec::new());
    assert_fails(payload.decrypt_to(&mut left, &mut |_| {}), ErrorKind::Damaged, "truncated");
    assert_eq!(left.len() as u64, 8 * MIB);
    assert_fails(decrypt(&payload, scratch.path("out")), ErrorKind::Damaged, "truncated");
    assert_eq!(names_in(scratch.root()), ["c"]);
}
