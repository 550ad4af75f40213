//! A reader without its type: the RTPS reader and the history cache under one lock, and its matches.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use super::EndpointInfo;
use super::alarm::{Alarm, AlarmClock};
use super::environment::Shared;
use super::hooks::{self, Hook};
use super::statistics::Counter;
use super::writer_core::WriterCore;
use crate::cdr::{DecodeError, KeyHash, PayloadKind, TopicType};
use crate::history_cache::{CachedSample, HistoryCache, Insertion, Now, Source};
use crate::qos::Reliability;
use crate::rtps::discovery::Peer;
use crate::rtps::reader::{self, Sink};
use crate::rtps::wire::{Malformed, Submessage};
use crate::rtps::{Change, Guid};
use crate::sync::{Mutex, MutexGuard};
use crate::time::{Instant, Timestamp};
use crate::waitset::{Signal, Wakers, runtime};
use crate::{Error, Result};

pub(crate) struct ReaderCore {
    info: Arc<EndpointInfo>,
    shared: Arc<Shared>,
    of_type: Arc<dyn TopicType>,
    /// Raised while the cache holds a sample.
    signal: Signal,
    undecodable: Counter,
    state: Mutex<State>,
}

struct State {
    rtps: reader::Reader,
    store: Store,
    /// Local writers that hold changes for which the cache had no room.
    refused_local: bool,
    on_data: Option<Hook>,
    alarm: AlarmClock,
    closed: bool,
}

/// All that an arriving change can touch.
struct Store {
    cache: HistoryCache,
    matches: BTreeMap<Guid, Match>,
    lost: u64,
    evicted: u64,
    /// Woken when a match changes, a heartbeat arrives or the reader closes.
    wakers: Wakers,
    on_match: Option<Hook>,
}

struct Match {
    info: Arc<EndpointInfo>,
    source: Source,
    local: Option<Weak<WriterCore>>,
    /// The writer is known to have matched us too.
    mutual: bool,
}

/// What a submessage did to a reader's cache.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stored {
    pub any: bool,
    /// One more sample would replace an unread one.
    pub crowded: bool,
}

impl ReaderCore {
    pub(super) fn new(info: Arc<EndpointInfo>, shared: Arc<Shared>, of_type: Arc<dyn TopicType>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let cache = HistoryCache::new(&info.qos, false);
            let state = Mutex::new(State {
                rtps: reader::Reader::new(info.guid),
                store: Store {
                    cache,
                    matches: BTreeMap::new(),
                    lost: 0,
                    evicted: 0,
                    wakers: Wakers::default(),
                    on_match: None,
                },
                refused_local: false,
                on_data: None,
                alarm: AlarmClock::new(this.clone()),
                closed: false,
            });
            Self { info, shared, of_type, signal: Signal::new(), undecodable: Counter::default(), state }
        })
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
    #[inline]
    fn feed<T>(
        &self,
        state: &mut State,
        now: Now,
        feed: impl FnOnce(&mut reader::Reader, &mut Intake<'_>) -> T,
    ) -> (T, Stored) {
        let mut intake = Intake { reader: self, store: &mut state.store, now, stored: Stored::default() };
        let outcome = feed(&mut state.rtps, &mut intake);
        let stored = intake.stored;
        self.signal.set(!state.store.cache.is_empty());
        if stored.any {
            hooks::defer(state.on_data.as_ref());
        }
        state.alarm.ring_by(state.rtps.deadline(), &*self.shared.port);
        (outcome, stored)
    }

    #[inline]
    pub(super) fn receive(
        &self,
        writer: Guid,
        submessage: &Submessage<'_>,
        time: Option<Timestamp>,
        now: Now,
    ) -> Result<Stored, Malformed> {
        let (outcome, stored) = self.feed(&mut self.state.lock(), now, |rtps, intake| {
            let outcome = rtps.receive(writer, (submessage, time), now.steady, intake, &*self.shared);
            if let Submessage::Heartbeat(_) = submessage {
                intake.store.on_heartbeat(writer);
            }
            outcome
        });
        outcome.map(|()| stored)
    }

    /// Takes a change from a writer in this participant, which `overwrote` some before it. False means "no room yet".
    #[inline]
    pub(super) fn offer_local(&self, writer: Guid, change: Change, overwrote: u64, now: Now) -> bool {
        let state = &mut *self.state.lock();
        let (accepted, _) = self.feed(state, now, |_, intake| intake.offer(writer, change).is_ok());
        if !accepted && self.info.qos.reliability == Reliability::Reliable {
            state.refused_local = true;
            return false;
        }
        state.store.lost += overwrote + u64::from(!accepted);
        true
    }

    /// Reads or takes from the cache, then lets in what was waiting for the room.
    #[inline]
    pub(crate) fn access<T>(&self, access: impl FnOnce(&mut HistoryCache) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = access(&mut state.store.cache);
        if state.rtps.is_blocked() || state.refused_local {
            self.resume(state);
        } else if state.store.cache.is_empty() {
            self.signal.set(false);
        }
        outcome
    }

    #[inline]
    pub(crate) fn take_next(&self) -> Option<CachedSample> {
        self.access(HistoryCache::take_next)
    }

    #[cold]
    fn resume(&self, mut state: MutexGuard<'_, State>) {
        let now = self.shared.now();
        self.feed(&mut state, now, |rtps, intake| rtps.resume(now.steady, intake, &*self.shared));
        let refused = std::mem::take(&mut state.refused_local);
        let writers: Vec<_> =
            state.store.matches.values().filter(|_| refused).filter_map(|it| it.local.as_ref()?.upgrade()).collect();
        drop(state);
        writers.iter().for_each(|writer| writer.resume_local());
        hooks::run_deferred();
    }

    pub(super) fn match_local(&self, info: &Arc<EndpointInfo>, writer: &Arc<WriterCore>) {
        self.state.lock().store.insert_match(info, Some(Arc::downgrade(writer)));
    }

    /// Says whether the match is new. If so, [`Self::greet_writers`] follows.
    pub(super) fn match_remote(&self, info: &Arc<EndpointInfo>, peer: &Peer, now: Instant) -> bool {
        let state = &mut *self.state.lock();
        state.store.insert_match(info, None);
        state.rtps.add_writer(peer.remote_writer(info, &self.shared.network, &self.info.qos), now)
    }

    pub(super) fn greet_writers(&self, now: Instant) {
        self.ring(now);
    }

    pub(super) fn unmatch(&self, writer: Guid) {
        let state = &mut *self.state.lock();
        let Some(is_local) = state.store.matches.get(&writer).map(|it| it.local.is_some()) else { return };
        self.feed(state, self.shared.now(), |rtps, intake| {
            if is_local { intake.ended(writer) } else { rtps.remove_writer(writer, intake) }
        });
    }

    /// The matched writers, each with whether it is known to have matched this reader too.
    pub(crate) fn matched(&self) -> Vec<(Arc<EndpointInfo>, bool)> {
        self.state.lock().store.matches.values().map(|it| (it.info.clone(), it.mutual)).collect()
    }

    pub(crate) fn matched_writer(&self, writer: Guid) -> Option<Arc<EndpointInfo>> {
        self.state.lock().store.matches.get(&writer).map(|it| it.info.clone())
    }

    /// Sets what runs when a writer is matched, is first heard or goes.
    pub(crate) fn on_match(&self, hook: Hook) {
        self.state.lock().store.on_match = Some(hook);
    }

    /// Sets what runs when samples have been stored. Run it once yourself for those that already are.
    pub(crate) fn on_data(&self, hook: Hook) {
        self.state.lock().on_data = Some(hook);
    }

    /// How many samples never arrived, were replaced unread, and could not be decoded.
    pub(super) fn losses(&self) -> (u64, u64, u64) {
        let store = &self.state.lock().store;
        (store.lost, store.evicted, self.undecodable.get())
    }

    pub(crate) fn report_undecodable(&self, writer: Guid, error: &DecodeError) {
        self.undecodable
            .report(format_args!("on topic {:?}, a sample from {writer} cannot be decoded: {error}", self.info.topic));
    }

    pub(crate) fn wait_for_writers(&self, count: usize, timeout: Duration) -> Result<()> {
        let outcome = runtime::block_on(&*self.shared.runtime, timeout, |context| {
            let state = &mut *self.state.lock();
            if state.closed {
                return Poll::Ready(Err(Error::Shutdown));
            }
            if state.store.matches.len() >= count {
                return Poll::Ready(Ok(()));
            }
            state.store.wakers.register(context.waker());
            Poll::Pending
        });
        let waiting_for = || format!("{count} matching writer(s) on {:?}", self.info.topic);
        outcome.unwrap_or_else(|| Err(Error::Timeout { waiting_for: waiting_for(), after: timeout }))
    }

    /// Ends all waits and traffic. What the cache holds can still be taken.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        (state.closed, state.rtps) = (true, reader::Reader::new(self.guid()));
        state.store.matches.clear();
        state.alarm.ring_at(Instant::NEVER, &*self.shared.port);
        state.store.wakers.wake_all();
        hooks::defer(state.store.on_match.as_ref());
        // What they own may lock this reader as it is dropped.
        let hooks = (state.on_data.take(), state.store.on_match.take());
        drop(state);
        drop(hooks);
        self.signal.close();
    }
}

impl Store {
    /// Records a match, or a matched writer's new QoS.
    fn insert_match(&mut self, info: &Arc<EndpointInfo>, local: Option<Weak<WriterCore>>) {
        let mutual = local.is_some() || self.matches.get(&info.guid).is_some_and(|known| known.mutual);
        self.matches
            .insert(info.guid, Match { info: info.clone(), source: Source::new(info.guid, &info.qos), local, mutual });
        self.matches_changed();
    }

    fn on_heartbeat(&mut self, writer: Guid) {
        if self.matches.get_mut(&writer).is_some_and(|it| !std::mem::replace(&mut it.mutual, true)) {
            self.matches_changed();
        }
    }

    fn matches_changed(&mut self) {
        self.wakers.wake_all();
        hooks::defer(self.on_match.as_ref());
    }
}

/// The way from a writer's ordered changes into the cache.
struct Intake<'a> {
    reader: &'a ReaderCore,
    store: &'a mut Store,
    now: Now,
    stored: Stored,
}

impl Intake<'_> {
    /// The payload decides, since some peers send no key hash or one of their own kind.
    #[inline]
    fn instance_of(&self, change: &Change) -> Result<KeyHash, DecodeError> {
        match change.key_hash {
            _ if !self.reader.info.is_keyed() => Ok(KeyHash::default()),
            Some(stated) if change.payload.is_empty() => Ok(stated),
            _ => self.reader.of_type.key_hash_of_payload(
                &change.payload,
                if change.key_only { PayloadKind::Key } else { PayloadKind::Sample },
            ),
        }
    }
}

impl Sink for Intake<'_> {
    #[inline]
    fn offer(&mut self, writer: Guid, mut change: Change) -> Result<(), Change> {
        let Some(source) = self.store.matches.get(&writer).map(|it| it.source) else { return Ok(()) };
        if change.key_only && change.kind == crate::rtps::ChangeKind::Alive {
            return Ok(());
        }
        let Ok(key) = self.instance_of(&change).inspect_err(|error| self.reader.report_undecodable(writer, error))
        else {
            return Ok(());
        };
        match self.store.cache.insert(&source, key, &mut change, self.now) {
            Insertion::Full(_) => return Err(change),
            Insertion::Dropped(_) => return Ok(()),
            Insertion::EvictedUnread => self.store.evicted += 1,
            Insertion::Stored => {}
        }
        self.stored = Stored { any: true, crowded: self.store.cache.would_evict(key) };
        Ok(())
    }

    fn lost(&mut self, _: Guid, count: u64) {
        self.store.lost = self.store.lost.saturating_add(count);
    }

    fn ended(&mut self, writer: Guid) {
        self.store.matches.remove(&writer);
        self.store.cache.lose_writer(writer, self.now);
        self.store.matches_changed();
    }
}

impl Alarm for ReaderCore {
    fn ring(&self, now: Instant) {
        let state = &mut *self.state.lock();
        state.rtps.transmit(now, &*self.shared);
        state.alarm.ring_at(state.rtps.deadline(), &*self.shared.port);
    }
}
