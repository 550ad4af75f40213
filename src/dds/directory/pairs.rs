//! Joins and parts a writer and a reader of one topic, at least one of which is ours.

use std::sync::Arc;

use super::{Directory, Endpoint};
use crate::dds::matching::{self, Incompatibility, Verdict};
use crate::dds::reader_core::ReaderCore;
use crate::dds::writer_core::WriterCore;
use crate::dds::{EndpointInfo, type_hash};
use crate::qos::Reliability;
use crate::rtps::{Guid, GuidPrefix};
use crate::time::Instant;

impl Directory {
    /// The endpoints that `local` was meant to meet but cannot, and why.
    pub(in crate::dds) fn incompatible_with(&self, local: &EndpointInfo) -> Vec<(Arc<EndpointInfo>, Incompatibility)> {
        let Some(topic) = self.topics.get(&local.topic) else { return Vec::new() };
        let writers =
            topic.writers.values().filter(|_| local.is_reader()).map(|it| (&it.info, matching::judge(&it.info, local)));
        let readers = topic
            .readers
            .values()
            .filter(|_| !local.is_reader())
            .map(|it| (&it.info, matching::judge(local, &it.info)));
        let incompatible = |(peer, verdict): (&Arc<EndpointInfo>, _)| match verdict {
            Verdict::Incompatible(reason) => Some((peer.clone(), reason)),
            Verdict::Match | Verdict::Apart => None,
        };
        writers.chain(readers).filter_map(incompatible).collect()
    }

    /// Has our endpoints send to those of a peer at the address that is now chosen for it.
    pub(super) fn reroute(&self, peer: GuidPrefix, now: Instant) {
        let Some(peer) = self.discovery.peers().get(&peer) else { return };
        for remote in peer.endpoints.values() {
            let (Some(topic), route) = (self.topics.get(&remote.topic), peer.route_to(remote)) else { continue };
            if remote.is_reader() {
                let writers = topic.writers.values().filter_map(|writer| writer.core.as_ref());
                writers.for_each(|writer| writer.reroute(remote.guid, route, now));
            } else {
                for (&guid, reader) in &topic.readers {
                    let cores = reader.core.iter().chain(self.stand_ins.get(&(remote.guid, guid)));
                    cores.for_each(|reader| reader.reroute(remote.guid, route));
                }
            }
        }
    }

    pub(super) fn judge(&mut self, writer: &Endpoint<WriterCore>, reader: &Endpoint<ReaderCore>, now: Instant) {
        match matching::judge(&writer.info, &reader.info) {
            Verdict::Match => self.join(writer, reader, now),
            Verdict::Apart => self.part(writer, reader),
            Verdict::Incompatible(reason) => {
                let (topic, writer_guid, reader_guid) = (&writer.info.topic, writer.info.guid, reader.info.guid);
                self.shared.counters.incompatible_pairs.report_each(format_args!(
                    "on topic {topic:?}, writer {writer_guid} and reader {reader_guid} cannot match: {reason}"
                ));
                writer.core.iter().for_each(|core| core.with_board(|board| board.record(reason.event(&reader.info))));
                reader.core.iter().for_each(|core| core.with_board(|board| board.record(reason.event(&writer.info))));
                self.part(writer, reader);
                if matches!(reason, Incompatibility::TypeHash { .. })
                    && writer.core.is_none()
                    && reader.info.qos.reliability == Reliability::Reliable
                {
                    let core = type_hash::stand_in(&reader.info, self.shared.clone());
                    self.join(writer, &Endpoint { info: core.info().clone(), core: Some(core.clone()) }, now);
                    self.stand_ins.insert((writer_guid, reader_guid), core);
                }
            }
        }
    }

    fn dismiss_stand_in(&mut self, writer: Guid, reader: Guid) {
        if let Some(core) = self.stand_ins.swap_remove(&(writer, reader)) {
            self.routes.lock().unfollow(writer, &core);
            core.close();
        }
    }

    fn join(&mut self, writer: &Endpoint<WriterCore>, reader: &Endpoint<ReaderCore>, now: Instant) {
        self.dismiss_stand_in(writer.info.guid, reader.info.guid);
        let peer_of = |endpoint: &EndpointInfo| self.discovery.peers().get(&endpoint.guid.prefix);
        if writer.info.topic != self.quiet_topic
            && let Ok(links) = self.shared.port.same_host()
            && let Some(peer) = peer_of(&writer.info).or_else(|| peer_of(&reader.info))
            && let Some(address) = peer.neighbour_address()
        {
            links.meet(peer.info.guid.prefix, address);
        }
        match (&writer.core, &reader.core) {
            (Some(writer_core), Some(reader_core)) => {
                reader_core.match_local(&writer.info, writer_core);
                writer_core.match_local(&reader.info, reader_core);
            }
            (Some(writer_core), None) => {
                let Some(peer) = peer_of(&reader.info) else { return };
                if writer_core.match_remote(&reader.info, peer, now)
                    && reader.info.qos.reliability == Reliability::BestEffort
                {
                    let prefix = reader.info.guid.prefix;
                    self.unaware.entry(prefix).or_default().push((reader.info.guid, writer_core.clone()));
                    self.confirm_aware_readers(prefix);
                }
            }
            (None, Some(reader_core)) => {
                if peer_of(&writer.info).is_some_and(|peer| reader_core.match_remote(&writer.info, peer, now)) {
                    self.routes.lock().follow(writer.info.guid, reader_core);
                    // Only now can the answer find its way.
                    reader_core.greet(writer.info.guid, now);
                }
            }
            (None, None) => {}
        }
    }

    pub(super) fn part(&mut self, writer: &Endpoint<WriterCore>, reader: &Endpoint<ReaderCore>) {
        self.dismiss_stand_in(writer.info.guid, reader.info.guid);
        if let Some(writer_core) = &writer.core {
            writer_core.unmatch(reader.info.guid);
            self.retain_unaware(reader.info.guid.prefix, |_, guid, known| {
                guid != reader.info.guid || !Arc::ptr_eq(known, writer_core)
            });
        }
        if let Some(reader_core) = &reader.core {
            self.routes.lock().unfollow(writer.info.guid, reader_core);
            reader_core.unmatch(writer.info.guid);
        }
    }

    pub(super) fn confirm_aware_readers(&mut self, peer: GuidPrefix) {
        self.retain_unaware(peer, |directory, reader, writer| {
            let aware = directory.discovery.knows_writer(peer, directory.announcements[&writer.guid()]);
            if aware {
                writer.confirm(reader);
            }
            !aware
        });
    }

    fn retain_unaware(&mut self, peer: GuidPrefix, keep: impl Fn(&Self, Guid, &Arc<WriterCore>) -> bool) {
        let Some(mut pairs) = self.unaware.swap_remove(&peer) else { return };
        pairs.retain(|(reader, writer)| keep(self, *reader, writer));
        if !pairs.is_empty() {
            self.unaware.insert(peer, pairs);
        }
    }
}
