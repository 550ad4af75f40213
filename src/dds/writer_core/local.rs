//! A writer's readers in the same participant, which are handed changes with no datagram in between.

use std::sync::Arc;

use super::{State, WriterCore};
use crate::dds::reader_core::ReaderCore;
use crate::rtps::writer::Entry;
use crate::rtps::{Change, SequenceNumber};
use crate::time::Now;

pub(super) struct LocalReader {
    pub core: Arc<ReaderCore>,
    pub next: SequenceNumber,
    pub wants_variant: bool,
}

impl WriterCore {
    /// Gives a change straight to the local readers, the last of which gets the payload itself. False if one had no room.
    #[inline(always)]
    pub(super) fn pass_to_local_readers(
        &self,
        State { rtps, local, .. }: &mut State,
        entry: &mut Entry,
        now: Now,
    ) -> bool {
        let (change, count) = (&mut entry.change, local.len());
        change.sequence = rtps.history().last() + 1;
        for (position, reader) in (1..).zip(local) {
            let offer = |change: &mut Change| reader.core.offer_local(self.guid(), change, 0, now);
            let is_taken = if position == count { offer(change) } else { offer(&mut change.clone()) };
            if !is_taken {
                return false;
            }
            reader.next += 1;
        }
        true
    }

    pub(super) fn serve_local_readers(&self, State { rtps, local, .. }: &mut State, now: Now) {
        let mut held_from = SequenceNumber::MAX;
        for reader in local {
            while reader.next <= rtps.history().last() {
                let overwritten = (rtps.history().first() - reader.next).max(0).unsigned_abs();
                let Some(entry) = rtps.history().next_from(reader.next) else { break };
                if entry.is_for(reader.core.guid()) {
                    let Change { sequence, kind, source_time, key_hash, key_only, ref extras, .. } = entry.change;
                    let payload = entry.payload(reader.wants_variant).clone();
                    let mut change =
                        Change { sequence, kind, source_time, key_hash, key_only, extras: extras.clone(), payload };
                    if !reader.core.offer_local(self.guid(), &mut change, overwritten, now) {
                        held_from = held_from.min(reader.next);
                        break;
                    }
                }
                reader.next = entry.change.sequence + 1;
            }
        }
        rtps.hold_from(held_from);
    }

    /// Goes on with a local reader that had no room.
    pub(in crate::dds) fn resume_local(&self) {
        let (state, now) = (&mut *self.state.lock(), self.shared.now());
        self.serve_local_readers(state, now);
        self.transmit(state, now.steady);
    }

    /// A write holds the lock from serving the local readers until the history has let go of the change.
    pub(in crate::dds) fn wait_for_write_to_end(&self) {
        drop(self.state.lock());
    }
}
