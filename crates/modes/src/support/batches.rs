//! Cuts a run into pieces that keep the cipher's pipeline full and stay in the cache.

use super::BLOCK;
use crate::{Result, Run, Tweak, UnitSizes};

/// The most units worked on together. It covers the widest AES backend, which takes 64 blocks.
pub(crate) const GROUP: usize = 64;

/// The blocks that go to the cipher in one call when they need scratch space beside them.
pub(crate) const BATCH: usize = 256;

/// Some units of a run, to be changed in place.
pub(crate) struct Group<'a> {
    pub(crate) data: &'a mut [u8],
    pub(crate) unit_size: usize,
    /// A copy of each unit's tweak, free to be overwritten.
    pub(crate) tweaks: &'a mut [Tweak],
}

/// How many units go into each group.
#[derive(Clone, Copy)]
pub(crate) enum Grouping {
    /// As many as possible, for a mode that chains and so takes one block from each.
    Widest,
    /// As many as stay in the first-level cache, for a mode that makes several passes.
    Cached,
}

/// Checks the run's unit size, then hands `work` at most [`GROUP`] units at a time.
pub(crate) fn for_each_group(
    run: Run<'_>,
    sizes: UnitSizes,
    grouping: Grouping,
    work: &mut dyn FnMut(Group<'_>),
) -> Result<()> {
    let unit_size = run.unit_size();
    sizes.check(unit_size)?;
    let units = match grouping {
        Grouping::Widest => GROUP,
        Grouping::Cached => ((16 << 10) / unit_size).min(GROUP),
    };
    let mut buffer = [[0; BLOCK]; GROUP];
    for group in run.chunks(units) {
        let tweaks = copy_tweaks(&group, &mut buffer);
        work(Group { data: group.into_data(), unit_size, tweaks });
    }
    Ok(())
}

/// The tweaks of a run of at most [`GROUP`] units, written to the start of `buffer`.
pub(crate) fn copy_tweaks<'a>(run: &Run<'_>, buffer: &'a mut [Tweak; GROUP]) -> &'a mut [Tweak] {
    let tweaks = &mut buffer[..run.units()];
    run.checked_tweaks().take_into(tweaks);
    tweaks
}
