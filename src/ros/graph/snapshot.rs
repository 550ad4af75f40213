//! The graph at one moment, in ROS 2's names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::message::NodeEntry;
use crate::cdr::TypeHash;
use crate::dds::EndpointInfo;
use crate::ros::NodeName;
use crate::ros::names::{Channel, ros_type_name};

/// The nodes and endpoints that a context knew of at one moment. Names from peers are as they sent them.
///
/// ```
/// use spindle::msgs::std_msgs::Bool;
/// use spindle::prelude::*;
/// use spindle::ros::Role;
///
/// let node = Context::builder().build()?.node("lamp")?;
/// let _lit = node.publisher::<Bool>("~/lit")?;
/// let graph = node.graph();
/// assert!(graph.topics()["/lamp/lit"].contains("std_msgs/msg/Bool"));
/// assert!(graph.of_node(node.name()).any(|endpoint| endpoint.role == Role::Publisher && endpoint.name == "/lamp/lit"));
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<NodeName>,
    endpoints: Vec<GraphEndpoint>,
}

/// What an endpoint does for its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It publishes a topic.
    Publisher,
    /// It subscribes to a topic.
    Subscription,
    /// It serves a service.
    Server,
    /// It calls a service.
    Client,
    /// It serves an action. Its services and topics are listed too.
    ActionServer,
    /// It sends goals to an action. Its services and topics are listed too.
    ActionClient,
}

/// A publisher, subscription, server or client.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphEndpoint {
    /// What it does.
    pub role: Role,
    /// The full name of its topic, service or action.
    pub name: String,
    /// Its type, such as `std_msgs/msg/String` or `std_srvs/srv/SetBool`.
    pub type_name: String,
    /// Its node, unless it belongs to a plain DDS program or its node has not been announced yet.
    pub node: Option<NodeName>,
    /// The DDS endpoint, with its identity and QoS: for a service that of the requests, for an action of the feedback.
    pub dds: Arc<EndpointInfo>,
}

impl GraphEndpoint {
    /// The hash that [`dds`](Self::dds) announces for its message type. Humble announces none.
    pub fn type_hash(&self) -> Option<TypeHash> {
        self.dds.type_hash()
    }

    fn new(dds: Arc<EndpointInfo>, node: Option<NodeName>) -> Option<Self> {
        let ((channel, name), type_name) = (Channel::of(&dds.topic)?, ros_type_name(&dds.type_name));
        let (role, type_name) = match channel {
            Channel::Topic => (if dds.is_reader() { Role::Subscription } else { Role::Publisher }, &*type_name),
            Channel::Request => {
                let role = if dds.is_reader() { Role::Server } else { Role::Client };
                (role, type_name.strip_suffix("_Request").unwrap_or(&type_name))
            }
            Channel::Reply => return None,
        };
        Some(Self { role, name: name.to_owned(), type_name: type_name.to_owned(), node, dds })
    }

    /// ROS 2 knows an action by its feedback topic.
    fn action(&self) -> Option<Self> {
        let name = self.name.strip_suffix("/_action/feedback")?.to_owned();
        let type_name = self.type_name.strip_suffix("_FeedbackMessage")?.to_owned();
        let role = if self.role == Role::Publisher { Role::ActionServer } else { Role::ActionClient };
        Some(Self { role, name, type_name, ..self.clone() })
    }
}

impl Graph {
    pub(super) fn new<'a>(nodes: impl Iterator<Item = &'a NodeEntry>, endpoints: Vec<Arc<EndpointInfo>>) -> Self {
        let (mut names, mut owners) = (Vec::new(), BTreeMap::new());
        for node in nodes {
            names.push(node.name.clone());
            owners.extend(node.endpoints.iter().map(|guid| (guid, &node.name)));
        }
        let owned = |dds: Arc<EndpointInfo>| {
            let node = owners.get(&dds.guid).copied().cloned();
            GraphEndpoint::new(dds, node)
        };
        let endpoints = endpoints.into_iter().filter_map(owned);
        let mut endpoints: Vec<_> =
            endpoints.flat_map(|endpoint| [endpoint.action(), Some(endpoint)]).flatten().collect();
        endpoints.sort_by(|a, b| (&a.name, a.role, &a.node, a.dds.guid).cmp(&(&b.name, b.role, &b.node, b.dds.guid)));
        names.sort();
        Self { nodes: names, endpoints }
    }

    /// The nodes, sorted. A name that two nodes share is there twice.
    pub fn nodes(&self) -> &[NodeName] {
        &self.nodes
    }

    /// Whether there is a node with this full name.
    pub fn has_node(&self, full_name: &str) -> bool {
        self.nodes.iter().any(|node| node.to_string() == full_name)
    }

    /// Every endpoint, sorted by name and role.
    pub fn endpoints(&self) -> &[GraphEndpoint] {
        &self.endpoints
    }

    /// The endpoints with one role on one full name, such as the publishers of a topic.
    pub fn find<'a>(&'a self, role: Role, name: &'a str) -> impl Iterator<Item = &'a GraphEndpoint> {
        let first = self.endpoints.partition_point(|endpoint| (&*endpoint.name, endpoint.role) < (name, role));
        self.endpoints[first..].iter().take_while(move |endpoint| endpoint.role == role && endpoint.name == name)
    }

    /// The endpoints of one node.
    pub fn of_node<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a GraphEndpoint> {
        self.endpoints.iter().filter(move |endpoint| endpoint.node.as_ref() == Some(node))
    }

    /// Each topic, with the types in use on it.
    pub fn topics(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        self.types_by_name([Role::Publisher, Role::Subscription])
    }

    /// Each service, with the types in use on it.
    pub fn services(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        self.types_by_name([Role::Server, Role::Client])
    }

    /// Each action, with the types in use on it.
    pub fn actions(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        self.types_by_name([Role::ActionServer, Role::ActionClient])
    }

    fn types_by_name(&self, roles: [Role; 2]) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut types = BTreeMap::<_, BTreeSet<_>>::new();
        for endpoint in self.endpoints.iter().filter(|endpoint| roles.contains(&endpoint.role)) {
            types.entry(&*endpoint.name).or_default().insert(&*endpoint.type_name);
        }
        types
    }
}
