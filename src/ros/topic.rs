//! Publishers and subscriptions: a DDS writer or reader under a ROS name, listed under its node.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::endpoint::{Identity, Listed};
use super::names::Channel;
use super::remap::NameKind;
use super::{Node, Publishable};
use crate::Result;
use crate::cdr::{Codec, Message, codec_of};
use crate::dds::{Reader, SampleInfo, Writer};
use crate::qos::{Qos, Reliability};
use crate::waitset::{Kind, Signal, Source, Waitable};

/// A topic's name with its QoS. Make one from a name with the methods of [`IntoTopic`].
#[derive(Clone, Debug)]
pub struct Topic {
    name: String,
    qos: Qos,
    best_available: bool,
}

/// A topic's name, on which QoS settings can be chained. A bare name is reliable, volatile and keep-last 10.
///
/// ```
/// use spindle::msgs::{nav_msgs::OccupancyGrid, sensor_msgs::LaserScan};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("mapper")?;
/// let map = node.publisher::<OccupancyGrid>("map".transient_local().keep_last(1))?;
/// let scans = node.subscription::<LaserScan>("scan".qos(Qos::sensor_data()))?;
/// # Ok::<(), spindle::Error>(())
/// ```
pub trait IntoTopic: Sized {
    /// The name with its settings so far.
    fn into_topic(self) -> Topic;

    /// Replaces all of the QoS.
    fn qos(self, qos: Qos) -> Topic {
        Topic { qos, ..self.into_topic() }
    }

    /// Keeps the latest `depth` samples.
    fn keep_last(self, depth: usize) -> Topic {
        self.into_topic().with(|qos| qos.keep_last(depth))
    }

    /// Keeps every sample until it is delivered or taken, and has the publisher wait when there is no room.
    fn keep_all(self) -> Topic {
        self.into_topic().with(Qos::keep_all)
    }

    /// Does without sending lost samples again.
    fn best_effort(self) -> Topic {
        self.into_topic().with(|qos| qos.reliability(Reliability::BestEffort))
    }

    /// Gives the kept samples to subscriptions that join late. Both sides must ask for it.
    fn transient_local(self) -> Topic {
        self.into_topic().with(Qos::transient_local)
    }

    /// Takes reliability, durability, deadline and liveliness from the other side's endpoints that are known when
    /// this one is made, so that all of them match.
    fn best_available(self) -> Topic {
        Topic { best_available: true, ..self.into_topic() }
    }
}

impl IntoTopic for Topic {
    fn into_topic(self) -> Topic {
        self
    }
}

impl<S: AsRef<str>> IntoTopic for S {
    fn into_topic(self) -> Topic {
        Topic { name: self.as_ref().to_owned(), qos: Qos::default(), best_available: false }
    }
}

impl Topic {
    fn with(self, change: impl FnOnce(Qos) -> Qos) -> Self {
        Self { qos: change(self.qos), ..self }
    }

    /// The full name and the QoS of a new publisher, or else subscription.
    pub(super) fn resolve(self, node: &Identity, publisher: bool) -> Result<(String, Qos)> {
        let name = node.resolve(NameKind::Topic, &self.name)?;
        if !self.best_available {
            return Ok((name, self.qos));
        }
        let (endpoints, topic) = (node.participant().endpoints(), Channel::Topic.dds_topic(&name));
        let peers = endpoints.iter().filter(|peer| peer.topic == topic && peer.is_reader() == publisher);
        let peers = peers.map(|peer| &peer.qos);
        let best =
            if publisher { Qos::best_available_for_readers(peers) } else { Qos::best_available_for_writers(peers) };
        let Qos { reliability, durability, deadline, liveliness, lease_duration, .. } = best;
        Ok((name, Qos { reliability, durability, deadline, liveliness, lease_duration, ..self.qos }))
    }
}

impl Node {
    /// Makes a publisher.
    pub fn publisher<T: Message>(&self, topic: impl IntoTopic) -> Result<Publisher<T>> {
        self.publisher_with_codec(topic, codec_of())
    }

    /// Makes a publisher of a type that is known only at run time.
    pub fn publisher_with_codec<T: 'static>(
        &self,
        topic: impl IntoTopic,
        codec: Arc<dyn Codec<T>>,
    ) -> Result<Publisher<T>> {
        Publisher::new(&self.0.identity, topic.into_topic(), codec)
    }

    /// Makes a subscription to take from, await or wait on. For a callback, use [`subscribe`](Self::subscribe).
    pub fn subscription<T: Message>(&self, topic: impl IntoTopic) -> Result<Subscription<T>> {
        self.subscription_with_codec(topic, codec_of())
    }

    /// Makes a subscription to a type that is known only at run time.
    pub fn subscription_with_codec<T: 'static>(
        &self,
        topic: impl IntoTopic,
        codec: Arc<dyn Codec<T>>,
    ) -> Result<Subscription<T>> {
        let (name, qos) = topic.into_topic().resolve(&self.0.identity, false)?;
        Ok(Subscription(Arc::new(self.0.identity.reader(name, qos, codec)?)))
    }
}

/// Sends messages on a topic, from any thread. Clones share it.
///
/// ```
/// # use spindle::{msgs::std_msgs::Int32, prelude::*, sim::PrivateNetwork};
/// # let network = PrivateNetwork::new()?;
/// # let node = network.context()?.node("lift")?;
/// let floor = node.publisher::<Int32>("floor".transient_local())?;
/// floor.publish(Int32 { data: 3 })?;
/// let late = node.subscription::<Int32>("floor".transient_local())?;
/// assert_eq!(late.receive(Duration::from_secs(60))?.data, 3);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Publisher<T>(Arc<Listed<Writer<T>>>);

impl<T: 'static> Publisher<T> {
    pub(super) fn new(node: &Arc<Identity>, topic: Topic, codec: Arc<dyn Codec<T>>) -> Result<Self> {
        let (name, qos) = topic.resolve(node, true)?;
        Ok(Self(Arc::new(node.writer(name, qos, codec)?)))
    }

    /// Sends a message, given by reference, by value or as an `Arc`. Only a full keep-all history makes it wait.
    #[inline]
    pub fn publish(&self, message: impl Publishable<T>) -> Result<()> {
        message.write_to(&self.0)
    }

    /// The topic's full name.
    pub fn topic(&self) -> &str {
        self.0.name()
    }

    /// How many subscriptions are matched.
    pub fn subscription_count(&self) -> usize {
        self.0.core().matched_count()
    }

    /// Blocks until `count` subscriptions are matched. What is published from then on reaches them.
    pub fn wait_for_subscriptions(&self, count: usize, timeout: Duration) -> Result<()> {
        self.0.wait_for_readers(count, timeout)
    }

    /// Blocks until every reliable subscription has acknowledged all that was published.
    pub fn wait_for_acknowledgments(&self, timeout: Duration) -> Result<()> {
        self.0.wait_for_acknowledgments(timeout)
    }

    /// The DDS writer, for its QoS, statuses and events.
    pub fn writer(&self) -> &Writer<T> {
        &self.0
    }
}

/// Holds the messages of a topic until they are taken. Clones share it.
///
/// It is a [`Source`], so it can also be awaited, used as a `Stream`, attached to a WaitSet or given a callback.
///
/// ```
/// use spindle::msgs::std_msgs::Bool;
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("door")?;
/// let open = node.subscription::<Bool>("~/open")?;
/// node.publisher::<Bool>("~/open")?.publish(Bool { data: true })?;
/// assert!(open.receive(Duration::from_secs(5))?.data);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Subscription<T>(Arc<Listed<Reader<T>>>);

impl<T: 'static> Subscription<T> {
    /// Takes the oldest message, if there is one.
    #[inline]
    pub fn take(&self) -> Option<T> {
        self.0.take_data()
    }

    /// Takes the oldest message with its publisher, sequence number and timestamps.
    #[inline]
    pub fn take_with_info(&self) -> Option<(T, SampleInfo)> {
        self.0.take_next().map(|sample| (sample.data, sample.info))
    }

    /// The same subscription as a source of [messages with their info](Self::take_with_info).
    pub fn with_info(self) -> impl Source<Item = (T, SampleInfo)> + Send + Sync {
        Taking(self, Self::take_with_info)
    }

    /// Blocks until there is a message, and takes it.
    pub fn receive(&self, timeout: Duration) -> Result<T> {
        self.0.node().wait(format_args!("a message on {}", self.topic()), timeout, |context| {
            let message = self.take();
            if message.is_none() && self.signal().poll_raised(context).is_ready() {
                context.waker().wake_by_ref();
            }
            message
        })
    }

    /// The topic's full name.
    pub fn topic(&self) -> &str {
        self.0.name()
    }

    /// How many publishers are matched.
    pub fn publisher_count(&self) -> usize {
        self.0.matched_writers().len()
    }

    /// Blocks until `count` publishers are matched.
    pub fn wait_for_publishers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.0.wait_for_writers(count, timeout)
    }

    /// The DDS reader, for its QoS, statuses and events.
    pub fn reader(&self) -> &Reader<T> {
        &self.0
    }
}

impl<T: 'static> Waitable for Subscription<T> {
    fn signal(&self) -> &Signal {
        self.0.signal()
    }
}

impl<T: 'static> Source for Subscription<T> {
    type Item = T;

    #[inline]
    fn take_one(&self) -> Option<T> {
        self.take()
    }

    fn kind(&self) -> Kind {
        Kind::Subscription
    }

    fn describe(&self) -> String {
        format!("subscription {}", self.topic())
    }
}

/// A subscription whose items are taken in another way than by [`Subscription::take`].
pub(super) struct Taking<T, Take>(pub Subscription<T>, pub Take);

impl<T: 'static, Take> Waitable for Taking<T, Take> {
    fn signal(&self) -> &Signal {
        self.0.signal()
    }
}

impl<T: 'static, Item, Take: Fn(&Subscription<T>) -> Option<Item>> Source for Taking<T, Take> {
    type Item = Item;

    #[inline]
    fn take_one(&self) -> Option<Self::Item> {
        self.1(&self.0)
    }

    fn kind(&self) -> Kind {
        self.0.kind()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

macro_rules! shared_handles {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.0.name())
            }
        }
    )*};
}
shared_handles!(Publisher, Subscription);
