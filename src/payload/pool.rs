//! Spare buffers by capacity: a few at each thread's hand, which take no atomic operation, and the rest on shelves.

use std::cell::RefCell;

use triomphe::UniqueArc;

use super::Body;
use crate::sync::Mutex;

type Spare = UniqueArc<Body>;

/// Capacities are powers of two, from this one up.
pub(super) const SMALLEST: usize = 128;
const CLASSES: usize = 22;
/// What a shelf and a thread keep of each capacity. Larger buffers than a thread keeps are also trimmed.
const SHELF_BYTES: usize = 8 << 20;
const AT_HAND_BYTES: usize = 64 << 10;

struct Shelf {
    spares: Vec<Spare>,
    used_since_trim: bool,
}

static SHELVES: [Mutex<Shelf>; CLASSES] =
    [const { Mutex::new(Shelf { spares: Vec::new(), used_since_trim: false }) }; CLASSES];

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
    let mut shelf = SHELVES[class].lock();
    shelf.used_since_trim = true;
    let staying = shelf.spares.len().saturating_sub(most_at_hand(class) / 2 + 1);
    own.extend(shelf.spares.drain(staying..));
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

/// Frees the spare large buffers of each size that nothing has asked for since the last call.
pub(crate) fn trim_spare_buffers() {
    for shelf in &SHELVES[class_of(AT_HAND_BYTES)..] {
        let mut shelf = shelf.lock();
        if !std::mem::take(&mut shelf.used_since_trim) {
            let unwanted = std::mem::take(&mut shelf.spares);
            drop(shelf);
            drop(unwanted);
        }
    }
}
