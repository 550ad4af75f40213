//! A min-heap of due times in which any slot's time can be moved or removed, and which stops allocating once grown.

use crate::time::Instant;

#[derive(Debug, Default)]
pub(crate) struct Deadlines {
    /// Equal times come out in slot order.
    heap: Vec<(Instant, usize)>,
    /// Where each slot is in the heap.
    positions: Vec<Option<usize>>,
}

impl Deadlines {
    pub(crate) fn with_capacity(slots: usize) -> Self {
        Self { heap: Vec::with_capacity(slots), positions: Vec::with_capacity(slots) }
    }

    /// The earliest due time, or [`Instant::NEVER`].
    #[inline]
    pub(crate) fn next(&self) -> Instant {
        self.heap.first().map_or(Instant::NEVER, |&(due, _)| due)
    }

    /// Removes and returns the earliest entry if it is due at `now`.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<(Instant, usize)> {
        let first = self.heap.first().copied().filter(|&(due, _)| due <= now)?;
        self.remove(first.1);
        Some(first)
    }

    pub(crate) fn set(&mut self, slot: usize, due: Instant) {
        self.remove(slot);
        if self.positions.len() <= slot {
            self.positions.resize(slot + 1, None);
        }
        self.heap.push((due, slot));
        self.settle(self.heap.len() - 1);
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: usize) {
        if let Some(position) = self.positions.get_mut(slot).and_then(Option::take) {
            self.heap.swap_remove(position);
            if position < self.heap.len() {
                self.settle(position);
            }
        }
    }

    /// Moves the entry at `position` up or down to where it belongs.
    fn settle(&mut self, mut position: usize) {
        let entry = self.heap[position];
        loop {
            let parent = position.checked_sub(1).map(|above| above / 2).filter(|&parent| entry < self.heap[parent]);
            let children = 2 * position + 1..self.heap.len().min(2 * position + 3);
            let child = children.min_by_key(|&child| self.heap[child]).filter(|&child| self.heap[child] < entry);
            let Some(other) = parent.or(child) else { break };
            self.heap.swap(position, other);
            self.positions[self.heap[position].1] = Some(position);
            position = other;
        }
        self.positions[entry.1] = Some(position);
    }
}
