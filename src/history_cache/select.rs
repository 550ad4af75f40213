//! Reading and taking (DDS 1.4, 2.2.2.5.3.8).

use std::collections::VecDeque;
use std::mem;
use std::ops::Bound::{Excluded, Included};

use super::arena::Id;
use super::instance::{Instance, Tally};
use super::queue::Sample;
use super::state::{self, Combinations, Generations, combination};
use super::tail::Waiting;
use super::{HistoryCache, SampleInfo, SampleState, States, ViewState};
use crate::cdr::{KeyHash, PayloadKind};
use crate::payload::Payload;
use crate::rtps::Guid;
use crate::time::Timestamp;

/// Scratch space for more samples than this is freed after use.
const KEPT_SCRATCH: usize = 4096;

/// A sample on its way out. The bytes stay valid whatever happens to the cache.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CachedSample {
    pub payload: Payload,
    /// In a notice the payload may be either kind, and only its key counts.
    pub kind: PayloadKind,
    pub info: SampleInfo,
}

/// The same with no info but its writer. In this order the fields are aligned, so moving them stalls no load.
#[repr(C)]
pub(crate) struct BareSample {
    pub writer: Guid,
    pub payload: Payload,
    pub kind: PayloadKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Take,
}

/// Names a stored sample while the cache is unlocked, so that a query can judge it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    id: Id,
    pub arrival: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Scope {
    #[default]
    All,
    Instance(KeyHash),
    /// The first instance, in the order of keys, that follows this one and has a sample to give.
    InstanceAfter(Option<KeyHash>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Selector<'a> {
    pub states: States,
    pub scope: Scope,
    /// The samples that a query has passed, oldest first.
    pub among: Option<&'a VecDeque<Ticket>>,
    pub max: usize,
}

impl Selector<'_> {
    pub(crate) const ALL: Self = Self { states: States::ANY, scope: Scope::All, among: None, max: usize::MAX };
}

impl HistoryCache {
    /// Takes the oldest sample.
    #[inline]
    pub(crate) fn take_next(&mut self) -> Option<CachedSample> {
        if self.queue.len == 0 { self.take_from_tail(0) } else { self.take_linked() }
    }

    /// The same for a caller that wants no info but the writer.
    #[inline(always)]
    pub(crate) fn take_bare(&mut self) -> Option<BareSample> {
        if self.queue.len == 0 {
            let Waiting { payload, writer, .. } = self.pop_tail()?;
            return Some(BareSample { payload, writer, kind: PayloadKind::Sample });
        }
        self.take_linked().map(|CachedSample { payload, kind, info }| BareSample { payload, writer: info.writer, kind })
    }

    #[inline(never)]
    fn take_linked(&mut self) -> Option<CachedSample> {
        let id = self.queue.oldest.get()?;
        let generation = self.samples[id].generations.total();
        Some(self.hand_out(id, Access::Take, 0, generation))
    }

    /// The oldest sample, left as it is.
    pub(crate) fn peek(&self) -> Option<SampleInfo> {
        let Some(id) = self.queue.oldest.get() else { return self.peek_at_tail() };
        let sample = &self.samples[id];
        Some(describe_linked(id, sample, &self.instances[sample.instance], 0, sample.generations.total()))
    }

    /// Reads or takes the selected samples, each instance's oldest first.
    ///
    /// The samples of an instance are consecutive, unless the presentation is ordered across instances. Where `max`
    /// cuts the selection short, the oldest are chosen or, when selecting by view or instance state, the lowest keys.
    pub(crate) fn select(&mut self, access: Access, selector: Selector<'_>, mut out: impl FnMut(CachedSample)) {
        if !self.holds(selector.states) {
            return;
        }
        let takes_oldest = access == Access::Take && matches!((selector.scope, selector.among), (Scope::All, None));
        if takes_oldest && self.queue.len == 0 && self.by_key.len() == 1 {
            let ranks = (0..self.tail.len().min(selector.max) as u32).rev();
            return ranks.filter_map(|rank| self.take_from_tail(rank)).for_each(out);
        }
        self.link_tail();
        let mut picked = mem::take(&mut self.picked);
        self.pick(selector, &mut picked);
        let mut interleaved = false;
        for (position, &id) in (0..).zip(&picked) {
            let sample = &self.samples[id];
            let tally = &mut self.instances[sample.instance].tally;
            let first_position = if tally.remaining == 0 { position } else { tally.first_position };
            interleaved |= first_position + tally.remaining != position;
            *tally =
                Tally { remaining: tally.remaining + 1, first_position, last_generation: sample.generations.total() };
        }
        if interleaved && !self.rules.ordered {
            picked.sort_by_cached_key(|&id| self.instances[self.samples[id].instance].tally.first_position);
        }
        for id in picked.drain(..) {
            let tally = &mut self.instances[self.samples[id].instance].tally;
            tally.remaining -= 1;
            let (rank, last_generation) = (tally.remaining, tally.last_generation);
            out(self.hand_out(id, access, rank, last_generation));
        }
        if picked.capacity() <= KEPT_SCRATCH {
            self.picked = picked;
        }
    }

    /// The samples stored after the `arrival`th, oldest first, for a query to judge.
    pub(crate) fn stored_after(&mut self, arrival: u64) -> Vec<(Ticket, Payload, PayloadKind)> {
        self.link_tail();
        let newer = self.queue.newest_first(&self.samples).take_while(|&id| self.samples[id].arrival > arrival);
        let mut found: Vec<_> = newer
            .map(|id| {
                let sample = &self.samples[id];
                let (payload, kind) = payload_of(id, sample, &self.instances[sample.instance]);
                (Ticket { id, arrival: sample.arrival }, payload, kind)
            })
            .collect();
        found.reverse();
        found
    }

    /// Whether the sample is in `states`; `None` if it never can be again.
    pub(crate) fn is_in(&self, ticket: Ticket, states: States) -> Option<bool> {
        let sample = self.samples.get(ticket.id).filter(|sample| sample.arrival == ticket.arrival)?;
        let read_for_good =
            sample.state == SampleState::Read && states.only_sample_state() == Some(SampleState::NotRead);
        (!read_for_good).then(|| self.combination_of(sample) & states.combinations() != 0)
    }

    fn combination_of(&self, sample: &Sample) -> Combinations {
        let instance = &self.instances[sample.instance];
        combination(sample.state, instance.view, instance.state)
    }

    fn pick(&mut self, selector: Selector<'_>, picked: &mut Vec<Id>) {
        let Selector { states, scope, among, max } = selector;
        let wanted = states.combinations();
        if let Some(tickets) = among {
            return self.pick_among(tickets, selector, picked);
        }
        let instance = match scope {
            Scope::Instance(key) => self.find(key).filter(|&id| self.instances[id].counted_in & wanted != 0),
            Scope::InstanceAfter(key) => self.instance_after(key, wanted),
            Scope::All if states.restricts_instances() && !self.rules.ordered => {
                let mut after = None;
                while picked.len() < max
                    && let Some(id) = self.instance_after(after, wanted)
                {
                    picked.extend(self.instances[id].queue.iter(&self.samples, states).take(max - picked.len()));
                    after = Some(self.instances[id].key);
                }
                return;
            }
            Scope::All => {
                let all_wanted = !states.restricts_instances();
                let is_wanted = |&id: &Id| all_wanted || self.combination_of(&self.samples[id]) & wanted != 0;
                return picked.extend(self.queue.iter(&self.samples, states).filter(is_wanted).take(max));
            }
        };
        if let Some(id) = instance {
            picked.extend(self.instances[id].queue.iter(&self.samples, states).take(max));
        }
    }

    fn pick_among(&self, tickets: &VecDeque<Ticket>, selector: Selector<'_>, picked: &mut Vec<Id>) {
        let candidates = || tickets.iter().filter(|&&it| self.is_in(it, selector.states) == Some(true)).map(|it| it.id);
        let key_of = |id: Id| self.instances[self.samples[id].instance].key;
        let only = match selector.scope {
            Scope::All => return picked.extend(candidates().take(selector.max)),
            Scope::Instance(key) => Some(key),
            Scope::InstanceAfter(after) => candidates().map(key_of).filter(|&key| Some(key) > after).min(),
        };
        picked.extend(candidates().filter(|&id| Some(key_of(id)) == only).take(selector.max));
    }

    fn instance_after(&mut self, after: Option<KeyHash>, wanted: Combinations) -> Option<Id> {
        let index = self.ordered_index.get_or_insert_with(|| {
            let entries = |(id, it): (Id, &Instance)| {
                let key = it.key;
                state::each(it.counted_in).map(move |position| ((position, key), id))
            };
            self.instances.iter().flat_map(entries).collect()
        });
        let first_in = |position| {
            let start = after.map_or(Included((position, KeyHash::default())), |key| Excluded((position, key)));
            index.range((start, Excluded((position + 1, KeyHash::default())))).next()
        };
        state::each(wanted & self.present).filter_map(first_in).min_by_key(|((_, key), _)| *key).map(|(_, &id)| id)
    }

    /// `rank` more samples of the instance follow in this collection, the last of them from `last_generation`.
    #[inline]
    fn hand_out(&mut self, id: Id, access: Access, rank: u32, last_generation: u32) -> CachedSample {
        let sample = &self.samples[id];
        let instance_id = sample.instance;
        let instance = &mut self.instances[instance_id];
        let info = describe_linked(id, sample, instance, rank, last_generation);
        if rank == 0 && info.absolute_generation_rank == 0 {
            instance.view = ViewState::NotNew;
        }
        let (payload, kind) = if access == Access::Take && info.valid_data {
            (self.remove_sample(id).content.payload, PayloadKind::Sample)
        } else {
            let shared = payload_of(id, sample, instance);
            if access == Access::Take {
                self.remove_sample(id);
            } else if info.sample_state == SampleState::NotRead {
                instance.queue.note_read(&self.samples, id);
                self.queue.note_read(&self.samples, id);
                self.samples[id].state = SampleState::Read;
            }
            shared
        };
        if rank == 0 {
            self.settle(instance_id);
        }
        CachedSample { payload, kind, info }
    }
}

fn payload_of(id: Id, sample: &Sample, instance: &Instance) -> (Payload, PayloadKind) {
    if id == instance.notice {
        (Payload::copy_of(&instance.key_payload), instance.key_payload_kind)
    } else {
        (sample.content.payload.clone(), PayloadKind::Sample)
    }
}

/// What `instance` says of an unread sample from `generations`, alone in its collection. The caller adds the rest.
#[inline(always)]
pub(super) fn describe(instance: &Instance, generations: Generations) -> SampleInfo {
    SampleInfo {
        sample_state: SampleState::NotRead,
        view_state: instance.view,
        instance_state: instance.state,
        valid_data: true,
        instance: instance.key,
        writer: Guid::default(),
        sequence: 0,
        source_time: Timestamp::default(),
        reception_time: Timestamp::default(),
        related: None,
        disposed_generation_count: generations.disposed,
        no_writers_generation_count: generations.no_writers,
        sample_rank: 0,
        generation_rank: 0,
        absolute_generation_rank: instance.generations.total().wrapping_sub(generations.total()),
    }
}

#[inline]
fn describe_linked(id: Id, sample: &Sample, instance: &Instance, sample_rank: u32, last_generation: u32) -> SampleInfo {
    let content = &sample.content;
    SampleInfo {
        sample_state: sample.state,
        valid_data: id != instance.notice,
        writer: content.writer,
        sequence: content.sequence,
        source_time: content.source_time,
        reception_time: content.reception_time,
        related: content.extras.as_ref().and_then(|extras| extras.related),
        sample_rank,
        generation_rank: last_generation.wrapping_sub(sample.generations.total()),
        ..describe(instance, sample.generations)
    }
}
