//! The copies of secrets that a process leaves outside their own pages.

/// Asks that this process and its children leave no core dump. It does nothing outside Unix.
///
/// Keys keep themselves out of dumps, but registers, stacks and decrypted data do not, so a
/// program should call this before it reads a secret.
pub fn forbid_core_dumps() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        // Lowering a limit cannot fail.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    }
}

/// Runs `work`, then wipes the stack that it used, where hashes and key schedules leave copies.
pub(crate) fn with_stack_wiped<T>(work: impl FnOnce() -> T) -> T {
    wiping::<{ if cfg!(debug_assertions) { 128 << 10 } else { 64 << 10 } }, T>(work)
}

/// The same for a cipher that has its keys already. Optimised, the deepest but Elephant uses
/// 13 KiB. This wipe fits the first-level cache, where a deeper one costs more than a sector does.
pub(crate) fn with_cipher_stack_wiped<T>(work: impl FnOnce() -> T) -> T {
    // Unoptimised code has far larger frames.
    wiping::<{ if cfg!(debug_assertions) { 64 << 10 } else { 32 << 10 } }, T>(work)
}

fn wiping<const DEPTH: usize, T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_deeper_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = in_deeper_frame(work);
    sectorlock_modes::clear_vector_registers();
    zeroize::zeroize_stack::<DEPTH>();
    result
}
