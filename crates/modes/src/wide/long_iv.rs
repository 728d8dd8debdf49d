//! Linux gives HCTR2 and Adiantum 32-byte IVs, of which a sector's tweak fills the first half.

use super::Units;
use crate::support::BLOCK;
use crate::support::batches::{self, GROUP, Grouping};
use crate::{Result, Run, UnitSizes};

pub(super) fn for_each_group(
    run: Run<'_>,
    sizes: UnitSizes,
    work: &dyn Fn(Units<'_>),
) -> Result<()> {
    let mut ivs = [[[0; BLOCK]; 2]; GROUP];
    batches::for_each_group(run, sizes, Grouping::Cached, &mut |group| {
        let ivs = &mut ivs[..group.tweaks.len()];
        ivs.iter_mut().zip(&*group.tweaks).for_each(|(iv, tweak)| iv[0] = *tweak);
        work(Units { tweaks: ivs.as_flattened().as_flattened(), ..group.into() });
    })
}
