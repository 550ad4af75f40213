//! How datagrams move, and how a thread waits for them.

mod drops;
mod egress;
pub(crate) mod group;
mod interfaces;
mod linux;
mod multicast;
pub(crate) mod netlink;
mod poller;
pub(crate) mod shm;
mod socket;
mod udp;

pub(crate) use drops::drops_by_port;
pub(crate) use poller::{Bell, Poller};
pub(crate) use socket::{RECEIVE_BUFFER_LEN, Received, WANTED_SOCKET_BUFFER};
pub(crate) use udp::{Channel, UdpTransport};
