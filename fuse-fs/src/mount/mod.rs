//! The `mount`, `unmount` and `status` commands, and the process that serves a mount.

mod adaptor;
mod background;
mod closing;
mod command;
mod control;
mod detach;
mod fstab;
mod life;
mod options;
mod point;
mod schedule;
mod status;
mod sync_option;
mod table;
mod troubles;
mod unmount;
mod users;

pub(crate) use closing::open_when_closed;
pub(crate) use command::Mount;
pub(crate) use fstab::rewrite_fstab_arguments;
pub(crate) use status::Status;
pub(crate) use unmount::Unmount;
