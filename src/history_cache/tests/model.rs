//! The cache against a plain list of samples that is searched afresh at every step.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use InstanceState::{Alive, Disposed, NoWriters};

#[derive(Clone, Debug)]
enum Step {
    Change { writer: u8, key: u32, kind: ChangeKind },
    Lose(u8),
    TakeNext,
    Select { access: Access, masks: Masks, scope: Scope, max: usize, only_even: bool },
}

/// The states that are asked for. An empty list means all.
#[derive(Clone, Debug, Default)]
struct Masks(Vec<SampleState>, Vec<ViewState>, Vec<InstanceState>);

impl Masks {
    fn states(&self) -> States {
        let states = self.0.iter().fold(States::ANY, |states, &state| states | state);
        let states = self.1.iter().fold(states, |states, &state| states | state);
        self.2.iter().fold(states, |states, &state| states | state)
    }

    fn admit(&self, info: &SampleInfo) -> bool {
        (self.0.is_empty() || self.0.contains(&info.sample_state))
            && (self.1.is_empty() || self.1.contains(&info.view_state))
            && (self.2.is_empty() || self.2.contains(&info.instance_state))
    }
}

struct ModelInstance {
    state: InstanceState,
    view: ViewState,
    generations: (u32, u32),
    writers: BTreeSet<u8>,
}

struct Model {
    qos: Qos,
    samples: Vec<SampleInfo>,
    instances: BTreeMap<KeyHash, ModelInstance>,
}

fn generation(info: &SampleInfo) -> u32 {
    info.disposed_generation_count + info.no_writers_generation_count
}

impl Model {
    fn change(&mut self, from: u8, key: KeyHash, kind: ChangeKind, sequence: i64) -> Insertion {
        let limits = self.qos.limits.resolve(self.qos.history);
        let known = self.instances.contains_key(&key);
        if !known && kind == ChangeKind::Unregistered {
            return Insertion::Dropped(Dropped::NoNews);
        }
        if !known && self.instances.len() >= limits.instances {
            let may_end = self.samples.iter().any(|it| self.instances[&it.instance].state != Alive);
            return if may_end {
                Insertion::Full(Limit::Instances)
            } else {
                Insertion::Dropped(Dropped::InstanceLimit)
            };
        }
        let outranked = self.qos.ownership == Ownership::Exclusive
            && self.instances.get(&key).is_some_and(|it| it.writers.last() > Some(&from));
        let victim = self.victim(key);
        if kind == ChangeKind::Alive && !outranked && victim.is_none() {
            let valid = || self.samples.iter().filter(|it| it.valid_data);
            if valid().filter(|it| it.instance == key).count() >= limits.samples_per_instance {
                return Insertion::Full(Limit::SamplesPerInstance);
            } else if valid().count() >= limits.samples {
                return Insertion::Full(Limit::Samples);
            }
        }
        let fresh = ModelInstance { state: Alive, view: ViewState::New, generations: (0, 0), writers: BTreeSet::new() };
        let instance = self.instances.entry(key).or_insert(fresh);
        instance.writers.insert(from);
        let mut outcome = Insertion::Dropped(Dropped::NoNews);
        if kind != ChangeKind::Unregistered && outranked {
            outcome = Insertion::Dropped(Dropped::NotOwner);
        } else if kind == ChangeKind::Alive {
            if instance.state != Alive {
                instance.view = ViewState::New;
                *(if instance.state == Disposed {
                    &mut instance.generations.0
                } else {
                    &mut instance.generations.1
                }) += 1;
            }
            let evicted = victim.map(|position| self.samples.remove(position).sample_state);
            self.push(from, key, Alive, sequence);
            outcome = if evicted == Some(SampleState::NotRead) { Insertion::EvictedUnread } else { Insertion::Stored };
        } else if kind != ChangeKind::Unregistered && instance.state != Disposed {
            self.push(from, key, Disposed, sequence);
            outcome = Insertion::Stored;
        }
        if matches!(kind, ChangeKind::Unregistered | ChangeKind::DisposedAndUnregistered) {
            let instance = self.instances.get_mut(&key).unwrap();
            instance.writers.remove(&from);
            if instance.writers.is_empty() && instance.state == Alive {
                self.push(from, key, NoWriters, sequence);
                outcome = Insertion::Stored;
            }
        }
        outcome
    }

    fn victim(&self, key: KeyHash) -> Option<usize> {
        let is_data = |it: &SampleInfo| it.instance == key && it.valid_data;
        let depth = self.samples.iter().filter(|it| is_data(it)).count();
        self.samples.iter().position(is_data).filter(|_| self.qos.history == History::KeepLast(depth))
    }

    fn push(&mut self, from: u8, key: KeyHash, state: InstanceState, sequence: i64) {
        let instance = self.instances.get_mut(&key).unwrap();
        instance.state = state;
        self.samples.retain(|it| it.valid_data || it.instance != key);
        self.samples.push(SampleInfo {
            sample_state: SampleState::NotRead,
            view_state: instance.view,
            instance_state: state,
            valid_data: state == Alive,
            instance: key,
            writer: writer(from).guid,
            sequence,
            source_time: at(0).wall,
            reception_time: at(0).wall,
            related: None,
            disposed_generation_count: instance.generations.0,
            no_writers_generation_count: instance.generations.1,
            sample_rank: 0,
            generation_rank: 0,
            absolute_generation_rank: 0,
        });
    }

    /// Brings what the samples say about their instances up to date, and forgets finished instances.
    fn refresh(&mut self) {
        for sample in &mut self.samples {
            let instance = &self.instances[&sample.instance];
            (sample.view_state, sample.instance_state) = (instance.view, instance.state);
            sample.absolute_generation_rank = instance.generations.0 + instance.generations.1 - generation(sample);
        }
        self.instances.retain(|key, it| !it.writers.is_empty() || self.samples.iter().any(|it| it.instance == *key));
    }

    fn select(&mut self, access: Access, masks: &Masks, scope: Scope, max: usize, only_even: bool) -> Vec<SampleInfo> {
        let mut chosen = self.samples.clone();
        chosen.retain(|it| masks.admit(it) && (!only_even || it.valid_data && it.sequence % 2 == 0));
        let ordered = self.qos.presentation.ordered;
        let restricted = masks.1.len() == 1 || matches!(masks.2.len(), 1 | 2);
        match scope {
            Scope::All if restricted && !ordered && !only_even => chosen.sort_by_key(|it| it.instance),
            Scope::All => {}
            Scope::Instance(key) => chosen.retain(|it| it.instance == key),
            Scope::InstanceAfter(after) => {
                let next = chosen.iter().map(|it| it.instance).filter(|&key| Some(key) > after).min();
                chosen.retain(|it| Some(it.instance) == next);
            }
        }
        chosen.truncate(max);
        let unranked = chosen.clone();
        for (position, sample) in chosen.iter_mut().enumerate() {
            let stored = self.samples.iter().position(|it| it == sample).unwrap();
            match access {
                Access::Read => self.samples[stored].sample_state = SampleState::Read,
                Access::Take => drop(self.samples.remove(stored)),
            }
            let rest: Vec<_> = unranked[position..].iter().filter(|it| it.instance == sample.instance).collect();
            sample.sample_rank = rest.len() as u32 - 1;
            sample.generation_rank = generation(rest[rest.len() - 1]) - generation(sample);
            if sample.absolute_generation_rank == 0 {
                self.instances.get_mut(&sample.instance).unwrap().view = ViewState::NotNew;
            }
        }
        if !ordered {
            chosen.sort_by_key(|sample| unranked.iter().position(|it| it.instance == sample.instance));
        }
        chosen
    }
}

fn any_qos() -> impl Strategy<Value = Qos> {
    let limit = || prop::option::of(3..6usize);
    (0..4usize, limit(), limit(), limit(), any::<[bool; 2]>()).prop_map(|(depth, all, each, instances, flags)| {
        let mut qos = if depth == 0 { Qos::reliable().keep_all() } else { Qos::reliable().keep_last(depth) };
        qos.limits.max_samples = all.map(|limit| 2 * limit);
        qos.limits.max_samples_per_instance = each;
        qos.limits.max_instances = instances;
        let qos = if flags[0] { qos.exclusive(0) } else { qos };
        if flags[1] { qos.ordered(AccessScope::Topic) } else { qos }
    })
}

/// Few writers and keys make the long runs from one source that wait in the tail.
fn any_steps() -> impl Strategy<Value = Vec<Step>> {
    (1..=3u8, prop::sample::select(&[1, 2, 5][..]))
        .prop_flat_map(|(writers, keys)| prop::collection::vec(any_step(writers, keys), 1..120))
}

fn any_step(writers: u8, keys: u32) -> impl Strategy<Value = Step> {
    use ChangeKind as Kind;
    use prop::sample::{select, subsequence};
    let kind = prop_oneof![3 => Just(Kind::Alive), 1 => select(&[Kind::Disposed, Kind::Unregistered, Kind::DisposedAndUnregistered][..])];
    let masks = (
        subsequence(&[SampleState::NotRead, SampleState::Read][..], 0..=2),
        subsequence(&[ViewState::New, ViewState::NotNew][..], 0..=2),
        subsequence(&[Alive, Disposed, NoWriters][..], 0..=3),
    );
    let any_key = || (0..keys).prop_map(key);
    let scope = prop_oneof![
        2 => Just(Scope::All),
        1 => any_key().prop_map(Scope::Instance),
        1 => prop::option::of(any_key()).prop_map(Scope::InstanceAfter),
    ];
    let access = select(&[Access::Read, Access::Take][..]);
    let selection = (access, masks, scope, select(&[1, 3, usize::MAX][..]), prop::bool::weighted(0.2));
    prop_oneof![
        12 => (1..=writers, 0..keys, kind).prop_map(|(writer, key, kind)| Step::Change { writer, key, kind }),
        1 => (1..=writers).prop_map(Step::Lose),
        3 => Just(Step::TakeNext),
        6 => selection.prop_map(|(access, (a, b, c), scope, max, only_even)| {
            Step::Select { access, masks: Masks(a, b, c), scope, max, only_even }
        }),
    ]
}

fn even_samples(cache: &mut HistoryCache) -> VecDeque<Ticket> {
    let stored = cache.stored_after(0).into_iter();
    stored
        .filter(|(_, bytes, kind)| *kind == crate::cdr::PayloadKind::Sample && bytes[0] % 2 == 0)
        .map(|it| it.0)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::with_cases(900) })]

    #[test]
    fn the_cache_agrees_with_a_simple_model(qos in any_qos(), steps in any_steps()) {
        let mut cache = HistoryCache::new(&qos, true);
        let mut model = Model { qos, samples: Vec::new(), instances: BTreeMap::new() };
        for (sequence, step) in (1..).zip(steps) {
            match step {
                Step::Change { writer: from, key: number, kind } => {
                    let key = key(number);
                    let evicts = model.victim(key).is_some_and(|it| model.samples[it].sample_state == SampleState::NotRead);
                    prop_assert_eq!(cache.would_evict(key), evicts);
                    // An instance's key comes from its first change: calling that a key tells notices from data.
                    let mut change = Change { key_only: true, ..change(kind, sequence) };
                    prop_assert_eq!(cache.insert(&writer(from), key, &mut change, at(0)), model.change(from, key, kind, sequence));
                }
                Step::Lose(lost) => {
                    cache.lose_writer(writer(lost).guid, at(0));
                    for key in model.instances.keys().copied().collect::<Vec<_>>() {
                        model.change(lost, key, ChangeKind::Unregistered, 0);
                    }
                }
                Step::TakeNext => {
                    let expected = model.select(Access::Take, &Masks::default(), Scope::All, 1, false).pop();
                    prop_assert_eq!(cache.peek(), expected);
                    prop_assert_eq!(cache.take_next().map(|sample| sample.info), expected);
                }
                Step::Select { access, masks, scope, max, only_even } => {
                    prop_assert_eq!(cache.holds(masks.states()), model.samples.iter().any(|it| masks.admit(it)));
                    let tickets = only_even.then(|| even_samples(&mut cache));
                    let selector = Selector { states: masks.states(), scope, among: tickets.as_ref(), max };
                    let mut got = Vec::new();
                    cache.select(access, selector, |sample| {
                        assert!(!sample.info.valid_data || *sample.payload == sample.info.sequence.to_le_bytes());
                        got.push(sample.info);
                    });
                    prop_assert_eq!(got, model.select(access, &masks, scope, max, only_even));
                }
            }
            model.refresh();
            prop_assert_eq!((cache.len(), cache.by_key.len()), (model.samples.len(), model.instances.len()));
        }
    }
}
