//! What sealing and opening leave on the stack.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use sectorlock_integrity::{
    Aead, AeadAlgorithm, Checksum, ChecksumAlgorithm, FormatOptions, HashAlgorithm, Iv,
    SectorAuthenticator, Sectors,
};
use sectorlock_testkit::seeded_bytes;

const SEARCHED: usize = 256 << 10;

/// The frames of `seal` and `open` themselves, which lie above the wipe and handle no key.
const CALLERS: usize = 1 << 10;

/// The wipe's own return address and saved registers.
const TOLERATED: usize = 64;

/// How many bytes `work` leaves on a zeroed stack, below its first frames.
fn bytes_left_by(work: &mut dyn FnMut()) -> usize {
    /// Keeps the calls that read the stack away from the part that they read.
    #[inline(never)]
    fn far_down(work: &mut dyn FnMut()) -> usize {
        let gap = [0_u8; 16 << 10];
        black_box(&gap);
        zeroize::zeroize_stack::<{ SEARCHED + 4096 }>();
        work();
        black_box(&gap).as_ptr().addr()
    }
    // The first call also detects the CPU and looks up system functions.
    work();
    let (memory, mut stack) = (File::open("/proc/self/mem").unwrap(), vec![0; SEARCHED - CALLERS]);
    let top = far_down(work);
    memory.read_exact_at(&mut stack, (top - SEARCHED) as u64).unwrap();
    stack.iter().filter(|&&byte| byte != 0).count()
}

fn assert_wipes(name: &str, authenticator: &dyn SectorAuthenticator) {
    for count in [1, 2, 16] {
        let (at, plain) = (Sectors::new(0, 4096).unwrap(), seeded_bytes(1, count * 4096));
        let (mut sealed, mut tags) = (plain.clone(), vec![0; count * authenticator.tag_size()]);
        let left =
            bytes_left_by(&mut || authenticator.seal(at, &plain, &mut sealed, &mut tags).unwrap());
        assert!(left <= TOLERATED, "{name} left {left} bytes after sealing {count} sectors");
        let mut data = sealed.clone();
        let left = bytes_left_by(&mut || {
            data.copy_from_slice(&sealed);
            authenticator.open(at, &mut data, &tags).unwrap();
        });
        assert!(left <= TOLERATED, "{name} left {left} bytes after opening {count} sectors");
    }
}

#[test]
fn the_wipe_reaches_as_deep_as_every_cipher_and_hmac() {
    use AeadAlgorithm::{Aegis128, AesGcm, AesGcmSiv, ChaCha20Poly1305};

    let planted = bytes_left_by(&mut || _ = black_box(&[black_box(1_u8); 4096]));
    assert!(planted > TOLERATED, "the search is blind");
    for algorithm in [AesGcm, ChaCha20Poly1305, Aegis128, AesGcmSiv] {
        for &length in algorithm.key_sizes() {
            let aead = Aead::new(algorithm, &seeded_bytes(2, length), Iv::Random).unwrap();
            assert_wipes(&format!("{algorithm} with {length} bytes of key"), &aead);
        }
    }
    for hash in [HashAlgorithm::Sha1, HashAlgorithm::Sha256, HashAlgorithm::Sha512] {
        let layout = FormatOptions::new(hash.size()).plan(2 << 20).unwrap();
        let hmac = Checksum::new(ChecksumAlgorithm::Hmac(hash), &[7; 32], &layout).unwrap();
        assert_wipes(&format!("HMAC with {hash:?}"), &hmac);
    }
}
