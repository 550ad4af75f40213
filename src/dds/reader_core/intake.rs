//! The way from a writer's ordered changes into the cache.

use super::{Match, ReaderCore, Store};
use crate::cdr::{KeyHash, PayloadKind};
use crate::dds::group::Step;
use crate::dds::{Count, Event, Limit};
use crate::history_cache::{Dropped, Insertion};
use crate::rtps::reader::Sink;
use crate::rtps::{Change, ChangeKind, Guid, SampleIdentity};
use crate::time::Now;

pub(super) struct Intake<'a> {
    pub reader: &'a ReaderCore,
    pub store: &'a mut Store,
    pub now: Now,
    /// One more sample would replace an unread one.
    pub crowded: bool,
}

impl Intake<'_> {
    /// The payload decides, since some peers send no key hash or one of their own kind. Our own writers' is right.
    fn instance_of(&self, writer: Guid, change: &Change) -> Option<KeyHash> {
        let kind = if change.key_only { PayloadKind::Key } else { PayloadKind::Sample };
        let key = match change.key_hash {
            _ if change.is_marker() => Ok(KeyHash::default()),
            Some(stated) if change.payload.is_empty() || writer.prefix == self.reader.guid().prefix => Ok(stated),
            _ => self.reader.of_type.key_hash_of_payload(&change.payload, kind),
        };
        key.inspect_err(|error| self.reader.report_undecodable(writer, error)).ok()
    }

    /// Counts what became of a change. Says whether it has been dealt with.
    pub(super) fn account(&mut self, outcome: Insertion, key: KeyHash, change: SampleIdentity) -> bool {
        match outcome {
            Insertion::Stored => {}
            Insertion::EvictedUnread => self.store.evicted += 1,
            Insertion::Full(limit) => self.reject(limit, key, change),
            Insertion::Dropped(Dropped::InstanceLimit) => {
                self.reject(Limit::Instances, key, change);
                self.lost(change.guid, 1);
            }
            Insertion::Dropped(Dropped::Stale) => self.lost(change.guid, 1),
            Insertion::Dropped(_) => {}
        }
        !matches!(outcome, Insertion::Full(_))
    }

    #[cold]
    fn reject(&mut self, limit: Limit, instance: KeyHash, change: SampleIdentity) {
        if self.store.last_rejected.replace(change) != Some(change) {
            self.store.board.record(Event::SampleRejected { count: Count::more(1), limit, instance });
        }
    }

    pub(super) fn advance_cache(&mut self) {
        let Store { cache, board, .. } = self.store;
        cache.advance(self.now.steady, |instance, periods| {
            board.record(Event::DeadlineMissed { count: Count::more(periods), instance });
        });
    }
}

impl Sink for Intake<'_> {
    #[inline(always)]
    fn offer(&mut self, writer: Guid, change: &mut Change) -> bool {
        let Some(Match { source, .. }) = self.store.matches.get(&writer) else { return true };
        if !change.is_for(self.reader.guid()) {
            return true;
        }
        let key = if self.reader.info.is_keyed() { self.instance_of(writer, change) } else { Some(KeyHash::default()) };
        let Some(key) = key else { return true };
        if self.store.inbox.is_some() {
            return self.offer_to_inbox(writer, key, change);
        }
        if change.key_only && change.kind == ChangeKind::Alive {
            return true;
        }
        let outcome = self.store.cache.insert(source, key, change, self.now);
        if outcome != Insertion::Stored
            && !self.account(outcome, key, SampleIdentity { guid: writer, sequence: change.sequence })
        {
            return false;
        }
        self.crowded = self.store.cache.would_evict(key);
        true
    }

    #[inline]
    fn is_crowded(&self) -> bool {
        self.crowded
    }

    #[inline]
    fn lost(&mut self, _: Guid, count: u64) {
        if count > 0 {
            self.store.board.record(Event::SampleLost { count: Count::more(count) });
        }
    }

    fn ended(&mut self, writer: Guid) {
        if let Some(info) = self.store.remove_match(writer) {
            self.lose_writer(info, Step::Left);
        }
    }
}
