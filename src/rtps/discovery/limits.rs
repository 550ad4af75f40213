//! How much peers can make us remember. What one of them takes never shuts out another that needs little.

use std::sync::Arc;

use super::{Discovery, EndpointInfo, Event, Peer};
use crate::rtps::{EntityId, GuidPrefix};
use crate::statistics::Counters;

const MAX_PEERS: usize = 4096;
/// Of all peers' announcements of themselves. Past it, only those of an ordinary length are taken.
const MAX_ANNOUNCEMENT_BYTES: usize = 16 << 20;
const ORDINARY_ANNOUNCEMENT: usize = 2048;
const MAX_ENDPOINTS_PER_PEER: usize = 1 << 16;
const MAX_ENDPOINT_BYTES_PER_PEER: usize = 64 << 20;
/// Of all peers' endpoints. Past it, each peer still has room for those of an ordinary node.
const MAX_ENDPOINT_BYTES: usize = 128 << 20;
const ORDINARY_ENDPOINT_BYTES: usize = 32 << 10;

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
        let refuse = |prefix, why| counters.refused_peers.report(format_args!("ignoring participant {prefix}: {why}"));
        let others = self.peers.values().filter(|peer| peer.info.guid.prefix != prefix);
        if len > ORDINARY_ANNOUNCEMENT
            && len + others.map(|peer| peer.announcement_len).sum::<usize>() > MAX_ANNOUNCEMENT_BYTES
        {
            refuse(prefix, "the peers' announcements are over the limit of 16 MiB");
            return false;
        }
        if self.peers.len() < MAX_PEERS || self.peers.contains_key(&prefix) {
            return true;
        }
        let mute = self.peers.values().filter(|peer| !peer.has_answered).min_by_key(|peer| peer.last_heard.get());
        let mute = mute.map(|peer| peer.info.guid.prefix);
        refuse(mute.unwrap_or(prefix), "there are more than the limit of 4,096");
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
            Some("its participant has more than the limit of 65,536")
        } else if its_bytes > MAX_ENDPOINT_BYTES_PER_PEER {
            Some("those of its participant take more than the limit of 64 MiB")
        } else {
            (after > before && all_bytes > MAX_ENDPOINT_BYTES && its_bytes > ORDINARY_ENDPOINT_BYTES)
                .then_some("those of all peers take more than the limit of 128 MiB")
        };
        if let Some(why) = excess {
            let guid = info.guid;
            counters.refused_endpoints.report(format_args!("ignoring endpoint {guid}: {why}"));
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
