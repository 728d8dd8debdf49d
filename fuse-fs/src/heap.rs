//! Keeps the C library's heap near the size of what is in it.

/// glibc gives each thread a heap of its own, and a block that is freed goes back to the heap that it
/// came from. The threads of a mount share one cache, so each heap in turn would grow to hold much of
/// it. Call this before any thread starts.
pub(crate) fn share_between_threads() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: the call takes two numbers, and no other thread is allocating yet.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}
