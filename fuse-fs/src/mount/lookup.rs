//! From the name of a folder or container to its mounts.

use std::path::Path;

pub(super) use sectorlock_mount::control::{find, is_strangers};

use crate::failure::{Exit, Failure};
use crate::terminal::shown;

pub(super) fn not_mounted(name: &Path) -> Failure {
    Failure::new(Exit::Unrecognised, format!("{} is not mounted", shown(name)))
        .hint("`sectorlock status` lists what is")
}
