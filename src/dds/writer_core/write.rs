//! The way of a change from `write` into the history and its batch.

use std::time::Duration;

use super::{State, WriterCore};
use crate::cdr::KeyHash;
use crate::dds::{batching, hooks};
use crate::qos::{DestinationOrder, Durability, History};
use crate::rtps::writer::Entry;
use crate::rtps::{MAX_SAMPLE_SIZE, SequenceNumber};
use crate::time::Now;
use crate::{Error, Result};

/// Batches that follow each other this closely share an alarm, since setting one costs a system call.
const BATCH_ALARM_SLACK: Duration = Duration::from_micros(40);
const ROOM: &str = "room in the history, which a reader that is slow or gone has filled,";

/// The outcome of a write. With its error boxed, it stays in registers.
type Written = std::result::Result<SequenceNumber, Box<Error>>;

impl WriterCore {
    /// Writes `entry`, stamped with the time unless it has one, waiting up to `patience` for room in the history.
    #[inline]
    pub(crate) fn write(&self, mut entry: Entry, patience: Duration) -> Result<SequenceNumber> {
        self.write_from(&mut entry, patience).map_err(|error| *error)
    }

    #[inline(never)]
    fn write_from(&self, entry: &mut Entry, patience: Duration) -> Written {
        if entry.change.payload.size() > MAX_SAMPLE_SIZE {
            return Err(self.too_large(entry.change.payload.size()).into());
        }
        let mut state = self.state.lock();
        let was_batching = state.rtps.is_batching();
        let written = self.try_write(&mut state, entry);
        let sent_batch = was_batching && !state.rtps.is_batching();
        drop(state);
        // Acknowledgements free what this thread wrote, which is cheapest on this thread.
        if sent_batch && self.info.qos.history == History::KeepAll {
            self.shared.port.catch_up();
        }
        let outcome = match written {
            Some(outcome) => outcome,
            None => self.write_when_room(entry, patience),
        };
        self.shared.lifeline.assert_manually(&*self.shared.port);
        hooks::run_deferred();
        outcome
    }

    #[cold]
    pub(in crate::dds) fn too_large(&self, len: usize) -> Error {
        Error::Limit(format!(
            "a sample of {len} bytes on {:?} is over the limit of {MAX_SAMPLE_SIZE}; send it in parts",
            self.info.topic
        ))
    }

    /// Empties `entry` into the history, unless that is full.
    #[inline(always)]
    fn try_write(&self, state: &mut State, entry: &mut Entry) -> Option<Written> {
        if state.closed {
            return Some(Err(Error::Shutdown.into()));
        }
        if state.rtps.history().has_room(&entry.instance) { Some(self.write_now(state, entry)) } else { None }
    }

    #[inline(always)]
    pub(super) fn write_now(&self, state: &mut State, entry: &mut Entry) -> Written {
        let runtime = &*self.shared.runtime;
        // Where timestamps decide the order, an estimate will not do.
        let now = if self.info.qos.destination_order == DestinationOrder::BySource {
            self.shared.now()
        } else {
            runtime.rough_times()
        };
        entry.change.source_time.get_or_insert(now.wall);
        let is_plain = state.duties.is_none() && entry.tailoring.is_none();
        if is_plain && state.rtps.would_keep_nothing() && self.pass_to_local_readers(state, entry, now) {
            return Ok(state.rtps.pass_over());
        }
        self.write_to_history(state, entry, now)
    }

    #[inline]
    fn write_to_history(&self, state: &mut State, entry: &mut Entry, now: Now) -> Written {
        let (runtime, mark) = (&*self.shared.runtime, batching::mark());
        if let Some(duties) = &mut state.duties {
            duties.before_write(entry, state.rtps.history().last() + 1, now)?;
            self.arm(state);
        }
        let was_batching = state.rtps.is_batching();
        if state.rtps.has_remote_readers() {
            batching::note_remote_write(entry.change.payload.size());
        }
        let sequence = state.rtps.write(entry, now.steady, mark);
        if !state.local.is_empty() {
            self.serve_local_readers(state, now);
        }
        if state.rtps.is_batching() {
            state.rtps.write_ended(now.steady, mark);
            if !was_batching {
                // Putting the alarm off with each batch keeps it from ringing at all while a burst lasts.
                state.alarm.ring_near(state.rtps.deadline(), BATCH_ALARM_SLACK, &*self.shared.port);
                self.arm(state);
            }
            if std::mem::replace(&mut state.batch_owner, mark) != mark {
                batching::opened(&self.this);
            }
        } else {
            self.transmit(state, now.steady);
            if state.rtps.has_remote_readers() {
                state.rtps.write_ended(runtime.rough_now(), mark);
            }
        }
        Ok(sequence)
    }

    #[cold]
    fn write_when_room(&self, entry: &mut Entry, patience: Duration) -> Written {
        if self.info.qos.durability != Durability::Volatile
            && !self.info.is_keyed()
            && self.info.qos.lifespan == Duration::MAX
        {
            let topic = &self.info.topic;
            return Err(Box::new(Error::Limit(format!(
                "the durable history of {topic:?} is full; use keep-last, or raise max_samples and max_bytes"
            ))));
        }
        self.request_acknowledgments();
        self.wait(patience, ROOM, |state| self.try_write(state, entry))?
    }

    pub(in crate::dds) fn wait_for_room(&self, instance: KeyHash) -> Result<()> {
        let has_room = |state: &mut State| state.rtps.history().has_room(&instance).then_some(());
        if has_room(&mut self.state.lock()).is_none() {
            self.request_acknowledgments();
        }
        self.wait(self.info.qos.max_blocking_time, ROOM, has_room)
    }

    pub(crate) fn send_batch(&self) {
        let state = &mut *self.state.lock();
        if state.rtps.is_batching() {
            state.rtps.release_batch();
            self.transmit(state, self.shared.runtime.now());
        }
    }
}
