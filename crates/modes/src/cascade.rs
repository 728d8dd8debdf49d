//! Several ciphers, one after another. Nest either type for more than two.
//!
//! A cascade under independent keys is meant to survive the fall of one cipher. It leaks what its
//! mode leaks. The evidence for both types is that they equal their layers applied by hand.
//!
//! ```
//! use aes::Aes256;
//! use sectorlock_modes::{SectorCipher, Tweaks, cascade::Cascade, xts::Xts};
//! use twofish::Twofish;
//!
//! let key: [u8; 128] = core::array::from_fn(|i| i as u8);
//! let cipher = Cascade::new(Xts::<Twofish>::new(&key[..64])?, Xts::<Aes256>::new(&key[64..])?);
//! cipher.encrypt(&mut [0; 512], 512, Tweaks::counter(0))?;
//! # Ok::<(), sectorlock_modes::Error>(())
//! ```

use cipher::{
    Block, BlockCipherDecClosure, BlockCipherDecrypt, BlockCipherEncClosure, BlockCipherEncrypt,
    BlockSizeUser,
};

use crate::support::backend::SliceBackend;
use crate::support::batches::{GROUP, copy_tweaks};
use crate::support::{BLOCK, opaque_debug};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, Tweaks, UnitSizes};

/// Two whole modes under the same tweaks, as in VeraCrypt's XTS cascades.
///
/// It takes the unit sizes that both take.
#[derive(Clone, Debug)]
pub struct Cascade<A, B> {
    first: A,
    second: B,
}

impl<A: SectorCipher, B: SectorCipher> Cascade<A, B> {
    /// Encrypts with `first` and then with `second`.
    pub const fn new(first: A, second: B) -> Self {
        Self { first, second }
    }
}

impl<A: SectorCipher, B: SectorCipher> SectorCipher for Cascade<A, B> {
    fn unit_sizes(&self) -> UnitSizes {
        common_sizes(self.first.unit_sizes(), self.second.unit_sizes())
    }

    fn tweak_size(&self) -> usize {
        self.first.tweak_size().min(self.second.tweak_size())
    }

    fn check(&self, run: &Run<'_>) -> Result<()> {
        self.unit_sizes().check(run.unit_size())?;
        self.first.check(run).and_then(|()| self.second.check(run))
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        self.check(&run)?;
        match direction {
            Direction::Encrypt => in_turn(&self.first, &self.second, direction, run),
            Direction::Decrypt => in_turn(&self.second, &self.first, direction, run),
        }
    }
}

fn in_turn(
    earlier: &dyn SectorCipher,
    later: &dyn SectorCipher,
    direction: Direction,
    run: Run<'_>,
) -> Result<()> {
    let unit_size = run.unit_size();
    let mut buffer = [[0; BLOCK]; GROUP];
    run.chunks(GROUP).try_for_each(|group| {
        let tweaks = Tweaks::list(copy_tweaks(&group, &mut buffer));
        let data = group.into_data();
        earlier.process(direction, Run::in_place(data, unit_size, tweaks)?)?;
        later.process(direction, Run::in_place(data, unit_size, tweaks)?)
    })
}

fn common_sizes(a: UnitSizes, b: UnitSizes) -> UnitSizes {
    let (mut divisor, mut remainder) = (a.multiple(), b.multiple());
    while remainder != 0 {
        (divisor, remainder) = (remainder, divisor % remainder);
    }
    UnitSizes::new(a.min().max(b.min()), a.max().min(b.max()))
        .multiples_of((a.multiple() / divisor.max(1)).saturating_mul(b.multiple()))
}

/// Two block ciphers as one, to go inside a single mode, as in TrueCrypt's LRW and outer CBC.
#[derive(Clone)]
pub struct BlockCascade<A, B> {
    first: A,
    second: B,
}

opaque_debug!(BlockCascade<A, B>);

impl<A: BlockCipher, B: BlockCipher<BlockSize = A::BlockSize>> BlockCascade<A, B> {
    /// Encrypts each block with `first` and then with `second`.
    pub const fn new(first: A, second: B) -> Self {
        Self { first, second }
    }
}

impl<A: BlockSizeUser, B> BlockSizeUser for BlockCascade<A, B> {
    type BlockSize = A::BlockSize;
}

impl<A: BlockCipher, B: BlockCipher<BlockSize = A::BlockSize>> BlockCipherEncrypt
    for BlockCascade<A, B>
{
    fn encrypt_with_backend(&self, f: impl BlockCipherEncClosure<BlockSize = A::BlockSize>) {
        f.call(&SliceBackend { cipher: self, apply: Self::encrypt_blocks });
    }

    fn encrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.first.encrypt_blocks(blocks);
        self.second.encrypt_blocks(blocks);
    }
}

impl<A: BlockCipher, B: BlockCipher<BlockSize = A::BlockSize>> BlockCipherDecrypt
    for BlockCascade<A, B>
{
    fn decrypt_with_backend(&self, f: impl BlockCipherDecClosure<BlockSize = A::BlockSize>) {
        f.call(&SliceBackend { cipher: self, apply: Self::decrypt_blocks });
    }

    fn decrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.second.decrypt_blocks(blocks);
        self.first.decrypt_blocks(blocks);
    }
}
