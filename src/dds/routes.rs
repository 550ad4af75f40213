//! The table that takes a submessage to its endpoints, apart from the directory so that discovery never holds up data.

use std::sync::Arc;

use foldhash::HashMap;

use super::reader_core::ReaderCore;
use super::writer_core::WriterCore;
use crate::rtps::flow::Flow;
use crate::rtps::{EntityId, Guid, GuidPrefix};
use crate::time::AtomicInstant;

/// Shared with the receiving thread, which delivers without the table's lock.
pub(super) type Followers = Arc<Vec<Arc<ReaderCore>>>;

#[derive(Default)]
pub(super) struct Routes {
    pub last_heard: HashMap<GuidPrefix, Arc<AtomicInstant>>,
    /// Those of the peers on other hosts.
    pub flows: HashMap<GuidPrefix, Arc<Flow>>,
    pub writers: HashMap<EntityId, Arc<WriterCore>>,
    /// The local readers of each remote writer.
    pub followers: HashMap<Guid, Followers>,
}

impl Routes {
    pub(super) fn follow(&mut self, writer: Guid, reader: &Arc<ReaderCore>) {
        Arc::make_mut(self.followers.entry(writer).or_default()).push(reader.clone());
    }

    pub(super) fn unfollow(&mut self, writer: Guid, reader: &Arc<ReaderCore>) {
        let Some(followers) = self.followers.get_mut(&writer) else { return };
        Arc::make_mut(followers).retain(|known| !Arc::ptr_eq(known, reader));
        if followers.is_empty() {
            self.followers.remove(&writer);
        }
    }
}
