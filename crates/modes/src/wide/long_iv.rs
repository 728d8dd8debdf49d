use super::Units;
use crate::support::BLOCK;
use crate::support::batches::{GROUP, Grouping, for_each_group};
use crate::{Result, Run, UnitSizes};

/// Linux gives HCTR2 and Adiantum 32-byte IVs. This is the half that a sector's tweak fills; the
/// other half is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IvHalf {
    /// As for `plain` and `plain64`.
    #[default]
    First,
    /// As for `plain64be`, whose number ends the IV.
    Second,
}

impl IvHalf {
    pub(super) fn for_each_group(
        self,
        run: Run<'_>,
        sizes: UnitSizes,
        work: &dyn Fn(Units<'_>),
    ) -> Result<()> {
        let mut ivs = [[[0; BLOCK]; 2]; GROUP];
        for_each_group(run, sizes, Grouping::Cached, &mut |group| {
            let ivs = &mut ivs[..group.tweaks.len()];
            ivs.iter_mut().zip(&*group.tweaks).for_each(|(iv, tweak)| iv[self as usize] = *tweak);
            work(Units { tweaks: ivs.as_flattened().as_flattened(), ..group.into() });
        })
    }
}
