//! Trees whose owners, device nodes and attributes only fakeroot knows of.

use std::os::unix::fs::MetadataExt;

use sectorlock_testkit::tool;

use crate::support::{CHEAP_KDF, PROGRAM, Sandbox};

#[test]
fn what_fakeroot_shows_goes_in_and_comes_out() {
    let (sandbox, Some(_)) = (Sandbox::with_vault(), tool("setfattr")) else { return };
    sandbox.write("tree/etc/shadow", "secret");
    let script = format!(
        "set -e
        export FAKEROOTDONTTRYCHOWN=1
        cd tree
        chown 1234:42 etc etc/shadow; chmod 4000 etc/shadow; setfattr -n trusted.a -v b etc/shadow
        mknod -m 620 console c 5 1; chown 7:8 console
        ln -s etc link; chown -h 9:10 link
        cd ..
        '{PROGRAM}' create made --from tree --key-file key {CHEAP_KDF}
        '{PROGRAM}' put vault tree/. / --key-file key
        for name in made vault; do
            '{PROGRAM}' get $name / $name.out --key-file key
            (cd $name.out; stat -c '%n %A %u:%g %t,%T' console link etc/shadow
             getfattr --only-values -n trusted.a etc/shadow; echo)
        done"
    );
    sandbox.write("script", script);
    let Some(shown) = sandbox.judge("fakeroot", "sh script") else { return };
    let expected = "console crw--w---- 7:8 5,1\nlink lrwxrwxrwx 9:10 0,0\n\
                    etc/shadow ---S------ 1234:42 0,0\nb\n";
    assert!(shown.matches(expected).count() == 2, "{shown}");
    assert!(sandbox.ok("ls -l made --key-file key").contains("1234:42"));
    // None of it was real.
    assert!(sandbox.metadata("made.out/console").is_file());
    assert_ne!(sandbox.metadata("made.out/etc/shadow").uid(), 1234);
}
