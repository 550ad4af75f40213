//! Which writers each publisher with group access has, as far as discovery knows.

use std::collections::{BTreeMap, BTreeSet};

use md5::{Digest, Md5};

use super::spans_writers;
use crate::dds::EndpointInfo;
use crate::rtps::{GroupDigest, Guid};
use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Roster(Mutex<BTreeMap<Guid, (BTreeSet<Guid>, GroupDigest)>>);

impl Roster {
    /// Notes that an endpoint has come or gone. Says whether it is a writer of such a publisher.
    pub(in crate::dds) fn set_present(&self, endpoint: &EndpointInfo, present: bool) -> bool {
        let is_listed = !endpoint.is_reader() && spans_writers(endpoint.qos.presentation);
        let Some(group) = endpoint.group.filter(|_| is_listed) else { return false };
        let mut groups = self.0.lock();
        let (mut writers, _) = groups.remove(&group).unwrap_or_default();
        let _ = if present { writers.insert(endpoint.guid) } else { writers.remove(&endpoint.guid) };
        if !writers.is_empty() {
            let digest = digest_of(&writers);
            groups.insert(group, (writers, digest));
        }
        true
    }

    pub(super) fn digest(&self, group: Guid) -> Option<GroupDigest> {
        self.0.lock().get(&group).map(|&(_, digest)| digest)
    }
}

/// The start of the MD5 of the sorted entity ids, as a big-endian sequence of octets (RTPS 2.5, 9.3.2).
fn digest_of(writers: &BTreeSet<Guid>) -> GroupDigest {
    let length = Md5::new_with_prefix((4 * writers.len() as u32).to_be_bytes());
    let digest = writers.iter().fold(length, |md5, writer| md5.chain_update(&writer.to_bytes()[12..])).finalize();
    [digest[0], digest[1], digest[2], digest[3]]
}
