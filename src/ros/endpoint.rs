//! Makes a node's DDS writers and readers: under ROS names, with their type hashes, and listed in the graph.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::Context;
use super::names::{Channel, NodeName};
use super::raw::{RawReader, RawWriter};
use super::remap::{self, NameKind, Rule};
use crate::cdr::{Codec, TopicType, TypeDescription, TypeHash};
use crate::dds::writer_core::WantsVariant;
use crate::dds::{Guid, Participant, Reader, Writer};
use crate::qos::Qos;
use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::{Signal, runtime};
use crate::{Error, Result};

/// A node as its endpoints know it. It is in the graph for as long as it lives.
pub(super) struct Identity {
    pub context: Context,
    pub name: NodeName,
    rules: Vec<Rule>,
    /// Its key in the context's directory.
    key: Guid,
    types: Mutex<BTreeMap<[u8; 32], Arc<dyn TopicType>>>,
}

impl Identity {
    pub(super) fn new(context: Context, name: NodeName, rules: Vec<Rule>) -> Arc<Self> {
        let key = context.unique_id();
        context.0.directory.add_node(key, name.clone());
        Arc::new(Self { context, name, rules, key, types: Mutex::default() })
    }

    pub(super) fn participant(&self) -> &Participant {
        self.context.participant()
    }

    pub(super) fn now(&self) -> Instant {
        self.participant().runtime().now()
    }

    pub(super) fn resolve(&self, kind: NameKind, name: &str) -> Result<String> {
        remap::resolve(&self.rules, &self.name, kind, name).map_err(|reason| {
            let kind = if kind == NameKind::Topic { "topic" } else { "service" };
            Error::invalid(format!("{kind} name {name:?} in node {}", self.name), reason)
        })
    }

    /// The description of a type that one of the node's endpoints has had.
    pub(super) fn type_description(&self, hash: TypeHash) -> Option<TypeDescription> {
        let of_type = self.types.lock().get(&hash.0).cloned();
        of_type?.type_description()
    }

    pub(super) fn writer<T: 'static>(
        self: &Arc<Self>,
        name: String,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
    ) -> Result<Listed<Writer<T>>> {
        self.remember_type(codec.clone());
        let writer = self.participant().writer_with_codec(&Channel::Topic.dds_topic(&name), qos, codec)?;
        Ok(self.list(name, writer.guid(), writer))
    }

    pub(super) fn reader<T: 'static>(
        self: &Arc<Self>,
        name: String,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
    ) -> Result<Listed<Reader<T>>> {
        self.remember_type(codec.clone());
        let reader = self.participant().data_only_reader(&Channel::Topic.dds_topic(&name), qos, codec)?;
        Ok(self.list(name, reader.guid(), reader))
    }

    pub(super) fn raw_writer(
        self: &Arc<Self>,
        channel: Channel,
        name: String,
        qos: Qos,
        of_type: Arc<dyn TopicType>,
        wants_variant: WantsVariant,
    ) -> Result<Listed<RawWriter>> {
        self.remember_type(of_type.clone());
        let writer = RawWriter::raw(self.participant(), &channel.dds_topic(&name), qos, of_type, wants_variant)?;
        Ok(self.list(name, writer.guid(), writer))
    }

    pub(super) fn raw_reader(
        self: &Arc<Self>,
        channel: Channel,
        name: String,
        qos: Qos,
        of_type: Arc<dyn TopicType>,
    ) -> Result<Listed<RawReader>> {
        self.remember_type(of_type.clone());
        let reader = RawReader::raw(self.participant(), &channel.dds_topic(&name), qos, of_type)?;
        Ok(self.list(name, reader.guid(), reader))
    }

    fn remember_type(&self, of_type: Arc<dyn TopicType>) {
        self.types.lock().extend(of_type.type_hash().map(|hash| (hash.0, of_type)));
    }

    fn list<E>(self: &Arc<Self>, name: String, guid: Guid, endpoint: E) -> Listed<E> {
        self.context.0.directory.change_endpoints(self.key, |endpoints| endpoints.insert(guid));
        Listed { endpoint, name, guid, node: self.clone() }
    }

    /// Blocks until `poll` gives a value, the context shuts down or `timeout` passes.
    pub(super) fn wait<T>(
        &self,
        awaited: impl Display,
        timeout: Duration,
        mut poll: impl FnMut(&mut task::Context<'_>) -> Option<T>,
    ) -> Result<T> {
        let participant = self.participant();
        let outcome = runtime::wait_for(&**participant.runtime(), &awaited, timeout, |context| match poll(context) {
            Some(value) => Poll::Ready(Ok(value)),
            None => participant.shutdown_signal().poll_raised(context).map(|()| Err(Error::Shutdown)),
        });
        outcome.unwrap_or_else(|| Err(Error::Timeout { waiting_for: awaited.to_string(), after: timeout }))
    }

    pub(super) fn wait_for_signal(&self, awaited: impl Display, signal: &Signal, timeout: Duration) -> Result<()> {
        self.wait(awaited, timeout, |context| signal.poll_raised(context).is_ready().then_some(()))
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        self.context.0.directory.remove_node(self.key);
    }
}

/// A writer or reader that is listed under its node for as long as it lives.
pub(super) struct Listed<E> {
    endpoint: E,
    name: String,
    guid: Guid,
    node: Arc<Identity>,
}

impl<E> Listed<E> {
    /// The full name of the topic or service.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn node(&self) -> &Arc<Identity> {
        &self.node
    }
}

impl<E> Deref for Listed<E> {
    type Target = E;

    #[inline]
    fn deref(&self) -> &E {
        &self.endpoint
    }
}

impl<E> Drop for Listed<E> {
    fn drop(&mut self) {
        self.node.context.0.directory.change_endpoints(self.node.key, |endpoints| endpoints.remove(&self.guid));
    }
}
