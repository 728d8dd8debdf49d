//! The recipes for unlocking without typing, each with the real program behind it.

use super::page::Page;
use super::system::unit_commands;
use crate::mount::site::Site;
use crate::support::{CHEAP_KDF, PASSPHRASE};

pub(super) const PAGE: &str = "docs/unlocking.md";
/// A word of each block on that page.
const RECIPES: [&str; 3] = ["secret-tool", "pass generate", "clevis"];

/// Runs `setup`, the recipe and `after`, where no agent or bus of the user's can be reached. The
/// recipe must put a second key in `vault.img`, and mount with that.
fn follow(site: &Site, setup: &str, recipe: &str, after: &str) {
    site.create("vault.img", "16M");
    site.isolated(&format!(
        r#"export HOME=$PWD XDG_RUNTIME_DIR=$PWD/run XDG_DATA_HOME=$PWD/data GNUPGHOME=$PWD/gnupg
        export PASSWORD_STORE_DIR=$PWD/store DBUS_SESSION_BUS_ADDRESS=unix:path=$PWD/bus
        mkdir -pm 700 run gnupg
        {setup}
        sectorlock() {{
            case $1 in
            key) command sectorlock "$@" {CHEAP_KDF} ;;
            mount) command sectorlock "$@" </dev/null; command sectorlock key test vault.img "${{@:4}}" >tested ;;
            esac
        }}
        {{ {} }} <<<'{PASSPHRASE}'
        unset sectorlock; grep 'slot 1' tested; cp key vault; sectorlock unmount vault
        {after}"#,
        Page::read(PAGE).block_with("sh", recipe)
    ));
}

#[test]
fn every_recipe_has_a_test() {
    assert_eq!(Page::read(PAGE).blocks_in("sh").count(), RECIPES.len());
}

#[test]
fn the_login_keyring_opens_it_and_so_does_the_unit_at_login() {
    let tools =
        ["unshare", "dbus-daemon", "gnome-keyring-daemon", "secret-tool", "systemd-analyze"];
    let Some(site) = Site::as_root(&tools) else { return };
    let setup = "dbus-daemon --session --fork --address $DBUS_SESSION_BUS_ADDRESS
        printf login | gnome-keyring-daemon --unlock --components secrets
        until dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
            org.freedesktop.DBus.GetNameOwner string:org.freedesktop.secrets; do ((SECONDS < 120)); sleep 0.1; done";
    let after = unit_commands(&site, "vault.service")
        + r#"start; cmp key vault/key; stop; test ! -e vault
        secret=$(secret-tool lookup sectorlock vault); ls data/keyrings/login.keyring
        fails '' grep -rF -D skip -- "$secret" ."#;
    follow(&site, setup, RECIPES[0], &after);
}

#[test]
fn pass_opens_it() {
    let Some(site) = Site::as_root(&["unshare", "pass", "gpg"]) else { return };
    let setup = "gpg --batch --passphrase '' --quick-generate-key me future-default; pass init me";
    follow(&site, setup, RECIPES[1], "");
}

#[test]
fn a_tpm_opens_it_through_clevis_and_another_tpm_does_not() {
    let tools = ["unshare", "swtpm", "clevis-luks-bind", "clevis-encrypt-tpm2", "cryptsetup"];
    let Some(site) = Site::as_root(&tools) else { return };
    let setup = "tpm() {
            mkdir $1; export TPM2TOOLS_TCTI=swtpm:path=$PWD/$1/socket
            swtpm socket --tpm2 --daemon --tpmstate dir=$PWD/$1 --flags not-need-init,startup-clear \
                --server type=unixio,path=$PWD/$1/socket --ctrl type=unixio,path=$PWD/$1/socket.ctrl
        }; tpm ours";
    let after = "tpm other
        fails 'clevis failed' sectorlock ls vault.img --extpass 'clevis luks pass -d vault.img -s 1'";
    follow(&site, setup, RECIPES[2], after);
}
