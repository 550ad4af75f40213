//! A writer's matched readers, and whether each has matched it too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::local::LocalReader;
use super::{State, WriterCore};
use crate::Result;
use crate::dds::hooks::{self, Hook};
use crate::dds::reader_core::ReaderCore;
use crate::dds::{EndpointInfo, Event};
use crate::qos::Durability;
use crate::rtps::discovery::Peer;
use crate::rtps::{Guid, Route};
use crate::time::Instant;

pub(super) struct Match {
    info: Arc<EndpointInfo>,
    /// The reader is known to have matched us too, so what is written now reaches it. Only then is the match reported.
    mutual: bool,
}

impl WriterCore {
    pub(in crate::dds) fn match_local(&self, info: &Arc<EndpointInfo>, reader: &Arc<ReaderCore>) {
        let (state, now) = (&mut *self.state.lock(), self.shared.now());
        if state.insert_match(info) {
            self.audience.local.store(true, Relaxed);
            let history = state.rtps.history();
            let next = if info.qos.durability == Durability::Volatile { history.last() + 1 } else { history.first() };
            state.local.push(LocalReader { core: reader.clone(), next, wants_variant: (self.wants_variant)(info) });
            state.confirm(info.guid);
            self.serve_local_readers(state, now);
        }
    }

    /// Says whether the match is new.
    pub(in crate::dds) fn match_remote(&self, info: &Arc<EndpointInfo>, peer: &Peer, now: Instant) -> bool {
        let state = &mut *self.state.lock();
        let is_new = state.insert_match(info);
        if is_new {
            self.audience.remote.store(true, Relaxed);
            let is_near = self.shared.port.same_host().is_ok_and(|links| links.is_linked(info.guid.prefix));
            self.audience.near.fetch_or(is_near, Relaxed);
            state.rtps.add_reader(&peer.remote_reader(info, (self.wants_variant)(info)), now);
            self.transmit_for(state, info.guid.prefix, now);
            hooks::defer(state.on_match.as_ref());
        }
        is_new
    }

    pub(in crate::dds) fn reroute(&self, reader: Guid, route: Route, now: Instant) {
        let state = &mut *self.state.lock();
        state.rtps.reroute(reader, route);
        self.transmit(state, now);
    }

    /// The best-effort `reader` has learnt of this writer.
    pub(in crate::dds) fn confirm(&self, reader: Guid) {
        let (state, now) = (&mut *self.state.lock(), self.shared.runtime.now());
        state.rtps.offer_history(reader);
        self.transmit(state, now);
        state.confirm(reader);
    }

    pub(in crate::dds) fn unmatch(&self, reader: Guid) {
        let state = &mut *self.state.lock();
        let Some(removed) = state.matches.remove(&reader) else { return };
        let now = self.shared.now();
        if removed.mutual {
            state.mutual -= 1;
            state.board.record(Event::match_changed(reader, false));
        }
        state.rtps.remove_reader(reader);
        state.local.retain(|local| local.core.guid() != reader);
        self.serve_local_readers(state, now);
        self.transmit(state, now.steady);
        hooks::defer(state.on_match.as_ref());
    }

    /// The readers that have matched this writer too.
    pub(crate) fn matched(&self) -> Vec<Arc<EndpointInfo>> {
        self.state.lock().matches.values().filter(|it| it.mutual).map(|it| it.info.clone()).collect()
    }

    pub(crate) fn matched_count(&self) -> usize {
        self.state.lock().mutual
    }

    /// Sets what runs when a reader is matched, confirms the match or goes.
    pub(crate) fn on_match(&self, hook: Hook) {
        self.state.lock().on_match = Some(hook);
    }

    pub(crate) fn wait_for_readers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.wait(timeout, &format!("{count} matching reader(s)"), |state| (state.mutual >= count).then_some(()))
    }
}

impl State {
    /// Records a match, or a matched reader's new QoS. Says whether the match is new.
    fn insert_match(&mut self, info: &Arc<EndpointInfo>) -> bool {
        let count = self.matches.len();
        self.matches.entry(info.guid).or_insert_with(|| Match { info: info.clone(), mutual: false }).info =
            info.clone();
        self.matches.len() > count
    }

    pub(super) fn confirm(&mut self, reader: Guid) {
        if self.matches.get_mut(&reader).is_some_and(|it| !std::mem::replace(&mut it.mutual, true)) {
            self.mutual += 1;
            self.board.record(Event::match_changed(reader, true));
            self.stamper().into_iter().for_each(|stamper| stamper.reader_added());
            self.wakers.wake_all();
            hooks::defer(self.on_match.as_ref());
        }
    }
}
