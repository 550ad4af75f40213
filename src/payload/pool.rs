//! Spare buffers by capacity: a few at each thread's hand, which take no atomic operation, and the rest on shelves.

use std::cell::RefCell;

use triomphe::UniqueArc;

use super::Body;
use crate::sync::Mutex;

type Spare = UniqueArc<Body>;

/// Capacities are powers of two, from this one up.
pub(super) const SMALLEST: usize = 128;
const CLASSES: usize = 22;
/// What a shelf and a thread keep of each capacity. Only buffers too large for a thread are trimmed, so that small
/// samples never allocate once they have been seen.
const SHELF_BYTES: usize = 8 << 20;
const AT_HAND_BYTES: usize = 64 << 10;

struct Shelf {
    spares: Vec<Spare>,
    /// The fewest there have been since the last trim.
    unneeded: usize,
}

impl Shelf {
    fn take(&mut self, count: usize) -> impl Iterator<Item = Spare> {
        let staying = self.spares.len().saturating_sub(count);
        self.unneeded = self.unneeded.min(staying);
        self.spares.drain(staying..)
    }

    fn take_unneeded(&mut self) -> Vec<Spare> {
        let unneeded = self.spares.drain(..self.unneeded).collect();
        self.unneeded = self.spares.len();
        unneeded
    }
}

static SHELVES: [Mutex<Shelf>; CLASSES] = [const { Mutex::new(Shelf { spares: Vec::new(), unneeded: 0 }) }; CLASSES];

thread_local!(static AT_HAND: RefCell<[Vec<Spare>; CLASSES]> = const { RefCell::new([const { Vec::new() }; CLASSES]) });

/// The largest class that `capacity` can serve. A buffer that a codec has swapped for a tiny one grows again.
#[inline]
fn class_of(capacity: usize) -> usize {
    (capacity / SMALLEST).max(1).ilog2() as usize
}

#[inline]
fn most_at_hand(class: usize) -> usize {
    ((AT_HAND_BYTES / SMALLEST) >> class).min(128)
}

/// An empty buffer with room for `capacity` bytes.
#[inline(always)]
pub(super) fn take(capacity: usize) -> Spare {
    let capacity = capacity.max(SMALLEST).next_power_of_two();
    let class = class_of(capacity);
    let spare = AT_HAND.try_with(|at_hand| {
        let mut at_hand = at_hand.borrow_mut();
        let own = at_hand.get_mut(class)?;
        own.pop().or_else(|| fetch(class, own))
    });
    spare.ok().flatten().unwrap_or_else(|| allocate(capacity))
}

#[cold]
fn allocate(capacity: usize) -> Spare {
    UniqueArc::new(Body { bytes: Vec::with_capacity(capacity), holder: None })
}

#[inline]
pub(super) fn give_back(mut spare: Spare) {
    // What it holds may have payloads of its own, so this goes first.
    spare.holder = None;
    spare.bytes.clear();
    let class = class_of(spare.bytes.capacity());
    // A thread that is ending frees it.
    let _ = AT_HAND.try_with(|at_hand| {
        if let Some(own) = at_hand.borrow_mut().get_mut(class) {
            own.push(spare);
            if own.len() > most_at_hand(class) {
                shelve(class, own);
            }
        }
    });
}

/// Half a handful moves at a time, so that a level that wavers moves none.
#[inline(never)]
fn fetch(class: usize, own: &mut Vec<Spare>) -> Option<Spare> {
    own.extend(SHELVES[class].lock().take(most_at_hand(class) / 2 + 1));
    own.pop()
}

#[inline(never)]
fn shelve(class: usize, own: &mut Vec<Spare>) {
    let mut surplus = own.drain(most_at_hand(class) / 2..);
    let mut shelf = SHELVES[class].lock();
    let room = ((SHELF_BYTES / SMALLEST) >> class).clamp(4, 8192) - shelf.spares.len();
    // The rest is freed once the shelf is unlocked.
    shelf.spares.extend(surplus.by_ref().take(room));
}

/// Frees the spare large buffers that nothing has needed since the last call, such as those that one stall left behind.
pub(crate) fn trim_spare_buffers() {
    for shelf in &SHELVES[class_of(AT_HAND_BYTES)..] {
        let unneeded = shelf.lock().take_unneeded();
        drop(unneeded);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shelf_in_use_shrinks_to_what_its_users_need() {
        let mut shelf = Shelf { spares: (0..20).map(|_| allocate(SMALLEST)).collect(), unneeded: 0 };
        let left = [3, 3, 3, 0].map(|needed| {
            let borrowed: Vec<_> = shelf.take(needed).collect();
            shelf.spares.extend(borrowed);
            shelf.take_unneeded();
            shelf.spares.len()
        });
        assert_eq!(left, [20, 3, 3, 0]);
    }
}
