//! The receiving end of a link from one peer.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::control::{Connection, Message, out_of_turn};
use super::ring::{Consumer, Corrupt};
use super::segment::{PeerBuffer, RingSegment, SLOTS};
use super::{QUOTA, Record, check_descriptor, weight};
use crate::payload::{Holder, Payload};
use crate::rtps::MAX_SAMPLE_SIZE;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Relaxed, Release};

/// What this process holds of the peer's buffers.
struct Account {
    segment: Arc<RingSegment>,
    weight_held: AtomicUsize,
}

/// A sample in a peer's buffer, which the peer leaves alone until this is dropped.
struct Lease {
    buffer: Arc<PeerBuffer>,
    range: Range<usize>,
    slot: u32,
    account: Arc<Account>,
}

impl Holder for Lease {
    fn bytes(&self) -> &[u8] {
        &self.buffer.bytes()[self.range.clone()]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.account.weight_held.fetch_sub(weight(self.buffer.bytes().len()), Relaxed);
        // Pairs with the acquire in the sender's ledger.
        self.account.segment.header().returned[self.slot as usize].fetch_add(1, Release);
    }
}

pub(super) struct Inbound {
    pub connection: Connection,
    pub ring: Consumer<RingSegment>,
    account: Arc<Account>,
    /// The serial number and mapping of each slot's buffer.
    buffers: BTreeMap<u32, (u32, Arc<PeerBuffer>)>,
    /// No record has been taken yet.
    pub is_new: bool,
    /// The peer will write no more.
    pub has_ended: bool,
}

impl Inbound {
    /// Answers the offer on `connection`, and returns the ring. `None` if the offer has yet to come.
    pub(super) fn answer(connection: &Connection, doorbell: BorrowedFd<'_>) -> io::Result<Option<RingSegment>> {
        let accept = || match connection.receive()? {
            None => Ok(None),
            Some(Message::Offer { ring }) => {
                check_descriptor(&ring)?;
                let segment = RingSegment::open(&ring)?;
                connection.send(Message::Accept { proof: segment.header().proof.load(Relaxed), doorbell })?;
                Ok(Some(segment))
            }
            Some(_) => Err(out_of_turn()),
        };
        accept().inspect_err(|_| _ = connection.send(Message::Refuse))
    }

    pub(super) fn new(connection: Connection, segment: RingSegment) -> Self {
        let segment = Arc::new(segment);
        let ring = Consumer::new(segment.clone());
        let account = Arc::new(Account { segment, weight_held: AtomicUsize::new(0) });
        Self { connection, ring, account, buffers: BTreeMap::new(), is_new: true, has_ended: false }
    }

    /// Maps and unmaps buffers as the peer has said.
    pub(super) fn attend(&mut self) -> io::Result<()> {
        loop {
            match self.connection.receive() {
                Ok(None) => return Ok(()),
                Ok(Some(Message::Share { slot, serial, buffer })) if (slot as usize) < SLOTS => {
                    self.buffers.insert(slot, (serial, Arc::new(PeerBuffer::open(&buffer)?)));
                }
                Ok(Some(Message::Forget { slot })) => _ = self.buffers.remove(&slot),
                Ok(Some(_)) => return Err(out_of_turn()),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    self.has_ended = true;
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
    }

    #[inline]
    pub(super) fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Option<Record>> {
        let Some(([segment, slot, serial, start, end], len)) = self.ring.pop(buffer)? else { return Ok(None) };
        let attachment = (serial != 0).then(|| self.borrow(slot, serial, start as usize..end as usize)).transpose()?;
        Ok(Some(Record { len, segment: (segment as usize).clamp(1, len.max(1)), attachment }))
    }

    /// The sample in place, or a copy if this process is over its quota.
    fn borrow(&mut self, slot: u32, serial: u32, range: Range<usize>) -> io::Result<Payload> {
        let find = |this: &Self| this.buffers.get(&slot).filter(|it| it.0 == serial).map(|it| it.1.clone());
        let buffer = match find(self) {
            Some(buffer) => buffer,
            // A buffer is sent ahead of the first record that refers to it.
            None => self.attend().map(|()| find(self))?.ok_or(Corrupt)?,
        };
        buffer.bytes().get(range.clone()).filter(|sample| sample.len() <= MAX_SAMPLE_SIZE).ok_or(Corrupt)?;
        let held_before = self.account.weight_held.fetch_add(weight(buffer.bytes().len()), Relaxed);
        let lease = Lease { buffer, range, slot, account: self.account.clone() };
        Ok(if held_before < QUOTA { Payload::held_by(lease) } else { Payload::copy_of(lease.bytes()) })
    }
}
