//! How datagrams move, and how a thread waits for them.
//!
//! `system`, `poller`, `netlink` and `shm` are Linux's own, or else their stand-ins from `portable`.

mod coupler;
mod drops;
mod egress;
pub(crate) mod group;
mod interfaces;
#[cfg(all(target_os = "linux", not(spindle_portable)))]
mod linux;
mod memory;
mod multicast;
#[cfg(all(target_os = "linux", not(spindle_portable)))]
pub(crate) mod netlink;
#[cfg(all(target_os = "linux", not(spindle_portable)))]
mod poller;
#[cfg(any(not(target_os = "linux"), spindle_portable))]
mod portable;
#[cfg(all(target_os = "linux", not(spindle_portable)))]
pub(crate) mod shm;
mod socket;
mod udp;

#[cfg(all(target_os = "linux", not(spindle_portable)))]
use linux as system;
#[cfg(any(not(target_os = "linux"), spindle_portable))]
use portable::{self as system, poller};
#[cfg(any(not(target_os = "linux"), spindle_portable))]
pub(crate) use portable::{netlink, shm};

pub(crate) use drops::drops_by_port;
pub(crate) use memory::memory_limit;
pub(crate) use poller::{Bell, Poller};
pub(crate) use socket::{RECEIVE_BUFFER_LEN, Received, WANTED_SOCKET_BUFFER};
pub(crate) use system::{send_on_signal, socket_pair};
pub(crate) use udp::{Channel, UdpTransport};
