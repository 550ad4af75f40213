//! The executor as its user sees it: what it serves, and the ways to spin it.

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use super::scheduler::Scheduler;
use super::threads::Spin;
use super::worker::{End, Plan, WhenIdle};
use super::{Builder, ExclusiveGroup, Group, GroupSet, Handle, Outcome, ReentrantGroup};
use super::{Source, Spawner, Statistics, TimerHandle};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{AcqRel, Release};
use crate::time::Instant;
use crate::waitset::{Parker, Waitable, runtime, scope};
use crate::{Error, Result};

/// Runs the callbacks and tasks of the nodes and groups added to it, on one thread or several. Clones share it.
///
/// Every spin call returns early when the executor is cancelled or its contexts have shut down, and with an error
/// when a callback fails. It fails at once if the executor is already spinning.
///
/// ```
/// use spindle::executor::Executor;
/// use std::time::Duration;
///
/// let executor = Executor::new();
/// let stop = executor.canceller();
/// executor.exclusive_group(0).timer(Duration::from_millis(1), move |ticks| {
///     *ticks += 1;
///     if *ticks == 3 {
///         stop.cancel();
///     }
/// });
/// executor.spin()?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Executor(Arc<Owner>);

struct Owner {
    scheduler: Arc<Scheduler>,
    groups: GroupSet,
    default_group: ExclusiveGroup,
}

impl Executor {
    /// An executor that runs everything on the thread that spins it.
    pub fn new() -> Self {
        Self::with_settings(Builder::default())
    }

    /// An executor with one thread for each core, and at least two.
    pub fn multi_threaded() -> Self {
        Self::with_settings(Builder::default().thread_per_core())
    }

    /// An executor with this many threads, counting the one that spins it.
    pub fn with_threads(threads: usize) -> Result<Self> {
        Self::builder().threads(threads).build()
    }

    /// All the settings, starting from those of [`new`](Self::new).
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn with_settings(settings: Builder) -> Self {
        let scheduler = Arc::new(Scheduler::new(settings));
        let groups = GroupSet::new(None);
        groups.join(&scheduler).expect("a new set is in no executor");
        Self(Arc::new(Owner { scheduler, default_group: groups.exclusive_group(()), groups }))
    }

    /// Serves a node or a group from now on, without keeping it alive. Fails if another executor has it.
    ///
    /// Spinning ends once the contexts of all nodes ever added, and all participants added, have shut down.
    pub fn add(&self, member: &(impl Member + ?Sized)) -> Result<()> {
        member.add_to(self)
    }

    /// Stops serving a node or a group, which keeps its callbacks. Says whether it was in this executor.
    pub fn remove(&self, member: &(impl Member + ?Sized)) -> bool {
        member.remove_from(self)
    }

    /// Ends every spin once `shutdown` and all others given here are raised. Adding a node does this for its context.
    pub(crate) fn stop_on(&self, shutdown: &(impl Waitable + ?Sized)) {
        self.0.scheduler.watch_shutdown(shutdown.signal().flag());
    }

    /// Undoes [`stop_on`](Self::stop_on), and says whether there was anything to undo.
    pub(super) fn outlive(&self, shutdown: &(impl Waitable + ?Sized)) -> bool {
        self.0.scheduler.unwatch_shutdown(shutdown.signal().flag())
    }

    /// A new exclusive group that lives as long as this executor.
    pub fn exclusive_group<S: Send + 'static>(&self, state: S) -> ExclusiveGroup<S> {
        self.0.groups.exclusive_group(state)
    }

    /// A new reentrant group that lives as long as this executor.
    pub fn reentrant_group(&self) -> ReentrantGroup {
        self.0.groups.reentrant_group()
    }

    /// Calls `callback` with each item of `source`, in the executor's own exclusive group.
    pub fn on<R, O>(&self, source: R, mut callback: impl FnMut(R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.0.default_group.on(source, move |(), item| callback(item))
    }

    /// Calls `callback` every `period`, in the executor's own exclusive group.
    pub fn timer<O: Outcome>(&self, period: Duration, mut callback: impl FnMut() -> O + Send + 'static) -> TimerHandle {
        self.0.default_group.timer(period, move |()| callback())
    }

    /// Calls `callback` once, after `delay`, in the executor's own exclusive group.
    pub fn after<O: Outcome>(&self, delay: Duration, callback: impl FnOnce() -> O + Send + 'static) -> TimerHandle {
        self.0.default_group.after(delay, move |()| callback())
    }

    /// Runs `future` as a task in the executor's own exclusive group. For tasks that run in parallel,
    /// spawn them in a [`reentrant_group`](Self::reentrant_group).
    pub fn spawn(&self, future: impl Future<Output: Outcome> + Send + 'static) -> Handle {
        self.0.default_group.spawn(future)
    }

    /// A way for callbacks to spawn tasks without keeping the executor alive.
    pub fn spawner(&self) -> Spawner {
        self.0.default_group.spawner()
    }

    /// The label and statistics of each callback and task that the executor serves.
    pub fn statistics(&self) -> Vec<(String, Statistics)> {
        let records = self.0.scheduler.lock().callbacks.records();
        records.iter().map(|record| (record.label(), record.statistics())).collect()
    }

    /// Runs callbacks, on all threads, until the executor is cancelled or its contexts have shut down.
    pub fn spin(&self) -> Result<()> {
        self.spin_for(Duration::MAX)
    }

    /// Runs callbacks, on all threads, for `duration`.
    pub fn spin_for(&self, duration: Duration) -> Result<()> {
        let plan = self.plan(duration);
        self.on_all_threads(|scheduler| scheduler.work(plan)).map(drop)
    }

    /// Runs one callback on this thread, waiting at most `timeout` for one to be ready. Says whether one ran.
    pub fn spin_once(&self, timeout: Duration) -> Result<bool> {
        let plan = Plan { max_calls: 1, ..self.plan(timeout) };
        self.on_this_thread(|scheduler| scheduler.work(plan).1 == 1)
    }

    /// Runs each callback that is ready now, once, on this thread, and counts them. It never waits, and leaves
    /// whatever becomes ready meanwhile, further samples of a backlog included.
    pub fn spin_ready(&self) -> Result<usize> {
        self.on_this_thread(|scheduler| {
            runtime::take_in(&*scheduler.runtime);
            let mut state = scheduler.lock();
            state.callbacks.expire(scheduler.runtime.now());
            state.callbacks.queue.postpone_arrivals(true);
            drop(state);
            scheduler.work(Plan { when_idle: WhenIdle::Return, ..Plan::FOREVER }).1
        })
    }

    /// Runs callbacks on this thread until none is ready or `timeout` passes, and says whether it became idle.
    /// It never waits.
    pub fn spin_until_idle(&self, timeout: Duration) -> Result<bool> {
        let plan = Plan { when_idle: WhenIdle::LookOnce, ..self.plan(timeout) };
        self.on_this_thread(|scheduler| scheduler.work(plan).0 == End::Idle)
    }

    /// Runs callbacks, on all threads, until `future` completes. This thread polls it between callbacks.
    ///
    /// Fails with [`Error::Timeout`], [`Error::Cancelled`] or [`Error::Shutdown`] if one of those comes first.
    pub fn spin_until<F: IntoFuture>(&self, future: F, timeout: Duration) -> Result<F::Output> {
        let deadline = self.plan(timeout).deadline;
        let mut future = pin!(future.into_future());
        let interrupt = Arc::new(Interrupt { woken: AtomicBool::new(false), parker: runtime::thread_parker() });
        let waker = Waker::from(interrupt.clone());
        self.on_all_threads(|scheduler| {
            let mut reason_to_end = None;
            loop {
                // Acquires what the waker released.
                interrupt.woken.swap(false, AcqRel);
                let (polled, wake_at) = scope::poll(&waker, |context| future.as_mut().poll(context));
                match (polled, reason_to_end) {
                    (Poll::Ready(output), _) => return Ok(output),
                    (Poll::Pending, Some(error)) => return Err(error),
                    (Poll::Pending, None) => {}
                }
                let plan = Plan { deadline: deadline.min(wake_at), interrupt: Some(&interrupt.woken), ..Plan::FOREVER };
                reason_to_end = match scheduler.work(plan).0 {
                    End::Stopped if scheduler.lock().shut_down => Some(Error::Shutdown),
                    End::Stopped => Some(Error::Cancelled),
                    _ => (scheduler.runtime.now() >= deadline)
                        .then(|| Error::Timeout { waiting_for: "a future to complete".into(), after: timeout }),
                };
            }
        })?
    }

    /// Ends the spin in progress once its running callbacks return, and every later one at once, until
    /// [`resume`](Self::resume). It makes no difference whether this comes before or after the spin begins.
    pub fn cancel(&self) {
        self.canceller().cancel();
    }

    /// A way to cancel the executor that does not keep it alive, for callbacks and other threads.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.0.scheduler))
    }

    /// Lets a cancelled executor be spun again.
    pub fn resume(&self) {
        let mut state = self.0.scheduler.lock();
        // A spin that has been told to end still does: some of its threads may have left already.
        state.ending |= state.cancelled && state.spinning;
        state.cancelled = false;
    }

    /// Whether spin calls return at once, because the executor is cancelled or its contexts have shut down.
    pub fn is_stopped(&self) -> bool {
        let state = self.0.scheduler.lock();
        state.cancelled || state.shut_down
    }

    /// Runs one ready callback for a simulation, which has no thread to put to sleep here: `stand_in` is notified in its
    /// place. Also gives the time of the next step if no notification comes.
    pub(crate) fn step(&self, stand_in: &Arc<Parker>) -> (Result<()>, Instant) {
        let scheduler = &self.0.scheduler;
        scheduler.lock().wake_up(stand_in);
        stand_in.take_notification();
        let plan = Plan { max_calls: 1, when_idle: WhenIdle::Return, ..Plan::FOREVER };
        let outcome = self.on_this_thread(|scheduler| _ = scheduler.work(plan));
        let mut state = scheduler.lock();
        if state.must_stop() {
            return (outcome, Instant::NEVER);
        }
        let until = state.fall_asleep(stand_in, Instant::NEVER);
        Scheduler::hand_over(state);
        (outcome, until)
    }

    fn plan(&self, timeout: Duration) -> Plan<'static> {
        Plan { deadline: runtime::deadline_after(&*self.0.scheduler.runtime, timeout), ..Plan::FOREVER }
    }

    fn on_this_thread<T>(&self, body: impl FnOnce(&Scheduler) -> T) -> Result<T> {
        Spin::run(&self.0.scheduler, 0, || body(&self.0.scheduler))
    }

    fn on_all_threads<T>(&self, body: impl FnOnce(&Scheduler) -> T) -> Result<T> {
        Spin::run(&self.0.scheduler, self.0.scheduler.settings.threads - 1, || body(&self.0.scheduler))
    }
}

impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.0.scheduler.settings).finish()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = self.scheduler.lock();
        state.abandoned = true;
        let groups = state.callbacks.groups();
        drop(state);
        for group in groups.iter().filter_map(Weak::upgrade) {
            group.leave(&self.scheduler);
        }
        let flags = self.scheduler.lock().shutdown_flags.clone();
        for flag in flags {
            self.scheduler.unwatch_shutdown(&flag);
        }
    }
}

/// The waker of the future that a thread is spinning for.
struct Interrupt {
    woken: AtomicBool,
    parker: Arc<Parker>,
}

impl Wake for Interrupt {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Release);
        self.parker.unpark();
    }
}

/// Cancels an [`Executor`] from anywhere.
#[derive(Clone, Debug)]
pub struct Canceller(Weak<Scheduler>);

impl Canceller {
    /// Like [`Executor::cancel`]. Does nothing if the executor is gone.
    pub fn cancel(&self) {
        if let Some(scheduler) = self.0.upgrade() {
            scheduler.broadcast(|state| state.cancelled = true);
        }
    }
}

/// What an executor can serve: a node, a group, or a type of the program's own that passes these calls on to some.
pub trait Member {
    /// Does [`Executor::add`].
    fn add_to(&self, executor: &Executor) -> Result<()>;

    /// Does [`Executor::remove`].
    fn remove_from(&self, executor: &Executor) -> bool;
}

macro_rules! member {
    ($(impl$(<$state:ident>)? for $type:ty, by |$this:ident| $joiner:expr;)*) => {$(
        impl$(<$state>)? Member for $type {
            fn add_to(&self, executor: &Executor) -> Result<()> {
                let $this = self;
                $joiner.join(&executor.0.scheduler)
            }

            fn remove_from(&self, executor: &Executor) -> bool {
                let $this = self;
                $joiner.leave(&executor.0.scheduler)
            }
        }
    )*};
}

member! {
    impl for GroupSet, by |set| set;
    impl for Group, by |group| group.0;
    impl for ReentrantGroup, by |group| group.0.0;
    impl<S> for ExclusiveGroup<S>, by |group| Group::clone(group).0;
}
