//! Closing several mounts at once, and closing after sleep.

use super::site::Site;

#[test]
fn several_close_from_the_inside_out_and_a_failure_stops_none() {
    let Some(site) = Site::unmounted("32M", &[]) else { return };
    site.checked(
        r#"cp vault other; sectorlock mount vault m -d key
        sectorlock create m/inner --size 8M $NEW --mount n; cp key n
        sectorlock unmount m n vault; test ! -e m -a ! -e n

        sectorlock mount vault m -d key; sectorlock mount other n -d key; exec 7>n/busy
        said=$(sectorlock unmount absent m n 2>&1) || test $? = 5
        [[ $said == *'absent is not mounted'*'n is in use'* && ! -e m ]]
        exec 7>&-; sectorlock unmount n
        exits 1 'DIR|FILE' sectorlock unmount; exits 1 'cannot be used' sectorlock unmount m --all"#,
    );
}

#[test]
fn all_are_a_users_own_and_for_root_everybodys() {
    let Some(site) = Site::as_root(&["unshare", "setpriv"]) else { return };
    site.with_vault("16M").isolated(
        r#"cp "$(command -v sectorlock)" program; cp vault other; sectorlock unmount --all
        sectorlock mount vault m -d key; sectorlock mount other n -d key
        setpriv --reuid 65534 --regid 65534 --clear-groups ./program unmount --all
        exec 7>m/busy; echo kept >&7; test -d n/lost+found
        fails 'm is in use' sectorlock unmount --all; test ! -e n
        sectorlock unmount --all --force; test ! -e m
        test $(sectorlock cat vault busy -d key) = kept"#,
    );
}

#[test]
fn the_idle_time_includes_sleep() {
    let Some(site) = Site::unmounted("16M", &["cc"]) else { return };
    // A machine that has slept has moved this clock, and no other that counts from its start.
    site.write(
        "sleep.c",
        r#"#include <stdlib.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *time) {
            int outcome = syscall(SYS_clock_gettime, clock, time);
            if (clock == CLOCK_BOOTTIME && access(getenv("SLEPT"), F_OK) == 0) time->tv_sec += 7200;
            return outcome;
        }"#,
    );
    site.sh("cc -shared -fPIC sleep.c -o sleep.so; cp vault other
        drowsy() { SLEPT=$PWD/slept LD_PRELOAD=$PWD/sleep.so sectorlock mount -d key \"$@\"; }
        drowsy other n --idle 3h; drowsy vault m --idle 1h; cp key m; touch slept
        while sectorlock status m; do ((SECONDS < 120)); sleep 0.1; done
        sectorlock cat vault key -d key | cmp - key; sectorlock unmount n");
}
