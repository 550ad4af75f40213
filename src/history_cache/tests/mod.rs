mod model;

use std::time::Duration;

use super::*;
use crate::payload::Payload;
use crate::qos::{AccessScope, DestinationOrder, History, Ownership};
use crate::rtps::{Change, ChangeKind, Guid};
use crate::time::{Now, Timestamp};

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn at(time: u64) -> Now {
    Now { steady: Instant::ZERO + millis(time), wall: Timestamp::default() + millis(time) }
}

fn key(number: u32) -> KeyHash {
    KeyHash(u128::from(number).to_be_bytes())
}

/// Its number is also its strength.
fn writer(number: u8) -> Source {
    Source { guid: Guid::from_bytes([number; 16]), strength: number.into(), lifespan: Duration::MAX }
}

fn change(kind: ChangeKind, sequence: i64) -> Change {
    Change { kind, sequence, payload: Payload::copy_of(&sequence.to_le_bytes()), ..Change::default() }
}

impl HistoryCache {
    /// Writes to instance 0 a sample whose sequence number is the time.
    fn write_at(&mut self, source: Source, time: u64) -> Insertion {
        self.insert(&source, key(0), &mut change(ChangeKind::Alive, time as i64), at(time))
    }

    fn missed_by(&mut self, time: u64) -> u64 {
        let mut total = 0;
        self.advance(at(time).steady, |_, count| total += count);
        total
    }

    fn drain(&mut self) -> Vec<i64> {
        std::iter::from_fn(|| self.take_next()).map(|sample| sample.info.sequence).collect()
    }
}

#[test]
fn a_full_cache_leaves_the_change_whole_and_always_admits_one() {
    let mut cache = HistoryCache::new(&Qos::reliable().keep_all().max_bytes(4), false);
    assert_eq!(cache.limit_for(key(0), 8), None);
    assert_eq!(cache.write_at(writer(1), 1), Insertion::Stored);
    assert_eq!(cache.limit_for(key(0), 8), Some(Limit::Bytes));
    let mut second = change(ChangeKind::Alive, 2);
    assert_eq!(cache.insert(&writer(1), key(0), &mut second, at(2)), Insertion::Full(Limit::Bytes));
    assert_eq!(second, change(ChangeKind::Alive, 2));
    assert_eq!(cache.insert_past_limits(&writer(1), key(0), &mut second, at(2)), Insertion::Stored);
    assert_eq!(cache.drain(), [1, 2]);
}

#[test]
fn a_sample_expires_a_lifespan_after_its_source_time() {
    let mut cache = HistoryCache::new(&Qos::reliable(), true);
    let source = Source { lifespan: millis(100), ..writer(1) };
    let written_at = |time| Change { source_time: Some(at(time).wall), ..change(ChangeKind::Alive, time as i64) };
    assert_eq!(cache.insert(&source, key(0), &mut written_at(0), at(100)), Insertion::Dropped(Dropped::Expired));
    cache.insert(&source, key(0), &mut written_at(30), at(100));
    cache.insert(&source, key(0), &mut written_at(90), at(100));
    assert_eq!(cache.next_timer(), at(130).steady);
    cache.missed_by(130);
    assert_eq!(cache.drain(), [90]);
    assert_eq!(cache.next_timer(), Instant::NEVER);
}

#[test]
fn each_silent_period_of_a_live_instance_is_a_missed_deadline() {
    let mut cache = HistoryCache::new(&Qos::reliable().deadline(millis(100)), true);
    cache.write_at(writer(1), 0);
    cache.write_at(writer(1), 90);
    assert_eq!([189, 190, 289, 495].map(|time| cache.missed_by(time)), [0, 1, 0, 3]);
    cache.insert(&writer(1), key(0), &mut change(ChangeKind::Disposed, 500), at(500));
    assert_eq!(cache.next_timer(), Instant::NEVER);
}

#[test]
fn an_owner_that_misses_its_deadline_yields_until_it_writes_again() {
    let mut cache = HistoryCache::new(&Qos::reliable().exclusive(0).deadline(millis(100)), true);
    cache.write_at(writer(2), 1);
    assert_eq!(cache.write_at(writer(1), 50), Insertion::Dropped(Dropped::NotOwner));
    assert_eq!(cache.missed_by(101), 1);
    for (number, time) in [(1, 110), (2, 120), (1, 130)] {
        cache.write_at(writer(number), time);
    }
    assert_eq!(cache.drain(), [1, 110, 120]);
}

#[test]
fn the_time_filter_thins_samples_and_a_reliable_reader_still_gets_the_last() {
    for (qos, expected) in [(Qos::reliable(), &[0, 120, 150][..]), (Qos::best_effort(), &[0, 120])] {
        let mut cache = HistoryCache::new(&qos.time_filter(millis(100)), true);
        for time in (0..=150).step_by(30) {
            cache.missed_by(time);
            cache.write_at(writer(1), time);
        }
        cache.missed_by(250);
        assert_eq!(cache.drain(), expected);
    }
}

#[test]
fn a_held_sample_precedes_the_notice_that_its_writer_is_gone() {
    let mut cache = HistoryCache::new(&Qos::reliable().time_filter(millis(100)), true);
    cache.write_at(writer(1), 1);
    assert_eq!(cache.drain(), [1]);
    cache.write_at(writer(1), 2);
    cache.lose_writer(writer(1).guid, at(3));
    assert_eq!(cache.drain(), [2, 0]);
    assert_eq!((cache.instance_state(key(0)), cache.next_timer()), (None, Instant::NEVER));
}

#[test]
fn ordered_by_source_an_older_sample_is_dropped() {
    let mut cache = HistoryCache::new(&Qos::reliable().destination_order(DestinationOrder::BySource), true);
    let outcomes = [(2, 20), (1, 10), (3, 20), (1, 20), (1, 20)].map(|(number, time)| {
        let mut change = Change { source_time: Some(at(time).wall), ..change(ChangeKind::Alive, 1) };
        cache.insert(&writer(number), key(0), &mut change, at(50)) == Insertion::Stored
    });
    assert_eq!(outcomes, [true, false, false, true, true]);
}

#[test]
fn ended_instances_are_purged_after_their_delays() {
    let mut cache =
        HistoryCache::new(&Qos::reliable().autopurge_disposed(millis(10)).autopurge_no_writers(millis(20)), true);
    for (number, ending) in [(0, ChangeKind::Disposed), (1, ChangeKind::Unregistered)] {
        cache.insert(&writer(1), key(number), &mut change(ChangeKind::Alive, 1), at(0));
        cache.insert(&writer(1), key(number), &mut change(ending, 2), at(5));
    }
    let lens = [14, 15, 25].map(|time| (cache.missed_by(time), cache.len()).1);
    assert_eq!(lens, [4, 2, 0]);
    assert_eq!([0, 1].map(|number| cache.instance_state(key(number))), [Some(InstanceState::Disposed), None]);
}

#[test]
fn memory_returns_when_instances_end() {
    let mut cache = HistoryCache::new(&Qos::reliable(), true);
    for number in 0..20_000 {
        cache.insert(&writer(1), key(number), &mut change(ChangeKind::Alive, 1), at(0));
    }
    cache.insert(&writer(2), key(19_999), &mut change(ChangeKind::Alive, 1), at(0));
    cache.lose_writer(writer(1).guid, at(1));
    assert_eq!(cache.drain().len(), 40_000);
    assert!(cache.samples.capacity() <= 1024 && cache.instances.capacity() <= 2048 && cache.by_key.capacity() <= 512);
}
