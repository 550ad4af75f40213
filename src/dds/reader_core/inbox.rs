//! The detour of a reader with a filter or a stage, neither of which may run under the reader's lock.

use std::mem;
use std::sync::{Arc, Weak};

use super::ReaderCore;
use super::intake::Intake;
use crate::cdr::{KeyHash, PayloadKind};
use crate::dds::EndpointInfo;
use crate::dds::group::{Arrival, Step};
use crate::dds::hooks::{self, Hook};
use crate::history_cache::{Insertion, Source};
use crate::rtps::reader::Sink;
use crate::rtps::{Change, ChangeKind, Guid, SampleIdentity};
use crate::time::{Now, Timestamp};

/// These are reached only while a filter is slow on another thread, or a subscriber is being accessed.
const MAX_STEPS: usize = 1 << 16;
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Inbox {
    steps: Vec<(Arc<EndpointInfo>, Step)>,
    bytes: usize,
    pump: Hook,
    /// One thread pumps at a time, to keep the order. Others ask it to go round again.
    pumping: bool,
    pump_again: bool,
}

impl Inbox {
    pub(super) fn new(reader: Weak<ReaderCore>) -> Box<Self> {
        let pump = Arc::new(move || reader.upgrade().iter().for_each(|reader| reader.pump()));
        Box::new(Self { steps: Vec::new(), bytes: 0, pump, pumping: false, pump_again: false })
    }

    pub(super) fn is_busy(&self) -> bool {
        self.pumping || !self.steps.is_empty()
    }

    fn push(&mut self, writer: Arc<EndpointInfo>, step: Step) {
        self.bytes += step.bytes();
        self.steps.push((writer, step));
        hooks::defer(Some(&self.pump));
    }
}

impl Intake<'_> {
    #[inline(never)]
    pub(super) fn offer_to_inbox(&mut self, writer: Guid, key: KeyHash, change: &mut Change) -> bool {
        let Some(inbox) = &mut self.store.inbox else { return true };
        let is_data = !change.key_only && change.kind == ChangeKind::Alive;
        let len = change.payload.size();
        if is_data && let Some(limit) = self.store.cache.limit_for(key, len) {
            self.account(Insertion::Full(limit), key, SampleIdentity { guid: writer, sequence: change.sequence });
            return false;
        }
        let fits = inbox.steps.len() < MAX_STEPS
            && inbox.bytes < MAX_BYTES
            && (!is_data || self.store.cache.has_room(inbox.steps.len() + 1, inbox.bytes + len));
        if !fits && !inbox.steps.is_empty() {
            return false;
        }
        let wanted = is_data || change.kind != ChangeKind::Alive;
        let arrival = Arrival { key, change: mem::take(change), wanted };
        inbox.push(self.store.matches[&writer].info.clone(), Step::Change(arrival));
        true
    }

    /// Ends the writer's part in its instances, after what it has sent.
    pub(super) fn lose_writer(&mut self, writer: Arc<EndpointInfo>, why: Step) {
        match &mut self.store.inbox {
            Some(inbox) => inbox.push(writer, why),
            None => self.store.cache.lose_writer(writer.guid, self.now),
        }
    }

    fn commit(&mut self, writer: &EndpointInfo, step: Step, now: Now) {
        let Step::Change(Arrival { key, mut change, wanted }) = step else {
            return self.store.cache.lose_writer(writer.guid, now);
        };
        let ends_filtered_instance = change.kind != ChangeKind::Alive
            && self.reader.filter.is_some()
            && self.store.cache.instance_state(key).is_none();
        let source = Source::new(writer.guid, &writer.qos);
        if !wanted && !change.key_only {
            self.store.cache.register(&source, key);
        } else if wanted && !ends_filtered_instance {
            let outcome = self.store.cache.insert_past_limits(&source, key, &mut change, now);
            self.account(outcome, key, SampleIdentity { guid: writer.guid, sequence: change.sequence });
        }
    }
}

impl ReaderCore {
    /// Has the stage look again at what it holds, once this thread holds no lock.
    pub(in crate::dds) fn defer_pump(&self) {
        if self.stage.is_some() {
            hooks::defer(self.state.lock().store.inbox.as_ref().map(|inbox| &inbox.pump));
        }
    }

    /// Takes what is in the inbox through the filter and the stage. The caller then runs the deferred hooks.
    pub(in crate::dds) fn pump(&self) {
        if self.stage.as_ref().is_some_and(|stage| !stage.is_open_to(self.guid())) {
            return;
        }
        let mut state = self.state.lock();
        let Some(inbox) = &mut state.store.inbox else { return };
        inbox.pump_again = true;
        if mem::replace(&mut inbox.pumping, true) {
            return;
        }
        while let Some(inbox) = &mut state.store.inbox {
            inbox.pumping = mem::take(&mut inbox.pump_again);
            if !inbox.pumping {
                break;
            }
            let steps = mem::take(&mut inbox.steps);
            inbox.bytes = 0;
            drop(state);
            self.pass_on(steps);
            state = self.state.lock();
        }
        state.store.wakers.wake_all();
        self.resume(state);
    }

    fn pass_on(&self, mut steps: Vec<(Arc<EndpointInfo>, Step)>) {
        for (writer, step) in &mut steps {
            if let (Some(filter), Step::Change(Arrival { change, wanted, .. })) = (&self.filter, step)
                && change.kind == ChangeKind::Alive
                && *wanted
            {
                *wanted = self.passes(filter, &change.payload, PayloadKind::Sample).unwrap_or_else(|error| {
                    self.report_undecodable(writer.guid, &error);
                    false
                });
            }
        }
        match &self.stage {
            Some(stage) => stage.feed(self.guid(), steps.into_iter()),
            None => {
                let now = self.shared.now();
                self.commit(steps.into_iter().map(|(writer, step)| (writer, step, now.wall)), 0, now);
            }
        }
    }

    /// Stores `steps` all at once, each with its reception time, and counts `lost` samples of broken sets.
    pub(in crate::dds) fn commit(
        &self,
        steps: impl Iterator<Item = (Arc<EndpointInfo>, Step, Timestamp)>,
        lost: u64,
        now: Now,
    ) {
        self.feed(&mut self.state.lock(), now, |_, intake| {
            steps.for_each(|(writer, step, wall)| intake.commit(&writer, step, Now { wall, ..now }));
            intake.lost(Guid::default(), lost);
        });
    }
}
