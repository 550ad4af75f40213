//! Holds back what the readers of one subscriber receive, and stores it in their caches all at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::sequencer::{Fate, Sequencer, Stamp};
use super::spans_writers;
use crate::cdr::KeyHash;
use crate::dds::environment::Shared;
use crate::dds::reader_core::ReaderCore;
use crate::dds::{EndpointInfo, VendorId};
use crate::qos::{History, Limits, Presentation};
use crate::rtps::{Change, Guid};
use crate::sync::Mutex;
use crate::time::Timestamp;

/// A change on its way to a cache.
pub(in crate::dds) struct Arrival {
    pub key: KeyHash,
    pub change: Change,
    /// False for a marker, and for a sample that the reader's filter has turned down.
    pub wanted: bool,
}

/// Something from a writer that a reader with a filter or a stage deals with after it has let go of its lock.
pub(in crate::dds) enum Step {
    Change(Arrival),
    /// The writer's lease has run out.
    Silent,
    Left,
}

struct Item {
    reader: Guid,
    writer: Arc<EndpointInfo>,
    step: Step,
}

impl Step {
    pub(in crate::dds) fn bytes(&self) -> usize {
        if let Self::Change(arrival) = self { arrival.change.payload.size() } else { 0 }
    }
}

struct Member {
    core: Weak<ReaderCore>,
    /// What is held for it, and how much may be.
    samples: usize,
    bytes: usize,
    limits: Limits,
}

impl Member {
    fn is_overfull(&self) -> bool {
        self.samples > self.limits.samples || self.samples > 1 && self.bytes > self.limits.bytes
    }
}

#[derive(Default)]
struct State {
    readers: BTreeMap<Guid, Member>,
    /// By publisher at group scope, and otherwise by writer.
    sequencers: BTreeMap<Guid, Sequencer<Item>>,
    accesses: usize,
    /// Reception times rise strictly, so that they give the order of samples across readers.
    last_reception: Timestamp,
}

/// Its lock comes after a writer's and before a reader's.
pub(in crate::dds) struct Stage {
    presentation: Presentation,
    shared: Arc<Shared>,
    state: Mutex<State>,
}

impl Stage {
    pub(in crate::dds) fn new(presentation: Presentation, shared: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { presentation, shared, state: Mutex::default() })
    }

    pub(in crate::dds) fn add_reader(&self, reader: &Arc<ReaderCore>) {
        let limits = reader.info().qos.limits.resolve(History::KeepAll);
        self.state
            .lock()
            .readers
            .insert(reader.guid(), Member { core: Arc::downgrade(reader), samples: 0, bytes: 0, limits });
    }

    pub(in crate::dds) fn remove_reader(&self, reader: Guid) {
        let state = &mut *self.state.lock();
        state.readers.remove(&reader);
        state.sequencers.values_mut().for_each(|sequencer| sequencer.remove_reader(reader));
        self.release(state);
    }

    pub(super) fn readers(&self) -> Vec<Arc<ReaderCore>> {
        self.state.lock().readers.values().filter_map(|member| member.core.upgrade()).collect()
    }

    /// From now on nothing of the writer's publisher goes on before this writer has been heard.
    pub(in crate::dds) fn join(&self, reader: Guid, writer: &EndpointInfo) {
        self.sequencer(&mut self.state.lock(), writer).join((reader, writer.guid));
    }

    /// Takes in a reader's steps and stores what they complete.
    pub(in crate::dds) fn feed(&self, reader: Guid, steps: impl Iterator<Item = (Arc<EndpointInfo>, Step)>) {
        let state = &mut *self.state.lock();
        for (writer, step) in steps {
            let Some(member) = state.readers.get_mut(&reader) else { break };
            let (pair, has_left) = ((reader, writer.guid), matches!(step, Step::Left));
            let (stamp, wanted) = match &step {
                Step::Change(arrival) => (Some(self.stamp(&arrival.change)), arrival.wanted),
                _ => (None, true),
            };
            if wanted {
                (member.samples, member.bytes) = (member.samples + 1, member.bytes + step.bytes());
            }
            let (sequencer, source) = (self.sequencer(state, &writer), self.source_of(&writer));
            let item = Item { reader, writer, step };
            match stamp {
                Some(stamp) => sequencer.push(pair, stamp, wanted.then_some(item)),
                None => sequencer.append(pair, item),
            }
            if has_left {
                sequencer.leave(pair, self.shared.roster.digest(source));
            }
        }
        self.release(state);
    }

    /// Whether to feed it now. If not, the reader's inbox fills and pushes back, until it is pumped again.
    pub(in crate::dds) fn is_open_to(&self, reader: Guid) -> bool {
        let state = &mut *self.state.lock();
        self.release(state);
        state.accesses == 0 && !state.readers.get(&reader).is_some_and(Member::is_overfull)
    }

    pub(super) fn begin_access(&self) {
        self.state.lock().accesses += 1;
    }

    pub(super) fn end_access(&self) {
        self.state.lock().accesses -= 1;
        self.readers().iter().for_each(|reader| reader.pump());
    }

    fn source_of(&self, writer: &EndpointInfo) -> Guid {
        writer.group.filter(|_| spans_writers(self.presentation)).unwrap_or(writer.guid)
    }

    fn sequencer<'a>(&self, state: &'a mut State, writer: &EndpointInfo) -> &'a mut Sequencer<Item> {
        let source = self.source_of(writer);
        // Other vendors tell of a group's progress in their heartbeats, which we do not read.
        let expects_markers = source != writer.guid && writer.vendor == VendorId::UNKNOWN;
        state.sequencers.entry(source).or_insert_with(|| Sequencer::new(expects_markers))
    }

    fn stamp(&self, change: &Change) -> Stamp {
        let coherence = change.extras.as_ref().map(|extras| extras.coherence).unwrap_or_default();
        let (position, set) = if spans_writers(self.presentation) {
            (coherence.group_sequence.unwrap_or(0), coherence.group_set)
        } else {
            (change.sequence, coherence.set)
        };
        Stamp {
            sequence: change.sequence,
            position,
            set: set.filter(|&set| self.presentation.coherent && (1..=position).contains(&set)),
            starts_part: coherence.set == Some(change.sequence),
            is_marker: change.is_marker(),
            digest: coherence.group_digest,
        }
    }

    fn release(&self, state: &mut State) {
        if state.accesses > 0 {
            return;
        }
        let mut released = Vec::new();
        loop {
            for (&source, sequencer) in &mut state.sequencers {
                sequencer.release(self.shared.roster.digest(source), &mut |item, fate| released.push((item, fate)));
            }
            self.commit(state, &mut released);
            // An overfull reader waits for the others. It cannot wait for itself.
            let overfull = || state.readers.iter().filter(|(_, member)| member.is_overfull()).map(|(&guid, _)| guid);
            let stuck = state.sequencers.iter_mut().find(|(source, sequencer)| {
                overfull().any(|reader| sequencer.awaits(reader, self.shared.roster.digest(**source)))
            });
            let Some((_, sequencer)) = stuck else { break };
            sequencer.give_up_first(&mut |item, fate| released.push((item, fate)));
        }
        state.sequencers.retain(|_, sequencer| !sequencer.is_finished());
    }

    /// Each reader gets its share under one lock, so no take sees half of a set.
    fn commit(&self, state: &mut State, released: &mut Vec<(Item, Fate)>) {
        let mut shares = BTreeMap::<Guid, (Vec<_>, u64)>::new();
        let now = self.shared.now();
        for (Item { reader, writer, step }, fate) in released.drain(..) {
            let Some(member) = state.readers.get_mut(&reader) else { continue };
            let was_overfull = member.is_overfull();
            (member.samples, member.bytes) = (member.samples - 1, member.bytes - step.bytes());
            if was_overfull && !member.is_overfull() {
                member.core.upgrade().iter().for_each(|reader| reader.defer_pump());
            }
            state.last_reception = now.wall.max(state.last_reception + Duration::from_nanos(1));
            let (steps, lost) = shares.entry(reader).or_default();
            match fate {
                Fate::Deliver => steps.push((writer, step, state.last_reception)),
                Fate::Broken => *lost += 1,
            }
        }
        for (reader, (steps, lost)) in shares {
            if let Some(reader) = state.readers[&reader].core.upgrade() {
                reader.commit(steps.into_iter(), lost, now);
            }
        }
    }
}
