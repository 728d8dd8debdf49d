//! `grow`: more room in a container.

use sectorlock_container::{Access, GrowOptions};
use sectorlock_mount::control::{NewSize, Resize};

use crate::failure::{About, Result};
use crate::flags::make::SpaceArgs;
use crate::make::warn_of_size;
use crate::open::Opening;
use crate::progress::with_progress;
use crate::terminal::{advise, shown, warn};
use crate::units::{format_size, parse_size};
use crate::{control, signals};

/// Enlarge a container and its filesystem; safe to run again after a crash
///
/// A container that is mounted needs no passphrase, and may be named by its folder.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  sectorlock grow vault.img --size 2G
  sectorlock grow vault --size +1G")]
pub(crate) struct Grow {
    /// The new size of the whole file, such as 2G, or how much to add, such as +1G
    #[arg(long, value_parser = parse_new_size)]
    size: NewSize,

    #[command(flatten)]
    space: SpaceArgs,
}

fn parse_new_size(text: &str) -> Result<NewSize, String> {
    match text.strip_prefix('+') {
        Some(more) => parse_size(more).map(NewSize::More),
        None => parse_size(text).map(NewSize::Total),
    }
}

impl Grow {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        if let NewSize::Total(size) = self.size {
            warn_of_size(size);
        }
        signals::watch()?;
        let request = Resize::Grow(self.size, self.space.allocation());
        let (old, new) = match control::resize_mounted(open.file(), request, "growing")? {
            Some(resized) => (resized.old_size, resized.new_size),
            None => self.grow_unmounted(open)?,
        };
        if let NewSize::More(_) = self.size {
            warn_of_size(new);
        }
        let (old, new) = (format_size(old), format_size(new));
        advise(format_args!("{} was {old}, and is now {new}.", shown(open.file())));
        Ok(())
    }

    /// Gives the old size and the new.
    fn grow_unmounted(&self, open: &Opening) -> Result<(u64, u64)> {
        let payload = open.payload(Access::ReadWrite)?;
        let size = self.size.for_container_of(payload.storage().device().size());
        let mut options = GrowOptions::new();
        if let Some(allocation) = self.space.allocation() {
            options = options.with_allocation(allocation);
        }
        let growth = with_progress(|progress| payload.grow(size, &options, progress));
        let growth = growth.about(open.file())?;
        if growth.filesystem_size.is_none() {
            warn("only the volume grew: enlarge what is inside it with that filesystem's own tool");
        }
        Ok((growth.old_size, growth.new_size))
    }
}
