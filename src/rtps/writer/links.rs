//! A writer's links: a slice to send through, and an index that finds one participant's among thousands.

use std::ops::{Deref, DerefMut};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::link::Link;
use super::reader_proxy::RemoteReader;
use crate::rtps::{Guid, GuidPrefix, SequenceNumber};

#[derive(Debug, Default)]
pub(super) struct Links {
    all: Vec<Link>,
    places: HashMap<GuidPrefix, SmallVec<[usize; 2]>>,
}

impl Links {
    /// The link that serves `reader`. A new one starts with the change `next`.
    pub(super) fn serving(&mut self, reader: &RemoteReader, next: SequenceNumber) -> &mut Link {
        let places = self.places.entry(reader.guid.prefix).or_default();
        let place = places.iter().copied().find(|&place| self.all[place].serves(reader)).unwrap_or_else(|| {
            places.push(self.all.len());
            self.all.push(Link::new(reader, next));
            self.all.len() - 1
        });
        &mut self.all[place]
    }

    /// The place of the link to `reader`, and the reader's place in that.
    pub(super) fn find(&self, reader: Guid) -> Option<(usize, usize)> {
        let position = |link: &Link| link.readers.iter().position(|proxy| proxy.guid == reader);
        self.places.get(&reader.prefix)?.iter().find_map(|&place| Some((place, position(&self.all[place])?)))
    }

    pub(super) fn for_each_to(&mut self, peer: GuidPrefix, mut visit: impl FnMut(&mut Link)) {
        self.places.get(&peer).into_iter().flatten().for_each(|&place| visit(&mut self.all[place]));
    }

    /// Removes `reader`, and its link if no other reader shares that.
    pub(super) fn remove(&mut self, reader: Guid) {
        let Some((place, index)) = self.find(reader) else { return };
        self.all[place].readers.remove(index);
        if !self.all[place].readers.is_empty() {
            return;
        }
        self.all.swap_remove(place);
        let siblings = self.places.entry(reader.prefix).or_default();
        siblings.retain(|&mut known| known != place);
        if siblings.is_empty() {
            self.places.remove(&reader.prefix);
        }
        if let Some(moved) = self.all.get(place) {
            let places = self.places.get_mut(&moved.readers[0].guid.prefix).into_iter().flatten();
            places.filter(|known| **known == self.all.len()).for_each(|known| *known = place);
        }
    }
}

impl Deref for Links {
    type Target = [Link];

    #[inline]
    fn deref(&self) -> &[Link] {
        &self.all
    }
}

impl DerefMut for Links {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Link] {
        &mut self.all
    }
}
