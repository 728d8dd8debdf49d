//! `trim`: free space goes back to the host.

use sectorlock_container::Access;
use sectorlock_mount::control::{Resize, Resized};

use crate::control;
use crate::failure::{About, Result};
use crate::open::Opening;
use crate::progress::with_spinner;
use crate::terminal::{print, shown};
use crate::units::format_size;

const ACTIVITY: &str = "trimming";

/// Give a container's free space back to the disk that holds it
///
/// A container that is mounted needs no passphrase, and may be named by its folder. The file keeps
/// its length, and its holes show anyone how much is in use.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sectorlock trim vault.img\n  sectorlock trim vault")]
pub(crate) struct Trim {}

impl Trim {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        let name = open.file();
        let Resized { released, allocated, .. } =
            match control::resize_mounted(name, Resize::Trim, ACTIVITY)? {
                Some(resized) => resized,
                None => trim_unmounted(open)?,
            };
        let left = allocated.map(|bytes| format!(", and now takes {}", format_size(bytes)));
        print(format_args!(
            "{} gave back {} ({released} bytes){}.",
            shown(name),
            format_size(released),
            left.unwrap_or_default()
        ))
    }
}

fn trim_unmounted(open: &Opening) -> Result<Resized> {
    let container = open.container(Access::ReadWrite)?;
    let trimmed = with_spinner(ACTIVITY, || Resize::Trim.run(&container.resizer()));
    let trimmed = trimmed.about(open.file())?;
    container.close().about(open.file()).map(|()| trimmed)
}
