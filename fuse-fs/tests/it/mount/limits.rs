//! Mounting with few descriptors, little memory or few threads.

use super::site::Site;

/// Either it works, or it fails with a documented code and leaves nothing. Says which.
#[track_caller]
fn mounts_under(site: &Site, setup: &str) -> bool {
    let names = site.names();
    let outcome = site.run_after(setup, "mount vault a/m --key-file key");
    assert!(!outcome.stderr.contains("panicked"), "{setup}: {}", outcome.stderr);
    if outcome.code == Some(0) {
        site.sh("cp key a/m/note; cmp key a/m/note");
        site.ok("unmount --force a/m");
    } else {
        assert!(matches!(outcome.code, Some(3 | 7)), "{setup}: {}", outcome.stderr);
    }
    assert_eq!((site.mounts(), site.names()), (vec![], names), "{setup}: {}", outcome.stderr);
    outcome.code == Some(0)
}

#[track_caller]
fn assert_some_fail_and_the_last_works(site: &Site, setups: impl Iterator<Item = String>) {
    let worked: Vec<bool> = setups.map(|setup| mounts_under(site, &setup)).collect();
    assert_eq!((worked.first(), worked.last()), (Some(&false), Some(&true)));
}

#[test]
fn a_mount_with_few_descriptors_works_or_leaves_nothing() {
    let Some(site) = Site::new(&[]) else { return };
    let setups = (5..32).map(|count| format!("ulimit -n {count}"));
    assert_some_fail_and_the_last_works(&site.with_vault("16M"), setups);
}

#[test]
fn a_mount_with_little_memory_works_or_leaves_nothing() {
    let Some(site) = Site::new(&[]) else { return };
    let setups = (4..20).map(|step| format!("ulimit -v {}", step * 10_000));
    assert_some_fail_and_the_last_works(&site.with_vault("16M"), setups);
}

#[test]
fn a_mount_with_few_threads_works_or_leaves_nothing() {
    let Some(site) = Site::as_root(&["setpriv", "prlimit", "unshare"]) else { return };
    // Root has no such limit. The user needs a name, and a /dev/fuse that it may open.
    site.with_vault("16M").isolated(
        r#"mkdir dev; mount -t tmpfs dev dev; mknod -m 666 dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
        echo limited:x:54329:54329::/:/bin/sh >passwd; mount --bind passwd /etc/passwd
        cp "$(command -v sectorlock)" .; chown 54329 . vault key; worked=
        user() { setpriv --reuid 54329 --regid 54329 --clear-groups "$@"; }
        for count in {1..10}; do
            if user prlimit --nproc=$count ./sectorlock mount vault a/m --key-file key --map-owner 2>said; then
                user sh -c 'head -c 3M /dev/zero >a/m/note; cmp -n 3M /dev/zero a/m/note'
                user ./sectorlock unmount a/m; worked+=" $count"
            else
                test $? = 7
            fi
            fails '' grep panicked said; fails '' grep "$PWD/a/m" /proc/mounts; test ! -e a
        done
        [[ $worked == *' 10' && $worked != ' 1 '* ]]"#,
    );
}
