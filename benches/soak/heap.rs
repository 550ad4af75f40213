//! The bytes that are allocated, which show a leak long before resident memory does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Blocks from this size on are mostly spare buffers, whose number follows the latest stalls.
const LARGE: usize = 16 << 10;

/// Counts the small blocks and the large ones apart.
struct Counting([AtomicUsize; 2]);

// SAFETY: every call is passed to the system's allocator unchanged. The provided `realloc` goes through these two.
#[expect(unsafe_code, reason = "an allocator cannot be written without")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0[usize::from(layout.size() >= LARGE)].fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0[usize::from(layout.size() >= LARGE)].fetch_sub(layout.size(), Relaxed);
        // SAFETY: the pointer came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting([const { AtomicUsize::new(0) }; 2]);

pub fn in_use() -> [usize; 2] {
    ALLOCATOR.0.each_ref().map(|bytes| bytes.load(Relaxed))
}
