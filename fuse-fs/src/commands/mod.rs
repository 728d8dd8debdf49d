//! The commands that need no mount and change no key.

mod benchmark;
mod check;
mod create;
mod files;
mod grow;
mod hidden;
mod images;
mod info;
mod list;
mod manual;

pub(crate) use self::benchmark::Benchmark;
pub(crate) use self::check::Check;
pub(crate) use self::create::Create;
pub(crate) use self::files::{Cat, Get, Put, Rm};
pub(crate) use self::grow::Grow;
pub(crate) use self::images::{Convert, Decrypt, Encrypt};
pub(crate) use self::info::{Info, key_slot_json};
pub(crate) use self::list::Ls;
#[cfg(test)]
pub(crate) use self::manual::leaf_commands;
pub(crate) use self::manual::{Completions, Man};
