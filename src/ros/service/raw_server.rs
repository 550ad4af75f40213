//! A server at the level of payloads: who asked, in which framing, and when the reply can be sent.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::framing::{self, Header};
use crate::cdr::{Message, Service, TopicType, codec_of};
use crate::dds::hooks::HookLock;
use crate::dds::{EndpointInfo, SampleInfo, VendorId};
use crate::executor::Handle;
use crate::payload::Payload;
use crate::ros::endpoint::{Identity, Listed};
use crate::ros::names::Channel;
use crate::ros::raw::{Outgoing, RawReader, RawWriter, hook, payload_of};
use crate::ros::remap::NameKind;
use crate::ros::reminder::Reminder;
use crate::rtps::writer::Variant;
use crate::rtps::{Guid, SampleIdentity};
use crate::statistics::Counter;
use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::{Signal, Waitable};
use crate::{Error, Result};

/// How long a reply waits for its client's reader to match, or for room in the writer.
const HOLD_TIME: Duration = Duration::from_secs(60);
const MAX_HELD_BYTES: usize = 64 << 20;
/// What a held reply counts for beside its payload.
const HELD_OVERHEAD: usize = 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// A server that never empties its queue forgets its departed clients once there are this many.
const MAX_DEPARTED_CLIENTS: usize = 4096;

pub(in crate::ros) struct RawServer {
    requests: Listed<RawReader>,
    pub replies: Listed<RawWriter>,
    state: HookLock<State>,
    retry: Reminder,
    refused: Counter,
    undelivered: Counter,
}

#[derive(Default)]
struct State {
    /// The request writers, and those that have left while their requests may still be queued.
    clients: BTreeMap<Guid, Client>,
    /// The reply readers that know of our writer.
    readers: BTreeMap<Guid, Arc<EndpointInfo>>,
    held: VecDeque<(ReturnAddress, Payload, Instant)>,
    held_bytes: usize,
}

struct Client {
    writer: Arc<EndpointInfo>,
    uses_header: bool,
    present: bool,
}

/// Where a reply goes, and what must come with it.
#[derive(Clone, Debug)]
pub(in crate::ros) struct ReturnAddress {
    writer: Arc<EndpointInfo>,
    /// The reply reader if the request named it, or else the request writer; and the request's sequence number.
    request: SampleIdentity,
    header: Option<Header>,
}

impl ReturnAddress {
    pub(in crate::ros) fn client(&self) -> Guid {
        self.writer.guid
    }
}

impl State {
    /// The reader to send to, which is `None` for all of them if the client has not said which is its own.
    /// The outer `None` means that it has not matched yet.
    fn reader_for(&self, address: &ReturnAddress) -> Option<Option<Guid>> {
        let named = address.request.guid;
        if named.entity.is_reader() {
            return self.readers.contains_key(&named).then_some(Some(named));
        }
        let (prefix, id) = (address.writer.guid.prefix, framing::pair_id(&address.writer));
        let neighbours = self.readers.range(Guid { prefix, ..Guid::default() }..).map(|(_, reader)| reader);
        let mut neighbours = neighbours.take_while(|reader| reader.guid.prefix == prefix);
        neighbours.find(|reader| framing::pair_id(reader) == id).map(|reader| id.map(|_| reader.guid))
    }
}

impl RawServer {
    pub(in crate::ros) fn of<S: Service>(node: &Arc<Identity>, name: &str) -> Result<Arc<Self>> {
        Self::new(node, name, codec_of::<S::Request>(), codec_of::<S::Response>())
    }

    pub(super) fn new(
        node: &Arc<Identity>,
        name: &str,
        request: Arc<dyn TopicType>,
        response: Arc<dyn TopicType>,
    ) -> Result<Arc<Self>> {
        let name = node.resolve(NameKind::Service, name)?;
        let qos = framing::qos(framing::SERVICE_ID, node.context.unique_id());
        let server = Arc::new(Self {
            replies: node.raw_writer(Channel::Reply, name.clone(), qos.clone(), response, framing::uses_header)?,
            requests: node.raw_reader(Channel::Request, name, qos, request)?,
            state: HookLock::default(),
            retry: Reminder::new(node.participant()),
            refused: Counter::default(),
            undelivered: Counter::default(),
        });
        server.requests.core().on_match(hook(&server, |server| server.review_clients()));
        server.replies.core().on_match(hook(&server, |server| server.review_clients()));
        server.retry.set_hook(hook(&server, |server| server.release_held()));
        server.review_clients();
        Ok(server)
    }

    pub(in crate::ros) fn name(&self) -> &str {
        self.requests.name()
    }

    pub(in crate::ros) fn node(&self) -> &Arc<Identity> {
        self.requests.node()
    }

    pub(in crate::ros) fn signal(&self) -> &Signal {
        self.requests.signal()
    }

    pub(super) fn refused(&self) -> u64 {
        self.refused.get()
    }

    pub(super) fn undelivered(&self) -> u64 {
        self.undelivered.get()
    }

    /// Whether the client that sent a request is still there.
    fn is_present(&self, address: &ReturnAddress) -> bool {
        self.state.lock().clients.get(&address.client()).is_some_and(|client| client.present)
    }

    /// Notes which callback takes the requests, so that a wait that it could never end can be refused.
    pub(in crate::ros) fn served_by(&self, callback: &Handle) {
        self.node().context.0.servers.0.lock().insert(self.replies.guid(), callback.clone());
    }

    /// Has the receiving thread hand each request to `answer`, which must not block or run the user's code.
    pub(in crate::ros) fn answer_on_arrival<Request: Message>(
        self: &Arc<Self>,
        answer: impl Fn(&Self, Request, ReturnAddress) + Send + Sync + 'static,
    ) {
        let drain = hook(self, move |server| {
            while let Some((request, address)) = server.take(Request::from_payload) {
                answer(server, request, address);
            }
        });
        self.requests.core().on_data(drain.clone());
        drain();
    }

    /// The next request that can be read. Others are counted and reported.
    pub(in crate::ros) fn take<T, E: ToString>(
        &self,
        decode: impl Fn(&[u8]) -> Result<T, E>,
    ) -> Option<(T, ReturnAddress)> {
        loop {
            let mut state = self.state.lock();
            let (payload, info) = self.requests.take_payload()?;
            if !state.clients.contains_key(&info.writer) {
                self.note_clients(&mut state);
            }
            let opened = state.clients.get(&info.writer).map(|client| (client.writer.clone(), client.uses_header));
            drop(state);
            let opened = opened
                .ok_or("its client left before its framing was known")
                .and_then(|(writer, header)| open(payload, &info, writer, header));
            let decoded = opened.map_err(str::to_owned).and_then(|(payload, address)| {
                decode(&payload).map(|request| (request, address)).map_err(|error| error.to_string())
            });
            match decoded {
                Ok(request) => return Some(request),
                Err(reason) => self.refuse(info.writer, &reason),
            }
        }
    }

    /// Replies with a message of our own making, which always has an encoding.
    pub(in crate::ros) fn reply_with(&self, address: ReturnAddress, response: &impl Message) {
        match payload_of(response) {
            Ok(payload) => self.reply(address, payload),
            Err(error) => self.give_up(&address, &error.to_string()),
        }
    }

    /// Sends a reply now, or as soon as its client can hear it. It never blocks and never fails.
    pub(in crate::ros) fn reply(&self, address: ReturnAddress, payload: Payload) {
        if self.deliver(&address, &payload) {
            return;
        }
        let mut state = self.state.lock();
        if state.held_bytes > MAX_HELD_BYTES {
            return self.give_up(&address, "too many replies are waiting for their clients");
        }
        state.held_bytes += payload.len() + HELD_OVERHEAD;
        state.held.push_back((address, payload, self.node().now() + HOLD_TIME));
        if state.held.len() == 1 {
            self.retry.set_within(Duration::ZERO);
        }
    }

    /// Says whether the reply is done with, by being written or by being of no use any more.
    fn deliver(&self, address: &ReturnAddress, payload: &Payload) -> bool {
        let reader = self.state.lock().reader_for(address);
        let Some(only) = reader else {
            let left = !self.is_present(address);
            if left {
                self.give_up(address, "the client has left");
            }
            return left;
        };
        // A reply to every reader needs some header for those that expect one. No client has the id zero.
        let header = address.header.or(only.is_none().then(Header::default));
        let variant = header.map(|header| Variant::Given(header.frame(payload)));
        let outgoing = Outgoing { payload: payload.clone(), variant, related: Some(address.request), only };
        match self.replies.try_write(outgoing) {
            Ok(()) | Err(Error::Shutdown) => true,
            Err(_) => false,
        }
    }

    pub(in crate::ros) fn refuse(&self, client: Guid, reason: &str) {
        self.refused.report(format_args!("{} refused a request from {client}: {reason}", self.name()));
    }

    pub(in crate::ros) fn give_up(&self, address: &ReturnAddress, reason: &str) {
        self.undelivered.report(format_args!("{} dropped a reply to {}: {reason}", self.name(), address.client()));
    }

    fn release_held(&self) {
        let mut held = std::mem::take(&mut self.state.lock().held);
        if held.is_empty() {
            return;
        }
        self.replies.core().drop_delivered_singles();
        let (now, mut released) = (self.node().now(), 0);
        held.retain(|(address, payload, expiry)| {
            let done = self.deliver(address, payload);
            if !done && now >= *expiry {
                self.give_up(address, &format!("the client could not take it for {HOLD_TIME:?}"));
            } else if !done {
                return true;
            }
            released += payload.len() + HELD_OVERHEAD;
            false
        });
        let mut state = self.state.lock();
        held.append(&mut state.held);
        (state.held, state.held_bytes) = (held, state.held_bytes - released);
        if !state.held.is_empty() {
            self.retry.set_within(RETRY_INTERVAL);
        }
    }

    fn note_clients(&self, state: &mut State) {
        state.clients.values_mut().for_each(|client| client.present = false);
        for writer in self.requests.matched_writers() {
            let uses_header = framing::uses_header(&writer);
            state.clients.insert(writer.guid, Client { writer, uses_header, present: true });
        }
    }

    fn review_clients(&self) {
        let mut state = self.state.lock();
        self.note_clients(&mut state);
        // A client that sends a request and exits still wants it carried out.
        let departed = state.clients.values().filter(|client| !client.present).count();
        if !self.signal().is_raised() || departed > MAX_DEPARTED_CLIENTS {
            state.clients.retain(|_, client| client.present);
        }
        state.readers = self.replies.matched_readers().into_iter().map(|reader| (reader.guid, reader)).collect();
        drop(state);
        self.release_held();
    }
}

impl Drop for RawServer {
    fn drop(&mut self) {
        self.node().context.0.servers.0.lock().remove(&self.replies.guid());
    }
}

/// Takes a request's framing off.
fn open(
    payload: Payload,
    info: &SampleInfo,
    writer: Arc<EndpointInfo>,
    uses_header: bool,
) -> Result<(Payload, ReturnAddress), &'static str> {
    let request = SampleIdentity { guid: info.writer, sequence: info.sequence };
    match info.related {
        _ if uses_header => {
            let (header, payload) = Header::unframe(&payload).ok_or("it is shorter than rmw_cyclonedds's header")?;
            Ok((payload, ReturnAddress { writer, request, header: Some(header) }))
        }
        None if writer.vendor != VendorId::FAST_DDS => Err(framing::UNKNOWN),
        related => {
            let guid = related.map_or(info.writer, |related| related.guid);
            Ok((payload, ReturnAddress { writer, request: SampleIdentity { guid, ..request }, header: None }))
        }
    }
}

/// The callbacks of one context's servers, by their reply writers.
#[derive(Default)]
pub(in crate::ros) struct LocalServers(Mutex<BTreeMap<Guid, Handle>>);

impl LocalServers {
    pub(super) fn all_wait_for_this_thread(&self, servers: &[Guid]) -> bool {
        servers.iter().all(|server| {
            let callback = self.0.lock().get(server).cloned();
            callback.is_some_and(|callback| callback.waits_for_this_thread())
        })
    }
}
