use crate::block;

/// The outcome of reading a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a table could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device failed.
    #[error(transparent)]
    Device(#[from] block::Error),
    /// There is a table, but it does not say where its partitions are.
    #[error("the partition table is damaged: {0}")]
    Damaged(#[from] Damage),
    /// The caller gave a sector size that no disk has.
    #[error("a sector has 512, 1024, 2048 or 4096 bytes, not {0}")]
    SectorSize(usize),
}

/// What is wrong with a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The MBR announces a GPT, and both copies fail their checks.
    #[error("neither copy of the GPT is valid")]
    NoValidGpt,
    /// The partition with this number ends before it starts, or beyond any disk.
    #[error("partition {0} has an impossible range")]
    Range(u32),
    /// A link between logical partitions leads to this sector, which holds no boot record.
    #[error("the extended boot record in sector {0} is missing")]
    MissingBootRecord(u64),
    /// The links between logical partitions form a loop, or are more than any system follows.
    #[error("the chain of logical partitions does not end")]
    EndlessChain,
}
