//! A writer without its type: the RTPS writer under a lock, its matches, and its readers in the same participant.

mod duties;
mod linger;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use super::alarm::{Alarm, AlarmClock};
use super::environment::Shared;
use super::group::{self, Team};
use super::hooks::{self, Hook};
use super::reader_core::ReaderCore;
use super::serialize::Audience;
use super::status::Board;
use super::{EndpointInfo, Event, batching};
use crate::cdr::KeyHash;
use crate::qos::{DestinationOrder, Durability, History, Qos};
use crate::rtps::discovery::Peer;
use crate::rtps::wire::Submessage;
use crate::rtps::writer::{self, Entry, Retention, WaitMark};
use crate::rtps::{Change, Guid, GuidPrefix, MAX_SAMPLE_SIZE, Route, SequenceNumber};
use crate::sync::Mutex;
use crate::time::{Instant, Now};
use crate::waitset::{Wakers, runtime};
use crate::{Error, Result};
use duties::Duties;
pub(super) use linger::linger;

/// What a volatile keep-all writer lets go unacknowledged. It fits a peer's socket buffer and stays in the CPU's cache.
const WINDOW_CHANGES: usize = 8192;
const WINDOW_BYTES: usize = 4 << 20;
/// Batches that follow each other this closely share an alarm, since setting one costs a system call.
const BATCH_ALARM_SLACK: Duration = Duration::from_micros(40);
const ROOM: &str = "room in the history, which a reader that is slow or gone has filled,";

/// The outcome of a write. With its error boxed, it stays in registers.
type Written = std::result::Result<SequenceNumber, Box<Error>>;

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

struct Match {
    info: Arc<EndpointInfo>,
    /// The reader is known to have matched us too, so what is written now reaches it. Only then is the match reported.
    mutual: bool,
}

/// A reader in the same participant, which is handed changes with no datagram in between.
struct LocalReader {
    core: Arc<ReaderCore>,
    next: SequenceNumber,
    wants_variant: bool,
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

    /// Writes `entry`, stamped with the time unless it has one, waiting up to `patience` for room in the history.
    #[inline]
    pub(crate) fn write(&self, mut entry: Entry, patience: Duration) -> Result<SequenceNumber> {
        self.write_from(&mut entry, patience).map_err(|error| *error)
    }

    #[inline(never)]
    fn write_from(&self, entry: &mut Entry, patience: Duration) -> Written {
        if entry.change.payload.size() > MAX_SAMPLE_SIZE {
            return Err(self.too_large(entry.change.payload.size()).into());
        }
        let mut state = self.state.lock();
        let was_batching = state.rtps.is_batching();
        let written = self.try_write(&mut state, entry);
        let sent_batch = was_batching && !state.rtps.is_batching();
        drop(state);
        // Acknowledgements free what this thread wrote, which is cheapest on this thread.
        if sent_batch && self.info.qos.history == History::KeepAll {
            self.shared.port.catch_up();
        }
        let outcome = match written {
            Some(outcome) => outcome,
            None => self.write_when_room(entry, patience),
        };
        self.shared.lifeline.assert_manually(&*self.shared.port);
        hooks::run_deferred();
        outcome
    }

    #[cold]
    pub(super) fn too_large(&self, len: usize) -> Error {
        Error::Limit(format!(
            "a sample of {len} bytes on {:?} is over the limit of {MAX_SAMPLE_SIZE}; send it in parts",
            self.info.topic
        ))
    }

    /// Empties `entry` into the history, unless that is full.
    #[inline(always)]
    fn try_write(&self, state: &mut State, entry: &mut Entry) -> Option<Written> {
        if state.closed {
            return Some(Err(Error::Shutdown.into()));
        }
        if state.rtps.history().has_room(&entry.instance) { Some(self.write_now(state, entry)) } else { None }
    }

    #[inline(always)]
    fn write_now(&self, state: &mut State, entry: &mut Entry) -> Written {
        let runtime = &*self.shared.runtime;
        // Where timestamps decide the order, an estimate will not do.
        let now = if self.info.qos.destination_order == DestinationOrder::BySource {
            self.shared.now()
        } else {
            runtime.rough_times()
        };
        entry.change.source_time.get_or_insert(now.wall);
        let is_plain = state.duties.is_none() && entry.tailoring.is_none();
        if is_plain && state.rtps.would_keep_nothing() && self.pass_to_local_readers(state, entry, now) {
            return Ok(state.rtps.pass_over());
        }
        self.write_to_history(state, entry, now)
    }

    /// Gives a change straight to the local readers, the last of which gets the payload itself. False if one had no room.
    #[inline(always)]
    fn pass_to_local_readers(&self, State { rtps, local, .. }: &mut State, entry: &mut Entry, now: Now) -> bool {
        let (change, count) = (&mut entry.change, local.len());
        change.sequence = rtps.history().last() + 1;
        for (position, reader) in (1..).zip(local) {
            let offer = |change: &mut Change| reader.core.offer_local(self.guid(), change, 0, now);
            let is_taken = if position == count { offer(change) } else { offer(&mut change.clone()) };
            if !is_taken {
                return false;
            }
            reader.next += 1;
        }
        true
    }

    #[inline]
    fn write_to_history(&self, state: &mut State, entry: &mut Entry, now: Now) -> Written {
        let (runtime, mark) = (&*self.shared.runtime, batching::mark());
        if let Some(duties) = &mut state.duties {
            duties.before_write(entry, state.rtps.history().last() + 1, now)?;
            self.arm(state);
        }
        let was_batching = state.rtps.is_batching();
        let sequence = state.rtps.write(entry, now.steady, mark);
        if state.rtps.has_remote_readers() {
            batching::note_remote_write();
        }
        if !state.local.is_empty() {
            self.serve_local_readers(state, now);
        }
        if state.rtps.is_batching() {
            state.rtps.write_ended(now.steady, mark);
            if !was_batching {
                // Putting the alarm off with each batch keeps it from ringing at all while a burst lasts.
                state.alarm.ring_near(state.rtps.deadline(), BATCH_ALARM_SLACK, &*self.shared.port);
                self.arm(state);
            }
            if std::mem::replace(&mut state.batch_owner, mark) != mark {
                batching::opened(&self.this);
            }
        } else {
            self.transmit(state, now.steady);
            if state.rtps.has_remote_readers() {
                state.rtps.write_ended(runtime.rough_now(), mark);
            }
        }
        Ok(sequence)
    }

    #[cold]
    fn write_when_room(&self, entry: &mut Entry, patience: Duration) -> Written {
        if self.info.qos.durability != Durability::Volatile
            && !self.info.is_keyed()
            && self.info.qos.lifespan == Duration::MAX
        {
            let topic = &self.info.topic;
            return Err(Box::new(Error::Limit(format!(
                "the durable history of {topic:?} is full; use keep-last, or raise max_samples and max_bytes"
            ))));
        }
        self.request_acknowledgments();
        self.wait(patience, ROOM, |state| self.try_write(state, entry))?
    }

    pub(super) fn wait_for_room(&self, instance: KeyHash) -> Result<()> {
        let has_room = |state: &mut State| state.rtps.history().has_room(&instance).then_some(());
        if has_room(&mut self.state.lock()).is_none() {
            self.request_acknowledgments();
        }
        self.wait(self.info.qos.max_blocking_time, ROOM, has_room)
    }

    /// A write holds the lock from serving the local readers until the history has let go of the change.
    pub(super) fn wait_for_write_to_end(&self) {
        drop(self.state.lock());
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

    fn serve_local_readers(&self, State { rtps, local, .. }: &mut State, now: Now) {
        let mut held_from = SequenceNumber::MAX;
        for reader in local {
            while reader.next <= rtps.history().last() {
                let overwritten = (rtps.history().first() - reader.next).max(0).unsigned_abs();
                let Some(entry) = rtps.history().next_from(reader.next) else { break };
                if entry.is_for(reader.core.guid()) {
                    let Change { sequence, kind, source_time, key_hash, key_only, ref extras, .. } = entry.change;
                    let payload = entry.payload(reader.wants_variant).clone();
                    let mut change =
                        Change { sequence, kind, source_time, key_hash, key_only, extras: extras.clone(), payload };
                    if !reader.core.offer_local(self.guid(), &mut change, overwritten, now) {
                        held_from = held_from.min(reader.next);
                        break;
                    }
                }
                reader.next = entry.change.sequence + 1;
            }
        }
        rtps.hold_from(held_from);
    }

    /// Goes on with a local reader that had no room.
    pub(super) fn resume_local(&self) {
        let (state, now) = (&mut *self.state.lock(), self.shared.now());
        self.serve_local_readers(state, now);
        self.transmit(state, now.steady);
    }

    /// Frees the changes for one reader only that this reader no longer needs.
    pub(crate) fn drop_delivered_singles(&self) {
        self.state.lock().rtps.drop_delivered_singles();
    }

    pub(crate) fn send_batch(&self) {
        let state = &mut *self.state.lock();
        if state.rtps.is_batching() {
            state.rtps.release_batch();
            self.transmit(state, self.shared.runtime.now());
        }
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
        self.transmit_for(&mut self.state.lock(), peer, now);
    }

    /// Like [`Self::transmit`], after a change that concerns one peer.
    fn transmit_for(&self, state: &mut State, peer: GuidPrefix, now: Instant) {
        let deadline = state.rtps.transmit_for(peer, now, &*self.shared);
        state.alarm.ring_by(deadline, &*self.shared.port);
        state.wakers.wake_all();
    }

    pub(super) fn match_local(&self, info: &Arc<EndpointInfo>, reader: &Arc<ReaderCore>) {
        let (state, now) = (&mut *self.state.lock(), self.shared.now());
        if state.insert_match(info) {
            self.audience.local.store(true, Relaxed);
            let history = state.rtps.history();
            let next = if info.qos.durability == Durability::Volatile { history.last() + 1 } else { history.first() };
            state.local.push(LocalReader { core: reader.clone(), next, wants_variant: (self.wants_variant)(info) });
            state.confirm(info.guid);
            self.serve_local_readers(state, now);
        }
    }

    /// Says whether the match is new.
    pub(super) fn match_remote(&self, info: &Arc<EndpointInfo>, peer: &Peer, now: Instant) -> bool {
        let state = &mut *self.state.lock();
        let is_new = state.insert_match(info);
        if is_new {
            self.audience.remote.store(true, Relaxed);
            let is_near = self.shared.port.same_host().is_ok_and(|links| links.is_linked(info.guid.prefix));
            self.audience.near.fetch_or(is_near, Relaxed);
            state.rtps.add_reader(&peer.remote_reader(info, (self.wants_variant)(info)), now);
            self.transmit_for(state, info.guid.prefix, now);
            hooks::defer(state.on_match.as_ref());
        }
        is_new
    }

    pub(super) fn reroute(&self, reader: Guid, route: Route, now: Instant) {
        let state = &mut *self.state.lock();
        state.rtps.reroute(reader, route);
        self.transmit(state, now);
    }

    /// The best-effort `reader` has learnt of this writer.
    pub(super) fn confirm(&self, reader: Guid) {
        let (state, now) = (&mut *self.state.lock(), self.shared.runtime.now());
        state.rtps.offer_history(reader);
        self.transmit(state, now);
        state.confirm(reader);
    }

    pub(super) fn unmatch(&self, reader: Guid) {
        let state = &mut *self.state.lock();
        let Some(removed) = state.matches.remove(&reader) else { return };
        let now = self.shared.now();
        if removed.mutual {
            state.mutual -= 1;
            state.board.record(Event::match_changed(reader, false));
        }
        state.rtps.remove_reader(reader);
        state.local.retain(|local| local.core.guid() != reader);
        self.serve_local_readers(state, now);
        self.transmit(state, now.steady);
        hooks::defer(state.on_match.as_ref());
    }

    /// The readers that have matched this writer too.
    pub(crate) fn matched(&self) -> Vec<Arc<EndpointInfo>> {
        self.state.lock().matches.values().filter(|it| it.mutual).map(|it| it.info.clone()).collect()
    }

    pub(crate) fn matched_count(&self) -> usize {
        self.state.lock().mutual
    }

    /// Sets what runs when a reader is matched, confirms the match or goes.
    pub(crate) fn on_match(&self, hook: Hook) {
        self.state.lock().on_match = Some(hook);
    }

    pub(crate) fn wait_for_readers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.wait(timeout, &format!("{count} matching reader(s)"), |state| (state.mutual >= count).then_some(()))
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

impl State {
    /// Records a match, or a matched reader's new QoS. Says whether the match is new.
    fn insert_match(&mut self, info: &Arc<EndpointInfo>) -> bool {
        let count = self.matches.len();
        self.matches.entry(info.guid).or_insert_with(|| Match { info: info.clone(), mutual: false }).info =
            info.clone();
        self.matches.len() > count
    }

    fn confirm(&mut self, reader: Guid) {
        if self.matches.get_mut(&reader).is_some_and(|it| !std::mem::replace(&mut it.mutual, true)) {
            self.mutual += 1;
            self.board.record(Event::match_changed(reader, true));
            self.stamper().into_iter().for_each(|stamper| stamper.reader_added());
            self.wakers.wake_all();
            hooks::defer(self.on_match.as_ref());
        }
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
