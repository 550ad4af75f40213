//! What every target has: its seeds, and a limit on memory that follows the size of the input.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use spindle::fuzzing::{self, Target};

/// Makes a fuzzer of the target with this name in `spindle::fuzzing`.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::sow($crate::fuzzing::$name()), |input: &[u8]| {
            $crate::run($crate::fuzzing::$name(), input)
        });
    };
}

/// Adds the seeds to the corpus that `cargo fuzz` uses.
pub fn sow(target: Target) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
    fs::create_dir_all(&corpus).unwrap();
    for (index, seed) in (target.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
}

pub fn run(target: Target, input: &[u8]) {
    let (allowance, per_byte) = target.memory;
    LIMIT.store(IN_USE.load(Relaxed) + allowance + per_byte * input.len(), Relaxed);
    (target.run)(input);
    LIMIT.store(usize::MAX, Relaxed);
}

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// libFuzzer's own `-malloc_limit_mb` needs a sanitizer, and sees only one allocation at a time.
struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let in_use = IN_USE.fetch_add(layout.size(), Relaxed).saturating_add(layout.size());
        if in_use > LIMIT.load(Relaxed) && !std::thread::panicking() {
            LIMIT.store(usize::MAX, Relaxed);
            let trace = std::backtrace::Backtrace::force_capture();
            eprintln!("{} more bytes pass this input's limit on memory\n{trace}", layout.size());
            // Not a null pointer, which code that expects to fail would take in its stride.
            std::process::abort();
        }
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
