//! Recorded datagrams, and the changes in them.

use std::path::Path;

use crate::rtps::wire::{Interpreter, Submessage, VendorId};
use crate::rtps::{Change, EntityId};

/// The UDP payloads in a pcap file, of Ethernet frames or of the simulator's raw IP packets.
pub(crate) fn datagrams_in(path: &Path) -> Vec<Vec<u8>> {
    const FILE_HEADER: usize = 24;
    const RECORD_HEADER: usize = 16;
    const IP_AND_UDP: usize = 28;
    let file = std::fs::read(path).unwrap();
    let (header, mut rest) = file.split_at(FILE_HEADER);
    let ethernet = if header[20] == 1 { 14 } else { 0 };
    let next = || {
        let len = u32::from_le_bytes(rest.split_off(..RECORD_HEADER)?[8..12].try_into().unwrap());
        Some(rest.split_off(..len as usize).unwrap()[ethernet + IP_AND_UDP..].to_vec())
    };
    std::iter::from_fn(next).collect()
}

/// The datagrams of each of our recordings of other implementations.
pub(crate) fn captures() -> Vec<Vec<Vec<u8>>> {
    let is_capture = |path: &&std::path::PathBuf| path.extension().is_some_and(|it| it == "pcap");
    super::files_in("tests/captures").iter().filter(is_capture).map(|path| datagrams_in(path)).collect()
}

/// The whole changes in those recordings, each with its vendor and writer.
pub(crate) fn changes() -> Vec<(VendorId, EntityId, Change)> {
    let mut changes = Vec::new();
    for datagram in captures().concat() {
        let Ok(mut message) = Interpreter::new(&datagram) else { continue };
        while let Some(submessage) = message.next(&datagram).unwrap() {
            if let Submessage::Data(data) = submessage {
                changes.push((message.vendor, data.writer, data.to_change(None).unwrap()));
            }
        }
    }
    changes
}
