//! Caps the memory that peers can make us hold for samples that are partial or out of order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes that one peer may hold, which also count against those of all.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    held: AtomicUsize,
    overall: Option<Arc<Budget>>,
}

/// How many quarters of the overall budget a claim must leave to those that are more likely to become a sample.
#[derive(Clone, Copy, Debug)]
pub(super) enum Priority {
    /// The next change of a writer that has delivered before.
    Proven = 0,
    /// The first change of a writer.
    Next = 1,
    /// A change that waits for another.
    Early = 2,
}

impl Budget {
    pub(crate) fn new(bytes: usize, overall: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { limit: bytes, held: AtomicUsize::new(0), overall })
    }

    /// A claim of no bytes yet.
    pub(super) fn claim(self: &Arc<Self>) -> Claim {
        Claim { budget: self.clone(), bytes: 0 }
    }

    /// Takes `bytes` if `spare` more are then left, and returns what is then held.
    fn take(&self, bytes: usize, spare: usize) -> Option<usize> {
        let grow = |held: usize| Some(held + bytes).filter(|held| held + spare <= self.limit);
        self.held.fetch_update(Relaxed, Relaxed, grow).ok().map(|held| held + bytes)
    }

    fn grant(&self, bytes: usize, priority: Priority) -> bool {
        let Some(held) = self.take(bytes, 0) else { return false };
        // The more a peer holds, the more it must leave, so that there is always room for one that holds little.
        let spare = |overall: &Self| (held / 2).max(overall.limit / 4 * priority as usize);
        let granted = self.overall.as_ref().is_none_or(|overall| overall.take(bytes, spare(overall)).is_some());
        if !granted {
            self.held.fetch_sub(bytes, Relaxed);
        }
        granted
    }

    fn give_back(&self, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
        self.overall.iter().for_each(|overall| overall.give_back(bytes));
    }
}

/// Bytes of a budget, given back on drop.
#[derive(Debug)]
pub(super) struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Claim {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Says whether the budget allows it, as it does any shrinking.
    pub(super) fn resize(&mut self, bytes: usize, priority: Priority) -> bool {
        self.shrink_by(self.bytes.saturating_sub(bytes));
        let granted = bytes == self.bytes || self.budget.grant(bytes - self.bytes, priority);
        if granted {
            self.bytes = bytes;
        }
        granted
    }

    pub(super) fn shrink_by(&mut self, bytes: usize) {
        if bytes > 0 {
            self.budget.give_back(bytes);
            self.bytes -= bytes;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink_by(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greedy_peers_leave_room_for_a_modest_one_and_give_all_back() {
        let overall = Budget::new(1 << 30, None);
        let peer = || Budget::new(384 << 20, Some(overall.clone())).claim();
        let mut greedy: Vec<_> = (0..50).map(|_| peer()).collect();
        for mebibytes in 1..400 {
            greedy.iter_mut().for_each(|claim| _ = claim.resize(mebibytes << 20, Priority::Proven));
        }
        assert!(greedy.iter().map(Claim::bytes).sum::<usize>() > 900 << 20);
        assert!(peer().resize(4 << 20, Priority::Proven));
        drop(greedy);
        assert_eq!(overall.held.load(Relaxed), 0);
    }

    #[test]
    fn a_crowd_that_delivers_nothing_leaves_room_for_a_writer_that_does() {
        let overall = Budget::new(80 << 20, None);
        let peer = || Budget::new(384 << 20, Some(overall.clone())).claim();
        let mut crowd: Vec<_> = (0..2000).map(|_| peer()).collect();
        crowd.iter_mut().for_each(|claim| _ = claim.resize(64 << 10, Priority::Next));
        assert!(!peer().resize(1 << 20, Priority::Next));
        assert!(peer().resize(8 << 20, Priority::Proven));
    }
}
