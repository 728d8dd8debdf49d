//! What takes the place of the fused kernels on a target that has none.

use super::Kernel;
use crate::{Direction, Result, Run};

#[derive(Clone)]
pub(super) enum Fused {}

impl Fused {
    pub(super) fn new(_: Kernel, _: &[u8]) -> Option<Self> {
        None
    }

    pub(super) fn process(&self, _: Direction, _: Run<'_>) -> Result<()> {
        match *self {}
    }
}

pub(super) fn avoids_512_bits() -> bool {
    false
}
