//! Wiping the copies of keys that ciphers and hashes spill to the stack.

/// How far down to wipe. Optimised, the deepest is AES-GCM-SIV, with just over 8 KiB. Unoptimised
/// code has far larger frames.
const DEPTH: usize = if cfg!(debug_assertions) { 64 << 10 } else { 16 << 10 };

/// Runs `work`, then wipes the stack that it used, and the registers, which ring leaves keys in.
pub(super) fn with_stack_wiped<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_deeper_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = in_deeper_frame(work);
    sectorlock_modes::clear_vector_registers();
    zeroize::zeroize_stack::<DEPTH>();
    result
}
