use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherEncrypt, KeyInit};

/// Units of `size` bytes, each with its tweak, as the `xts-mode` crate encrypts them with AES.
pub fn reference_xts(key: &[u8], plain: &[u8], size: usize, tweaks: &[[u8; 16]]) -> Vec<u8> {
    let encrypt = match key.len() {
        32 => encrypt::<aes::Aes128>,
        48 => encrypt::<aes::Aes192>,
        _ => encrypt::<aes::Aes256>,
    };
    let mut data = plain.to_vec();
    encrypt(key, &mut data, size, tweaks);
    data
}

fn encrypt<C>(key: &[u8], data: &mut [u8], size: usize, tweaks: &[[u8; 16]])
where
    C: KeyInit + BlockCipherEncrypt<BlockSize = U16>,
{
    let (data_key, tweak_key) = key.split_at(key.len() / 2);
    let [data_cipher, tweak_cipher] = [data_key, tweak_key].map(|k| C::new_from_slice(k).unwrap());
    let xts = xts_mode::Xts128::new(data_cipher, tweak_cipher);
    xts.encrypt_area(data, size, 0, |unit| tweaks[unit as usize].into());
}
