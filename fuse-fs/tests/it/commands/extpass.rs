//! Passphrases that a program prints: `--extpass`, and the desktop's dialog.

use crate::mount::site::Site;

/// `program NAME BODY` makes a script.
const PROGRAM: &str = r#"program() { printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }"#;

fn check(tools: &[&str], script: &str) {
    if let Some(site) = Site::new(tools) {
        site.checked(&format!("{PROGRAM}\n{script}"));
    }
}

#[test]
fn a_command_stands_in_for_every_prompt() {
    check(
        &[],
        r#"sectorlock create vault --size 16M --extpass 'echo one' $KDF --mount m; sectorlock unmount m
        echo one | sectorlock key test vault
        echo data | sectorlock put vault - note --extpass 'echo one'
        sectorlock key add vault --extpass 'echo one' --new-extpass 'echo two' $KDF
        sectorlock key change vault --extpass 'echo two' --new-extpass 'echo three' $KDF
        sectorlock key remove vault --extpass 'echo one'
        sectorlock convert vault copy --extpass 'echo three' --new-extpass 'echo four' $KDF
        sectorlock decrypt copy - --extpass 'echo four' | sectorlock encrypt - again --extpass 'echo five' $KDF
        sectorlock again m -o 'extpass=echo five'; test $(<m/note) = data; sectorlock unmount m

        V='--type veracrypt --veracrypt-pim 1 --hash sha512'
        sectorlock create hc --size 4M $V --extpass 'echo outer'
        sectorlock create hc --size 1M $V --hidden --outer-extpass 'echo outer' --extpass 'echo inner'
        sectorlock put hc key / $V --extpass 'echo outer' --protect-hidden --hidden-extpass 'echo inner'"#,
    );
}

#[test]
fn its_words_and_its_output_are_read_as_gocryptfs_reads_them() {
    check(
        &[],
        r#"printf %s '$HOME; *' >key; sectorlock create vault --size 16M $NEW
        sectorlock key test vault --extpass 'echo  $HOME; *'
        sectorlock key test vault --extpass sh --extpass -c --extpass 'cat key; echo; seq 100000'
        program agent 'cat key; echo; while [ -e key ]; do sleep 0.1; done 2>/dev/null &'
        sectorlock key test vault --extpass ./agent

        cp vault before
        program failing 'cat key; echo locked >&2; exit 3'
        exits 1 $'locked\nsectorlock: no passphrase was given: ./failing failed (exit status: 3)' \
            sectorlock put vault key / --extpass './failing secret'
        exits 1 'printed none' sectorlock create other --size 16M --extpass true; test ! -e other
        exits 1 'printed none' sectorlock key change vault -d key --new-extpass echo
        exits 1 'could not be started' sectorlock ls vault --extpass ./missing
        exits 1 'names no command' sectorlock ls vault --extpass ' '
        exits 1 'longer than the limit' sectorlock ls vault --extpass 'cat /dev/zero'
        exits 1 'yes failed' sectorlock ls vault --extpass yes
        exits 1 'cannot be used with' sectorlock ls vault --extpass true -d key
        program wrong 'echo >>asked; echo wrong'
        exits 2 passphrase sectorlock ls vault --extpass ./wrong; test $(wc -l <asked) = 1
        exits 4 absent sectorlock ls absent --extpass ./wrong; test $(wc -l <asked) = 1
        cmp vault before"#,
    );
}

#[test]
fn it_may_read_the_header_but_a_writer_that_comes_meanwhile_wins() {
    check(
        &["cryptsetup"],
        r#"sectorlock create vault --size 16M $NEW
        program reading 'timeout 100 cryptsetup isLuks vault && cat key'
        sectorlock put vault key / --extpass ./reading
        sectorlock key add vault --extpass ./reading --new-extpass ./reading $KDF
        program mounting 'sectorlock mount vault n -d key && cat key'
        exits 5 'in use' sectorlock mount vault m --extpass ./mounting; sectorlock unmount n"#,
    );
}

#[test]
fn the_desktop_asks_only_if_there_is_no_terminal_and_no_input() {
    check(
        &["setsid", "script"],
        r#"program dialog 'echo "$1" >>questions; sed -n "$(wc -l <questions)p" answers | grep .'
        answers() { : >questions; printf '%s\n' "$@" >answers; }
        launch() { SSH_ASKPASS=./dialog setsid --wait sectorlock "$@"; }
        answers one slip one one; launch create vault --size 16M $KDF
        test "$(head -2 questions)" = $'New passphrase for vault:\nType it again:'
        answers slip one; launch mount vault m; sectorlock unmount m
        test "$(uniq questions)" = 'Passphrase for vault:'
        answers one; echo data | launch put vault - note
        answers; exits 1 'dialog failed' launch ls vault
        answers a b c one; exits 2 passphrase launch ls vault

        answers one; echo slip | exits 2 passphrase launch ls vault
        SSH_ASKPASS=./dialog exits 1 'input ended' script -qec 'sectorlock ls vault </dev/null' /dev/null
        mkdir bin; cp dialog bin/ssh-askpass; PATH=$PWD/bin:$PATH
        exits 1 'input ended' setsid --wait sectorlock ls vault
        test ! -s questions
        WAYLAND_DISPLAY=none setsid --wait sectorlock ls vault"#,
    );
}
