//! The commands `key` and `header`, and opening from a key backup.

mod backup;
mod edit;
mod export;
mod header;
mod inspect;
mod remove;
mod show;
mod slots;

use sectorlock_container::keys::backup::KeyScope;

pub(crate) use self::backup::BackupArgs;
pub(crate) use self::header::HeaderCommand;
use crate::failure::Result;
use crate::terminal::warn;

#[derive(clap::Subcommand)]
pub(crate) enum KeyCommand {
    List(inspect::List),
    Test(inspect::Test),
    Add(edit::Add),
    Change(edit::Change),
    Remove(remove::Remove),
    Export(export::Export),
    Show(show::Show),
}

impl KeyCommand {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::List(command) => command.run(),
            Self::Test(command) => command.run(),
            Self::Add(command) => command.run(),
            Self::Change(command) => command.run(),
            Self::Remove(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Show(command) => command.run(),
        }
    }
}

/// Warns if one key is to cover more than IEEE 1619 recommends.
pub(crate) fn warn_of_size(payload_bytes: u64) {
    let blocks = KeyScope::new(0, 16, u128::from(payload_bytes) / 16).ok();
    if let Some(scope) = blocks.filter(KeyScope::exceeds_recommended_size) {
        warn(format_args!(
            "one key will cover more than 2^40 blocks (16 TiB), which IEEE 1619 advises against: \
             its bound on an attacker's advantage rises to 2^{:.1}; several containers avoid this",
            scope.advantage_log2()
        ));
    }
}
