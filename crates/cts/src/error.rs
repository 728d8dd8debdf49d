use core::fmt;

/// Why a message was refused. It is left as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// There is no whole block to steal from.
    #[non_exhaustive]
    TooShort {
        /// The message's length in bytes.
        length: usize,
        /// The cipher's block size.
        block_size: usize,
    },
}

pub(crate) fn check_length(message: &[u8], block_size: usize) -> Result<(), Error> {
    let length = message.len();
    if length < block_size { Err(Error::TooShort { length, block_size }) } else { Ok(()) }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::TooShort { length, block_size } = self;
        write!(f, "ciphertext stealing needs at least {block_size} bytes, not {length}")
    }
}

impl core::error::Error for Error {}
