//! A client at the level of payloads: which servers can be reached, and which calls await a reply.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::framing::{self, Header};
use crate::cdr::TopicType;
use crate::dds::EndpointInfo;
use crate::dds::hooks::{Hook, HookLock};
use crate::payload::Payload;
use crate::ros::endpoint::{Identity, Listed};
use crate::ros::names::Channel;
use crate::ros::raw::{Outgoing, RawReader, RawWriter, hook};
use crate::ros::remap::NameKind;
use crate::rtps::writer::Variant;
use crate::rtps::{Guid, SampleIdentity};
use crate::statistics::Counter;
use crate::sync::Mutex;
use crate::table::Table;
use crate::time::Instant;
use crate::waitset::Signal;
use crate::{Error, Result};

const MAX_PENDING_CALLS: usize = 1 << 16;
/// RTPS's "unknown", which a request gives beside the reader that wants its reply.
const UNKNOWN_SEQUENCE: i64 = -1 << 32;

pub(in crate::ros) struct RawClient {
    pub requests: Listed<RawWriter>,
    replies: Listed<RawReader>,
    state: HookLock<State>,
    /// Raised while there is a server that would hear a request and could answer it.
    pub available: Signal,
    on_review: OnceLock<Hook>,
    refused: Counter,
}

#[derive(Default)]
struct State {
    /// The reply writers of the servers that are available.
    servers: Arc<[Guid]>,
    /// Whether each matched reply writer uses a header.
    framings: Table<Guid, bool>,
    tickets_issued: u64,
    /// Requests that wait for a server, by ticket.
    unsent: BTreeMap<u64, (Arc<Slot>, Payload, Instant)>,
    /// Calls that wait for a reply, by the request's sequence number, with the servers that may give it.
    sent: Table<i64, (Arc<Slot>, Arc<[Guid]>)>,
    /// The sequence number of the last request.
    written: i64,
    on_hold: bool,
    closed: bool,
}

impl State {
    /// While this holds, no request is unsent.
    fn can_write(&self) -> bool {
        !self.on_hold && !self.servers.is_empty()
    }
}

/// Where a call's end is left.
#[derive(Default)]
struct Slot {
    outcome: Mutex<Outcome>,
    /// Raised when the call has ended, or else from its deadline.
    signal: Signal,
    /// Zero until the request is written. Used under the client's lock.
    sequence: AtomicI64,
    /// Whether the client has let go of it.
    has_ended: AtomicBool,
}

#[derive(Default)]
struct Outcome {
    result: Option<Result<Payload>>,
    on_end: Option<Box<dyn FnOnce() + Send>>,
}

impl Slot {
    fn end(&self, result: Result<Payload>) {
        let mut outcome = self.outcome.lock();
        outcome.result = Some(result);
        self.has_ended.store(true, Relaxed);
        if let Some(on_end) = outcome.on_end.take() {
            on_end();
        }
        self.signal.set(true);
    }
}

impl RawClient {
    pub(in crate::ros) fn new(
        node: &Arc<Identity>,
        name: &str,
        request: Arc<dyn TopicType>,
        response: Arc<dyn TopicType>,
    ) -> Result<Arc<Self>> {
        let name = node.resolve(NameKind::Service, name)?;
        let qos = framing::qos(framing::CLIENT_ID, node.context.unique_id());
        let client = Arc::new(Self {
            replies: node.raw_reader(Channel::Reply, name.clone(), qos.clone(), response)?,
            requests: node.raw_writer(Channel::Request, name, qos, request, framing::uses_header)?,
            state: HookLock::default(),
            available: Signal::new(),
            on_review: OnceLock::new(),
            refused: Counter::default(),
        });
        client.replies.core().on_data(hook(&client, |client| client.take_replies(&mut client.state.lock())));
        client.replies.core().on_match(hook(&client, |client| client.review_servers()));
        client.requests.core().on_match(hook(&client, |client| client.review_servers()));
        client.review_servers();
        Ok(client)
    }

    pub(in crate::ros) fn name(&self) -> &str {
        self.requests.name()
    }

    pub(in crate::ros) fn node(&self) -> &Arc<Identity> {
        self.requests.node()
    }

    /// Has `hook` run whenever a server may have become available or unavailable.
    pub(in crate::ros) fn on_review(&self, hook: Hook) {
        self.on_review.get_or_init(|| hook);
    }

    /// Keeps requests back, until a later call finds `ready`.
    pub(in crate::ros) fn hold_requests_unless(&self, ready: impl FnOnce() -> bool) {
        let mut state = self.state.lock();
        state.on_hold = !ready();
        self.write_waiting(&mut state);
    }

    /// Sends `request` as soon as a server is available.
    pub(in crate::ros) fn send(self: &Arc<Self>, request: Result<Payload>, timeout: Duration) -> Ticket {
        let deadline = self.node().now() + timeout;
        let slot = Arc::<Slot>::default();
        slot.signal.raise_by(deadline);
        let mut state = self.state.lock();
        state.tickets_issued += 1;
        let ticket = Ticket { client: self.clone(), slot: slot.clone(), number: state.tickets_issued, timeout };
        match request {
            Err(error) => slot.end(Err(error)),
            Ok(_) if state.closed => slot.end(Err(Error::Shutdown)),
            Ok(_) if state.unsent.len() + state.sent.len() >= MAX_PENDING_CALLS => {
                slot.end(Err(Error::Limit(format!("{MAX_PENDING_CALLS} calls to {} are pending", self.name()))));
            }
            Ok(request) if state.can_write() => self.write(&mut state, slot, request),
            Ok(request) => drop(state.unsent.insert(ticket.number, (slot, request, deadline))),
        }
        ticket
    }

    /// Writing under the lock tells each request its sequence number, and keeps its reply from overtaking the entry.
    fn write(&self, state: &mut State, slot: Arc<Slot>, payload: Payload) {
        let sequence = state.written + 1;
        let related = Some(SampleIdentity { guid: self.replies.guid(), sequence: UNKNOWN_SEQUENCE });
        let variant = Some(Variant::Derived(Header::frame_request, OnceLock::new()));
        match self.requests.try_write(Outgoing { variant, payload, related, only: None }) {
            Ok(()) => {
                state.written = sequence;
                slot.sequence.store(sequence, Relaxed);
                state.sent.insert(sequence, (slot, state.servers.clone()));
            }
            Err(error) => slot.end(Err(error)),
        }
    }

    fn take_replies(&self, state: &mut State) {
        while let Some((payload, info)) = self.replies.take_payload() {
            let reply = match state.framings.get(&info.writer) {
                Some(true) => Header::unframe(&payload)
                    .filter(|(header, _)| header.client == Header::client_id(self.replies.guid()))
                    .map(|(header, payload)| (header.number, payload)),
                _ if info.related.is_none() => {
                    let (service, server) = (self.name(), info.writer);
                    self.refused
                        .report(format_args!("refused a reply of {service} from {server}: {}", framing::UNKNOWN));
                    continue;
                }
                _ => info
                    .related
                    .filter(|request| [self.replies.guid(), self.requests.guid()].contains(&request.guid))
                    .map(|request| (request.sequence, payload)),
            };
            // Other clients' replies come here too, as do those to calls that have been given up.
            if let Some((sequence, payload)) = reply
                && let Some((slot, _)) = state.sent.swap_remove(&sequence)
            {
                slot.end(Ok(payload));
            }
        }
    }

    /// Follows a change in the matches, or the participant's shutdown.
    fn review_servers(&self) {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        self.take_replies(state);
        state.closed = self.node().context.is_shut_down();
        let (readers, writers) = (self.requests.matched_readers(), self.replies.core().matched());
        state.framings = writers.iter().map(|(writer, _)| (writer.guid, framing::uses_header(writer))).collect();

        // Both ends must know of both matches: other servers give up on a reply that they cannot send within 100 ms.
        let pair = |a: &EndpointInfo, b: &EndpointInfo| {
            a.guid.prefix == b.guid.prefix && framing::pair_id(a) == framing::pair_id(b)
        };
        let hears_us = |writer: &EndpointInfo| readers.iter().any(|reader| pair(reader, writer));
        let servers = writers.iter().filter(|(writer, mutual)| !state.closed && *mutual && hears_us(writer));
        state.servers = servers.map(|(writer, _)| writer.guid).collect();
        self.available.set(!state.servers.is_empty());

        let lost = |servers: &[Guid]| state.closed || !servers.iter().any(|server| state.framings.contains_key(server));
        for (_, (slot, _)) in state.sent.extract_if(.., |_, (_, servers)| lost(servers)) {
            slot.end(Err(if state.closed { Error::Shutdown } else { Error::ServerGone(self.name().to_owned()) }));
        }
        if state.closed {
            std::mem::take(&mut state.unsent).into_values().for_each(|(slot, ..)| slot.end(Err(Error::Shutdown)));
        }
        self.write_waiting(state);
        drop(guard);
        self.on_review.get().inspect(|hook| hook());
    }

    /// A call that has timed out must not take effect when a server turns up.
    fn write_waiting(&self, state: &mut State) {
        let now = self.node().now();
        state.unsent.retain(|_, (_, _, deadline)| *deadline > now);
        while state.can_write()
            && let Some((_, (slot, payload, _))) = state.unsent.pop_first()
        {
            self.write(state, slot, payload);
        }
    }
}

/// One call in progress. Dropping it gives the call up.
pub(in crate::ros) struct Ticket {
    pub client: Arc<RawClient>,
    slot: Arc<Slot>,
    number: u64,
    timeout: Duration,
}

impl Ticket {
    pub(in crate::ros) fn signal(&self) -> &Signal {
        &self.slot.signal
    }

    /// Gives a call that had no timeout one that counts from now.
    pub(in crate::ros) fn limit_to(mut self, timeout: Duration) -> Self {
        self.slot.signal.raise_by(self.client.node().now() + timeout);
        self.timeout = timeout;
        self
    }

    /// Has `callback` run, under the client's lock, when a reply or a failure ends the call.
    pub(in crate::ros) fn on_end(&self, callback: impl FnOnce() + Send + 'static) {
        let mut outcome = self.slot.outcome.lock();
        match outcome.result {
            Some(_) => callback(),
            None => outcome.on_end = Some(Box::new(callback)),
        }
    }

    /// How the call ended, once the signal is raised.
    pub(super) fn finish(&self) -> Result<Payload> {
        self.withdraw();
        let result = self.slot.outcome.lock().result.take();
        result.unwrap_or_else(|| {
            let awaited = if self.slot.sequence.load(Relaxed) != 0 { "a reply from" } else { "a server of" };
            Err(Error::Timeout { waiting_for: format!("{awaited} {}", self.client.name()), after: self.timeout })
        })
    }

    /// The reply writers of the servers that have the request.
    pub(super) fn servers(&self) -> Option<Arc<[Guid]>> {
        let state = self.client.state.lock();
        state.sent.get(&self.slot.sequence.load(Relaxed)).map(|(_, servers)| servers.clone())
    }

    /// Has the client forget the call.
    fn withdraw(&self) {
        if !self.slot.has_ended.load(Relaxed) {
            let mut state = self.client.state.lock();
            state.unsent.remove(&self.number);
            state.sent.swap_remove(&self.slot.sequence.load(Relaxed));
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}
