//! The threads of one spin call: starting them, placing them on CPUs and waiting for their end.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::scheduler::Scheduler;
use super::worker::Plan;
use crate::waitset::runtime;
use crate::{Error, Result};

/// A spin call in progress. Dropping it ends the helper threads, even if the caller is unwinding.
pub(super) struct Spin<'a> {
    scheduler: &'a Arc<Scheduler>,
    has_helpers: bool,
    ended: bool,
}

impl<'a> Spin<'a> {
    /// Runs `body` on this thread while `helpers` others serve the executor too. A failure on any of them wins.
    pub(super) fn run<T>(scheduler: &'a Arc<Scheduler>, helpers: usize, body: impl FnOnce() -> T) -> Result<T> {
        if std::mem::replace(&mut scheduler.lock().spinning, true) {
            let reason = "this executor is already spinning, in a callback's caller or on another thread; \
                          spawn a task to wait for something, or give the executor more threads";
            return Err(Error::invalid("spin", reason));
        }
        let mut spin = Self { scheduler, has_helpers: helpers > 0, ended: false };
        let _placement = Placement::apply(scheduler)?;
        for number in 1..=helpers {
            spin.start_helper(number)?;
        }
        let value = body();
        spin.end().map_or(Ok(value), Err)
    }

    fn start_helper(&self, number: usize) -> Result<()> {
        let name = format!("{}-{number}", self.scheduler.settings.name);
        self.scheduler.lock().helpers += 1;
        let helper = Helper(self.scheduler.clone());
        let started = self.scheduler.runtime.spawn(name.clone(), Box::new(move || helper.serve()));
        started.map_err(|error| Error::system(format!("start the thread {name}"), error))
    }

    /// Leaves the executor ready for another spin, and gives this one's failure.
    fn end(&mut self) -> Option<Error> {
        self.ended = true;
        if self.has_helpers {
            self.end_helpers();
        }
        let mut state = self.scheduler.lock();
        (state.spinning, state.ending) = (false, false);
        state.callbacks.queue.postpone_arrivals(false);
        state.failure.take()
    }

    fn end_helpers(&self) {
        let scheduler = self.scheduler;
        scheduler.broadcast(|state| state.ending = true);
        runtime::block_on(&*scheduler.runtime, Duration::MAX, |context| {
            let mut state = scheduler.lock();
            if state.helpers == 0 {
                return Poll::Ready(());
            }
            state.awaiting_helpers.register(context.waker());
            Poll::Pending
        });
    }
}

impl Drop for Spin<'_> {
    fn drop(&mut self) {
        if !self.ended
            && let Some(error) = self.end()
        {
            self.scheduler.log(&error);
        }
    }
}

/// Counts as a running helper until dropped, however the thread ends or fails to start.
struct Helper(Arc<Scheduler>);

impl Helper {
    fn serve(self) {
        match Placement::apply(&self.0) {
            Ok(_placement) => drop(self.0.work(Plan::FOREVER)),
            Err(error) => self.0.fail(error),
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // Callbacks' panics are caught, but a log subscriber or an error's destructor can still end the thread.
        if std::thread::panicking() {
            let message = "it was outside any callback".into();
            self.0.fail(Error::Panic { callback: "a worker thread".into(), message });
        }
        let mut state = self.0.lock();
        state.helpers -= 1;
        state.awaiting_helpers.wake_all();
    }
}

/// This thread's CPUs and scheduling class as the settings ask. Dropping it restores what the thread had.
struct Placement {
    _cpus: Option<system::Cpus>,
    _priority: Option<system::Priority>,
}

impl Placement {
    fn apply(Scheduler { settings, runtime, .. }: &Scheduler) -> Result<Option<Self>> {
        if (settings.cpus.is_none() && settings.realtime_priority.is_none()) || runtime.simulated_host().is_some() {
            return Ok(None);
        }
        let cpus = settings.cpus.as_deref().map(|cpus| {
            let action = || format!("run the executor on CPUs {cpus:?} (they must exist and be open to this process)");
            system::Cpus::set(cpus).map_err(|error| Error::system(action(), error))
        });
        let _cpus = cpus.transpose()?;
        let priority = settings.realtime_priority.map(|priority| {
            let needs = "it takes CAP_SYS_NICE, or an rtprio limit at least that high";
            let action = || format!("give the executor real-time priority {priority} ({needs})");
            system::Priority::set(priority).map_err(|error| Error::system(action(), error))
        });
        Ok(Some(Self { _cpus, _priority: priority.transpose()? }))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    use crate::console;

    /// The CPUs that the thread had before.
    pub(super) struct Cpus(CpuSet);

    impl Cpus {
        pub(super) fn set(cpus: &[usize]) -> io::Result<Self> {
            let mut wanted = CpuSet::new();
            for &cpu in cpus {
                if cpu >= CpuSet::MAX_CPU {
                    return Err(io::ErrorKind::InvalidInput.into());
                }
                wanted.set(cpu);
            }
            let before = Self(sched_getaffinity(None)?);
            sched_setaffinity(None, &wanted)?;
            // The kernel drops the CPUs that it cannot give, as long as one is left.
            let granted = sched_getaffinity(None)?;
            match cpus.iter().find(|&&cpu| !granted.is_set(cpu)) {
                Some(cpu) => Err(io::Error::new(io::ErrorKind::InvalidInput, format!("CPU {cpu} is not available"))),
                None => Ok(before),
            }
        }
    }

    impl Drop for Cpus {
        fn drop(&mut self) {
            if let Err(error) = sched_setaffinity(None, &self.0) {
                console::warn!("cannot give this thread its CPUs back: {error}");
            }
        }
    }

    /// The scheduling policy and priority that the thread had before.
    pub(super) struct Priority(libc::c_int, libc::sched_param);

    #[expect(unsafe_code, reason = "neither std nor rustix wraps these calls")]
    impl Priority {
        pub(super) fn set(priority: u8) -> io::Result<Self> {
            // SAFETY: the structure holds only integers.
            let (mut policy, mut before) = (0, unsafe { std::mem::zeroed::<libc::sched_param>() });
            // SAFETY: the thread is this one, and both pointers are to live locals.
            check(unsafe { libc::pthread_getschedparam(libc::pthread_self(), &mut policy, &mut before) })?;
            let mut wanted = before;
            wanted.sched_priority = priority.into();
            Self::switch(libc::SCHED_FIFO, &wanted)?;
            Ok(Self(policy, before))
        }

        fn switch(policy: libc::c_int, parameters: &libc::sched_param) -> io::Result<()> {
            // SAFETY: the thread is this one, and the call only reads through the reference.
            check(unsafe { libc::pthread_setschedparam(libc::pthread_self(), policy, parameters) })
        }
    }

    impl Drop for Priority {
        fn drop(&mut self) {
            if let Err(error) = Self::switch(self.0, &self.1) {
                console::warn!("cannot give this thread its scheduling policy back: {error}");
            }
        }
    }

    fn check(code: libc::c_int) -> io::Result<()> {
        if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    pub(super) enum Unsupported {}

    pub(super) use {Unsupported as Cpus, Unsupported as Priority};

    impl Unsupported {
        pub(super) fn set<T>(_: T) -> io::Result<Self> {
            Err(io::Error::new(io::ErrorKind::Unsupported, "this is implemented for Linux only"))
        }
    }
}
