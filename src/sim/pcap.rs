//! Writes datagrams as a pcap file of raw IPv4 packets.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use super::link::{IP_HEADER, UDP_HEADER};
use crate::time::Timestamp;
use crate::{Error, Result};

const MAGIC_FOR_NANOSECONDS: u32 = 0xa1b2_3c4d;
const VERSION_2_4: u32 = 4 << 16 | 2;
const LINKTYPE_RAW: u32 = 101;
const TIME_TO_LIVE: u8 = 64;
const UDP: u8 = 17;

pub(super) struct Pcap {
    path: PathBuf,
    file: BufWriter<File>,
    /// The first failure, which waits for the next flush.
    outcome: io::Result<()>,
}

impl Pcap {
    pub(super) fn create(path: &Path) -> Result<Self> {
        let file = BufWriter::new(File::create(path).map_err(|error| failure(path, error))?);
        let mut pcap = Self { path: path.into(), file, outcome: Ok(()) };
        let header = [MAGIC_FOR_NANOSECONDS, VERSION_2_4, 0, 0, u16::MAX.into(), LINKTYPE_RAW];
        pcap.write(&[header.map(u32::to_le_bytes).as_flattened()]);
        Ok(pcap)
    }

    pub(super) fn record(&mut self, at: Timestamp, from: SocketAddrV4, to: SocketAddrV4, datagram: &[u8]) {
        let (udp_len, ip_len) = (UDP_HEADER + datagram.len(), IP_HEADER + UDP_HEADER + datagram.len());
        let (seconds, nanos) = (at.as_nanos() / 1_000_000_000, at.as_nanos() % 1_000_000_000);
        let record = [seconds as u32, nanos as u32, ip_len as u32, ip_len as u32];
        let halves = |address: SocketAddrV4| [(address.ip().to_bits() >> 16) as u16, address.ip().to_bits() as u16];
        let ([from_high, from_low], [to_high, to_low]) = (halves(from), halves(to));
        let hops_and_protocol = u16::from_be_bytes([TIME_TO_LIVE, UDP]);
        let mut ip = [0x4500, ip_len as u16, 0, 0, hops_and_protocol, 0, from_high, from_low, to_high, to_low];
        ip[5] = checksum(&ip);
        // A UDP checksum of zero means that there is none (RFC 768).
        let udp = [from.port(), to.port(), udp_len as u16, 0];
        self.write(&[
            record.map(u32::to_le_bytes).as_flattened(),
            ip.map(u16::to_be_bytes).as_flattened(),
            udp.map(u16::to_be_bytes).as_flattened(),
            datagram,
        ]);
    }

    fn write(&mut self, parts: &[&[u8]]) {
        if self.outcome.is_ok() {
            self.outcome = parts.iter().try_for_each(|part| self.file.write_all(part));
        }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let outcome = std::mem::replace(&mut self.outcome, Ok(()));
        outcome.and_then(|()| self.file.flush()).map_err(|error| failure(&self.path, error))
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::system(format!("write the capture {}", path.display()), error)
}

/// RFC 1071.
fn checksum(words: &[u16]) -> u16 {
    !words.iter().fold(0u16, |sum, &word| {
        let (sum, carry) = sum.overflowing_add(word);
        sum + u16::from(carry)
    })
}
