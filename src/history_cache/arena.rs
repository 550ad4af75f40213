//! Storage with stable indices that, unlike a slab, gives its memory back as it empties.

use std::ops::{Index, IndexMut};

const PAGE_BITS: u32 = 10;
const PAGE_SLOTS: usize = 1 << PAGE_BITS;

/// The place of a value in an [`Arena`]. It is reused after the value's removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(u32);

impl Id {
    pub(super) const NONE: Self = Self(u32::MAX);

    #[inline]
    pub(super) fn get(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    fn new(page: usize, slot: usize) -> Self {
        Self((page << PAGE_BITS | slot) as u32)
    }

    #[inline]
    fn split(self) -> (usize, usize) {
        (self.0 as usize >> PAGE_BITS, self.0 as usize % PAGE_SLOTS)
    }
}

struct Page<T> {
    slots: Vec<Option<T>>,
    vacant: Vec<u16>,
}

impl<T> Page<T> {
    const EMPTY: Self = Self { slots: Vec::new(), vacant: Vec::new() };

    fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }
}

pub(super) struct Arena<T> {
    pages: Vec<Page<T>>,
    pages_with_room: Vec<usize>,
    /// The page that emptied last. It keeps its memory, so that a level that wavers does not allocate.
    spare: usize,
}

impl<T> Arena<T> {
    pub(super) fn new() -> Self {
        Self { pages: Vec::new(), pages_with_room: Vec::new(), spare: 0 }
    }

    #[inline]
    pub(super) fn insert(&mut self, value: T) -> Id {
        if self.pages_with_room.is_empty() {
            self.pages_with_room.push(self.pages.len());
            self.pages.push(Page::EMPTY);
        }
        let number = self.pages_with_room[self.pages_with_room.len() - 1];
        let page = &mut self.pages[number];
        let slot = page.vacant.pop().map_or(page.slots.len(), usize::from);
        if slot == page.slots.len() {
            // Only the first page grows by steps: most readers never hold more than a few samples.
            page.slots.reserve(if number == 0 { 1 } else { PAGE_SLOTS - slot });
            page.slots.push(None);
        }
        page.slots[slot] = Some(value);
        if page.len() == PAGE_SLOTS {
            self.pages_with_room.pop();
        }
        Id::new(number, slot)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: Id) -> T {
        let (number, slot) = id.split();
        let page = &mut self.pages[number];
        if page.len() == PAGE_SLOTS {
            self.pages_with_room.push(number);
        }
        page.vacant.push(slot as u16);
        if page.len() == 0 && self.spare != number {
            let former = &mut self.pages[std::mem::replace(&mut self.spare, number)];
            if former.len() == 0 {
                *former = Page::EMPTY;
            }
        }
        self.pages[number].slots[slot].take().expect("an id in use names a value")
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<&T> {
        let (number, slot) = id.split();
        self.pages.get(number)?.slots.get(slot)?.as_ref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.pages.iter().enumerate().flat_map(|(number, page)| {
            page.slots
                .iter()
                .enumerate()
                .filter_map(move |(slot, value)| Some((Id::new(number, slot), value.as_ref()?)))
        })
    }

    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.pages.iter().map(|page| page.slots.capacity()).sum()
    }
}

impl<T> Index<Id> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        self.get(id).expect("an id in use names a value")
    }
}

impl<T> IndexMut<Id> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        let (number, slot) = id.split();
        self.pages[number].slots[slot].as_mut().expect("an id in use names a value")
    }
}
