//! Keeps large keep-last changes for repair after the history has replaced them.
//!
//! On a slow or long path, a change is replaced before its lost fragments can be asked for. None would ever be whole.

use std::collections::VecDeque;
use std::time::Duration;

use super::Entry;
use crate::rtps::SequenceNumber;
use crate::time::Instant;

/// The oldest stay, since they are the nearest to being whole.
const MAX_CHANGES: usize = 4;
/// They go if the readers ask for none of them for this long.
const PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub(super) struct Reprieve {
    entries: VecDeque<Entry>,
    ends: Instant,
}

impl Reprieve {
    pub(super) fn add(&mut self, entry: &Entry, now: Instant) {
        if self.entries.is_empty() {
            self.ends = now + PATIENCE;
        }
        if self.entries.len() < MAX_CHANGES {
            self.entries.push_back(entry.clone());
        }
    }

    /// The change `sequence`, for a repair.
    pub(super) fn get(&mut self, sequence: SequenceNumber, now: Instant) -> Option<&Entry> {
        let entry = self.entries.iter().find(|entry| entry.change.sequence == sequence)?;
        self.ends = now + PATIENCE;
        Some(entry)
    }

    /// The oldest change from `sequence` on.
    #[inline]
    pub(super) fn first_from(&self, sequence: SequenceNumber) -> SequenceNumber {
        let mut kept = self.entries.iter().map(|entry| entry.change.sequence);
        kept.find(|&kept| kept >= sequence).unwrap_or(SequenceNumber::MAX)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Lets go of the changes below `frontier`, or of all if their time is up.
    pub(super) fn release(&mut self, frontier: SequenceNumber, now: Instant) {
        while self.entries.pop_front_if(|entry| entry.change.sequence < frontier).is_some() {
            self.ends = now + PATIENCE;
        }
        if now >= self.ends {
            self.entries.clear();
        }
    }
}
