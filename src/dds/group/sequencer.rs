//! Puts the changes of one publisher, or of one writer, in order, and tells whole coherent sets from broken ones.
//!
//! Each writer's changes come in order. So once every writer has been heard from at or past a position, nothing
//! earlier is still to come; and a set is whole unless some writer's sequence numbers have a hole where it lies.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::rtps::{GroupDigest, Guid, SequenceNumber};

/// Past this many, new holes widen the last one. That can only give up a whole set, never pass a broken one.
const MAX_HOLES: usize = 64;

/// A change's place among all that the sequencer orders. A set is named by the position at which it starts.
pub(super) type Position = SequenceNumber;

/// A reader, and a writer that it has matched.
pub(super) type Pair = (Guid, Guid);

/// What a change says about its place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    pub sequence: SequenceNumber,
    pub position: Position,
    pub set: Option<Position>,
    /// Whether its writer has no earlier change in that set.
    pub starts_part: bool,
    /// A marker ends its writer's part of a set.
    pub is_marker: bool,
    pub digest: Option<GroupDigest>,
}

#[derive(Default)]
struct Member {
    sequence: SequenceNumber,
    progress: Position,
    open: Option<Position>,
}

impl Member {
    /// The first position at which it may still add something.
    fn unsettled(&self) -> Position {
        self.open.unwrap_or(self.progress.saturating_add(1))
    }
}

/// Why held items are let go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Deliver,
    /// Part of their set is missing.
    Broken,
}

/// Items sort by their set's position or else their own, then by their own, then by arrival.
type Place = (Position, Position, u64);

pub(super) struct Sequencer<T> {
    /// Whether the writers send markers that tell of their progress and their number, as ours do in a group.
    expects_markers: bool,
    members: BTreeMap<Pair, Member>,
    /// Each with whether it is in a set.
    held: BTreeMap<Place, (bool, T)>,
    arrivals: u64,
    holes: Vec<RangeInclusive<Position>>,
    newest_digest: Option<(Position, GroupDigest)>,
}

impl<T> Sequencer<T> {
    pub(super) fn new(expects_markers: bool) -> Self {
        let (members, held, arrivals, holes, newest_digest) = Default::default();
        Self { expects_markers, members, held, arrivals, holes, newest_digest }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.members.is_empty() && self.held.is_empty()
    }

    pub(super) fn join(&mut self, pair: Pair) {
        self.members.entry(pair).or_default();
    }

    /// `writers` stands for the publisher's writers that remain. If it has not confirmed that, this one was lost.
    pub(super) fn leave(&mut self, pair: Pair, writers: Option<GroupDigest>) {
        let Some(member) = self.members.remove(&pair) else { return };
        let reached = self.held.last_key_value().map_or(0, |(&(position, ..), _)| position);
        if member.open.is_some() || writers.is_none() || !self.agrees_with(writers) {
            self.add_hole(member.unsettled()..=reached);
        }
    }

    pub(super) fn remove_reader(&mut self, reader: Guid) {
        self.members.retain(|&(known, _), _| known != reader);
    }

    /// Takes in a change. It has no item if it is a marker or has been filtered out.
    pub(super) fn push(&mut self, pair: Pair, stamp: Stamp, item: Option<T>) {
        let member = self.members.entry(pair).or_default();
        let hole = (stamp.sequence - 1 != member.sequence)
            .then(|| member.unsettled()..=stamp.set.map_or(stamp.position, |set| set - i64::from(stamp.starts_part)));
        let progress = member.progress.max(stamp.position);
        *member = Member { sequence: stamp.sequence, progress, open: stamp.set.filter(|_| !stamp.is_marker) };
        hole.into_iter().for_each(|hole| self.add_hole(hole));
        self.newest_digest = self.newest_digest.max(stamp.digest.map(|digest| (stamp.position, digest)));
        if let Some(item) = item {
            self.hold(stamp.set, progress, item);
        }
    }

    /// Adds an item that is to follow all that has come through `pair`.
    pub(super) fn append(&mut self, pair: Pair, item: T) {
        self.hold(None, self.members.get(&pair).map_or(0, |member| member.progress), item);
    }

    /// Lets go of all that is settled. `writers` stands for the publisher's writers that discovery knows.
    pub(super) fn release(&mut self, writers: Option<GroupDigest>, out: &mut impl FnMut(T, Fate)) {
        if self.awaits_discovery(writers) {
            return;
        }
        let unsettled = self.members.values().map(Member::unsettled).min();
        while let Some((&(position, ..), &(in_set, _))) = self.held.first_key_value()
            && (unsettled.is_none_or(|unsettled| position < unsettled) || !in_set && !self.expects_markers)
        {
            self.release_first(out);
        }
        let first_held = self.held.first_key_value().map(|(&(position, ..), _)| position);
        let floor = first_held.into_iter().chain(unsettled).min();
        self.holes.retain(|hole| floor.is_some_and(|floor| *hole.end() >= floor));
    }

    /// Whether what is held may be waiting for more to come through `reader`.
    pub(super) fn awaits(&self, reader: Guid, writers: Option<GroupDigest>) -> bool {
        let Some((&(first, ..), _)) = self.held.first_key_value() else { return false };
        let is_behind = |member: &Member| member.unsettled() <= first || self.awaits_discovery(writers);
        self.members.iter().any(|(&(known, _), member)| known == reader && is_behind(member))
    }

    /// A writer that is yet to be discovered could have a part in anything.
    fn awaits_discovery(&self, writers: Option<GroupDigest>) -> bool {
        self.expects_markers && !self.members.is_empty() && !self.agrees_with(writers)
    }

    /// Stops waiting for what precedes the first item, to make room.
    pub(super) fn give_up_first(&mut self, out: &mut impl FnMut(T, Fate)) {
        let Some((&(first, ..), &(in_set, _))) = self.held.first_key_value() else { return };
        if in_set {
            self.add_hole(first..=first);
        }
        while self.held.first_key_value().is_some_and(|(&(position, ..), _)| position == first) {
            self.release_first(out);
        }
    }

    fn release_first(&mut self, out: &mut impl FnMut(T, Fate)) {
        let Some(((position, ..), (in_set, item))) = self.held.pop_first() else { return };
        let broken = in_set && self.holes.iter().any(|hole| hole.contains(&position));
        out(item, if broken { Fate::Broken } else { Fate::Deliver });
    }

    fn hold(&mut self, set: Option<Position>, position: Position, item: T) {
        self.arrivals += 1;
        self.held.insert((set.unwrap_or(position), position, self.arrivals), (set.is_some(), item));
    }

    fn agrees_with(&self, writers: Option<GroupDigest>) -> bool {
        self.newest_digest.map(|(_, digest)| digest) == writers
    }

    fn add_hole(&mut self, hole: RangeInclusive<Position>) {
        if hole.is_empty() {
            return;
        }
        let is_full = self.holes.len() >= MAX_HOLES;
        let last = self.holes.pop_if(|_| is_full).unwrap_or(hole.clone());
        self.holes.push(*last.start().min(hole.start())..=*last.end().max(hole.end()));
    }
}
