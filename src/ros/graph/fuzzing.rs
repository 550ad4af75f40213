//! A list of nodes makes a graph, and reads the same from both layouts once it has been written again.

use std::sync::Arc;

use super::Graph;
use super::message::{self, NodeEntry};
use crate::dds::{EndpointInfo, Guid};
use crate::fuzzing::traffic;
use crate::qos::Qos;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let changes = traffic::changes();
    let lists = changes.iter().filter_map(|(_, _, change)| message::decode(&change.payload).ok());
    lists.flat_map(|nodes| both_layouts(&nodes)).collect()
}

fn both_layouts(nodes: &[NodeEntry]) -> [Vec<u8>; 2] {
    let participant = Guid::from_bytes([1; 16]);
    [message::iron::encode(participant, nodes.iter()), message::humble::encode(participant, nodes.iter())]
        .map(|payload| payload.unwrap().to_vec())
}

pub(crate) fn run(payload: &[u8]) {
    let Ok(nodes) = message::decode(payload) else { return };
    both_layouts(&nodes).iter().for_each(|again| assert_eq!(message::decode(again).unwrap(), nodes));

    // The names are a peer's text, as those of topics and types are, so they stand in for them.
    let endpoint = |node: &NodeEntry| {
        let (topic, type_name) = (node.name.namespace().into(), node.name.name().into());
        Some(Arc::new(EndpointInfo::new(*node.endpoints.first()?, topic, type_name, Qos::reliable())))
    };
    let graph = Graph::new(nodes.iter(), nodes.iter().filter_map(endpoint).collect());
    assert_eq!(graph.nodes().len(), nodes.len());
    assert!(nodes.first().is_none_or(|node| graph.has_node(&node.name.to_string())));
    assert!(graph.topics().len() + graph.services().len() + graph.actions().len() <= graph.endpoints().len());
}
