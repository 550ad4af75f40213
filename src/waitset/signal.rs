//! The level-triggered flag behind every condition.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use smallvec::SmallVec;

use super::{Key, Raised, alarm, runtime, scope};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::time::Instant;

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

    /// Withdraws `waker`. It is woken, because another future of its task may have relied on the same entry.
    fn withdraw(&mut self, waker: &Waker) {
        if let Some(index) = self.0.iter().position(|known| known.will_wake(waker)) {
            self.0.swap_remove(index).wake();
        }
    }
}

/// A WaitSet or a scheduler, which knows each flag it watches by a slot of its own choosing.
///
/// It is called under the flag's lock, so it must not hold its own lock while it starts or stops watching.
pub(crate) trait Watcher: Send + Sync {
    /// The flag was raised or given a new due time. Lowering is not reported: check before acting.
    fn changed(&self, slot: usize);

    /// The flag is no longer watched under this slot.
    fn left(&self, slot: usize);
}

#[derive(Default)]
struct Audience {
    watchers: SmallVec<[(Arc<dyn Watcher>, usize); 2]>,
    wakers: Wakers,
}

/// The part of a [`Signal`] that its watchers share, so that they need not keep its owner alive.
pub(crate) struct Flag {
    /// From when it counts as raised: [`Flag::RAISED`], [`Flag::LOWERED`] or a time on the steady clock.
    /// Writers release and readers acquire, so what was done before a raise is seen after it.
    due: AtomicU64,
    /// Set under the lock, with release, so that whoever sees it also sees the owner's last item.
    closed: AtomicBool,
    key: Key,
    audience: Mutex<Audience>,
}

impl Flag {
    pub(crate) const RAISED: Instant = Instant::ZERO;
    pub(crate) const LOWERED: Instant = Instant::NEVER;

    #[inline]
    pub(crate) fn due(&self) -> Instant {
        Instant::from_nanos(self.due.load(Acquire))
    }

    #[inline]
    fn replace_due(&self, due: Instant) -> Instant {
        Instant::from_nanos(self.due.swap(due.as_nanos(), AcqRel))
    }

    /// Whether it is raised. Asks for the time only if that matters.
    #[inline]
    pub(super) fn is_raised(&self, now: impl FnOnce() -> Instant) -> bool {
        match self.due() {
            Self::RAISED => true,
            Self::LOWERED => false,
            due => due <= now(),
        }
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    pub(super) fn key(&self) -> Key {
        self.key
    }

    /// Adds `watcher` under the slot that `admit` gives, if it gives one. `admit` is told whether the watcher
    /// is here already. A closed flag leaves again at once.
    pub(crate) fn watch(&self, watcher: Arc<dyn Watcher>, admit: impl FnOnce(bool) -> Option<usize>) {
        let mut audience = self.audience.lock();
        let known = audience.watchers.iter().any(|(known, _)| Arc::ptr_eq(known, &watcher));
        let Some(slot) = admit(known) else { return };
        if self.is_closed() {
            watcher.left(slot);
        } else {
            watcher.changed(slot);
            audience.watchers.push((watcher, slot));
        }
    }

    /// Removes `watcher` from the given slot, or from whichever it has. Says whether it was there.
    pub(crate) fn unwatch<W: Watcher>(&self, watcher: &W, slot: Option<usize>) -> bool {
        let mut audience = self.audience.lock();
        let found = audience.watchers.iter().position(|(known, known_slot)| {
            std::ptr::addr_eq(Arc::as_ptr(known), watcher) && slot.is_none_or(|slot| slot == *known_slot)
        });
        found.map(|index| watcher.left(audience.watchers.remove(index).1)).is_some()
    }

    fn announce(&self) {
        let mut audience = self.audience.lock();
        for (watcher, slot) in &audience.watchers {
            watcher.changed(*slot);
        }
        audience.wakers.wake_all();
    }

    /// Wakes the tasks that wait for a due time, which has come.
    pub(super) fn wake_tasks(&self) {
        self.audience.lock().wakers.wake_all();
    }
}

/// Says whether something is ready, and tells those who watch it when it becomes so.
///
/// Own one to make a type [`Waitable`]. When it is dropped, it leaves every WaitSet.
pub struct Signal(Arc<Flag>);

impl Signal {
    /// A lowered signal.
    pub fn new() -> Self {
        let due = AtomicU64::new(Flag::LOWERED.as_nanos());
        Self(Arc::new(Flag { due, closed: AtomicBool::new(false), key: Key::unique(), audience: Mutex::default() }))
    }

    /// Raises or lowers the signal. Call it under the lock of the state that it mirrors.
    #[inline]
    pub fn set(&self, raised: bool) {
        if !raised {
            self.0.due.store(Flag::LOWERED.as_nanos(), Release);
        } else if self.0.due() != Flag::RAISED {
            self.0.due.store(Flag::RAISED.as_nanos(), Release);
            self.0.announce();
        }
    }

    /// Has the signal lowered until `due` and raised from then on. Needs no outer lock.
    #[inline]
    pub(crate) fn raise_at(&self, due: Instant) {
        if self.0.replace_due(due) != due {
            self.0.announce();
        }
    }

    /// Brings the due time forward to `due`, unless it is earlier already. Needs no outer lock.
    pub(crate) fn raise_by(&self, due: Instant) {
        if self.0.due.fetch_min(due.as_nanos(), AcqRel) > due.as_nanos() {
            self.0.announce();
        }
    }

    /// Lowers the signal and says whether it had been raised outright. Needs no outer lock.
    #[inline]
    pub(crate) fn consume(&self) -> bool {
        self.0.replace_due(Flag::LOWERED) == Flag::RAISED
    }

    /// Whether the signal is raised.
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.is_raised(|| runtime::current().now())
    }

    /// Says that nothing more will come. The signal leaves every WaitSet, and its owner's streams and callbacks end
    /// once they have had the remaining items.
    pub fn close(&self) {
        let mut audience = self.0.audience.lock();
        self.0.closed.store(true, Release);
        for (watcher, slot) in audience.watchers.drain(..) {
            watcher.left(slot);
        }
        audience.wakers.wake_all();
    }

    /// Ready if the signal is raised; otherwise the task is woken when it is.
    pub fn poll_raised(&self, context: &mut Context<'_>) -> Poll<()> {
        match self.poll_raised_or_closed(context) {
            Poll::Ready(true) => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }

    /// Ready with `true` if the signal is raised, or else with `false` if it is closed.
    pub(crate) fn poll_raised_or_closed(&self, context: &mut Context<'_>) -> Poll<bool> {
        let mut audience = self.0.audience.lock();
        let raised = self.is_raised();
        if raised || self.0.is_closed() {
            return Poll::Ready(raised);
        }
        audience.wakers.register(context.waker());
        drop(audience);
        let due = self.0.due();
        if due != Flag::LOWERED && !scope::wake_at(context.waker(), due) {
            alarm::wake_when_due(self);
        }
        Poll::Pending
    }

    /// Like [`Self::poll_raised_or_closed`], for a future that holds no lock, and so may do I/O and run hooks.
    pub(crate) fn poll_awaited(&self, context: &mut Context<'_>) -> Poll<bool> {
        let is_waiting = || !self.is_raised() && !self.0.is_closed();
        if scope::is_foreign() && is_waiting() && runtime::current().look_out() {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.poll_raised_or_closed(context)
    }

    /// Completes when the signal is raised, with `true`, or when it is closed first, with `false`.
    pub fn raised(&self) -> Raised<'_> {
        Raised::new(self)
    }

    /// Undoes a pending poll, so that abandoned waits do not pile up on a signal that stays lowered.
    pub(super) fn withdraw(&self, waker: &Waker) {
        self.0.audience.lock().wakers.withdraw(waker);
    }

    pub(crate) fn flag(&self) -> &Arc<Flag> {
        &self.0
    }
}

impl Default for Signal {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal").field("raised", &self.is_raised()).finish()
    }
}

/// Something that a WaitSet or an executor can wait for.
///
/// ```
/// use spindle::waitset::{Signal, WaitSet, Waitable};
/// use std::time::Duration;
///
/// struct Bumper(Signal);
///
/// impl Waitable for Bumper {
///     fn signal(&self) -> &Signal {
///         &self.0
///     }
/// }
///
/// let (bumper, set) = (Bumper(Signal::new()), WaitSet::new());
/// set.attach(&bumper)?;
/// bumper.0.set(true);
/// assert!(set.wait(Duration::ZERO).contains(&bumper));
/// # Ok::<(), spindle::Error>(())
/// ```
pub trait Waitable {
    /// Raised for as long as this is ready.
    fn signal(&self) -> &Signal;
}

impl Waitable for Signal {
    fn signal(&self) -> &Signal {
        self
    }
}

impl<W: Waitable + ?Sized> Waitable for Arc<W> {
    fn signal(&self) -> &Signal {
        W::signal(self)
    }
}
