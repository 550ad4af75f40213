//! A reader's matched writers, and whether each is alive.

use std::sync::{Arc, Weak};

use super::intake::Intake;
use super::{ReaderCore, State, Store};
use crate::dds::group::Step;
use crate::dds::hooks::{self, Hook};
use crate::dds::liveliness::Lease;
use crate::dds::status::Board;
use crate::dds::writer_core::WriterCore;
use crate::dds::{EndpointInfo, Event, Level};
use crate::history_cache::Source;
use crate::qos::Liveliness;
use crate::rtps::discovery::Peer;
use crate::rtps::reader::Sink;
use crate::rtps::{EntityId, Guid, GuidPrefix, Route};
use crate::time::{AtomicInstant, Instant};

pub(super) struct Match {
    pub info: Arc<EndpointInfo>,
    pub source: Source,
    pub local: Option<Weak<WriterCore>>,
    /// The writer is known to have matched us too.
    mutual: bool,
    lease: Lease,
    /// When anything last came from a remote writer's participant.
    peer_heard: Option<Arc<AtomicInstant>>,
}

impl ReaderCore {
    /// Returns once the local `writer` is not in the middle of a write.
    pub(in crate::dds) fn wait_for_write_to_end(&self, writer: Guid) {
        let writer = self.state.lock().store.matches.get(&writer).and_then(|it| it.local.as_ref()?.upgrade());
        writer.inspect(|writer| writer.wait_for_write_to_end());
    }

    pub(in crate::dds) fn match_local(&self, info: &Arc<EndpointInfo>, writer: &Arc<WriterCore>) {
        self.stage.iter().for_each(|stage| stage.join(self.guid(), info));
        let now = self.shared.now();
        self.feed(&mut self.state.lock(), now, |_, intake| {
            intake.insert_match(info, Some(Arc::downgrade(writer)), None)
        });
    }

    /// Says whether the match is new. If so, [`Self::greet`] follows.
    pub(in crate::dds) fn match_remote(&self, info: &Arc<EndpointInfo>, peer: &Peer, now: Instant) -> bool {
        self.stage.iter().for_each(|stage| stage.join(self.guid(), info));
        let State { rtps, store, .. } = &mut *self.state.lock();
        let mut intake = Intake { reader: self, store, now: self.shared.now(), crowded: false };
        intake.insert_match(info, None, Some(peer.last_heard.clone()));
        rtps.add_writer(peer.remote_writer(info, &self.info.qos), now)
    }

    pub(in crate::dds) fn reroute(&self, writer: Guid, route: Route) {
        self.state.lock().rtps.reroute(writer, route);
    }

    pub(in crate::dds) fn greet(&self, writer: Guid, now: Instant) {
        self.feed(&mut self.state.lock(), self.shared.now(), |rtps, _| rtps.transmit_to(writer, now, &*self.shared));
    }

    pub(in crate::dds) fn unmatch(&self, writer: Guid) {
        let state = &mut *self.state.lock();
        let Some(is_local) = state.store.matches.get(&writer).map(|it| it.local.is_some()) else { return };
        self.feed(state, self.shared.now(), |rtps, intake| {
            if is_local { intake.ended(writer) } else { rtps.remove_writer(writer, intake) }
        });
    }

    /// The matched writers, each with whether it is known to have matched this reader too.
    pub(crate) fn matched(&self) -> Vec<(Arc<EndpointInfo>, bool)> {
        self.state.lock().store.matches.values().map(|it| (it.info.clone(), it.mutual)).collect()
    }

    pub(crate) fn matched_writer(&self, writer: Guid) -> Option<Arc<EndpointInfo>> {
        self.state.lock().store.matches.get(&writer).map(|it| it.info.clone())
    }

    /// Sets what runs when a writer is matched, is first heard or goes.
    pub(crate) fn on_match(&self, hook: Hook) {
        self.state.lock().store.on_match = Some(hook);
    }

    /// A writer in this participant has asserted its liveliness.
    pub(in crate::dds) fn renew_local(&self, writer: Guid) {
        self.renew(|store, now| store.renew_lease(writer, now));
    }

    /// A participant has asserted the liveliness of its writers whose kind is `up_to` or weaker.
    pub(in crate::dds) fn renew_participant(&self, participant: GuidPrefix, up_to: Liveliness) {
        self.renew(|store, now| store.renew_leases(participant, now, |_, kind| kind <= up_to));
    }

    fn renew(&self, renew: impl FnOnce(&mut Store, Instant)) {
        let state = &mut *self.state.lock();
        if state.store.has_leases {
            let now = self.shared.now();
            self.feed(state, now, |_, intake| renew(intake.store, now.steady));
        }
    }
}

fn record_liveliness(board: &mut Board, writer: Guid, alive: isize, not_alive: isize) {
    board.record(Event::LivelinessChanged { alive: Level::moved(alive), not_alive: Level::moved(not_alive), writer });
}

impl Intake<'_> {
    /// Records a match, or a matched writer's new QoS.
    fn insert_match(
        &mut self,
        info: &Arc<EndpointInfo>,
        local: Option<Weak<WriterCore>>,
        peer_heard: Option<Arc<AtomicInstant>>,
    ) {
        let (store, source) = (&mut *self.store, Source::new(info.guid, &info.qos));
        if let Some(known) = store.matches.get_mut(&info.guid) {
            (known.info, known.source) = (info.clone(), source);
        } else {
            let (lease, mutual) = (Lease::new(&info.qos, self.now.steady), local.is_some());
            store.has_leases |= lease.is_finite();
            store.leases_due = store.leases_due.min(lease.ends());
            store.matches.insert(info.guid, Match { info: info.clone(), source, local, mutual, lease, peer_heard });
            store.board.record(Event::match_changed(info.guid, true));
            record_liveliness(&mut store.board, info.guid, 1, 0);
        }
        store.matches_changed();
    }

    /// Gives up on the writers whose leases have run out.
    pub(super) fn check_leases(&mut self) {
        let now = self.now.steady;
        if now < self.store.leases_due {
            return;
        }
        let mut silent = Vec::new();
        self.store.leases_due = Instant::NEVER;
        for Match { info, lease, peer_heard, .. } in self.store.matches.values_mut().filter(|it| it.lease.alive) {
            // These signs of life are too frequent to be passed to every reader as they come.
            lease.renew(match lease.kind {
                Liveliness::Automatic => peer_heard.as_ref().map_or(now, |heard| heard.get()),
                Liveliness::ManualByParticipant => self.reader.shared.lifeline.last_write_by(info.guid.prefix),
                Liveliness::ManualByTopic => Instant::ZERO,
            });
            silent.extend(lease.lapse(now).then(|| info.clone()));
            self.store.leases_due = self.store.leases_due.min(lease.ends());
        }
        for writer in silent {
            record_liveliness(&mut self.store.board, writer.guid, -1, 1);
            self.lose_writer(writer, Step::Silent);
        }
    }
}

impl Store {
    pub(super) fn remove_match(&mut self, writer: Guid) -> Option<Arc<EndpointInfo>> {
        let Match { info, lease, .. } = self.matches.remove(&writer)?;
        self.board.record(Event::match_changed(writer, false));
        record_liveliness(&mut self.board, writer, -isize::from(lease.alive), -isize::from(!lease.alive));
        self.matches_changed();
        Some(info)
    }

    pub(super) fn on_heartbeat(&mut self, writer: Guid) {
        if self.matches.get_mut(&writer).is_some_and(|it| !std::mem::replace(&mut it.mutual, true)) {
            self.matches_changed();
        }
    }

    /// A writer's sign of life is also its participant's (DDS 1.4, 2.2.3.11).
    pub(super) fn renew_lease(&mut self, writer: Guid, now: Instant) {
        self.renew_leases(writer.prefix, now, |guid, kind| guid == writer || kind < Liveliness::ManualByTopic);
    }

    fn renew_leases(&mut self, participant: GuidPrefix, now: Instant, applies: impl Fn(Guid, Liveliness) -> bool) {
        let its_writers = self.matches.range_mut(participant.with(EntityId::UNKNOWN)..);
        for (&writer, Match { lease, .. }) in its_writers.take_while(|(guid, _)| guid.prefix == participant) {
            if applies(writer, lease.kind) && lease.renew(now) {
                self.leases_due = self.leases_due.min(lease.ends());
                record_liveliness(&mut self.board, writer, 1, -1);
            }
        }
    }

    fn matches_changed(&mut self) {
        hooks::defer(self.on_match.as_ref());
    }
}
