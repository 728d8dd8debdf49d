//! Linux opens what we made, reads it and adds to it.

use std::fs;

use sectorlock_container::OpenOptions;
use sectorlock_testkit::{kernel_vm, seeded_bytes, sha256_hex};

use crate::support::*;
use crate::tree;

const SCRIPT: &str = r#"
for name in $NAMES; do
    echo "== $name"
    disk=/dev/vd$letter; letter=$(echo $letter | tr a-y b-z)
    # cryptsetup cannot read a header that lies in the shared folder.
    header=; [ -e /host/$name.header ] && cp /host/$name.header /tmp/h && header="--header /tmp/h"
    cryptsetup open --key-file /host/key $header $disk volume
    mount -t ext4 /dev/mapper/volume /mnt
    cd /mnt
    sha256sum -c -s /host/sums
    [ "$(stat -c '%a %h' sub/1) $(stat -c %h triplet) $(stat -c %Y sub/1)" = '4755 1 3 4200000000' ]
    [ -p pipe ]
    [ "$(readlink near)" = sub/1 ]
    [ "$(ls many | wc -l)" = 300 ]
    [ "$(stat -f -c '%S' .)" = "$(cat /host/$name.block)" ]
    mkdir kernel
    seq 1 20000 >kernel/numbers
    ln kernel/numbers many/link
    mv many/150 kernel/moved
    rm sub/2500001
    echo more >>sub/4097
    if [ $name = grown ]; then dd if=/dev/zero of=kernel/large bs=1M count=30 2>/dev/null; fi
    cd /
    umount /mnt
    cryptsetup close volume
done
if dmesg | grep -i 'EXT4-fs.*\(error\|warning\)\|JBD2'; then exit 1; fi
"#;

#[test]
fn linux_reads_our_containers_and_we_read_what_it_adds() {
    let Some(mut vm) = kernel_vm() else { return };
    let scratch = Scratch::new();
    let source = scratch.folder("source");
    tree::plant(&source);
    for index in 0..300 {
        scratch.file(&format!("source/many/{index}"), seeded_bytes(index, 100));
    }
    let sum =
        |name: &str| format!("{}  {name}\n", sha256_hex(&fs::read(source.join(name)).unwrap()));
    let summed =
        ["sparse", "all hole", "sub/2500001", "triplet", "near", "many/0", "many/299", "日本語"];
    scratch.file("host/sums", summed.map(sum).concat());
    scratch.file("host/key", PASSPHRASE);

    let (base, header) =
        (quick().with_size(20 * MIB).with_source(&source), scratch.path("host/detached.header"));
    let cases = [
        ("default", 4096, base.clone()),
        ("small-sectors", 4096, base.clone().with_volume(with_sectors(512))),
        ("blocks-1k", 1024, base.clone().with_volume(with_sectors(512))),
        ("blocks-2k", 2048, base.clone()),
        ("luks1", 4096, base.clone().with_volume(quick_luks1())),
        ("detached", 4096, base.clone().with_header(&header)),
        ("grown", 4096, base.clone()),
        ("converted", 1024, base),
    ];
    for (name, block_size, options) in &cases {
        let options = options.clone().with_block_size(*block_size);
        scratch.file(&format!("host/{name}.block"), block_size.to_string());
        match *name {
            "grown" => {
                grow(&scratch.create(name, &options).unwrap(), 150 * MIB).unwrap();
            }
            "converted" => {
                let old = scratch.create("old", &options).unwrap();
                convert(&old, &scratch.path(name), &quick()).unwrap();
            }
            _ => drop(scratch.create(name, &options).unwrap()),
        }
        vm = vm.disk(&scratch.path(name));
    }
    let names = cases.map(|(name, ..)| name);
    vm.dir(&scratch.path("host")).run(&format!("NAMES='{}' letter=a{SCRIPT}", names.join(" ")));

    let numbers: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    for name in names {
        let header = (name == "detached").then_some(&header);
        let options = header.into_iter().fold(OpenOptions::new(), OpenOptions::with_header);
        let container = unlock(&scratch.path(name), &options).open_filesystem().unwrap();
        assert!(container.read("many/link").unwrap() == numbers.as_bytes(), "{name}");
        assert_eq!(container.read("kernel/moved").unwrap(), seeded_bytes(150, 100));
        assert!(container.read("triplet").unwrap().ends_with(b"more\n"));
        assert!(container.entry("sub/2500001").is_err());
        assert_eq!(container.entry("kernel/large").is_ok(), name == "grown");
        put(&container, source.join("sub"), "after").unwrap();
        close_clean(container);
    }
}
