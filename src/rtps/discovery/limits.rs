//! How much peers can make us remember. What one of them takes never shuts out another that needs little.

use std::sync::Arc;

use super::{Discovery, EndpointInfo, Event, Peer};
use crate::rtps::{EntityId, GuidPrefix};
use crate::statistics::Counters;

const MAX_ENDPOINTS_PER_PEER: usize = 1 << 16;
const ORDINARY_ANNOUNCEMENT: usize = 2048;
const ORDINARY_ENDPOINT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    peers: usize,
    /// Of all peers' announcements of themselves. Past it, only those of an ordinary length are taken.
    announcement_bytes: usize,
    endpoint_bytes_per_peer: usize,
    /// Of all peers' endpoints. Past it, each peer still has room for those of an ordinary node.
    endpoint_bytes: usize,
    pub reassembly_bytes: usize,
}

impl Limits {
    /// Peers must not be able to fill a small container, whose end comes with no failed allocation to warn us.
    pub(super) fn within(memory: Option<usize>) -> Self {
        let memory = memory.unwrap_or(usize::MAX);
        let basis = memory.clamp(64 << 20, 1 << 30);
        Self {
            peers: basis / (256 << 10),
            announcement_bytes: basis / 64,
            endpoint_bytes_per_peer: basis / 16,
            endpoint_bytes: basis / 8,
            reassembly_bytes: (memory / 3).min(1 << 30),
        }
    }
}

/// About the memory that describes `endpoint`.
fn weight(endpoint: &EndpointInfo) -> usize {
    let qos = &endpoint.qos;
    let partitions = qos.partitions.iter().map(|name| size_of::<String>() + name.len());
    let texts =
        [endpoint.topic.as_bytes(), endpoint.type_name.as_bytes(), &qos.user_data, &qos.topic_data, &qos.group_data];
    let lists = size_of_val(&endpoint.locators[..]) + qos.representations.as_ref().map_or(0, Vec::len);
    size_of::<EndpointInfo>() + lists + partitions.chain(texts.map(<[u8]>::len)).sum::<usize>()
}

impl Discovery {
    /// Says whether the participant `prefix` can be kept, with an announcement of `len` bytes.
    pub(super) fn make_room_for_peer(&mut self, prefix: GuidPrefix, len: usize, counters: &Counters) -> bool {
        let refuse = |prefix, what, limit| {
            counters.refused_peers.report(format_args!("ignoring participant {prefix}: the limit is {limit} {what}"));
        };
        let others = self.peers.values().filter(|peer| peer.info.guid.prefix != prefix);
        if len > ORDINARY_ANNOUNCEMENT
            && len + others.map(|peer| peer.announcement_len).sum::<usize>() > self.limits.announcement_bytes
        {
            refuse(prefix, "MiB for all peers' announcements", self.limits.announcement_bytes >> 20);
            return false;
        }
        if self.peers.len() < self.limits.peers || self.peers.contains_key(&prefix) {
            return true;
        }
        let mute = self.peers.values().filter(|peer| !peer.has_answered).min_by_key(|peer| peer.last_heard.get());
        let mute = mute.map(|peer| peer.info.guid.prefix);
        refuse(mute.unwrap_or(prefix), "peers", self.limits.peers);
        mute.map(|mute| self.remove_peer(mute)).is_some()
    }

    /// Lists a peer's endpoint, or its new QoS.
    pub(super) fn add_endpoint(&mut self, info: Arc<EndpointInfo>, counters: &Counters) {
        let Some(peer) = self.peers.get_mut(&info.guid.prefix) else { return };
        let known = peer.endpoints.get(&info.guid.entity);
        if known == Some(&info) {
            return;
        }
        let (before, after) = (known.map_or(0, |known| weight(known)), weight(&info));
        let (its_bytes, all_bytes) = (peer.endpoint_bytes - before + after, self.endpoint_bytes - before + after);
        let excess = if known.is_none() && peer.endpoints.len() >= MAX_ENDPOINTS_PER_PEER {
            Some((MAX_ENDPOINTS_PER_PEER, "endpoints for each peer"))
        } else if its_bytes > self.limits.endpoint_bytes_per_peer {
            Some((self.limits.endpoint_bytes_per_peer >> 20, "MiB for each peer's endpoints"))
        } else {
            (after > before && all_bytes > self.limits.endpoint_bytes && its_bytes > ORDINARY_ENDPOINT_BYTES)
                .then_some((self.limits.endpoint_bytes >> 20, "MiB for all peers' endpoints"))
        };
        if let Some((limit, what)) = excess {
            let guid = info.guid;
            counters.refused_endpoints.report(format_args!("ignoring endpoint {guid}: the limit is {limit} {what}"));
            // What we knew of it is no longer true.
            return self.remove_endpoint(guid.prefix, guid.entity);
        }
        let moved = known.filter(|known| (&known.topic, &known.locators) != (&info.topic, &info.locators));
        self.events.extend(moved.cloned().map(Event::EndpointLost));
        (peer.endpoint_bytes, self.endpoint_bytes) = (its_bytes, all_bytes);
        peer.endpoints.insert(info.guid.entity, info.clone());
        self.events.push_back(Event::EndpointFound(info));
    }

    pub(super) fn remove_endpoint(&mut self, prefix: GuidPrefix, entity: EntityId) {
        let Some(Peer { endpoints, endpoint_bytes, .. }) = self.peers.get_mut(&prefix) else { return };
        let Some(info) = endpoints.remove(&entity) else { return };
        *endpoint_bytes -= weight(&info);
        self.endpoint_bytes -= weight(&info);
        self.events.push_back(Event::EndpointLost(info));
    }
}
