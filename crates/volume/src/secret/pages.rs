//! Whole pages for secrets: left out of core dumps, locked where allowed, and wiped on drop.
//!
//! Locks and dump flags apply to pages, so a secret that shared one with other data would lose
//! them when its neighbour was freed.
#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;

/// No system has smaller pages.
const ALIGNMENT: usize = 4096;

pub(crate) struct Pages {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: `Pages` owns its bytes and hands them out only through borrows, as a `Box<[u8]>` does.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least `length` zeros, locked in memory if the system allows.
    pub(crate) fn locked(length: usize) -> Self {
        let layout = layout(length).expect("a secret is smaller than the address space");
        let start = system::allocate(layout).unwrap_or_else(|| handle_alloc_error(layout));
        let mut pages = Self { start, layout };
        system::lock(&mut pages);
        pages
    }

    /// At least `length` zeros for a memory-hard function, or `None` if the system has too few.
    pub(crate) fn workspace(length: usize) -> Option<Self> {
        let layout = layout(length)?;
        let mut pages = Self { start: system::allocate(layout)?, layout };
        system::prefer_huge(&mut pages);
        Some(pages)
    }

    pub(crate) fn as_argon2_blocks(&mut self) -> &mut [argon2::Block] {
        // SAFETY: a block is an array of integers, so any bytes are a valid one.
        unsafe { self.align_to_mut() }.1
    }
}

fn layout(length: usize) -> Option<Layout> {
    Some(Layout::from_size_align(length.max(1), ALIGNMENT).ok()?.pad_to_align())
}

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the allocation has this size, began as zeros, and lives as long as `self`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.layout.size()) }
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the allocation has this size, and nothing uses it after it is freed here.
        unsafe {
            // Volatile writes, a byte at a time, would add half a second to Argon2's gigabyte.
            self.start.write_bytes(0, self.layout.size());
            zeroize::optimization_barrier(&**self);
            system::free(self.start, self.layout);
        }
    }
}

/// A value, such as a key schedule, that lives in locked [`Pages`].
pub(crate) struct Protected<T> {
    pages: Pages,
    value: PhantomData<T>,
}

impl<T> Protected<T> {
    pub(crate) fn new(value: T) -> Self {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let pages = Pages::locked(size_of::<T>());
        // SAFETY: the pages are large enough and aligned for a `T`.
        unsafe { pages.start.cast::<T>().write(value) };
        Self { pages, value: PhantomData }
    }
}

impl<T> Deref for Protected<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `new` put a `T` there, and only `drop` ends it.
        unsafe { self.pages.start.cast().as_ref() }
    }
}

impl<T> Drop for Protected<T> {
    fn drop(&mut self) {
        // SAFETY: `new` put a `T` there, and the pages are wiped and freed right after this.
        unsafe { self.pages.start.cast::<T>().drop_in_place() };
    }
}

/// Locks and advice may be refused, and the memory is then merely less well guarded.
#[cfg(all(unix, not(sectorlock_fuzzing)))]
mod system {
    use std::alloc::Layout;
    use std::ptr::{self, NonNull};

    use rustix::mm::{self, MapFlags, ProtFlags};

    pub(super) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: with no address given, the mapping replaces nothing.
        let start = unsafe {
            mm::mmap_anonymous(ptr::null_mut(), layout.size(), access, MapFlags::PRIVATE).ok()?
        };
        #[cfg(target_os = "linux")]
        // SAFETY: the range is the new mapping, and this advice changes no contents.
        let _ = unsafe { mm::madvise(start, layout.size(), mm::Advice::LinuxDontDump) };
        NonNull::new(start.cast())
    }

    /// # Safety
    /// `start` came from `allocate(layout)` and is not used again.
    pub(super) unsafe fn free(start: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        let _ = unsafe { mm::munmap(start.as_ptr().cast(), layout.size()) };
    }

    pub(super) fn lock(pages: &mut [u8]) {
        // SAFETY: the range is readable memory of ours.
        let _ = unsafe { mm::mlock(pages.as_mut_ptr().cast(), pages.len()) };
    }

    /// Argon2 reads at random, so with small pages it misses the TLB on nearly every block.
    pub(super) fn prefer_huge(_pages: &mut [u8]) {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is memory of ours, and this advice changes no contents.
        let _ = unsafe {
            mm::madvise(_pages.as_mut_ptr().cast(), _pages.len(), mm::Advice::LinuxHugepage)
        };
    }
}

#[cfg(any(not(unix), sectorlock_fuzzing))]
mod system {
    use std::alloc::{self, Layout};
    use std::ptr::NonNull;

    pub(super) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: our layouts are never empty.
        NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
    }

    /// # Safety
    /// `start` came from `allocate(layout)` and is not used again.
    pub(super) unsafe fn free(start: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(start.as_ptr(), layout) };
    }

    pub(super) fn lock(_pages: &mut [u8]) {}

    pub(super) fn prefer_huge(_pages: &mut [u8]) {}
}
