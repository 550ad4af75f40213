//! Remapping rules: `[node:][rostopic://|rosservice://]from:=to`. The first that matches wins, and rules do not chain.

use super::names::{NodeName, check_namespace, check_node_name};

/// Which kind of name is being resolved. Each part of an action is resolved as the topic or service that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    Topic,
    Service,
}

#[derive(Clone, Debug, PartialEq)]
enum Target {
    NodeName,
    Namespace,
    Name { only: Option<NameKind>, from: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    node: Option<String>,
    target: Target,
    to: String,
}

impl Rule {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (from, to) = text.split_once(":=").ok_or("write it as from:=to")?;
        let (node, from) = match from.split_once(':') {
            Some((node, rest)) if !rest.starts_with("//") => (check_node_name(node).map(|()| Some(node))?, rest),
            _ => (None, from),
        };
        let target = match from {
            "__node" | "__name" => check_node_name(to).map(|()| Target::NodeName)?,
            "__ns" => check_namespace(to).map(|()| Target::Namespace).map_err(|why| format!("the namespace: {why}"))?,
            _ => {
                let (only, from) = match from.split_once("://") {
                    Some(("rostopic", from)) => (Some(NameKind::Topic), from),
                    Some(("rosservice", from)) => (Some(NameKind::Service), from),
                    Some(_) => return Err("the prefix must be rostopic:// or rosservice://".into()),
                    None => (None, from),
                };
                if from.starts_with("__") {
                    return Err("the special names are __node, __name and __ns".into());
                }
                let any_node = NodeName { namespace: "/".into(), name: "n".into() };
                any_node.expand(from).and(any_node.expand(to))?;
                Target::Name { only, from: from.to_owned() }
            }
        };
        Ok(Self { node: node.map(str::to_owned), target, to: to.to_owned() })
    }

    fn applies_to(&self, node: &NodeName) -> bool {
        self.node.as_ref().is_none_or(|name| *name == node.name)
    }
}

/// The name that a node ends up with. As in rcl, a namespace rule's prefix is compared with the new node name.
pub(super) fn remap_node(rules: &[Rule], mut node: NodeName) -> NodeName {
    let first = |target, node: &NodeName| rules.iter().find(|rule| rule.target == target && rule.applies_to(node));
    if let Some(rule) = first(Target::NodeName, &node) {
        node.name.clone_from(&rule.to);
    }
    if let Some(rule) = first(Target::Namespace, &node) {
        node.namespace.clone_from(&rule.to);
    }
    node
}

/// Expands and remaps a topic or service name.
pub(super) fn resolve(rules: &[Rule], node: &NodeName, kind: NameKind, name: &str) -> Result<String, String> {
    let full = node.expand(name)?;
    let matches = |rule: &&Rule| match &rule.target {
        Target::Name { only, from } => {
            rule.applies_to(node) && only.is_none_or(|only| only == kind) && node.expand(from).as_ref() == Ok(&full)
        }
        _ => false,
    };
    match rules.iter().find(matches) {
        Some(rule) => node.expand(&rule.to),
        None => Ok(full),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(texts: &[&str]) -> Vec<Rule> {
        texts.iter().map(|text| Rule::parse(text).unwrap()).collect()
    }

    #[test]
    fn the_first_matching_rule_wins_and_rules_do_not_chain() {
        let rules = rules(&["other:a:=no", "rosservice://a:=served", "/ns/a:=b", "a:=no", "b:=~/c"]);
        let node = NodeName::parse("/ns/n").unwrap();
        let resolved = |kind, name| resolve(&rules, &node, kind, name).unwrap();
        assert_eq!(resolved(NameKind::Topic, "a"), "/ns/b");
        assert_eq!(resolved(NameKind::Service, "a"), "/ns/served");
        assert_eq!(resolved(NameKind::Topic, "/ns/b"), "/ns/n/c");
        assert_eq!(resolved(NameKind::Topic, "/a"), "/a");
    }

    #[test]
    fn a_namespace_rule_follows_the_new_node_name() {
        let rules = rules(&["n:__ns:=/old", "m:__ns:=/new", "n:__node:=m"]);
        assert_eq!(remap_node(&rules, NodeName::parse("n").unwrap()).to_string(), "/new/m");
    }

    #[test]
    fn malformed_rules_are_refused() {
        for text in ["a=b", ":=b", "a:=", "__ns:=relative", "__node:=a/b", "__nss:=a", "*/a:=b", "a:=\\1", "x://a:=b"] {
            assert!(Rule::parse(text).is_err(), "{text}");
        }
    }
}
