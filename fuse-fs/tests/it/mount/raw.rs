//! `--raw`: the payload as one file.

use std::os::unix::fs::FileExt;

use rustix::process::Signal;
use sectorlock_testkit::{Rng, seeded_bytes};

use super::site::Site;

#[test]
fn any_alignment_is_read_and_written() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    let mut model = site.run("decrypt vault - --key-file key").succeeds().stdout;
    site.mount("--raw");
    assert_eq!(site.sh("ls -A m"), "volume\n");

    let mut random = Rng::with_seed(3);
    for reads in [false, true] {
        let volume =
            std::fs::File::options().read(reads).write(true).open(site.path("m/volume")).unwrap();
        for _ in 0..300 {
            let piece = seeded_bytes(random.u64(..), random.usize(1..20_000));
            let offset = random.usize(..200_000) + random.usize(..2) * (model.len() - 220_000);
            volume.write_all_at(&piece, offset as u64).unwrap();
            model[offset..][..piece.len()].copy_from_slice(&piece);
        }
        let end = model.len() - 3;
        let overrun = volume.write_all_at(b"ending", end as u64).unwrap_err();
        assert_eq!(overrun.kind(), std::io::ErrorKind::StorageFull);
        model[end..].copy_from_slice(b"end");
        assert!(site.read("m/volume") == model);
    }
    site.sh("printf start >m/volume; fails '' touch m/other; fails '' rm -f m/volume");
    model[..5].copy_from_slice(b"start");
    site.unmount();
    assert!(site.run("decrypt vault - --key-file key").stdout == model);

    site.assert_unchanged("vault", || {
        site.mount("--raw --read-only");
        site.sh("fails Read-only dd if=key of=m/volume conv=notrunc; sync m/volume");
        site.unmount();
    });
}

#[test]
fn other_tools_work_on_the_volume() {
    let Some(site) = Site::unmounted("32M", &["mke2fs", "e2fsck"]) else { return };
    site.mount("--raw");
    site.sh("e2fsck -fn m/volume; mkdir tree; cp key tree; mke2fs -qF -t ext3 -d tree m/volume");
    site.signal(Signal::TERM);
    site.mount("--map-owner");
    site.sh("cmp key m/key; cp /bin/sh m");
    site.finish();
}

#[test]
fn a_replaced_container_takes_no_more_writes() {
    let Some(site) = Site::unmounted("16M", &[]) else { return };
    site.mount("--raw");
    site.sh("cp vault new; mv new vault; fails '' dd if=key of=m/volume conv=fsync");
    site.try_unmount().fails(7, "replaced");
}
