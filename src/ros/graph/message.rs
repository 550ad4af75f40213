//! The sample on `ros_discovery_info`, which says what nodes a participant has and which endpoints are theirs.
//!
//! Its identifiers are 24 bytes long up to Humble and 16 from Iron, under one type name. Humble reads the newer
//! layout's text as counts and can run out of memory, so each reader is sent the layout of its own release.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::Result;
use crate::cdr::{TopicType, codec_of};
use crate::payload::Payload;
use crate::ros::names::NodeName;
use crate::ros::raw::{message_of, payload_of};
use crate::rtps::Guid;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NodeEntry {
    pub name: NodeName,
    pub endpoints: BTreeSet<Guid>,
}

macro_rules! layout {
    ($release:ident, $length:literal) => {
        pub(super) mod $release {
            use super::*;

            crate::message! {
                #[cdr(ros = "rmw_dds_common/msg/Gid")]
                struct Gid {
                    data: [u8; $length],
                }

                #[cdr(ros = "rmw_dds_common/msg/NodeEntitiesInfo")]
                struct NodeInfo {
                    #[cdr(bound = 256)]
                    node_namespace: String,
                    #[cdr(bound = 256)]
                    node_name: String,
                    reader_gid_seq: Vec<Gid>,
                    writer_gid_seq: Vec<Gid>,
                }

                #[cdr(ros = "rmw_dds_common/msg/ParticipantEntitiesInfo")]
                pub(super) struct ParticipantInfo {
                    gid: Gid,
                    node_entities_info_seq: Vec<NodeInfo>,
                }
            }

            pub(in crate::ros::graph) fn encode<'a>(
                participant: Guid,
                nodes: impl Iterator<Item = &'a NodeEntry>,
            ) -> Result<Payload> {
                let gid = |guid: &Guid| {
                    let mut gid = Gid::default();
                    gid.data[..16].copy_from_slice(&guid.to_bytes());
                    gid
                };
                let info = |node: &NodeEntry| {
                    let side = |readers| {
                        node.endpoints.iter().filter(|guid| guid.entity.is_reader() == readers).map(gid).collect()
                    };
                    let NodeName { namespace: node_namespace, name: node_name } = node.name.clone();
                    NodeInfo { node_namespace, node_name, reader_gid_seq: side(true), writer_gid_seq: side(false) }
                };
                payload_of(&ParticipantInfo {
                    gid: gid(&participant),
                    node_entities_info_seq: nodes.map(info).collect(),
                })
            }

            pub(super) fn decode(payload: &[u8]) -> Result<Vec<NodeEntry>> {
                let guid = |gid: &Gid| Guid::from_bytes(std::array::from_fn(|index| gid.data[index]));
                let entry = |node: NodeInfo| NodeEntry {
                    endpoints: node.reader_gid_seq.iter().chain(&node.writer_gid_seq).map(guid).collect(),
                    name: NodeName { namespace: node.node_namespace, name: node.node_name },
                };
                Ok(message_of::<ParticipantInfo>(payload)?.node_entities_info_seq.into_iter().map(entry).collect())
            }
        }
    };
}

layout!(humble, 24);
layout!(iron, 16);

/// The type that we announce, with the newer layout's hash.
pub(super) fn topic_type() -> Arc<dyn TopicType> {
    codec_of::<iron::ParticipantInfo>()
}

/// Reads either layout.
pub(super) fn decode(payload: &[u8]) -> Result<Vec<NodeEntry>> {
    // In the newer layout these bytes begin with the number of nodes, and with no nodes the sample ends there.
    let padded = payload.len() >= 32 && payload[20..28] == [0; 8];
    if padded { humble::decode(payload) } else { iron::decode(payload) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guid(byte: u8) -> Guid {
        Guid::from_bytes([byte; 16])
    }

    fn talker() -> NodeEntry {
        NodeEntry { name: NodeName::parse("talker").unwrap(), endpoints: [guid(2)].into() }
    }

    /// Laid out from the message's definition, with `padding` after each identifier.
    fn fixture(padding: &[u8]) -> Vec<u8> {
        let names: &[u8] = b"\x01\0\0\0\x02\0\0\0/\0\0\0\x07\0\0\0talker\0\0";
        [b"\0\x01\0\0", &[1; 16][..], padding, names, b"\0\0\0\0\x01\0\0\0", &[2; 16], padding].concat()
    }

    #[test]
    fn both_generations_layouts_are_written_and_read() {
        assert_eq!(*iron::encode(guid(1), [talker()].iter()).unwrap(), fixture(&[]));
        assert_eq!(*humble::encode(guid(1), [talker()].iter()).unwrap(), fixture(&[0; 8]));
        for bytes in [fixture(&[]), fixture(&[0; 8])] {
            assert_eq!(decode(&bytes).unwrap(), [talker()]);
        }
        for empty in [iron::encode(guid(1), [].iter()), humble::encode(guid(1), [].iter())] {
            assert_eq!(decode(&empty.unwrap()).unwrap(), []);
        }
        assert!(topic_type().type_hash().unwrap().to_string().starts_with("RIHS01_91a0593bacdcc50e"));
    }

    #[test]
    fn a_big_endian_sample_is_read() {
        let node: &[u8] = b"\0\0\0\x01\0\0\0\x02/\0\0\0\0\0\0\x07talker\0\0\0\0\0\0\0\0\0\x01";
        assert_eq!(decode(&[&[0; 4][..], &[1; 16], node, &[2; 16]].concat()).unwrap(), [talker()]);
    }

    #[test]
    fn a_cut_sample_or_one_that_claims_billions_of_elements_is_refused() {
        let good = fixture(&[]);
        (0..good.len()).for_each(|length| assert!(decode(&good[..length]).is_err()));
        for count_at in [20, 24, 32, 44, 48] {
            for claim in [u32::MAX, 1 << 31, 1 << 28] {
                let mut bytes = good.clone();
                bytes[count_at..count_at + 4].copy_from_slice(&claim.to_le_bytes());
                assert!(decode(&bytes).is_err());
            }
        }
    }
}
