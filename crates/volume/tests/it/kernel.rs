//! Linux reads what we wrote and we read what it wrote, for the ciphers that no fixture has.

use std::fmt::Write;
use std::fs;

use sectorlock_block::BlockDevice;
use sectorlock_testkit::{kernel_vm, seeded_bytes};
use sectorlock_volume::{NewVolume, OpenOptions, PlainOptions};

use crate::limits::{CAPPED, CAPPED_TEST};
use crate::support::*;

const HALF: u64 = 16384;

fn luks_cases() -> [NewVolume; 7] {
    let case =
        |cipher: &str, bits| luks1().with_cipher(cipher.parse().unwrap()).with_key_bits(bits);
    [
        luks2().with_kdf(cheap_argon2()).into(),
        luks1().into(),
        case("twofish-cbc-essiv:sha256", 128).into(),
        case("serpent-xts-plain64be", 384).into_luks2().with_sector_size(1024).into(),
        case("camellia-lrw-benbi", 320).into_luks2().with_sector_size(2048).into(),
        case("aes-cbc-eboiv", 192).into_luks2().into(),
        case("xchacha20,aes-adiantum-plain64", 256).into_luks2().into(),
    ]
}

/// Our options, and cryptsetup's for the same volume.
fn plain_cases() -> [(PlainOptions, &'static str); 5] {
    let case = |cipher: &str| PlainOptions::new().with_cipher(cipher.parse().unwrap());
    [
        (
            case("aes-cbc-essiv:sha256").with_hash("ripemd160").with_offset(1536).with_skip(5),
            "-c aes-cbc-essiv:sha256 -s 256 -h ripemd160 --offset 3 --skip 5",
        ),
        (
            case("aes-xts-plain").with_skip((1 << 32) - 8).with_hash("sha1:20"),
            "-c aes-xts-plain -s 256 -h sha1:20 --skip 4294967288",
        ),
        (
            case("capi:xts(aes)-plain64").with_skip(u64::MAX - 7),
            "-c 'capi:xts(aes)-plain64' -s 256 -h sha256 --skip 18446744073709551608",
        ),
        (
            case("aes-cbc-eboiv").with_sector_size(4096).with_iv_large_sectors(true).with_skip(16),
            "-c aes-cbc-eboiv -s 256 -h sha256 --sector-size 4096 --iv-large-sectors --skip 16",
        ),
        (case("camellia-cbc-null").with_key_bits(128), "-c camellia-cbc-null -s 128 -h sha256"),
    ]
}

/// What the guest calls its disk number `index`.
fn disk_name(index: usize) -> String {
    format!("vd{}", char::from(b'a' + index as u8))
}

#[test]
fn linux_shares_our_volumes_and_its_memory_limits_are_reported() {
    let Some(vm) = kernel_vm() else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let (ours, theirs) = (seeded_bytes(1, HALF as usize), seeded_bytes(2, HALF as usize));
    fs::write(path("ours"), &ours).unwrap();
    fs::write(path("theirs"), &theirs).unwrap();

    let mut volumes = Vec::new();
    for options in luks_cases() {
        let name = disk_name(volumes.len());
        let disk = new_file(&path(&name), options.plan_for_payload(2 * HALF).unwrap().device_size);
        volumes.push((options.create(disk, &"first".into()).unwrap(), format!("/dev/{name}")));
    }
    for (plain, flags) in plain_cases() {
        let name = disk_name(volumes.len());
        let volume = OpenOptions::of(plain).open(new_file(&path(&name), MIB), &passphrase("first"));
        volumes.push((volume.unwrap(), format!("--type plain {flags} /dev/{name}")));
    }
    let mut script = String::from("cd /host\n");
    for (volume, arguments) in &volumes {
        volume.write_at(0, &ours).unwrap();
        writeln!(
            script,
            "echo \"{arguments}\"; echo first | cryptsetup open {arguments} v
            head -c {HALF} /dev/mapper/v | cmp - ours
            dd if=theirs of=/dev/mapper/v bs={HALF} seek=1 conv=fsync
            cryptsetup close v"
        )
        .unwrap();
    }
    // A control group needs root, which the guest has to give.
    fs::copy(std::env::current_exe().unwrap(), path("tests")).unwrap();
    writeln!(
        script,
        "mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo +memory >cgroup.subtree_control; mkdir small; echo 64M >small/memory.max
        sh -c 'echo $$ >small/cgroup.procs; {CAPPED}=64 exec /host/tests --exact {CAPPED_TEST}'"
    )
    .unwrap();

    let vm = (0..volumes.len()).fold(vm, |vm, index| vm.disk(&path(&disk_name(index))));
    let output = vm.dir(folder.path()).run(&script);
    assert!(output.contains("1 passed"), "{output}");
    for (volume, arguments) in &volumes {
        assert!(read(volume, HALF, HALF) == theirs, "{arguments}");
    }
}
