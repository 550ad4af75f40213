//! Caps the memory that peers can make us hold for samples that are partial or out of order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes left to one peer, which also count against those left to all.
#[derive(Debug)]
pub(crate) struct Budget {
    left: AtomicUsize,
    overall: Option<Arc<Budget>>,
}

impl Budget {
    pub(crate) fn new(bytes: usize, overall: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { left: AtomicUsize::new(bytes), overall })
    }

    pub(super) fn claim(self: &Arc<Self>, bytes: usize) -> Option<Claim> {
        self.take(bytes).then(|| Claim { budget: self.clone(), bytes })
    }

    fn take(&self, bytes: usize) -> bool {
        if self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_err() {
            return false;
        }
        let granted = self.overall.as_ref().is_none_or(|overall| overall.take(bytes));
        if !granted {
            self.left.fetch_add(bytes, Relaxed);
        }
        granted
    }
}

/// Bytes of a budget, given back on drop.
#[derive(Debug)]
pub(super) struct Claim {
    budget: Arc<Budget>,
    pub bytes: usize,
}

impl Drop for Claim {
    fn drop(&mut self) {
        for budget in [Some(&self.budget), self.budget.overall.as_ref()].into_iter().flatten() {
            budget.left.fetch_add(self.bytes, Relaxed);
        }
    }
}
