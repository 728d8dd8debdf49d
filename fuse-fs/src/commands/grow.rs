//! `grow`: more room in a container.

use sectorlock_container::{Access, GrowOptions};

use crate::failure::{About, Result};
use crate::flags::make::SpaceArgs;
use crate::make::warn_of_size;
use crate::open::Opening;
use crate::progress::with_progress;
use crate::signals;
use crate::terminal::{advise, shown, warn};
use crate::units::{format_size, parse_size};

/// Enlarge a container and its filesystem; safe to run again after a crash
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sectorlock grow vault.img --size 2G")]
pub(crate) struct Grow {
    /// The new size of the whole file, such as 2G
    #[arg(long, value_parser = parse_size)]
    size: u64,

    #[command(flatten)]
    space: SpaceArgs,
}

impl Grow {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        warn_of_size(self.size);
        signals::watch()?;
        let payload = open.payload(Access::ReadWrite)?;
        let mut options = GrowOptions::new();
        if let Some(allocation) = self.space.allocation() {
            options = options.with_allocation(allocation);
        }
        let growth = with_progress(|progress| payload.grow(self.size, &options, progress));
        let growth = growth.about(open.file())?;
        if growth.filesystem_size.is_none() {
            warn("only the volume grew: enlarge what is inside it with that filesystem's own tool");
        }
        let (old, new) = (format_size(growth.old_size), format_size(growth.new_size));
        advise(format_args!("{} was {old}, and is now {new}.", shown(open.file())));
        Ok(())
    }
}
