//! An announcement can be matched and shown, and means the same once it has been written again.

use super::{assert_printable, selected, traffic};
use crate::dds::{EndpointInfo, Incompatibility, ParticipantInfo, VendorId};
use crate::qos::Qos;

const VENDORS: [VendorId; 3] = [VendorId::UNKNOWN, VendorId::FAST_DDS, VendorId::CYCLONE];

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let announcements = traffic::changes().into_iter().filter(|(_, writer, _)| writer.is_builtin());
    let index = |vendor| VENDORS.iter().position(|&known| known == vendor).unwrap_or_default();
    announcements.map(|(vendor, _, change)| selected(index(vendor), &*change.payload)).collect()
}

pub(super) fn run(input: &[u8]) {
    let [selector, payload @ ..] = input else { return };
    let vendor = VENDORS[usize::from(*selector) % VENDORS.len()];
    ParticipantInfo::parse(payload, vendor).iter().for_each(check_participant);
    EndpointInfo::parse(payload, vendor).iter().for_each(check_endpoint);
}

fn check_participant(info: &ParticipantInfo) {
    let addresses = info.discovery_addresses.iter().chain(&info.data_addresses);
    addresses.for_each(|address| assert!(address.port() != 0 && !address.ip().is_unspecified(), "{address}"));
    let again = ParticipantInfo::parse(&info.to_payload(), info.vendor).unwrap();
    assert_eq!((again.guid, again.lease, &again.user_data), (info.guid, info.lease, &info.user_data));
    assert_eq!((&again.properties, &again.data_addresses), (&info.properties, &info.data_addresses));
}

fn check_endpoint(info: &EndpointInfo) {
    let ours = Qos::dds_reader_default().partition("robot/arm-1").partition("[a-c]*/?");
    assert_eq!(ours.shares_partition(&info.qos), info.qos.shares_partition(&ours));
    let ours = EndpointInfo::new(info.guid, info.topic.clone(), "Type".into(), ours);
    let reasons = [(info, &ours), (&ours, info), (info, info)].map(|(a, b)| Incompatibility::between(a, b));
    reasons.into_iter().flatten().for_each(assert_printable);
    // Only a valid QoS is ever announced.
    if info.qos.validate().inspect_err(|error| assert_printable(error)).is_ok() {
        let again = EndpointInfo::parse(&info.to_payload(), info.vendor).unwrap();
        assert_eq!((again.guid, &again.topic, &again.type_name), (info.guid, &info.topic, &info.type_name));
        assert_eq!((again.type_hash(), &again.qos.partitions), (info.type_hash(), &info.qos.partitions));
        assert_eq!([again.qos.mismatches(&info.qos), info.qos.mismatches(&again.qos)], [[], []]);
    }
}
