//! One participant's sockets and rings, and the order in which they are read.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use crate::dds::environment::Inbox;
use crate::payload::Payload;
use crate::transport::shm::{Arrival, Receiver, Record};
use crate::transport::{Channel, Received, UdpTransport};

/// Data goes ahead of discovery, so that a goodbye does not overtake a last sample, but only so many times in a row.
const MAX_DATA_IN_A_ROW: u32 = 256;
const MAX_MULTICAST_IN_A_ROW: u32 = 128;
/// More than a socket holds, and a bound on how long a flood keeps the rings waiting.
const MAX_DATAGRAMS_BEFORE_NEW_RING: u32 = 1 << 14;

/// What a poller can report of a participant. The first are its [`Channel`]s.
pub(super) const DOORBELL: usize = Channel::ALL.len();
pub(super) const UNIX_SOCKETS: usize = DOORBELL + 1;

pub(super) struct Source {
    transport: Arc<UdpTransport>,
    rings: Option<Receiver>,
    pub inbox: Arc<dyn Inbox>,
    /// The channels that have not been found empty since they were last reported.
    readable: [bool; Channel::ALL.len()],
    data_in_a_row: u32,
    /// How many datagrams of the data socket go ahead of the rings.
    socket_turns: u32,
}

impl Source {
    pub(super) fn new(transport: Arc<UdpTransport>, rings: Option<Receiver>, inbox: Arc<dyn Inbox>) -> Self {
        Self { transport, rings, inbox, readable: Default::default(), data_in_a_row: 0, socket_turns: 0 }
    }

    pub(super) fn mark_readable(&mut self, part: usize) {
        match part {
            DOORBELL => {}
            UNIX_SOCKETS => self.rings.iter_mut().for_each(Receiver::attend),
            channel => (self.readable[channel], self.readable[Channel::Data as usize]) = (true, true),
        }
    }

    /// Fills `buffer` from the next ring or socket, and returns with it the payload that a ring had attached.
    #[inline]
    pub(super) fn receive(&mut self, buffer: &mut [u8]) -> Option<(Received, Option<Payload>)> {
        if self.data_in_a_row < MAX_DATA_IN_A_ROW
            && let Some(data) = self.receive_data(buffer)
        {
            self.data_in_a_row += 1;
            return Some(data);
        }
        let was_cut_short = std::mem::take(&mut self.data_in_a_row) >= MAX_DATA_IN_A_ROW;
        match [Channel::Discovery, Channel::Multicast].into_iter().find_map(|channel| self.read(channel, buffer)) {
            None if was_cut_short => self.receive_data(buffer),
            discovery => discovery.map(|received| (received, None)),
        }
    }

    #[inline]
    fn receive_data(&mut self, buffer: &mut [u8]) -> Option<(Received, Option<Payload>)> {
        // Heartbeats come by unicast, and one that overtook its samples would have them sent again.
        if self.readable[Channel::Group as usize]
            && !(self.data_in_a_row + 1).is_multiple_of(MAX_MULTICAST_IN_A_ROW)
            && let Some(received) = self.read(Channel::Group, buffer)
        {
            return Some((received, None));
        }
        loop {
            if self.socket_turns > 0
                && let Some(received) = self.read(Channel::Data, buffer)
            {
                self.socket_turns -= 1;
                return Some((received, None));
            }
            match self.rings.as_mut().and_then(|rings| rings.receive(buffer)) {
                Some(Arrival::Record(Record { len, segment, attachment })) => {
                    self.socket_turns = 1;
                    return Some((
                        Received { from: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), len, segment },
                        attachment,
                    ));
                }
                Some(Arrival::RouteChange) => {
                    (self.readable[Channel::Data as usize], self.socket_turns) = (true, MAX_DATAGRAMS_BEFORE_NEW_RING);
                }
                None => {
                    let received = self.read(Channel::Data, buffer).or_else(|| self.read(Channel::Group, buffer));
                    return received.map(|received| (received, None));
                }
            }
        }
    }

    #[inline]
    fn read(&mut self, channel: Channel, buffer: &mut [u8]) -> Option<Received> {
        let readable = &mut self.readable[channel as usize];
        let received = readable.then(|| self.transport.receive(channel, buffer)).flatten();
        *readable = received.is_some();
        received
    }

    #[inline]
    pub(super) fn has_records(&self) -> bool {
        self.rings.as_ref().is_some_and(|rings| !rings.is_empty())
    }

    /// Says whether a poll will report the next record or datagram, which it will not if we have that already.
    #[inline]
    pub(super) fn ask_for_wake_up(&self) -> bool {
        self.rings.as_ref().is_none_or(Receiver::ask_for_wake_up) && !self.transport.has_backlog()
    }

    pub(super) fn rings(&self) -> Option<&Receiver> {
        self.rings.as_ref()
    }
}
