//! What another user can see of a mount, and do to it.

use std::fs;

use super::site::{Holder, Site};
use crate::support::wait_until;

#[test]
fn the_process_list_shows_only_the_container_and_the_folder() {
    let Some(site) = Site::new(&[]) else { return };
    let volume = "--type veracrypt --veracrypt-pim 7 --hash sha512";
    site.write("inner", "hidden one");
    site.ok(&format!("create vault --size 8M {volume} --key-file key"));
    let assert_plain = || {
        let line = fs::read_to_string(format!("/proc/{}/cmdline", site.pid().as_raw_pid()));
        let line = line.unwrap();
        let words: Vec<&str> = line.split_terminator('\0').collect();
        assert_eq!(words[1..words.len() - 1], ["mount", "vault", "m"]);
        assert!(words[words.len() - 1].starts_with("--arguments-fd="));
        site.sh("! findmnt -no OPTIONS m | grep -E 'hidden|pim|key'");
        site.unmount();
    };
    let hidden = format!("{volume} --hidden --key-file inner");
    site.ok(&format!("create vault --size 4M {hidden} --outer-key-file key --mount m"));
    assert_plain();
    site.ok("vault m -o type=veracrypt,veracrypt-pim=7,hash=sha512,hidden,key-file=inner");
    assert_plain();
    let mount = Holder(site.command(&format!("mount vault m -f {hidden}")).spawn().unwrap());
    wait_until("it answers", || site.mounts() == ["m"] && site.status()["pid"] == mount.0.id());
    assert_plain();
}

#[test]
fn a_strangers_sockets_neither_stall_nor_deceive() {
    let Some(site) = Site::as_root(&["python3", "unshare"]) else { return };
    let site = site.with_vault("16M");
    // One socket's queue is full, one never answers, and one claims to be closing the container.
    site.write(
        "stranger.py",
        "import fcntl, json, os, socket, sys
os.setuid(65534)
container = open('vault'); fcntl.flock(container, fcntl.LOCK_SH)
names = [f'\\0{sys.argv[1]}/{os.getpid()}/{number}' for number in range(3)]
listeners = [socket.socket(socket.AF_UNIX) for _ in names]
for listener, name, queue in zip(listeners, names, [0, 99, 99]): listener.bind(name); listener.listen(queue)
callers = [socket.socket(socket.AF_UNIX)]; callers[0].connect(names[0])
print(flush=True)
report = json.dumps({'file': os.fsencode(sys.argv[2]).hex(), 'closing': True}) + '\\n'
while True:
    callers.append(listeners[2].accept()[0])
    try:
        if callers[-1].recv(64) == b'status\\n': callers[-1].send(report.encode())
    except OSError: pass
",
    );
    site.isolated(
        r#"chmod 644 vault; sectorlock mount vault m --key-file key --read-only
        exec 3< <(python3 stranger.py "$(grep -o -m1 'sectorlock/[^/]*' /proc/net/unix)" "$PWD/vault")
        read -ru 3
        timeout 100 sectorlock status vault --json | grep '"pid": [0-9]'
        test -z "$(timeout 100 sectorlock unmount vault 2>&1 || echo failed)"; test ! -e m
        fails 'not mounted' timeout 100 sectorlock unmount vault
        fails 'in use' timeout 50 sectorlock mount vault m --key-file key"#,
    );
}

#[test]
fn a_strangers_mount_that_never_answers_stalls_nothing() {
    let Some(site) = Site::as_root(&["python3", "unshare"]) else { return };
    let site = site.with_vault("16M");
    // What `user_allow_other` lets anyone do: two mounts under the container's name that serve no
    // request. The process behind the second tells its status, and then nothing more.
    site.write(
        "stranger.py",
        "import json, os, socket, subprocess
source = os.path.abspath('vault')
for folder in ['silent', 'slow']:
    os.mkdir(folder); fuse = os.open('/dev/fuse', os.O_RDWR)
    options = f'fd={fuse},rootmode=40000,user_id=65534,group_id=65534,allow_other'
    mount = ['mount', '-ic', '-t', 'fuse.sectorlock', '-o', options, source, os.path.abspath(folder)]
    subprocess.run(mount, pass_fds=[fuse], check=True)
device = open('/proc/self/mountinfo').readlines()[-1].split()[2]
os.setuid(65534)
listener = socket.socket(socket.AF_UNIX)
listener.bind(f'\\0sectorlock/{device}/{os.getpid()}/0'); listener.listen()
print(flush=True)
callers = []
while True:
    callers.append(listener.accept()[0])
    if callers[-1].recv(64) == b'status\\n':
        callers[-1].send(json.dumps({'source': source}).encode() + b'\\n')
",
    );
    site.isolated(
        r#"exec 3< <(python3 stranger.py); read -ru 3
        soon() { timeout -s KILL 100 sectorlock "$@"; }
        test "$(soon status --json | grep -c '"uid": 65534')" = 2
        soon status vault; soon status silent
        fails 'already has' soon mount vault silent --key-file key
        soon mount vault m --key-file key; soon unmount vault; test ! -e m
        fails 'name the folder' soon unmount vault
        soon unmount silent
        fails 'has not yet closed' soon unmount slow
        test "$(soon status --json)" = '[]'"#,
    );
}
