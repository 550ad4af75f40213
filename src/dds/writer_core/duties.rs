//! What a writer does for the policies that most writers leave alone. Without them it has none of this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{State, WriterCore};
use crate::cdr::KeyHash;
use crate::dds::group::{self, Marker, Stamper, Team};
use crate::dds::liveliness::Lease;
use crate::dds::status::Board;
use crate::dds::{Count, Event, hooks};
use crate::qos::{Liveliness, Qos};
use crate::rtps::writer::{self, Entry};
use crate::rtps::{ChangeKind, SequenceNumber};
use crate::time::{Instant, Now};
use crate::{Error, Result};

pub(super) struct Duties {
    instances: Option<Instances>,
    /// Only a manual lease can run out while the process lives.
    lease: Option<Lease>,
    lifespan: Duration,
    /// When the oldest change expires.
    expiry: Instant,
    pub stamper: Option<Stamper>,
}

/// The registered instances, which only a deadline or a limit has to know.
struct Instances {
    limit: usize,
    period: Duration,
    /// When each misses its deadline.
    due: BTreeMap<KeyHash, Instant>,
    by_due: BTreeSet<(Instant, KeyHash)>,
}

impl Instances {
    /// Registers `key` with its next deadline, or with `None` forgets it.
    fn set(&mut self, key: KeyHash, due: Option<Instant>) -> Result<()> {
        if due.is_some() && self.due.len() >= self.limit && !self.due.contains_key(&key) {
            return Err(Error::Limit(format!(
                "the writer has its max_instances of {}; unregister one first",
                self.limit
            )));
        }
        let former = match due {
            Some(due) => self.due.insert(key, due),
            None => self.due.remove(&key),
        };
        former.into_iter().for_each(|former| _ = self.by_due.remove(&(former, key)));
        self.by_due.extend(due.filter(|&due| due != Instant::NEVER).map(|due| (due, key)));
        Ok(())
    }

    fn advance(&mut self, now: Instant, board: &mut Board) {
        while let Some(&(due, instance)) = self.by_due.first().filter(|(due, _)| *due <= now) {
            let (periods, next) = due.periods_until(now, self.period);
            board.record(Event::DeadlineMissed { count: Count::more(periods), instance });
            self.set(instance, Some(next)).expect("the instance is registered");
        }
    }
}

impl Duties {
    pub(super) fn new(qos: &Qos, team: Option<Arc<Team>>, now: Instant) -> Option<Box<Self>> {
        let instances = (qos.deadline != Duration::MAX || qos.limits.max_instances.is_some()).then(|| Instances {
            limit: qos.limits.resolve(qos.history).instances,
            period: qos.deadline,
            due: BTreeMap::new(),
            by_due: BTreeSet::new(),
        });
        let lease = Some(Lease::new(qos, now)).filter(|lease| lease.is_finite() && lease.kind != Liveliness::Automatic);
        let stamper = team.filter(|_| group::needs_sequencing(qos.presentation)).map(Stamper::new);
        let has_any = instances.is_some() || lease.is_some() || stamper.is_some() || qos.lifespan != Duration::MAX;
        has_any.then(|| Box::new(Self { instances, lease, lifespan: qos.lifespan, expiry: Instant::NEVER, stamper }))
    }

    pub(super) fn deadline(&self) -> Instant {
        let instance = self.instances.as_ref().and_then(|instances| instances.by_due.first());
        let lease = self.lease.as_ref().map_or(Instant::NEVER, Lease::ends);
        instance.map_or(Instant::NEVER, |&(due, _)| due).min(lease).min(self.expiry)
    }

    /// Notes the change that is about to get the number `sequence`, and stamps it.
    #[inline(never)]
    pub(super) fn before_write(&mut self, entry: &mut Entry, sequence: SequenceNumber, now: Now) -> Result<()> {
        if !entry.change.is_marker() {
            if let Some(instances) = &mut self.instances {
                let due = match entry.change.kind {
                    ChangeKind::Alive => Some(now.steady + instances.period),
                    ChangeKind::Disposed => Some(Instant::NEVER),
                    ChangeKind::Unregistered | ChangeKind::DisposedAndUnregistered => None,
                };
                instances.set(entry.instance, due)?;
            }
            self.lease.iter_mut().for_each(|lease| _ = lease.renew(now.steady));
        }
        self.expiry = self.expiry.min(now.steady + self.lifespan);
        self.stamper.iter_mut().for_each(|stamper| stamper.stamp(&mut entry.change, sequence));
        Ok(())
    }

    pub(super) fn advance(&mut self, now: Now, rtps: &mut writer::Writer, board: &mut Board) {
        self.instances.iter_mut().for_each(|instances| instances.advance(now.steady, board));
        if self.lease.as_mut().is_some_and(|lease| lease.lapse(now.steady)) {
            board.record(Event::LivelinessLost { count: Count::more(1) });
        }
        if now.steady >= self.expiry {
            let remaining =
                |entry: &Entry| self.lifespan.saturating_sub(now.wall - entry.change.source_time.unwrap_or(now.wall));
            rtps.drop_oldest_while(|entry| remaining(entry).is_zero());
            self.expiry = rtps.history().next_from(0).map_or(Instant::NEVER, |oldest| now.steady + remaining(oldest));
        }
    }
}

impl WriterCore {
    /// Has the alarm ring in time for the duties.
    pub(super) fn arm(&self, state: &mut State) {
        if let Some(duties) = &state.duties {
            state.alarm.ring_by(duties.deadline(), &*self.shared.port);
        }
    }

    /// Says whether there is a lease to renew.
    fn renew(&self, state: &mut State, now: Instant) -> bool {
        let renewed = state.duties.as_mut().and_then(|duties| duties.lease.as_mut()).map(|lease| lease.renew(now));
        self.arm(state);
        renewed.is_some()
    }

    /// Counts the instance against the limit and starts its deadline, as a write would.
    pub(in crate::dds) fn register(&self, key: KeyHash) -> Result<()> {
        let (state, now) = (&mut *self.state.lock(), self.shared.runtime.now());
        if state.closed {
            return Err(Error::Shutdown);
        }
        if let Some(instances) = state.duties.as_mut().and_then(|duties| duties.instances.as_mut())
            && !instances.due.contains_key(&key)
        {
            instances.set(key, Some(now + instances.period))?;
            self.arm(state);
        }
        Ok(())
    }

    pub(crate) fn assert_liveliness(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::Shutdown);
        }
        if self.renew(&mut state, self.shared.runtime.now()) {
            state.rtps.assert_liveliness(&*self.shared);
            state.local.iter().for_each(|reader| reader.core.renew_local(self.guid()));
        }
        drop(state);
        self.shared.lifeline.assert_manually(&*self.shared.port);
        hooks::run_deferred();
        Ok(())
    }

    /// The participant has asserted its liveliness.
    pub(in crate::dds) fn renew_by_participant(&self, now: Instant) {
        if self.info.qos.liveliness == Liveliness::ManualByParticipant {
            self.renew(&mut self.state.lock(), now);
        }
    }

    /// Has the writers open the set that `number` names, with no write on any of them in between.
    pub(in crate::dds) fn open_set(writers: &[Arc<Self>], number: impl FnOnce() -> SequenceNumber) -> SequenceNumber {
        let mut states: Vec<_> = writers.iter().map(|writer| writer.state.lock()).collect();
        let set = number();
        states.iter_mut().filter_map(|state| state.stamper()).for_each(|stamper| stamper.open(set));
        set
    }

    /// Sends markers at once. Says whether there was room, which only a progress marker needs.
    pub(in crate::dds) fn write_markers(&self, markers: &[Marker]) -> bool {
        let state = &mut *self.state.lock();
        for &marker in markers {
            if let Some(entry) = state.stamper().and_then(|stamper| stamper.marker(self.guid(), marker)) {
                if marker == Marker::Progress && !state.rtps.history().has_room(&entry.instance) {
                    return false;
                }
                self.write_now(state, &mut { entry }).expect("no limit applies to a marker");
            }
            state.stamper().filter(|_| marker == Marker::EndOfSet).into_iter().for_each(Stamper::close);
        }
        state.rtps.release_batch();
        self.transmit(state, self.shared.runtime.now());
        true
    }
}

impl State {
    pub(super) fn stamper(&mut self) -> Option<&mut Stamper> {
        self.duties.as_mut()?.stamper.as_mut()
    }
}
