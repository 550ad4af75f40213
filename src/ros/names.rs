//! ROS 2's rules for the names of nodes, topics and services, and their spelling in DDS.

use std::fmt;

use crate::{Error, Result};

const MAX_NODE_NAME: usize = 255;
const MAX_NAMESPACE: usize = 245;
const MAX_FULL_NAME: usize = 247;

/// A node's namespace and name. It displays as the full name, such as `/robot/base`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeName {
    pub(super) namespace: String,
    pub(super) name: String,
}

impl NodeName {
    /// Splits and checks `base`, `robot/base` or `/robot/base`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (namespace, name) = text.rsplit_once('/').unwrap_or(("", text));
        let namespace = absolute(namespace);
        let checked = check_namespace(&namespace).and_then(|()| check_node_name(name));
        checked.map_err(|reason| Error::invalid(format!("node name {text:?}"), reason))?;
        Ok(Self { namespace, name: name.to_owned() })
    }

    /// The namespace, which begins with `/`.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name without the namespace.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of the node's logger, such as `robot.base`.
    pub(super) fn logger(&self) -> String {
        self.to_string()[1..].replace('/', ".")
    }

    /// The full name that this node means by a topic or service name.
    pub(super) fn expand(&self, name: &str) -> Result<String, String> {
        let substituted = name.replace("{node}", &self.name);
        let substituted = substituted.replace("{ns}", &self.namespace).replace("{namespace}", &self.namespace);
        let full = match substituted.as_bytes() {
            [] => return Err("it is empty".into()),
            text if text.contains(&b'{') => return Err("only {node}, {ns} and {namespace} can be substituted".into()),
            [b'~'] | [b'~', b'/', ..] => format!("{self}{}", &substituted[1..]),
            [b'/', ..] => substituted,
            _ => format!("{}/{substituted}", self.namespace.trim_end_matches('/')),
        };
        check_path(&full, MAX_FULL_NAME)?;
        Ok(full)
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace.trim_end_matches('/'), self.name)
    }
}

/// `name` with a leading slash.
pub(super) fn absolute(name: &str) -> String {
    format!("/{}", name.strip_prefix('/').unwrap_or(name))
}

pub(super) fn check_node_name(name: &str) -> Result<(), String> {
    check_length(name, MAX_NODE_NAME)?;
    check_token(name)
}

pub(super) fn check_namespace(namespace: &str) -> Result<(), String> {
    if namespace == "/" { Ok(()) } else { check_path(namespace, MAX_NAMESPACE) }
}

fn check_path(path: &str, limit: usize) -> Result<(), String> {
    check_length(path, limit)?;
    path.strip_prefix('/').ok_or("it must begin with '/'")?.split('/').try_for_each(check_token)
}

fn check_length(name: &str, limit: usize) -> Result<(), String> {
    match name.len() {
        length if length > limit => Err(format!("it comes to {length} characters, and ROS 2 allows {limit}")),
        _ => Ok(()),
    }
}

/// Checks one of the parts between slashes.
pub(super) fn check_token(token: &str) -> Result<(), String> {
    match token.chars().find(|&c| !c.is_ascii_alphanumeric() && c != '_') {
        Some('~') => Err("'~' must come first and be followed by '/'".into()),
        Some(other) => Err(format!("{other:?} is not allowed: use letters, digits and '_'")),
        None if token.is_empty() => Err("a part of it is empty: check for a doubled or trailing '/'".into()),
        None if token.as_bytes()[0].is_ascii_digit() => Err(format!("{token:?} must not begin with a digit")),
        None => Ok(()),
    }
}

/// What a DDS topic carries for ROS 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Channel {
    Topic,
    Request,
    Reply,
}

impl Channel {
    fn affixes(self) -> (&'static str, &'static str) {
        match self {
            Self::Topic => ("rt", ""),
            Self::Request => ("rq", "Request"),
            Self::Reply => ("rr", "Reply"),
        }
    }

    /// The DDS topic for a full ROS name.
    pub(super) fn dds_topic(self, name: &str) -> String {
        let (prefix, suffix) = self.affixes();
        format!("{prefix}{name}{suffix}")
    }

    /// The channel and full ROS name of a DDS topic, if it is one of ROS 2's.
    pub(super) fn of(dds_topic: &str) -> Option<(Self, &str)> {
        [Self::Topic, Self::Request, Self::Reply].into_iter().find_map(|channel| {
            let (prefix, suffix) = channel.affixes();
            let name = dds_topic.strip_prefix(prefix)?.strip_suffix(suffix)?;
            name.starts_with('/').then_some((channel, name))
        })
    }
}

/// `std_msgs/msg/String` for `std_msgs::msg::dds_::String_`. Other names stay as they are.
pub(super) fn ros_type_name(dds_name: &str) -> String {
    match dds_name.strip_suffix('_').and_then(|name| name.split_once("::dds_::")) {
        Some((module, name)) => format!("{}/{name}", module.replace("::", "/")),
        None => dds_name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_expand_against_the_node() {
        let node = NodeName::parse("ns/n").unwrap();
        let cases = [
            ("x", "/ns/x"),
            ("/x/y", "/x/y"),
            ("~", "/ns/n"),
            ("~/x", "/ns/n/x"),
            ("{node}/x", "/ns/n/x"),
            ("{ns}/x", "/ns/x"),
            ("{namespace}/_a__b", "/ns/_a__b"),
        ];
        for (name, full) in cases {
            assert_eq!(node.expand(name).unwrap(), full);
        }
        assert_eq!(NodeName::parse("n").unwrap().expand("x").unwrap(), "/x");
        assert_eq!(node.logger(), "ns.n");
    }

    #[test]
    fn a_bad_name_is_refused_with_the_reason() {
        let node = NodeName::parse("n").unwrap();
        let long = "x".repeat(247);
        let cases = [
            ("", "empty"),
            ("/", "empty"),
            ("a//b", "doubled"),
            ("a/", "trailing"),
            ("a/1b", "digit"),
            ("a-b", "'-' is not allowed"),
            ("é", "'é' is not allowed"),
            ("a/~", "'~' must come first"),
            ("~x", "followed by '/'"),
            ("{robot}/x", "substituted"),
            (&long, "248 characters"),
        ];
        for (name, reason) in cases {
            assert!(node.expand(name).unwrap_err().contains(reason), "{name}");
        }
        assert!(node.expand(&long[1..]).is_ok());
        for name in ["", "a/", "a//b", "my node", "2nd"] {
            assert!(NodeName::parse(name).is_err(), "{name}");
        }
    }

    #[test]
    fn dds_names_map_back_to_ros_names() {
        assert_eq!(Channel::Request.dds_topic("/ns/x"), "rq/ns/xRequest");
        assert_eq!(Channel::of("rr/ns/xReply"), Some((Channel::Reply, "/ns/x")));
        assert_eq!(Channel::of("rt/xReply"), Some((Channel::Topic, "/xReply")));
        assert_eq!(Channel::of("rtk_fix"), None);
        assert_eq!(ros_type_name("std_srvs::srv::dds_::Empty_Request_"), "std_srvs/srv/Empty_Request");
        assert_eq!(ros_type_name("ShapeType"), "ShapeType");
    }
}
