//! The one interface through which the crate reads the time and blocks, so that a simulation can replace both.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, SystemTime};

use super::call_log::CallLog;
use super::parker::DRIVER;
use super::{Driver, Parker, lead_time, scope};
use crate::time::{Instant, Now, Timestamp};

/// A machine's clocks and threads, real or simulated.
pub(crate) trait Runtime: Send + Sync {
    fn now(&self) -> Instant;

    /// The time, cheaply. It may be off by microseconds, and so may step back by as much.
    fn rough_now(&self) -> Instant {
        self.now()
    }

    fn wall_time(&self) -> Timestamp;

    /// Both times, cheaply, and as rough as [`Self::rough_now`].
    fn rough_times(&self) -> Now {
        Now { steady: self.rough_now(), wall: self.wall_time() }
    }

    /// Blocks until `parker` is notified or `deadline` passes, doing I/O meanwhile, and consumes the
    /// notification. May return early. With a deadline in the past it takes in what has already arrived.
    fn park(&self, parker: &Arc<Parker>, deadline: Instant);

    /// Stands in for [`Self::park`] when a foreign runtime's task is about to wait, and never blocks. Says whether an
    /// answer is so near that the task should rather be polled again.
    fn look_out(&self) -> bool {
        false
    }

    /// Starts a thread that has this runtime as its current one.
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<()>;

    /// The program's command line.
    fn arguments(&self) -> Vec<OsString> {
        std::env::args_os().collect()
    }

    /// Where its executors report their calls.
    fn call_log(&self) -> Arc<CallLog> {
        Arc::default()
    }

    /// The machine's name, if it is not a real one.
    fn simulated_host(&self) -> Option<&str> {
        None
    }

    /// Whether the machine has lost power, which only a simulated one can tell.
    fn has_crashed(&self) -> bool {
        false
    }

    /// Seeded lots by which to order what is equally ready. Without them the first to come goes first.
    fn lots(&self) -> Option<fastrand::Rng> {
        None
    }

    /// Says what this thread is about to wait for, or that the wait is over, for a report of a deadlock.
    fn note_wait(&self, _awaited: Option<&dyn Display>) {}
}

/// The operating system's clocks and threads.
struct SystemRuntime;

impl Runtime for SystemRuntime {
    fn now(&self) -> Instant {
        system_now()
    }

    fn rough_now(&self) -> Instant {
        rough_system_now()
    }

    fn wall_time(&self) -> Timestamp {
        SystemTime::now().into()
    }

    #[cfg(target_arch = "x86_64")]
    fn rough_times(&self) -> Now {
        super::cycles::estimate_times(|| self.wall_time())
    }

    fn park(&self, parker: &Arc<Parker>, deadline: Instant) {
        let sleep = |until: Instant| {
            match DRIVER.get() {
                Some(driver) => driver.park(parker, until),
                None => parker.sleep(until.remaining(system_now())),
            }
            parker.take_notification()
        };
        lead_time::sleep_until(deadline, || self.rough_now(), sleep);
    }

    fn look_out(&self) -> bool {
        DRIVER.get().is_some_and(|driver| driver.look_out())
    }

    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        thread::Builder::new().name(name).spawn(body).map(drop)
    }

    fn call_log(&self) -> Arc<CallLog> {
        static LOG: LazyLock<Arc<CallLog>> = LazyLock::new(Arc::default);
        LOG.clone()
    }
}

/// The real steady clock.
pub(crate) fn system_now() -> Instant {
    static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + ORIGIN.elapsed()
}

/// The same, as [`Runtime::rough_now`] gives it.
#[inline]
pub(crate) fn rough_system_now() -> Instant {
    #[cfg(target_arch = "x86_64")]
    return super::cycles::estimate_now();
    #[cfg(not(target_arch = "x86_64"))]
    system_now()
}

pub(crate) fn system() -> Arc<dyn Runtime> {
    static SYSTEM: LazyLock<Arc<dyn Runtime>> = LazyLock::new(|| Arc::new(SystemRuntime));
    SYSTEM.clone()
}

/// Has every real wait from now on go through `driver`.
pub(crate) fn install_driver(driver: &'static dyn Driver) {
    DRIVER.get_or_init(|| driver);
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Runtime>>> = const { RefCell::new(None) };
    static PARKER: Arc<Parker> = Arc::default();
}

/// This thread's runtime: the system's, unless a simulation runs the thread.
pub(crate) fn current() -> Arc<dyn Runtime> {
    CURRENT.try_with(|current| current.borrow().clone()).ok().flatten().unwrap_or_else(system)
}

/// Sets this thread's runtime and returns the one that was set before.
pub(crate) fn replace_current(runtime: Option<Arc<dyn Runtime>>) -> Option<Arc<dyn Runtime>> {
    CURRENT.with(|current| current.replace(runtime))
}

/// This thread's parker. Nested waits share it, so check the awaited state again before each park.
pub(crate) fn thread_parker() -> Arc<Parker> {
    PARKER.try_with(Arc::clone).unwrap_or_default()
}

/// Whether `parker` is this thread's.
pub(crate) fn is_thread_parker(parker: &Arc<Parker>) -> bool {
    PARKER.try_with(|own| Arc::ptr_eq(own, parker)).unwrap_or(false)
}

/// The end of a wait that begins now. The two timeouts that tight loops pass need no clock.
pub(crate) fn deadline_after(runtime: &dyn Runtime, timeout: Duration) -> Instant {
    match timeout {
        Duration::ZERO => Instant::ZERO,
        Duration::MAX => Instant::NEVER,
        _ => runtime.now() + timeout,
    }
}

/// Blocks this thread until `poll` is ready, or gives `None` after `timeout`.
pub(crate) fn block_on<T>(
    runtime: &dyn Runtime,
    timeout: Duration,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    let mut deadline = None;
    let parker = thread_parker();
    let waker = Waker::from(parker.clone());
    let mut expired = false;
    loop {
        let (polled, wake_at) = scope::poll(&waker, &mut poll);
        if let Poll::Ready(value) = polled {
            return Some(value);
        }
        if expired {
            return None;
        }
        // A wait that is over at once never reads the clock.
        let deadline = *deadline.get_or_insert_with(|| deadline_after(runtime, timeout));
        runtime.park(&parker, deadline.min(wake_at));
        expired = deadline != Instant::NEVER && runtime.now() >= deadline;
    }
}

/// Like [`block_on`], and a simulation that deadlocks meanwhile can say that this thread waits for `awaited`.
pub(crate) fn wait_for<T>(
    runtime: &dyn Runtime,
    awaited: &dyn Display,
    timeout: Duration,
    poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    runtime.note_wait(Some(awaited));
    let outcome = block_on(runtime, timeout, poll);
    runtime.note_wait(None);
    outcome
}

/// Delivers what has already arrived, and sends what this thread has batched, without sleeping.
pub(crate) fn take_in(runtime: &dyn Runtime) {
    let parker = thread_parker();
    // A notification left over from an earlier wait would cut the intake short.
    parker.take_notification();
    runtime.park(&parker, Instant::ZERO);
}
