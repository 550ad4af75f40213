//! A reader without its type: the RTPS reader and the history cache under one lock, and its matches.

mod conditions;
mod inbox;
mod intake;
mod matches;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

pub(super) use conditions::{Judge, judge_with};

use super::alarm::{Alarm, AlarmClock};
use super::environment::Shared;
use super::group::{self, Stage};
use super::hooks::{self, Hook};
use super::status::Board;
use super::{EndpointInfo, Losses, SampleInfo, Status};
use crate::cdr::TopicType;
use crate::history_cache::{BareSample, CachedSample, HistoryCache, KeyExtractor};
use crate::qos::Reliability;
use crate::rtps::reader::{self, Sink};
use crate::rtps::wire::{Malformed, Run, Submessage};
use crate::rtps::{Change, Guid, SampleIdentity};
use crate::statistics::Counter;
use crate::sync::{Mutex, MutexGuard};
use crate::time::{Instant, Now, Timestamp};
use crate::waitset::{Signal, Wakers, runtime};
use crate::{Error, Result};
use conditions::Condition;
use inbox::Inbox;
use intake::Intake;
use matches::Match;

/// What a reader has besides its QoS.
#[derive(Default)]
pub(super) struct ReaderOptions {
    pub filter: Option<Judge>,
    pub subscriber: Option<(Guid, Arc<Stage>)>,
    /// Leaves out the notices that tell of an instance's end.
    pub data_only: bool,
}

pub(crate) struct ReaderCore {
    info: Arc<EndpointInfo>,
    shared: Arc<Shared>,
    of_type: Arc<dyn TopicType>,
    /// Raised while the cache holds a sample.
    signal: Signal,
    undecodable: Counter,
    panics: Counter,
    filter: Option<Judge>,
    stage: Option<Arc<Stage>>,
    state: Mutex<State>,
}

struct State {
    rtps: reader::Reader,
    store: Store,
    /// Local writers that hold changes for which the cache had no room.
    refused_local: bool,
    taken_when_draining: u64,
    on_data: Option<Hook>,
    alarm: AlarmClock,
    closed: bool,
}

/// All that an arriving change can touch.
struct Store {
    cache: HistoryCache,
    /// Where changes go first if the reader has a filter or a stage.
    inbox: Option<Box<Inbox>>,
    matches: BTreeMap<Guid, Match>,
    /// No writer's lease ends before this.
    leases_due: Instant,
    /// Whether any writer has ever had a finite lease.
    has_leases: bool,
    conditions: Vec<Condition>,
    board: Board,
    evicted: u64,
    /// A change that is offered again and again is one rejection.
    last_rejected: Option<SampleIdentity>,
    /// Woken when anything has come from a writer, a match changes or the reader closes.
    wakers: Wakers,
    on_match: Option<Hook>,
}

/// What a submessage did to a reader's cache.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stored {
    pub any: bool,
    /// One more sample would replace an unread one.
    pub crowded: bool,
    /// The reader has a backlog, and its program is working through it.
    pub draining: bool,
}

/// More unread samples than a few batches hold.
const BACKLOG: usize = 1024;

impl ReaderCore {
    pub(super) fn new(
        info: Arc<EndpointInfo>,
        shared: Arc<Shared>,
        of_type: Arc<dyn TopicType>,
        key_extractor: KeyExtractor,
        options: ReaderOptions,
    ) -> Arc<Self> {
        let ReaderOptions { filter, subscriber, data_only } = options;
        let stage = group::needs_sequencing(info.qos.presentation)
            .then(|| subscriber.map_or_else(|| Stage::new(info.qos.presentation, shared.clone()), |(_, stage)| stage));
        let core = Arc::new_cyclic(|this: &Weak<Self>| {
            let mut cache = HistoryCache::new(&info.qos, info.is_keyed() && !data_only);
            cache.set_key_extractor(key_extractor);
            let store = Store {
                cache,
                inbox: (filter.is_some() || stage.is_some()).then(|| Inbox::new(this.clone())),
                matches: BTreeMap::new(),
                leases_due: Instant::NEVER,
                has_leases: false,
                conditions: Vec::new(),
                board: Board::default(),
                evicted: 0,
                last_rejected: None,
                wakers: Wakers::default(),
                on_match: None,
            };
            let state = Mutex::new(State {
                rtps: reader::Reader::new(info.guid),
                store,
                refused_local: false,
                taken_when_draining: 0,
                on_data: None,
                alarm: AlarmClock::new(this.clone()),
                closed: false,
            });
            let (signal, undecodable, panics) = Default::default();
            Self { info, shared, of_type, signal, undecodable, panics, filter, stage, state }
        });
        core.stage.iter().for_each(|stage| stage.add_reader(&core));
        core
    }

    pub(crate) fn info(&self) -> &Arc<EndpointInfo> {
        &self.info
    }

    #[inline]
    pub(crate) fn guid(&self) -> Guid {
        self.info.guid
    }

    pub(crate) fn signal(&self) -> &Signal {
        &self.signal
    }

    /// Runs `feed` with the way into the cache, then tells those who wait what came of it.
    #[inline(always)]
    fn feed<T>(
        &self,
        state: &mut State,
        now: Now,
        feed: impl FnOnce(&mut reader::Reader, &mut Intake<'_>) -> T,
    ) -> (T, Stored) {
        let arrivals = state.store.cache.arrivals();
        let mut intake = Intake { reader: self, store: &mut state.store, now, crowded: false };
        let outcome = feed(&mut state.rtps, &mut intake);
        let (crowded, any) = (intake.crowded, state.store.cache.arrivals() != arrivals);
        let stored = Stored { crowded, any, draining: state.store.cache.len() > BACKLOG && state.has_drained_more() };
        if stored.any {
            state.store.board.set_data_available(true);
            state.store.conditions.iter().for_each(Condition::note_arrivals);
            hooks::defer(state.on_data.as_ref());
        }
        self.show(&mut state.store);
        state.store.wakers.wake_all();
        state.alarm.ring_by(state.deadline(), &*self.shared.port);
        (outcome, stored)
    }

    /// Has the signals say what the cache holds.
    #[inline(always)]
    fn show(&self, Store { cache, conditions, .. }: &mut Store) {
        self.signal.set(!cache.is_empty());
        conditions.iter_mut().for_each(|condition| condition.show(cache));
    }

    /// Takes in `submessage`, and as much of the `run` that follows it as the cache has room for.
    #[inline]
    pub(super) fn receive(
        &self,
        writer: Guid,
        (submessage, time): (&Submessage<'_>, Option<Timestamp>),
        run: Option<Run<'_, '_>>,
        now: Now,
    ) -> Result<Stored, Malformed> {
        let (outcome, stored) = self.feed(&mut self.state.lock(), now, |rtps, intake| {
            let asserts_liveliness = match submessage {
                Submessage::Heartbeat(heartbeat) => heartbeat.liveliness,
                other => matches!(other, Submessage::Data(_) | Submessage::DataFrag(_)),
            };
            if intake.store.has_leases && asserts_liveliness {
                intake.store.renew_lease(writer, now.steady);
            }
            let outcome = rtps.receive(writer, (submessage, time), now.steady, intake, &*self.shared);
            if let Submessage::Heartbeat(_) = submessage {
                intake.store.on_heartbeat(writer);
            }
            outcome?;
            run.map_or(Ok(()), |mut run| rtps.receive_run(writer, &mut run, now.steady, intake, &*self.shared))
        });
        outcome.map(|()| stored)
    }

    /// Takes a change from a writer in this participant, which `overwrote` some before it. False means "no room yet".
    #[inline]
    pub(super) fn offer_local(&self, writer: Guid, change: &mut Change, overwrote: u64, now: Now) -> bool {
        let state = &mut *self.state.lock();
        let (waits, _) = self.feed(state, now, |_, intake| {
            if intake.store.has_leases {
                intake.store.renew_lease(writer, now.steady);
            }
            let refused = !intake.offer(writer, change);
            let waits = refused && self.info.qos.reliability == Reliability::Reliable;
            if !waits {
                intake.lost(writer, overwrote + u64::from(refused));
            }
            waits
        });
        state.refused_local |= waits;
        !waits
    }

    /// Reads or takes from the cache, then lets in what was waiting for the room.
    #[inline(always)]
    fn access<T>(&self, access: impl FnOnce(&mut Store) -> T) -> T {
        let mut state = self.state.lock();
        // The alarm may be late, and an expired sample must never come out.
        let is_timed = state.store.cache.next_timer() != Instant::NEVER;
        if is_timed {
            self.expire(&mut state);
        }
        let outcome = access(&mut state.store);
        state.store.board.set_data_available(false);
        if is_timed || state.is_blocked() {
            self.resume(state);
            hooks::run_deferred();
        } else {
            self.show(&mut state.store);
        }
        outcome
    }

    #[cold]
    fn expire(&self, state: &mut State) {
        self.feed(state, self.shared.now(), |_, intake| intake.advance_cache());
    }

    #[inline]
    pub(crate) fn take_next(&self) -> Option<CachedSample> {
        self.access(|store| store.cache.take_next())
    }

    /// See [`HistoryCache::take_bare`].
    #[inline(always)]
    pub(super) fn take_bare(&self) -> Option<BareSample> {
        self.access(
            #[inline(always)]
            |store| store.cache.take_bare(),
        )
    }

    /// Looks at the cache, changing nothing.
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&HistoryCache) -> T) -> T {
        look(&self.state.lock().store.cache)
    }

    pub(super) fn peek(&self) -> Option<SampleInfo> {
        self.inspect(HistoryCache::peek)
    }

    pub(super) fn with_board<T>(&self, with: impl FnOnce(&mut Board) -> T) -> T {
        with(&mut self.state.lock().store.board)
    }

    /// Lets in what was waiting for room, if anything was. The caller then runs the deferred hooks.
    #[cold]
    fn resume(&self, mut state: MutexGuard<'_, State>) {
        if !state.is_blocked() {
            return self.show(&mut state.store);
        }
        let now = self.shared.now();
        self.feed(&mut state, now, |rtps, intake| rtps.resume(now.steady, intake, &*self.shared));
        let refused = std::mem::take(&mut state.refused_local);
        let writers: Vec<_> =
            state.store.matches.values().filter(|_| refused).filter_map(|it| it.local.as_ref()?.upgrade()).collect();
        drop(state);
        writers.iter().for_each(|writer| writer.resume_local());
    }

    /// Sets what runs when samples have been stored. Run it once yourself for those that already are.
    pub(crate) fn on_data(&self, hook: Hook) {
        self.state.lock().on_data = Some(hook);
    }

    pub(crate) fn losses(&self) -> Losses {
        let store = &self.state.lock().store;
        Losses {
            lost: store.board.total(Status::SampleLost),
            evicted: store.evicted,
            undecodable: self.undecodable.get(),
        }
    }

    pub(crate) fn report_undecodable(&self, writer: Guid, error: &dyn Display) {
        self.undecodable
            .report(format_args!("on topic {:?}, a sample from {writer} cannot be decoded: {error}", self.info.topic));
    }

    pub(crate) fn wait_for_writers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.wait(timeout, &format!("{count} matching writer(s)"), |state| state.store.matches.len() >= count)
    }

    pub(super) fn wait_for_historical_data(&self, timeout: Duration) -> Result<()> {
        self.wait(timeout, "the writers' earlier samples", |State { rtps, store, refused_local, .. }| {
            let is_staging = store.inbox.as_ref().is_some_and(|inbox| inbox.is_busy());
            !refused_local && !is_staging && store.matches.keys().all(|&writer| rtps.has_history_of(writer))
        })
    }

    fn wait(&self, timeout: Duration, what: &str, is_done: impl Fn(&State) -> bool) -> Result<()> {
        let awaited = format_args!("{what} on {:?}", self.info.topic);
        let outcome = runtime::wait_for(&*self.shared.runtime, &awaited, timeout, |context| {
            let state = &mut *self.state.lock();
            if state.closed {
                return Poll::Ready(Err(Error::Shutdown));
            }
            if is_done(state) {
                return Poll::Ready(Ok(()));
            }
            state.store.wakers.register(context.waker());
            Poll::Pending
        });
        outcome.unwrap_or_else(|| Err(Error::Timeout { waiting_for: awaited.to_string(), after: timeout }))
    }

    /// Ends all waits and traffic. What the cache holds can still be taken.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        (state.closed, state.rtps) = (true, reader::Reader::new(self.guid()));
        state.store.matches.clear();
        state.alarm.ring_at(Instant::NEVER, &*self.shared.port);
        state.store.wakers.wake_all();
        hooks::defer(state.store.on_match.as_ref());
        state.store.board.close();
        state.store.conditions.iter().for_each(Condition::close);
        // What they own may lock this reader as it is dropped.
        let hooks = (state.on_data.take(), state.store.on_match.take());
        drop(state);
        drop(hooks);
        self.signal.close();
        self.stage.iter().for_each(|stage| stage.remove_reader(self.guid()));
    }
}

impl State {
    /// True once for each quarter of a backlog that is taken.
    fn has_drained_more(&mut self) -> bool {
        let Store { cache, evicted, .. } = &self.store;
        let taken = cache.arrivals().saturating_sub(cache.len() as u64 + evicted);
        let is_more = taken >= self.taken_when_draining + BACKLOG as u64 / 4;
        if is_more {
            self.taken_when_draining = taken;
        }
        is_more
    }

    #[inline]
    fn is_blocked(&self) -> bool {
        self.rtps.is_blocked() || self.refused_local
    }

    #[inline]
    fn deadline(&self) -> Instant {
        if self.closed {
            Instant::NEVER
        } else {
            self.rtps.deadline().min(self.store.cache.next_timer()).min(self.store.leases_due)
        }
    }
}

impl Alarm for ReaderCore {
    fn ring(&self, now: Instant) {
        let mut state = self.state.lock();
        self.feed(&mut state, Now { steady: now, wall: self.shared.runtime.wall_time() }, |rtps, intake| {
            rtps.transmit(now, &*self.shared);
            // A deadline that ends with the lease is missed: a lapsed lease would end the instance first.
            intake.advance_cache();
            intake.check_leases();
        });
        let deadline = state.deadline();
        state.alarm.ring_at(deadline, &*self.shared.port);
        // Samples that expired may have made room.
        self.resume(state);
    }
}
