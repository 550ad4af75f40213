//! No shared memory. The types have no values, so the code that would use them is never reached.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use crate::payload::Payload;
use crate::rtps::GuidPrefix;
use crate::statistics::Counters;
use crate::time::Instant;
use crate::transport::Bell;

pub(crate) const IS_SUPPORTED: bool = false;

pub(crate) fn trim_shared_buffers() {}

pub(crate) enum Sender {}

impl Sender {
    pub(crate) fn meet(&self, _: GuidPrefix, _: SocketAddr) {}

    pub(crate) fn part(&self, _: GuidPrefix) {}

    pub(crate) fn close(&self) {}

    pub(crate) fn status(&self, _: GuidPrefix) -> Option<Result<(), String>> {
        match *self {}
    }

    pub(crate) fn is_linked(&self, _: GuidPrefix) -> bool {
        match *self {}
    }

    pub(crate) fn can_attach(&self, _: SocketAddr, _: &Payload) -> bool {
        match *self {}
    }

    pub(crate) fn send(
        &self,
        _: SocketAddr,
        _: (&[IoSlice<'_>], usize),
        _: Option<&Payload>,
        _: impl FnOnce() -> Instant,
    ) -> Option<io::Result<()>> {
        match *self {}
    }
}

pub(crate) enum Receiver {}

impl Receiver {
    pub(crate) fn open(_: GuidPrefix, _: Arc<Counters>) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn sender(&self) -> &Arc<Sender> {
        match *self {}
    }

    pub(crate) fn watch(&self, _: &Bell, _: usize, _: usize) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn unwatch(&self, _: &Bell) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn attend(&mut self) {}

    pub(crate) fn receive(&mut self, _: &mut [u8]) -> Option<Arrival> {
        match *self {}
    }

    pub(crate) fn has_links(&self) -> bool {
        match *self {}
    }

    pub(crate) fn is_empty(&self) -> bool {
        match *self {}
    }

    pub(crate) fn ask_for_wake_up(&self) -> bool {
        match *self {}
    }
}

#[expect(dead_code, reason = "nothing arrives")]
pub(crate) enum Arrival {
    Record(Record),
    RouteChange,
}

pub(crate) struct Record {
    pub len: usize,
    pub segment: usize,
    pub attachment: Option<Payload>,
}

pub(crate) enum SharedBuffer {}

impl SharedBuffer {
    pub(crate) fn new(_: usize) -> Option<Self> {
        None
    }

    pub(crate) fn freeze(self, _: Range<usize>) -> Payload {
        match self {}
    }
}

impl Deref for SharedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match *self {}
    }
}

impl DerefMut for SharedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match *self {}
    }
}
