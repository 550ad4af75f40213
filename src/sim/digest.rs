//! A running hash of everything that happens in a simulation.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::FixedState;

use crate::waitset::call_log::{Call, CallListener};

/// Only the thread whose turn it is adds to it.
#[derive(Debug, Default)]
pub(super) struct Digest(AtomicU64);

impl Digest {
    pub(super) fn add(&self, event: impl Hash) {
        self.0.store(FixedState::default().hash_one((self.get(), event)), Relaxed);
    }

    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl CallListener for Digest {
    fn called(&self, call: &Call<'_>) {
        self.add((call.host, call.node, call.callback, call.start, call.end, call.failed));
    }
}
