//! The volume details block, which is what a header's MAC covers.

use super::suite::IvMethod;
use crate::secret::SecretBytes;
use crate::{Error, Result, VolumeKey};

/// Layout 2 has these two flags where later ones have an IV method.
const NUMBERED_IV: u32 = 1;
const HASHED_IV: u32 = 1 << 3;
const COUNTS_FROM_HOST: u32 = 1 << 1;

pub(super) struct Details {
    /// Whether sector zero is the container's first, and not the data's.
    pub(super) counts_from_host: bool,
    pub(super) size: u64,
    pub(super) key: VolumeKey,
    pub(super) volume_iv: SecretBytes,
    pub(super) iv_method: IvMethod,
}

impl Details {
    pub(super) fn parse(block: &[u8]) -> Result<Self> {
        let mut fields = Fields(block);
        let [layout] = fields.array()?;
        if !(2..=4).contains(&layout) {
            return Err(Error::Unsupported(format!("layout {layout} of FreeOTFE's header")));
        }
        let flags = u32::from_be_bytes(fields.array()?);
        let size = u64::from_be_bytes(fields.array()?);
        let key = VolumeKey::new(fields.counted()?);
        let [_drive_letter] = fields.array()?;
        let volume_iv = SecretBytes::copy_of(fields.counted()?);
        let iv_method = match (layout, fields.array()?) {
            (2, _) if flags & NUMBERED_IV == 0 => IvMethod::Null,
            (2, _) if flags & HASHED_IV == 0 => IvMethod::Number(4),
            (2, _) => IvMethod::Hashed(4),
            (_, [0]) => IvMethod::Null,
            (_, [1]) => IvMethod::Number(4),
            (_, [2]) => IvMethod::Number(8),
            (_, [3]) => IvMethod::Hashed(4),
            (_, [4]) => IvMethod::Hashed(8),
            (_, [5]) => IvMethod::Essiv,
            (_, [other]) => return Err(Error::Unsupported(format!("sector IV method {other}"))),
        };
        Ok(Self {
            counts_from_host: flags & COUNTS_FROM_HOST != 0,
            size,
            key,
            volume_iv,
            iv_method,
        })
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| Error::damaged("a field passes its end"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    /// A field that follows its length in bits.
    fn counted(&mut self) -> Result<&'a [u8]> {
        let bits = u32::from_be_bytes(self.array()?);
        self.take(bits as usize / 8)
    }
}
