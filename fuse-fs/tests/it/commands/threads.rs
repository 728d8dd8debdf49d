//! A system that gives no threads.

use sectorlock_testkit::seeded_bytes;

use crate::support::Sandbox;

/// No thread can have a stack of this size. Unlike a limit on processes, it binds root too.
const NO_THREADS: &str = "export RUST_MIN_STACK=1152921504606846976";

#[test]
fn long_runs_are_decrypted_on_one_thread() {
    let (sandbox, data) = (Sandbox::with_vault(), seeded_bytes(1, 8 << 20));
    sandbox.write("big", &data);
    sandbox.ok("put vault big / --key-file key");
    let cat = sandbox.run_after(NO_THREADS, "cat vault big --key-file key");
    assert!(cat.succeeds().stdout == data);
    sandbox.run_after(NO_THREADS, "check vault --key-file key").succeeds();
}

#[test]
fn commands_that_write_work_on_one_thread() {
    let (sandbox, data) = (Sandbox::new(), seeded_bytes(2, 4 << 20));
    sandbox.write("tree/big", &data);
    for line in [
        &format!("create vault --from tree --size auto {}", crate::support::CHEAP_KDF),
        "grow vault --size 32M",
        "put vault tree/big copy",
        "get vault copy out",
        "decrypt vault image",
    ] {
        let line = format!("{line} --key-file key");
        sandbox.run_after(NO_THREADS, &line).succeeds();
    }
    assert!(sandbox.read("out") == data);
}
