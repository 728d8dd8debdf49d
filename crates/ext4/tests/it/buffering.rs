//! File data that waits in memory. The model and the simulator mix it with every other operation.

use std::io::ErrorKind;
use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{Error, Ext4, Filesystem, FormatOptions, OpenOptions};
use sectorlock_testkit::{PowerCutDevice, seeded_bytes};

use crate::image::{Image, MIB, formatted_memory, new_file};

#[test]
fn what_a_failing_device_did_not_take_fails_the_sync_and_can_still_be_read() {
    let device =
        Arc::new(PowerCutDevice::new(MemoryDevice::clone(&formatted_memory(8 * MIB, 4096))));
    let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    let (file, data) = (new_file(&filesystem, "file"), seeded_bytes(1, 700_000));
    filesystem.sync().unwrap();
    device.fail_at(device.moment(), ErrorKind::StorageFull);
    assert_eq!(filesystem.write_buffered(file, 0, &data).unwrap(), data.len());
    assert!(matches!(filesystem.write_backlog(), Err(Error::Device(_))));
    assert!(matches!(filesystem.sync_data(file), Err(Error::Failed(_))));
    let refusal = filesystem.write_buffered(file, 0, b"more").unwrap_err();
    assert_eq!(refusal.io_kind(), ErrorKind::StorageFull);
    let mut read = vec![0; data.len()];
    filesystem.read(file, 0, &mut read).unwrap();
    assert!(read == data);
}

#[test]
fn threads_read_back_their_writes_while_others_send_and_sync() {
    let image = Image::formatted(32 * MIB, &FormatOptions::new().with_block_size(1024));
    let filesystem = image.open();
    let work = |seed: u64| {
        let file = new_file(&filesystem, &seed.to_string());
        let mut rng = sectorlock_testkit::Rng::with_seed(seed);
        let (mut expected, mut read) = (Vec::new(), vec![0; 3 << 20]);
        for _ in 0..150 {
            let data = seeded_bytes(rng.u64(..), 1 + (rng.usize(..3 << 19) >> rng.u32(..12)));
            let at = if rng.bool() { expected.len() } else { rng.usize(..=expected.len()) };
            let at = at.min(read.len() - data.len());
            let write = if rng.u8(..5) == 0 { Ext4::write } else { Ext4::write_buffered };
            assert_eq!(write(&filesystem, file, at as u64, &data).unwrap(), data.len());
            expected.resize(expected.len().max(at + data.len()), 0);
            expected[at..][..data.len()].copy_from_slice(&data);
            match rng.u8(..20) {
                0 => filesystem.sync_data(file).unwrap(),
                1..8 => filesystem.write_backlog().unwrap(),
                _ => {}
            }
            let count = filesystem.read(file, 0, &mut read).unwrap();
            assert!(read[..count] == expected, "seed {seed}");
        }
        (file, expected)
    };
    let files = std::thread::scope(|scope| {
        [1, 2, 3].map(|seed| scope.spawn(move || work(seed))).map(|thread| thread.join().unwrap())
    });
    filesystem.close().unwrap();
    image.assert_clean();
    let filesystem = image.open();
    for (file, expected) in files {
        let mut read = vec![0; expected.len()];
        filesystem.read(file, 0, &mut read).unwrap();
        assert!(read == expected);
    }
}
