//! The typed writer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::directory::Local;
use super::group::{self, Team};
use super::serialize::{self, LEND_FROM};
use super::writer_core::{self, WriterCore};
use super::{
    CoherentSet, EndpointInfo, Event, Guid, Incompatibility, Participant, Status, StatusCondition, StatusMask,
};
use crate::cdr::{Codec, EncodeError, KeyHash, PayloadKind, Representation};
use crate::payload::Payload;
use crate::rtps::writer::Entry;
use crate::rtps::{Change, ChangeKind};
use crate::time::Timestamp;
use crate::{Error, Result};

/// Sends samples of `T` to the matching readers of one topic.
///
/// Dropping it waits for remote readers to acknowledge what was written: for as long as they make progress,
/// up to the QoS's `max_blocking_time`, and half a second if they make none.
///
/// ```
/// # use spindle::{msgs::std_msgs::Int32, prelude::*, sim::PrivateNetwork};
/// # let network = PrivateNetwork::new()?;
/// # let (participant, peer) = (network.participant(Config::default())?, network.participant(Config::default())?);
/// # let _reader = peer.reader::<Int32>("floor", Qos::reliable())?;
/// let writer = participant.writer("floor", Qos::reliable())?;
/// writer.wait_for_readers(1, Duration::from_secs(60))?;
/// writer.write(&Int32 { data: 3 })?;
/// writer.wait_for_acknowledgments(Duration::from_secs(60))?;
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Writer<T> {
    core: Arc<WriterCore>,
    pub(super) codec: Arc<dyn Codec<T>>,
    pub(super) representation: Representation,
    /// The size of the last sample, which is the best guess at the next.
    size_hint: AtomicUsize,
    team: Option<Arc<Team>>,
    pub(super) participant: Participant,
}

impl<T: 'static> Writer<T> {
    pub(super) fn new(
        core: Arc<WriterCore>,
        codec: Arc<dyn Codec<T>>,
        representation: Representation,
        team: Option<Arc<Team>>,
        participant: Participant,
    ) -> Self {
        let team = team.filter(|_| group::needs_sequencing(core.info().qos.presentation));
        team.iter().for_each(|team| team.join(&core));
        Self { core, codec, representation, size_hint: AtomicUsize::new(0), team, participant }
    }

    /// Serializes `value` and sends it on this thread.
    ///
    /// A keep-last writer never waits. A keep-all writer waits while its history is full of unacknowledged samples,
    /// and after `max_blocking_time` gives [`Error::Timeout`], having written nothing.
    #[inline]
    pub fn write(&self, value: &T) -> Result<()> {
        self.send(value, ChangeKind::Alive, None)
    }

    /// Writes `value` with `source_time` in place of the present time.
    pub fn write_at(&self, value: &T, source_time: Timestamp) -> Result<()> {
        self.send(value, ChangeKind::Alive, Some(source_time))
    }

    /// Declares that it will write the instance with the key members of `key`, which sends nothing.
    ///
    /// The first write does so too. From then on the instance counts against `max_instances` and its deadline runs.
    pub fn register(&self, key: &T) -> Result<KeyHash> {
        self.require_key("register")?;
        let instance = self.codec.key_hash(key);
        self.core.register(instance).map(|()| instance)
    }

    /// Tells readers that the instance with the key members of `key` has ceased to exist. A write brings it back.
    ///
    /// Readers remember the instance until its writers [unregister](Self::unregister) it.
    pub fn dispose(&self, key: &T) -> Result<()> {
        self.require_key("dispose")?;
        self.send(key, ChangeKind::Disposed, None)
    }

    /// Tells readers that it is done with the instance, and disposes of it unless the QoS's `autodispose` is off.
    pub fn unregister(&self, key: &T) -> Result<()> {
        self.require_key("unregister")?;
        let kind =
            if self.info().qos.autodispose { ChangeKind::DisposedAndUnregistered } else { ChangeKind::Unregistered };
        self.send(key, kind, None)
    }

    fn require_key(&self, call: &str) -> Result<()> {
        if self.info().is_keyed() {
            return Ok(());
        }
        let EndpointInfo { topic, type_name, .. } = self.info();
        Err(Error::invalid(
            format!("{call} on {topic:?}"),
            format!("{type_name} has no key and so no instances; mark a member `#[cdr(key)]`"),
        ))
    }

    #[inline]
    fn send(&self, value: &T, kind: ChangeKind, source_time: Option<Timestamp>) -> Result<()> {
        let key_only = kind != ChangeKind::Alive;
        let payload = self.encode(value, if key_only { PayloadKind::Key } else { PayloadKind::Sample })?;
        self.submit(Change {
            kind,
            source_time,
            key_hash: self.key_hash(value),
            payload,
            key_only,
            ..Change::default()
        })
    }

    #[inline]
    pub(super) fn key_hash(&self, value: &T) -> Option<KeyHash> {
        self.info().is_keyed().then(|| self.codec.key_hash(value))
    }

    #[inline]
    pub(super) fn write_payload(&self, payload: Payload, key_hash: Option<KeyHash>) -> Result<()> {
        self.submit(Change { key_hash, payload, ..Change::default() })
    }

    #[inline]
    fn submit(&self, change: Change) -> Result<()> {
        let entry = Entry { instance: change.key_hash.unwrap_or_default(), change, tailoring: None };
        self.core.write(entry, self.info().qos.max_blocking_time).map(drop)
    }

    #[inline]
    pub(crate) fn encode(&self, value: &T, kind: PayloadKind) -> Result<Payload> {
        self.encode_with(&*self.codec, value, kind, &self.size_hint)
    }

    /// Serializes a value of any codec into the form of payload that suits this writer's readers.
    #[inline]
    pub(crate) fn encode_with<U: 'static>(
        &self,
        codec: &dyn Codec<U>,
        value: &U,
        kind: PayloadKind,
        last_size: &AtomicUsize,
    ) -> Result<Payload> {
        let size_hint = last_size.load(Relaxed);
        // After a small sample, the next is most likely small too.
        let may_be_large = !(1..LEND_FROM / 8).contains(&size_hint);
        let encoded = if may_be_large && kind == PayloadKind::Sample && self.core.audience.near.load(Relaxed) {
            serialize::to_shared(codec, value, self.representation, size_hint)
        } else {
            serialize::to_heap(codec, value, (kind, self.representation), size_hint)
        };
        let payload = encoded.map_err(|error| self.unencodable(&error))?;
        last_size.store(payload.len(), Relaxed);
        Ok(payload)
    }

    #[cold]
    pub(super) fn unencodable(&self, error: &EncodeError) -> Error {
        Error::invalid(format!("sample for {:?}", self.info().topic), error.to_string())
    }
}

impl<T> Writer<T> {
    /// Its identity.
    pub fn guid(&self) -> Guid {
        self.core.guid()
    }

    /// Its topic, type and QoS.
    pub fn info(&self) -> &EndpointInfo {
        self.core.info()
    }

    /// The readers that it serves. One counts once it knows this writer too, so a reliable one gets all that is written
    /// from then on.
    pub fn matched_readers(&self) -> Vec<Arc<EndpointInfo>> {
        self.core.matched()
    }

    /// Waits until it has at least `count` [matched readers](Self::matched_readers).
    pub fn wait_for_readers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.core.wait_for_readers(count, timeout)
    }

    /// Asks at once, then waits until every reliable reader has what was written so far, or is gone.
    pub fn wait_for_acknowledgments(&self, timeout: Duration) -> Result<()> {
        self.core.wait_for_acknowledgments(timeout)
    }

    /// The readers on its topic and in its partitions that it cannot serve, and why.
    pub fn incompatible_readers(&self) -> Vec<(Arc<EndpointInfo>, Incompatibility)> {
        self.participant.incompatible_with(self.info())
    }

    /// Renews its lease and its participant's, as a write does.
    pub fn assert_liveliness(&self) -> Result<()> {
        self.core.assert_liveliness()
    }

    /// Starts a coherent set. If it has a [`Publisher`](super::Publisher), that is a set of all its writers.
    pub fn begin_coherent(&self) -> Result<CoherentSet> {
        CoherentSet::begin(self.team.as_ref())
    }

    /// A status, with its changes counted from the start, or `None` if it has never changed. Asking resets nothing.
    pub fn status(&self, status: Status) -> Option<Event> {
        self.core.with_board(|board| board.current(status))
    }

    /// A condition on these statuses, which on an executor is a listener.
    pub fn status_condition(&self, statuses: impl Into<StatusMask>) -> StatusCondition {
        StatusCondition::new(Local::Writer(self.core.clone()), statuses.into())
    }

    pub(crate) fn core(&self) -> &Arc<WriterCore> {
        &self.core
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        writer_core::linger(std::slice::from_ref(&self.core));
        self.participant.remove(self.core.info().clone());
        self.core.close();
        self.team.iter().for_each(|team| team.leave(self.guid()));
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("topic", &self.info().topic).field("guid", &self.guid()).finish()
    }
}
