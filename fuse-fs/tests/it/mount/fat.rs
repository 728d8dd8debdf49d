//! Everyday programs on a mounted FAT, judged by dosfstools and mtools.

use super::site::Site;
use crate::support::CHEAP_KDF;

#[test]
fn copying_moving_and_editing_work_on_fat() {
    let Some(site) = Site::new(&["fsck.fat", "mcopy"]) else { return };
    site.sh(&format!(
        "mkdir -p tree/sub; seq 100000 > 'tree/sub/A long name.txt'; echo old > tree/note
        touch -d @1582979696 tree/note
        sectorlock create vault --size 24M --filesystem fat --from tree --key-file key {CHEAP_KDF}"
    ));
    site.mount("");
    site.sh("diff -r tree m
        cp -r tree m/plain; cp -a tree m/kept; diff -r tree m/plain
        test $(stat -c %Y m/kept/note) = 1582979696
        mv m/kept 'm/sub/Moved here'; rm -r m/plain
        sed -i s/old/new/ m/note; grep -q new m/note

        test ! -e m/CASE; echo one > m/case; grep -q one m/CASE
        rm m/case; test ! -e m/CASE
        echo two > m/CASE; grep -q two m/case; mv m/CASE m/other; test ! -e m/case

        exec 3< m/other; rm m/other; echo three > m/other; grep -q two <&3; exec 3<&-
        fails 'not supported' ln -s note m/link
        fails 'Invalid argument' touch 'm/what?'");
    site.unmount();
    site.sh("sectorlock check vault --key-file key
        fails 'copy its files' sectorlock grow vault --size 40M --key-file key
        sectorlock decrypt vault image --key-file key
        test $(fsck.fat -n image | wc -l) = 2
        mcopy -si image '::sub/Moved here' out; diff -r tree out
        mcopy -i image ::note - | grep new");
}
