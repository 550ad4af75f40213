//! Puts one thread to sleep, on a condition variable or in the transport's poll, and wakes it from either.

use std::sync::{Arc, OnceLock};
use std::task::Wake;
use std::time::Duration;

use crate::sync::atomic::{AtomicU8, Ordering::SeqCst};
use crate::sync::{Condvar, Mutex};
use crate::time::Instant;

/// The I/O that a waiting thread can do, so that a datagram wakes the very thread that wants it.
pub(crate) trait Driver: Send + Sync {
    /// Waits in the driver's own way until `parker` is notified or `deadline` passes. May return early.
    fn park(&self, parker: &Parker, deadline: Instant);

    /// Like [`Runtime::look_out`](super::runtime::Runtime::look_out).
    fn look_out(&self) -> bool;

    /// Ends the poll of the thread that is inside [`Parker::sleep_in_driver`].
    fn interrupt(&self);
}

/// The process's driver, from its first real participant on.
pub(super) static DRIVER: OnceLock<&'static dyn Driver> = OnceLock::new();

const AWAKE: u8 = 0;
const NOTIFIED: u8 = 1;
const ON_CONDVAR: u8 = 2;
const IN_DRIVER: u8 = 3;

/// A thread's wake-up token. A notification that comes before the sleep is kept.
#[derive(Debug, Default)]
pub(crate) struct Parker {
    state: AtomicU8,
    lock: Mutex<()>,
    condvar: Condvar,
}

impl Parker {
    /// Wakes the thread. Costs no system call unless it is asleep.
    pub(crate) fn unpark(&self) {
        match self.state.swap(NOTIFIED, SeqCst) {
            ON_CONDVAR => {
                // The sleeper holds the lock from announcing its sleep until it waits.
                drop(self.lock.lock());
                self.condvar.notify_one();
            }
            IN_DRIVER => DRIVER.get().expect("only a driver sleeps in the driver").interrupt(),
            _ => {}
        }
    }

    pub(crate) fn is_notified(&self) -> bool {
        self.state.load(SeqCst) == NOTIFIED
    }

    /// Whether the thread stands in the driver's poll.
    pub(crate) fn is_in_driver(&self) -> bool {
        self.state.load(SeqCst) == IN_DRIVER
    }

    /// Consumes the notification, if there is one.
    pub(crate) fn take_notification(&self) -> bool {
        self.state.swap(AWAKE, SeqCst) == NOTIFIED
    }

    /// Sleeps on the condition variable, unless already notified. Leaves the notification in place.
    pub(crate) fn sleep(&self, timeout: Option<Duration>) {
        match timeout {
            Some(Duration::ZERO) => return,
            Some(_) => minimize_timer_slack(),
            None => {}
        }
        let guard = self.lock.lock();
        self.while_in(ON_CONDVAR, || drop(self.condvar.wait(guard, timeout)));
    }

    /// Runs the driver's blocking `poll`, unless already notified. Leaves the notification in place.
    pub(crate) fn sleep_in_driver(&self, poll: impl FnOnce()) {
        self.while_in(IN_DRIVER, poll);
    }

    fn while_in(&self, state: u8, block: impl FnOnce()) {
        if self.state.compare_exchange(AWAKE, state, SeqCst, SeqCst).is_ok() {
            block();
            // Failure means that a notification arrived, and it stays.
            let _ = self.state.compare_exchange(state, AWAKE, SeqCst, SeqCst);
        }
    }
}

/// Linux lets a timed sleep run 50 µs over by default, which would be most of a timer's lateness.
fn minimize_timer_slack() {
    #[cfg(target_os = "linux")]
    {
        thread_local!(static MINIMIZED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        if !MINIMIZED.with(|minimized| minimized.replace(true)) {
            // A sandbox may refuse, and then sleeps are merely as precise as anyone's.
            let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZeroU64::MIN));
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}
