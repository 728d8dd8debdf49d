//! Every mode but XTS-AES, which has tests of its own.

mod catalogue;
mod interface;
mod literal;
mod properties;
mod vectors;

type Rc6<KeyBytes> = rc6::RC6<u32, cipher::consts::U20, KeyBytes>;
type Boxed = Box<dyn sectorlock_modes::SectorCipher>;

/// Evaluates `$body` with `$C` as the block cipher of that name and key length.
macro_rules! with_cipher {
    (@ $choice:expr, $C:ident, $body:expr, $($pattern:pat => $cipher:ty),+) => {
        match $choice {
            $($pattern => {
                type $C = $cipher;
                $body
            })+
            other => panic!("no cipher {other:?}"),
        }
    };
    ($name:expr, $key_length:expr, $C:ident => $body:expr) => {
        $crate::with_cipher!(@ ($name, $key_length), $C, $body,
            ("aes", _) => sectorlock_modes::Aes,
            ("camellia", 16) => camellia::Camellia128,
            ("camellia", 24) => camellia::Camellia192,
            ("camellia", 32) => camellia::Camellia256,
            ("rc6", 16) => $crate::Rc6<cipher::consts::U16>,
            ("rc6", 24) => $crate::Rc6<cipher::consts::U24>,
            ("rc6", 32) => $crate::Rc6<cipher::consts::U32>,
            ("serpent", _) => serpent::Serpent,
            ("twofish", _) => twofish::Twofish
        )
    };
}
pub(crate) use with_cipher;
