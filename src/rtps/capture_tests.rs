//! The wire format, discovery data and reassembly against recordings of other implementations.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::discovery::{EndpointInfo, ParticipantInfo};
use super::reader::{Budget, Reader, RemoteWriter};
use super::wire::{Interpreter, Submessage, VendorId};
use super::{Change, ChangeKind, EntityId, Guid, Outbox, Route};
use crate::qos::{Durability, Reliability};
use crate::statistics::Counters;
use crate::time::Instant;

#[derive(Default)]
struct Nowhere(Counters);

impl Outbox for Nowhere {
    fn send(&self, _: SocketAddr, _: &[IoSlice<'_>], _: usize) -> bool {
        true
    }

    fn counters(&self) -> &Counters {
        &self.0
    }

    fn next_liveliness_count(&self) -> u32 {
        0
    }
}

#[derive(Default)]
pub(crate) struct Capture {
    not_rtps: usize,
    participants: BTreeMap<Guid, ParticipantInfo>,
    endpoints: BTreeMap<Guid, EndpointInfo>,
    changes: BTreeMap<Guid, BTreeMap<i64, Change>>,
}

impl Capture {
    pub(crate) fn named(name: &str) -> Self {
        Self::read(&folder().join(name).with_extension("pcap"))
    }

    fn read(path: &Path) -> Self {
        const FILE_HEADER: usize = 24;
        const RECORD_HEADER: usize = 16;
        const ETHERNET_IP_AND_UDP: usize = 42;
        let file = std::fs::read(path).unwrap();
        let (mut capture, mut rest) = (Self::default(), &file[FILE_HEADER..]);
        let mut reader = Reader::new(Guid::default());
        while let Some(header) = rest.split_off(..RECORD_HEADER) {
            let len = u32::from_le_bytes(header[8..12].try_into().unwrap());
            capture.datagram(&rest.split_off(..len as usize).unwrap()[ETHERNET_IP_AND_UDP..], &mut reader);
        }
        capture
    }

    fn datagram(&mut self, datagram: &[u8], reader: &mut Reader) {
        let Ok(mut message) = Interpreter::new(datagram) else {
            self.not_rtps += 1;
            return;
        };
        while let Some(submessage) = message.next(datagram).unwrap() {
            let writer = message.source.with(submessage.endpoints().1);
            let mut changes = Vec::new();
            match submessage {
                Submessage::Data(data) => changes.push(data.to_change(message.timestamp).unwrap()),
                Submessage::DataFrag(_) => {
                    let route = Route {
                        participant: writer.prefix,
                        address: ([127, 0, 0, 1], 1).into(),
                        max_datagram: 1472,
                        burst: 0,
                    };
                    let budget = Budget::new(1 << 20, None);
                    reader.add_writer(
                        RemoteWriter {
                            guid: writer,
                            route,
                            reliable: false,
                            skip_history: false,
                            zero_greeting: false,
                            resumes: false,
                            is_ours: false,
                            patience: std::time::Duration::ZERO,
                            budget,
                        },
                        Instant::ZERO,
                    );
                    reader
                        .receive(writer, (&submessage, None), Instant::ZERO, &mut changes, &Nowhere::default())
                        .unwrap();
                }
                _ => {}
            }
            changes.into_iter().for_each(|change| self.change(writer, message.vendor, change));
        }
    }

    fn change(&mut self, writer: Guid, vendor: VendorId, change: Change) {
        match (change.kind, writer.entity) {
            (ChangeKind::Alive, EntityId::SPDP_WRITER) => {
                let info = ParticipantInfo::parse(&change.payload, vendor).unwrap();
                self.participants.insert(info.guid, info);
            }
            (ChangeKind::Alive, EntityId::PUBLICATIONS_WRITER | EntityId::SUBSCRIPTIONS_WRITER) => {
                let info = EndpointInfo::parse(&change.payload, vendor).unwrap();
                self.endpoints.insert(info.guid, info);
            }
            _ => {}
        }
        self.changes.entry(writer).or_default().insert(change.sequence, change);
    }

    pub(crate) fn endpoint(&self, topic: &str, is_reader: bool) -> &EndpointInfo {
        self.endpoints.values().find(|info| info.topic == topic && info.is_reader() == is_reader).unwrap()
    }

    pub(crate) fn samples(&self, topic: &str) -> Vec<&Change> {
        self.changes[&self.endpoint(topic, false).guid].values().collect()
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/captures")
}

#[test]
fn every_capture_parses() {
    let paths = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "pcap")).collect();
    assert!(paths.len() >= 6);
    for path in paths {
        let capture = Capture::read(&path);
        assert!(!capture.participants.is_empty(), "{path:?}");
        assert!(capture.participants.values().all(|info| !info.discovery_addresses.is_empty()), "{path:?}");
    }
}

#[test]
fn a_ros_talker_is_read_with_its_qos_and_its_goodbye() {
    let capture = Capture::named("jazzy_talker_listener");
    let talker = capture.endpoint("rt/chatter", false);
    assert_eq!(
        (talker.type_name.as_str(), talker.qos.reliability),
        ("std_msgs::msg::dds_::String_", Reliability::Reliable)
    );
    let rosout = &capture.endpoint("rt/rosout", false).qos;
    assert_eq!((rosout.durability, rosout.lifespan), (Durability::TransientLocal, Duration::from_secs(10)));
    let texts: Vec<_> =
        capture.samples("rt/chatter").iter().map(|it| String::from_utf8_lossy(&it.payload[8..22])).collect();
    assert_eq!(texts, [1, 2, 3, 4, 5].map(|count| format!("Hello World: {count}")));
    let (_, goodbye) = capture.changes[&talker.guid.prefix.with(EntityId::SPDP_WRITER)].last_key_value().unwrap();
    assert_eq!(goodbye.kind, ChangeKind::DisposedAndUnregistered);
    assert_eq!(Guid::from_bytes(goodbye.key_hash.unwrap().0), talker.guid.prefix.participant());
}

#[test]
fn shared_memory_locators_are_passed_over_and_an_endpoints_own_port_is_kept() {
    let capture = Capture::named("default_transport_discovery");
    assert_eq!(capture.participants.len(), 2);
    for info in capture.participants.values() {
        assert_eq!(
            (info.vendor, info.lease, &info.user_data[..]),
            (VendorId::FAST_DDS, Duration::from_secs(20), &b"enclave=/;\0"[..])
        );
        assert_eq!((info.discovery_addresses.len(), info.spindle_version()), (1, None));
    }
    assert!(matches!(capture.endpoint("ros_discovery_info", true).locators[0].port(), 7000 | 7001));
}

#[test]
fn cyclones_omitted_policies_get_the_defaults_of_their_side() {
    let capture = Capture::named("cyclone_0_10_discovery");
    assert_eq!(capture.not_rtps, 4);
    assert!(
        capture.participants.values().all(|info| (info.vendor, info.protocol_version) == (VendorId::CYCLONE, [2, 1]))
    );
    assert_eq!(capture.endpoint("DDSPerfRPingKS", false).qos.reliability, Reliability::Reliable);
}

#[test]
fn both_vendors_fragments_are_put_together() {
    for (name, topic, size, count) in
        [("jazzy_fragmented", "rt/image", 150_048, 150_000), ("cyclone_fragmented", "blob", 40_008, 40_000)]
    {
        let capture = Capture::named(name);
        let payload = &capture.samples(topic)[0].payload;
        assert_eq!(payload.len(), size);
        assert!(payload[size - count..].iter().enumerate().all(|(index, &byte)| usize::from(byte) == index % 251));
    }
}

#[test]
fn a_reply_names_its_request() {
    let capture = Capture::named("kilted_service");
    let client = capture.endpoint("rr/set_boolReply", true).guid;
    let related =
        capture.samples("rr/set_boolReply").into_iter().map(|reply| reply.extras.as_ref().unwrap().related.unwrap());
    assert_eq!(related.map(|it| (it.guid, it.sequence)).collect::<Vec<_>>(), [(client, 1), (client, 2)]);
}
