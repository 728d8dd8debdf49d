//! SHA-256 (FIPS 180-4) and its HMAC (RFC 2104) over several sectors at once.
//!
//! One message is a chain in which each step waits for the last. Sectors are independent and of one
//! length, so they can share the lanes of a vector, or fill each other's waits.

#[cfg(target_arch = "x86_64")]
mod x86;

use sha2::block_api::compress256;
use sha2::{Digest as _, Sha256};
use zeroize::Zeroizing;

use super::hash::Digest;
use super::iv::AssociatedData;

const BLOCK: usize = 64;

type Block = [u8; BLOCK];

/// Takes as many blocks of each of `N` messages into its state. `states[i][lane]` is word `i`.
type Compress<const N: usize> = fn(states: &mut [[u32; N]; 8], messages: [&[Block]; N]);

/// Section 5.3.3.
const INITIAL: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// The ways to compress that a CPU has, beside one message at a time.
#[derive(Clone, Copy, Default)]
struct Kernels {
    avx512: Option<Compress<16>>,
    avx2: Option<Compress<8>>,
    sha_ni: Option<Compress<2>>,
}

impl Kernels {
    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        return x86::kernels();
        #[cfg(not(target_arch = "x86_64"))]
        Self::default()
    }
}

fn compress_one(states: &mut [[u32; 1]; 8], [blocks]: [&[Block]; 1]) {
    compress256(states.as_flattened_mut().try_into().expect("eight words"), blocks);
}

/// Puts the SHA-256 digest of each sector of `data` into `digests`, faster than one by one.
///
/// # Panics
/// Unless `sector_size` is a positive multiple of 64, and there is a digest for each sector.
pub fn sha256_of_sectors(data: &[u8], sector_size: usize, digests: &mut [[u8; 32]]) {
    assert!(sector_size > 0 && sector_size.is_multiple_of(BLOCK));
    assert_eq!(data.len(), digests.len() * sector_size);
    let prefixes = Vec::from_iter(digests.iter().map(|_| AssociatedData::NONE));
    let found = MultiSha256::plain().digests(&prefixes, data, sector_size);
    digests.iter_mut().zip(found).for_each(|(digest, found)| digest.copy_from_slice(&found[..32]));
}

/// The hash or the HMAC, ready for messages.
pub(super) struct MultiSha256 {
    inner: Zeroizing<[u32; 8]>,
    /// `None` is the plain hash.
    outer: Option<Zeroizing<[u32; 8]>>,
}

impl MultiSha256 {
    pub(super) fn plain() -> Self {
        Self { inner: INITIAL.into(), outer: None }
    }

    pub(super) fn hmac(key: &[u8]) -> Self {
        let mut padded = Zeroizing::new([0; BLOCK]);
        match key.len() {
            ..=BLOCK => padded[..key.len()].copy_from_slice(key),
            _ => padded[..32].copy_from_slice(&Sha256::digest(key)),
        }
        let after_key = |pad: u8| {
            let mut state = Zeroizing::new(INITIAL);
            let block = Zeroizing::new(padded.map(|byte| byte ^ pad));
            compress256(&mut state, std::slice::from_ref(&block));
            state
        };
        Self { inner: after_key(0x36), outer: Some(after_key(0x5c)) }
    }

    /// The digest of each prefix followed by its sector. `size` is a multiple of 64, and the prefixes
    /// are of one length.
    pub(super) fn digests(
        &self,
        prefixes: &[AssociatedData],
        data: &[u8],
        size: usize,
    ) -> Vec<Digest> {
        self.digests_with(Kernels::detect(), prefixes, data, size)
    }

    fn digests_with(
        &self,
        Kernels { avx512, avx2, sha_ni }: Kernels,
        prefixes: &[AssociatedData],
        data: &[u8],
        size: usize,
    ) -> Vec<Digest> {
        let mut digests = Vec::with_capacity(prefixes.len());
        // A vector costs the same with empty lanes. Beside SHA-NI, only a well-filled AVX-512 gains.
        let (avx2, fewest) = if sha_ni.is_some() { (None, 11) } else { (avx2, 2) };
        while digests.len() < prefixes.len() {
            let (prefixes, data) = (&prefixes[digests.len()..], &data[digests.len() * size..]);
            let (left, out) = (prefixes.len(), &mut digests);
            match (avx512.filter(|_| left >= fewest), avx2, sha_ni) {
                (Some(kernel), ..) => self.push_group(kernel, prefixes, data, size, out),
                (_, Some(kernel), _) if left > 2 => {
                    self.push_group(kernel, prefixes, data, size, out)
                }
                (.., Some(kernel)) if left > 1 => {
                    self.push_group(kernel, prefixes, data, size, out)
                }
                _ => self.push_group(compress_one, prefixes, data, size, out),
            }
        }
        digests
    }

    /// Appends the digests of the first `N` sectors. If there are fewer, spare lanes repeat the last.
    #[inline(never)]
    fn push_group<const N: usize>(
        &self,
        compress: Compress<N>,
        prefixes: &[AssociatedData],
        data: &[u8],
        size: usize,
        digests: &mut Vec<Digest>,
    ) {
        let count = prefixes.len().min(N);
        let sector = |lane: usize| &data[lane.min(count - 1) * size..][..size];
        let compress_each = |states: &mut _, blocks: &[Block; N]| {
            compress(states, std::array::from_fn(|lane| &blocks[lane..=lane]));
        };
        // The prefix pushes as many bytes of the sector into a last block, which has room to pad.
        let shift = prefixes[0].bytes().len();
        let key_block = if self.outer.is_some() { BLOCK } else { 0 };
        let mut states = self.inner.map(|word| [word; N]);

        let mut blocks = [[0; BLOCK]; N];
        for (lane, (block, prefix)) in blocks.iter_mut().zip(prefixes).enumerate() {
            block[..shift].copy_from_slice(prefix.bytes());
            block[shift..].copy_from_slice(&sector(lane)[..BLOCK - shift]);
        }
        compress_each(&mut states, &blocks);
        compress(
            &mut states,
            std::array::from_fn(|lane| sector(lane)[BLOCK - shift..size - shift].as_chunks().0),
        );
        blocks.fill(padding(shift, key_block + shift + size));
        for (lane, block) in blocks.iter_mut().enumerate() {
            block[..shift].copy_from_slice(&sector(lane)[size - shift..]);
        }
        compress_each(&mut states, &blocks);

        if let Some(outer) = &self.outer {
            blocks.fill(padding(32, key_block + 32));
            blocks
                .iter_mut()
                .enumerate()
                .for_each(|(lane, block)| write_digest(&states, lane, block));
            states = outer.map(|word| [word; N]);
            compress_each(&mut states, &blocks);
        }
        digests.extend((0..count).map(|lane| {
            let mut digest = [0; _];
            write_digest(&states, lane, &mut digest);
            digest
        }));
    }
}

/// The last block of a message of `length` bytes, with room for the last `used` of them.
fn padding(used: usize, length: usize) -> Block {
    let mut block = [0; BLOCK];
    block[used] = 0x80;
    block[BLOCK - 8..].copy_from_slice(&(8 * length as u64).to_be_bytes());
    block
}

fn write_digest<const N: usize>(states: &[[u32; N]; 8], lane: usize, target: &mut [u8; 64]) {
    for (bytes, words) in target.as_chunks_mut().0.iter_mut().zip(states) {
        *bytes = words[lane].to_be_bytes();
    }
}

#[cfg(test)]
mod tests {
    use hmac::{Hmac, KeyInit, Mac};
    use sectorlock_testkit::seeded_bytes;

    use super::*;

    /// This CPU's choice, each of its kernels alone, and none.
    fn choices() -> [Kernels; 5] {
        let (all, none) = (Kernels::detect(), Kernels::default());
        let Kernels { avx512, avx2, sha_ni } = all;
        [
            all,
            Kernels { avx512, ..none },
            Kernels { avx2, ..none },
            Kernels { sha_ni, ..none },
            none,
        ]
    }

    fn assert_equals(
        ours: &MultiSha256,
        size: usize,
        salt: &[u8],
        theirs: impl Fn(&[u8]) -> Vec<u8>,
    ) {
        let data = seeded_bytes(size as u64, 35 * size);
        let prefixes = Vec::from_iter((0..35).map(|number| AssociatedData::salted(salt, number)));
        let messages = prefixes.iter().zip(data.chunks(size));
        let expected =
            Vec::from_iter(messages.map(|(p, sector)| theirs(&[p.bytes(), sector].concat())));
        for (choice, kernels) in choices().into_iter().enumerate() {
            for count in [0, 1, 2, 3, 7, 8, 9, 10, 11, 15, 16, 17, 18, 25, 32, 35] {
                let digests =
                    ours.digests_with(kernels, &prefixes[..count], &data[..count * size], size);
                let digests = Vec::from_iter(digests.iter().map(|digest| &digest[..32]));
                assert_eq!(digests, expected[..count], "choice {choice}, {count} of {size} bytes");
            }
        }
    }

    #[test]
    fn every_kernel_equals_the_sha2_and_hmac_crates() {
        for (size, salt) in [(512, &[][..]), (512, &[9; 16]), (4096, &[9; 16]), (1024, &[])] {
            assert_equals(&MultiSha256::plain(), size, salt, |message| {
                Sha256::digest(message).to_vec()
            });
            for key in [1, 32, 64, 65].map(|length| seeded_bytes(3, length)) {
                assert_equals(&MultiSha256::hmac(&key), size, salt, |message| {
                    let hmac = Hmac::<Sha256>::new_from_slice(&key).unwrap();
                    hmac.chain_update(message).finalize().into_bytes().to_vec()
                });
            }
        }
    }

    /// Test case 7 of RFC 4231, whose 152 bytes happen to be a prefix of 24 and two blocks.
    #[test]
    fn every_kernel_gives_the_published_answer() {
        let message = b"This is a test using a larger than block-size key and a larger than \
            block-size data. The key needs to be hashed before being used by the HMAC algorithm.";
        let number = u64::from_le_bytes(message[16..24].try_into().unwrap());
        let prefixes = [(); 16].map(|()| AssociatedData::salted(&message[..16], number));
        let (hmac, data) = (MultiSha256::hmac(&[0xaa; 131]), message[24..].repeat(16));
        for kernels in choices() {
            let digests = hmac.digests_with(kernels, &prefixes, &data, 128);
            let expected = "9b09ffa71b942fcb27635fbcd5b0e944bfdc63644f0713938a7f51535c3a35e2";
            assert_eq!(
                Vec::from_iter(digests.iter().map(|d| hex::encode(&d[..32]))),
                [expected; 16]
            );
        }
    }
}
