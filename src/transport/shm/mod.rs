//! Shared memory between the participants of one user on one host, with no daemon and no files.
//!
//! A link is one ring in one direction, which carries the RTPS datagrams that would have gone to the peer's data port.
//! So the protocol above is the same, and a link that breaks has at worst lost some datagrams. A large payload stays in
//! the sender's pool, and its datagram has a reference attached.

mod control;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod inbound;
mod outbound;
mod pool;
mod receiver;
mod ring;
mod segment;
mod sender;
#[cfg(test)]
mod tests;
mod watcher;

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::process::{Resource, getrlimit};

pub(crate) use pool::{SharedBuffer, trim_shared_buffers};
pub(crate) use receiver::{Arrival, Receiver};
pub(crate) use sender::Sender;

use crate::payload::Payload;

pub(crate) const IS_SUPPORTED: bool = true;

/// The [`weight`] of one peer's buffers that a participant may hold before it gets copies.
const QUOTA: usize = 128 << 20;

/// What a buffer of `len` bytes counts for, so that the quota is from 2 to 32 buffers.
fn weight(len: usize) -> usize {
    len.clamp(QUOTA / 32, QUOTA / 2)
}

/// Refuses a descriptor that was opened with half the limit in use. UDP can do without, and the program may not.
fn check_descriptor(new: impl AsFd) -> io::Result<()> {
    // The system gives the lowest free number.
    match getrlimit(Resource::Nofile).current {
        Some(limit) if new.as_fd().as_raw_fd() as u64 >= limit / 2 => {
            Err(io::Error::other(format!("half of the limit of {limit} open files is in use; raise `ulimit -n`")))
        }
        _ => Ok(()),
    }
}

/// `len` bytes that are datagrams of `segment` bytes each.
pub(crate) struct Record {
    pub len: usize,
    pub segment: usize,
    /// The payload of the DATA that has none of its own.
    pub attachment: Option<Payload>,
}

impl From<ring::Corrupt> for io::Error {
    fn from(_: ring::Corrupt) -> Self {
        Self::other("the ring's memory has been corrupted")
    }
}
