//! A writer without its type: the RTPS writer and all that goes with it, under one lock.

mod duties;
mod linger;
mod local;
mod matches;
mod write;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use super::EndpointInfo;
use super::alarm::{Alarm, AlarmClock};
use super::environment::Shared;
use super::group::{self, Team};
use super::hooks::Hook;
use super::serialize::Audience;
use super::status::Board;
use crate::qos::{Durability, History, Qos};
use crate::rtps::wire::Submessage;
use crate::rtps::writer::{self, Retention, WaitMark};
use crate::rtps::{Guid, GuidPrefix, SequenceNumber};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::{Wakers, runtime};
use crate::{Error, Result};
use duties::Duties;
pub(super) use linger::linger;
use local::LocalReader;
use matches::Match;

/// What a volatile keep-all writer lets go unacknowledged. It fits a peer's socket buffer and stays in the CPU's cache.
const WINDOW_CHANGES: usize = 8192;
const WINDOW_BYTES: usize = 4 << 20;

/// Picks the readers that get a change's second payload.
pub(crate) type WantsVariant = fn(&EndpointInfo) -> bool;

pub(crate) struct WriterCore {
    info: Arc<EndpointInfo>,
    shared: Arc<Shared>,
    wants_variant: WantsVariant,
    this: Weak<Self>,
    pub(super) audience: Audience,
    state: Mutex<State>,
}

struct State {
    rtps: writer::Writer,
    matches: BTreeMap<Guid, Match>,
    /// How many of the matches are mutual.
    mutual: usize,
    local: Vec<LocalReader>,
    /// Woken when a match changes, a change is acknowledged or the writer closes.
    wakers: Wakers,
    on_match: Option<Hook>,
    alarm: AlarmClock,
    /// The thread that will send the batch when it next waits.
    batch_owner: WaitMark,
    duties: Option<Box<Duties>>,
    board: Board,
    closed: bool,
}

fn retention(qos: &Qos, keyed: bool) -> Retention {
    let durable = qos.durability != Durability::Volatile;
    let limits = qos.limits.resolve(qos.history);
    let (depth, max_changes, max_bytes) = match qos.history {
        History::KeepLast(depth) => (Some(depth), limits.samples, limits.bytes),
        History::KeepAll if durable => (None, limits.samples, limits.bytes),
        History::KeepAll => {
            (None, qos.limits.max_samples.unwrap_or(WINDOW_CHANGES), qos.limits.max_bytes.unwrap_or(WINDOW_BYTES))
        }
    };
    // The markers of coherent sets are instances of their own.
    let keyed = keyed || group::needs_sequencing(qos.presentation);
    let max_per_instance = qos.limits.max_samples_per_instance.filter(|_| depth.is_none());
    let max_changes = max_per_instance.filter(|_| !keyed).map_or(max_changes, |limit| limit.min(max_changes));
    Retention { depth, durable, keyed, max_changes, max_bytes, max_per_instance }
}

impl WriterCore {
    pub(super) fn new(
        info: Arc<EndpointInfo>,
        shared: Arc<Shared>,
        wants_variant: WantsVariant,
        team: Option<Arc<Team>>,
    ) -> Arc<Self> {
        let core = Arc::new_cyclic(|this: &Weak<Self>| {
            let state = Mutex::new(State {
                rtps: writer::Writer::new(info.guid, retention(&info.qos, info.is_keyed())),
                matches: BTreeMap::new(),
                mutual: 0,
                local: Vec::new(),
                wakers: Wakers::default(),
                on_match: None,
                alarm: AlarmClock::new(this.clone()),
                batch_owner: WaitMark::default(),
                duties: Duties::new(&info.qos, team, shared.runtime.now()),
                board: Board::default(),
                closed: false,
            });
            Self { info, shared, wants_variant, this: this.clone(), audience: Audience::default(), state }
        });
        core.arm(&mut core.state.lock());
        core
    }

    #[inline]
    pub(crate) fn info(&self) -> &Arc<EndpointInfo> {
        &self.info
    }

    #[inline]
    pub(crate) fn guid(&self) -> Guid {
        self.info.guid
    }

    pub(super) fn with_board<T>(&self, with: impl FnOnce(&mut Board) -> T) -> T {
        with(&mut self.state.lock().board)
    }

    /// Sends what is due and tells those who wait. Ends every change of the state.
    fn transmit(&self, state: &mut State, now: Instant) {
        state.rtps.transmit(now, &*self.shared);
        state.alarm.ring_by(state.rtps.deadline(), &*self.shared.port);
        state.wakers.wake_all();
    }

    /// Frees the changes for one reader only that this reader no longer needs.
    pub(crate) fn drop_delivered_singles(&self) {
        self.state.lock().rtps.drop_delivered_singles();
    }

    /// Sends everything and asks for acknowledgements. Returns the newest change's number.
    fn request_acknowledgments(&self) -> SequenceNumber {
        let (state, now) = (&mut *self.state.lock(), self.shared.runtime.now());
        state.rtps.request_acknowledgments(now);
        self.transmit(state, now);
        state.rtps.history().last()
    }

    /// Takes in a remote reader's request. [`Self::answer`] follows.
    pub(super) fn receive(&self, source: GuidPrefix, submessage: &Submessage<'_>, now: Instant) {
        let (state, reader) = (&mut *self.state.lock(), source.with(submessage.endpoints().0));
        state.rtps.receive(source, submessage, now);
        if state.mutual < state.matches.len() && state.rtps.is_confirmed_by(reader) {
            state.confirm(reader);
        }
    }

    pub(super) fn answer(&self, peer: GuidPrefix, now: Instant) {
        let state = &mut *self.state.lock();
        let had_changes = !state.rtps.history().is_empty();
        self.transmit_for(state, peer, now);
        // The alarm was set to ask again for what has now come, and would wake a thread for nothing.
        if had_changes && state.rtps.history().is_empty() && state.duties.is_none() {
            state.alarm.ring_at(state.rtps.deadline(), &*self.shared.port);
        }
    }

    /// Like [`Self::transmit`], after a change that concerns one peer.
    fn transmit_for(&self, state: &mut State, peer: GuidPrefix, now: Instant) {
        let deadline = state.rtps.transmit_for(peer, now, &*self.shared);
        state.alarm.ring_by(deadline, &*self.shared.port);
        state.wakers.wake_all();
    }

    pub(crate) fn wait_for_acknowledgments(&self, timeout: Duration) -> Result<()> {
        let last = self.request_acknowledgments();
        self.wait(timeout, "acknowledgements", |state| {
            state.rtps.is_acknowledged(last, self.shared.runtime.now()).then_some(())
        })
    }

    fn wait<T>(&self, timeout: Duration, what: &str, mut check: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
        let mut poll = |context: Option<&mut std::task::Context<'_>>| {
            let state = &mut *self.state.lock();
            if state.closed {
                return Poll::Ready(Err(Error::Shutdown));
            }
            check(state).map(Ok).map_or_else(
                || {
                    context.into_iter().for_each(|context| state.wakers.register(context.waker()));
                    Poll::Pending
                },
                Poll::Ready,
            )
        };
        let awaited = format_args!("{what} on {:?}", self.info.topic);
        // A hook must not park, so with no time to wait there is only the check.
        let outcome = match poll(None) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending if timeout.is_zero() => None,
            Poll::Pending => runtime::wait_for(&*self.shared.runtime, &awaited, timeout, |context| poll(Some(context))),
        };
        outcome.unwrap_or_else(|| Err(Error::Timeout { waiting_for: awaited.to_string(), after: timeout }))
    }

    /// Ends all waits and traffic.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        let retention = *state.rtps.history().retention();
        (state.closed, state.mutual, state.rtps) = (true, 0, writer::Writer::new(self.guid(), retention));
        state.matches.clear();
        state.board.close();
        state.alarm.ring_at(Instant::NEVER, &*self.shared.port);
        state.wakers.wake_all();
        // What they own may lock this writer as it is dropped.
        let owned = (state.on_match.take(), std::mem::take(&mut state.local), state.duties.take());
        drop(state);
        drop(owned);
    }
}

impl Alarm for WriterCore {
    fn ring(&self, now: Instant) {
        let state = &mut *self.state.lock();
        if let Some(duties) = &mut state.duties {
            let now = self.shared.now();
            duties.advance(now, &mut state.rtps, &mut state.board);
            self.serve_local_readers(state, now);
        }
        self.transmit(state, now);
        state.alarm.ring_at(state.rtps.deadline(), &*self.shared.port);
        self.arm(state);
    }
}
