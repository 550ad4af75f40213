//! The WaitSet: blocks a thread until any of its waitables is ready.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use slab::Slab;

use super::runtime::{self, Runtime};
use super::{Deadlines, Flag, Waitable, Wakers, Watcher, scope};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::{Error, Result};

/// Identifies a waitable in the result of a wait, for instance as the key of a map. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    /// The key of `waitable`, in every WaitSet.
    pub fn of(waitable: &(impl Waitable + ?Sized)) -> Self {
        waitable.signal().flag().key()
    }

    pub(super) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// How a wait ended.
#[derive(Debug)]
pub enum WaitResult<'a> {
    /// At least one waitable is ready.
    Ready(Ready<'a>),
    /// The time passed and nothing was ready.
    Timeout,
    /// Nothing is attached, or the last waitable left during the wait.
    Empty,
}

impl WaitResult<'_> {
    /// Whether the wait found `waitable` ready.
    pub fn contains(&self, waitable: &(impl Waitable + ?Sized)) -> bool {
        matches!(self, Self::Ready(ready) if ready.contains(waitable))
    }
}

/// The waitables that a wait found ready.
pub struct Ready<'a> {
    set: &'a Shared,
    flags: Vec<Arc<Flag>>,
}

impl Ready<'_> {
    /// Whether `waitable` is among them. To serve many, look each of [`keys`](Self::keys) up in a map.
    pub fn contains(&self, waitable: &(impl Waitable + ?Sized)) -> bool {
        let wanted = Key::of(waitable);
        self.keys().any(|key| key == wanted)
    }

    /// Their keys, as [`WaitSet::attach`] returned them.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Key> {
        self.flags.iter().map(|flag| flag.key())
    }

    pub(super) fn flags(&self) -> &[Arc<Flag>] {
        &self.flags
    }
}

impl Drop for Ready<'_> {
    fn drop(&mut self) {
        self.flags.clear();
        self.set.0.lock().spare_results.push(mem::take(&mut self.flags));
    }
}

impl fmt::Debug for Ready<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.keys()).finish()
    }
}

/// Waits until any of a set of conditions, subscriptions, timers or other [`Waitable`]s is ready.
///
/// Readiness is level-triggered and carries no data: a waitable is reported by every wait until it is served.
/// Every method may be called from any thread, also during a wait. The set keeps nothing alive: a waitable leaves by
/// itself when it is dropped or its context shuts down.
///
/// ```
/// use spindle::waitset::{GuardCondition, WaitResult, WaitSet};
/// use std::time::Duration;
///
/// let stop = GuardCondition::new();
/// let waitset = WaitSet::new();
/// waitset.attach(&stop)?;
/// stop.trigger();
/// match waitset.wait(Duration::from_secs(1)) {
///     WaitResult::Ready(ready) => assert!(ready.contains(&stop)),
///     WaitResult::Timeout | WaitResult::Empty => unreachable!(),
/// }
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct WaitSet {
    shared: Arc<Shared>,
    runtime: Arc<dyn Runtime>,
    capacity: Option<usize>,
}

struct Shared(Mutex<State>);

struct State {
    members: Slab<Member>,
    /// The members that have been raised since a wait last saw them lowered.
    marked: Vec<usize>,
    deadlines: Deadlines,
    waiters: Wakers,
    spare_results: Vec<Vec<Arc<Flag>>>,
}

struct Member {
    flag: Arc<Flag>,
    marked: bool,
}

impl WaitSet {
    /// An empty set that grows as needed.
    pub fn new() -> Self {
        Self::with_room(None)
    }

    /// An empty set for at most `capacity` waitables, which allocates nothing after this call
    /// while one thread waits on it and holds at most two results.
    pub fn with_fixed_capacity(capacity: usize) -> Self {
        // The thread's parker is made on first use.
        runtime::thread_parker();
        Self::with_room(Some(capacity))
    }

    fn with_room(capacity: Option<usize>) -> Self {
        let room = capacity.unwrap_or(0);
        let state = State {
            members: Slab::with_capacity(room),
            marked: Vec::with_capacity(room),
            deadlines: Deadlines::with_capacity(room),
            waiters: Wakers::default(),
            spare_results: vec![Vec::with_capacity(room), Vec::with_capacity(room)],
        };
        Self { shared: Arc::new(Shared(Mutex::new(state))), runtime: runtime::current(), capacity }
    }

    /// Adds `waitable`, unless it is attached already. Fails only if a set of fixed capacity is full.
    pub fn attach(&self, waitable: &(impl Waitable + ?Sized)) -> Result<Key> {
        let flag = waitable.signal().flag();
        let mut result = Ok(flag.key());
        flag.watch(self.shared.clone(), |attached| {
            let mut state = self.shared.0.lock();
            let count = state.members.len();
            if attached {
                return None;
            }
            if self.capacity == Some(count) {
                let advice = "detach one, or create it with a larger capacity";
                result = Err(Error::Limit(format!("the WaitSet is full with {count} waitables: {advice}")));
                return None;
            }
            let slot = state.members.insert(Member { flag: flag.clone(), marked: false });
            // Raising a signal must never allocate.
            let unmarked = count + 1 - state.marked.len();
            state.marked.reserve(unmarked);
            if count == 0 {
                state.waiters.wake_all();
            }
            Some(slot)
        });
        result
    }

    /// Removes `waitable`, and says whether it was attached.
    pub fn detach(&self, waitable: &(impl Waitable + ?Sized)) -> bool {
        self.detach_flag(waitable.signal().flag())
    }

    pub(super) fn detach_flag(&self, flag: &Flag) -> bool {
        flag.unwatch(&*self.shared, None)
    }

    /// How many waitables are attached.
    pub fn len(&self) -> usize {
        self.shared.0.lock().members.len()
    }

    /// Whether nothing is attached.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Blocks until something is ready, `timeout` passes or the set is empty.
    /// [`Duration::ZERO`] only looks, and [`Duration::MAX`] never times out.
    pub fn wait(&self, timeout: Duration) -> WaitResult<'_> {
        if timeout.is_zero() {
            // Something may be ready already, and what has arrived for the others belongs in the answer too.
            runtime::take_in(&*self.runtime);
            return self.check(None).unwrap_or(WaitResult::Timeout);
        }
        let poll = |context: &mut Context<'_>| self.check(Some(context)).map_or(Poll::Pending, Poll::Ready);
        runtime::wait_for(&*self.runtime, &"a WaitSet", timeout, poll).unwrap_or(WaitResult::Timeout)
    }

    pub(super) fn wait_until_occupied(&self, timeout: Duration) {
        runtime::block_on(&*self.runtime, timeout, |context| {
            let mut state = self.shared.0.lock();
            state.waiters.register(context.waker());
            if state.members.is_empty() { Poll::Pending } else { Poll::Ready(()) }
        });
    }

    /// The result, if there is one yet. If not, arranges for `waiter` to look again when there may be.
    fn check(&self, waiter: Option<&Context<'_>>) -> Option<WaitResult<'_>> {
        let mut state = self.shared.0.lock();
        if state.members.is_empty() {
            return Some(WaitResult::Empty);
        }
        let mut time = None;
        let mut now = || *time.get_or_insert_with(|| self.runtime.now());
        if state.deadlines.next() != Instant::NEVER {
            while let Some((_, slot)) = state.deadlines.pop_due(now()) {
                state.mark(slot);
            }
        }
        let State { members, marked, deadlines, waiters, spare_results } = &mut *state;
        marked.retain(|&slot| {
            let member = &mut members[slot];
            member.marked = member.flag.is_raised(&mut now);
            member.marked
        });
        if marked.is_empty() {
            let waker = waiter?.waker();
            waiters.register(waker);
            scope::wake_at(waker, deadlines.next());
            return None;
        }
        let mut flags = spare_results.pop().unwrap_or_default();
        flags.extend(marked.iter().map(|&slot| members[slot].flag.clone()));
        Some(WaitResult::Ready(Ready { set: &self.shared, flags }))
    }
}

impl State {
    fn mark(&mut self, slot: usize) {
        if !mem::replace(&mut self.members[slot].marked, true) {
            self.marked.push(slot);
        }
    }
}

impl Watcher for Shared {
    fn changed(&self, slot: usize) {
        let mut state = self.0.lock();
        match state.members[slot].flag.due() {
            Flag::LOWERED => return state.deadlines.remove(slot),
            Flag::RAISED => state.mark(slot),
            due => {
                let earliest = state.deadlines.next();
                state.deadlines.set(slot, due);
                if earliest <= due {
                    return;
                }
            }
        }
        state.waiters.wake_all();
    }

    fn left(&self, slot: usize) {
        let mut state = self.0.lock();
        state.deadlines.remove(slot);
        if state.members.remove(slot).marked {
            state.marked.retain(|&marked| marked != slot);
        }
        if state.members.is_empty() {
            state.waiters.wake_all();
        }
    }
}

impl Default for WaitSet {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for WaitSet {
    fn drop(&mut self) {
        let mut state = self.shared.0.lock();
        // Spares each departure a search of the list.
        state.marked.clear();
        let flags: Vec<_> = state.members.iter().map(|(_, member)| member.flag.clone()).collect();
        drop(state);
        for flag in flags {
            self.detach_flag(&flag);
        }
    }
}

impl fmt::Debug for WaitSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitSet").field("len", &self.len()).field("capacity", &self.capacity).finish()
    }
}
