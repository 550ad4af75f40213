//! Sends the batches that a thread has left open as soon as that thread waits.

use std::cell::{Cell, RefCell};
use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::writer_core::WriterCore;
use crate::rtps::writer::WaitMark;

/// Threads start this far apart, so no two ever have the same mark.
const MARKS_PER_THREAD: u64 = 1 << 40;
static THREADS: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static MARK: Cell<u64> = Cell::new(THREADS.fetch_add(1, Relaxed).wrapping_mul(MARKS_PER_THREAD));
    static WRITTEN: Cell<Option<usize>> = const { Cell::new(None) };
    static OPEN: RefCell<Vec<Weak<WriterCore>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn mark() -> WaitMark {
    WaitMark(MARK.get())
}

#[inline]
pub(super) fn note_remote_write(len: usize) {
    WRITTEN.set(Some(len));
}

/// The size of this thread's latest sample for another participant, if it has written one since it last asked.
#[inline]
pub(super) fn take_written() -> Option<usize> {
    WRITTEN.take()
}

/// Notes that this thread has begun to batch on `writer`.
pub(super) fn opened(writer: &Weak<WriterCore>) {
    // On a thread that is ending, the writer's alarm sends the batch.
    let _ = OPEN.try_with(|open| {
        let mut open = open.borrow_mut();
        open.retain(|known| known.strong_count() > 0 && !known.ptr_eq(writer));
        open.push(writer.clone());
    });
}

/// Every park begins with this.
#[inline]
pub(crate) fn before_wait() {
    MARK.set(MARK.get() + 1);
    while let Ok(Some(writer)) = OPEN.try_with(|open| open.borrow_mut().pop()) {
        if let Some(writer) = writer.upgrade() {
            writer.send_batch();
        }
    }
}
