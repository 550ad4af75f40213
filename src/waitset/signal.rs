//! The level-triggered flag behind every condition.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use smallvec::SmallVec;

use crate::sync::Mutex;

/// The tasks and threads to wake when some state changes. Lives under that state's lock.
#[derive(Debug, Default)]
pub(crate) struct Wakers(SmallVec<[Waker; 1]>);

impl Wakers {
    pub(crate) fn register(&mut self, waker: &Waker) {
        if !self.0.iter().any(|known| known.will_wake(waker)) {
            self.0.push(waker.clone());
        }
    }

    #[inline]
    pub(crate) fn wake_all(&mut self) {
        while let Some(waker) = self.0.pop() {
            waker.wake();
        }
    }
}

/// Says whether something is ready, and tells those who watch it when it becomes so.
#[derive(Debug, Default)]
pub struct Signal {
    raised: AtomicBool,
    wakers: Mutex<Wakers>,
}

impl Signal {
    /// Raises or lowers the signal. Call it under the lock of the state that it mirrors.
    pub fn set(&self, raised: bool) {
        if self.is_raised() != raised && !self.raised.swap(raised, SeqCst) {
            self.wakers.lock().wake_all();
        }
    }

    /// Whether the signal is raised.
    pub fn is_raised(&self) -> bool {
        self.raised.load(SeqCst)
    }

    /// Ready if the signal is raised; otherwise the task is woken when it is.
    pub fn poll_raised(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut wakers = self.wakers.lock();
        if self.is_raised() {
            return Poll::Ready(());
        }
        wakers.register(context.waker());
        Poll::Pending
    }
}

/// Something that a WaitSet or an executor can wait for.
pub trait Waitable {
    /// Raised for as long as this is ready.
    fn signal(&self) -> &Signal;
}
