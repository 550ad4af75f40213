//! The sending end of a link to one peer.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use super::control::{Connection, Message, out_of_turn};
use super::pool::Lendable;
use super::ring::{Label, Producer};
use super::segment::{RingSegment, SLOTS};
use super::{QUOTA, weight};
use crate::rtps::GuidPrefix;
use crate::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sync::atomic::{AtomicU32, AtomicUsize};
use crate::time::Instant;

/// A full ring holds the sender back for this long. After that the peer counts as frozen, and loses datagrams as a
/// full socket would.
const PATIENCE: Duration = Duration::from_millis(50);

/// Which of our buffers a peer has yet to give back.
pub(super) struct Ledger {
    pub connection: Connection,
    segment: Arc<RingSegment>,
    /// How often each slot has been lent, and the weight of its buffer.
    lent: [(AtomicU32, AtomicUsize); SLOTS],
    slots_used: AtomicUsize,
}

impl Ledger {
    pub(super) fn holds(&self, slot: u32) -> bool {
        // Pairs with the release in a lease's drop: the peer has finished reading.
        self.segment.header().returned[slot as usize].load(Acquire) != self.lent[slot as usize].0.load(Relaxed)
    }

    fn weight_held(&self) -> usize {
        let slots = (0..).zip(&self.lent[..self.slots_used.load(Relaxed)]);
        slots.filter(|&(slot, _)| self.holds(slot)).map(|(_, (_, weight))| weight.load(Relaxed)).sum()
    }
}

/// What became of a datagram.
pub(super) enum Sent {
    Done,
    /// The ring has been full for too long.
    Dropped,
    NoRoom,
    NotAccepted,
}

pub(super) struct Outbound {
    pub ledger: Arc<Ledger>,
    ring: Producer<RingSegment>,
    proof: u32,
    /// `None` until the peer has accepted.
    doorbell: Option<OwnedFd>,
    full_since: Instant,
    /// The weight held at the last count, plus all lent since. A count reads memory that the peer keeps writing.
    held_at_most: usize,
}

impl Outbound {
    /// Offers a ring to `peer`.
    pub(super) fn offer(peer: GuidPrefix) -> io::Result<Self> {
        let connection = Connection::to(peer)?;
        connection.check_user()?;
        let (segment, file) = RingSegment::create()?;
        let (segment, proof) = (Arc::new(segment), fastrand::u32(1..));
        segment.header().proof.store(proof, Relaxed);
        connection.send(Message::Offer { ring: file.as_fd() })?;
        let (ring, lent) = (Producer::new(segment.clone()), std::array::from_fn(|_| Default::default()));
        let ledger = Arc::new(Ledger { connection, segment, lent, slots_used: AtomicUsize::new(0) });
        Ok(Self { ledger, ring, proof, doorbell: None, full_since: Instant::NEVER, held_at_most: 0 })
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.doorbell.is_some()
    }

    /// Reads the peer's answer, or learns that it has gone.
    pub(super) fn attend(&mut self) -> io::Result<()> {
        while let Some(message) = self.ledger.connection.receive()? {
            match message {
                Message::Accept { proof, doorbell } if proof == self.proof && !self.is_accepted() => {
                    rustix::io::ioctl_fionbio(&doorbell, true)?;
                    self.doorbell = Some(doorbell);
                }
                Message::Refuse => return Err(io::Error::other("it cannot use the ring, and its log says why")),
                _ => return Err(out_of_turn()),
            }
        }
        Ok(())
    }

    /// Whether a datagram can refer to `payload`. A peer keeps to its quota, so only a stalled one has twice as much.
    pub(super) fn can_lend(&mut self, payload: &Lendable) -> bool {
        if self.held_at_most >= 2 * QUOTA {
            self.held_at_most = self.ledger.weight_held();
        }
        self.is_accepted() && self.held_at_most < 2 * QUOTA && payload.buffer.block().share_with(&self.ledger).is_ok()
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        parts: &[IoSlice<'_>],
        segment: usize,
        attachment: Option<&Lendable>,
        now: impl FnOnce() -> Instant,
    ) -> io::Result<Sent> {
        let Some(doorbell) = &self.doorbell else { return Ok(Sent::NotAccepted) };
        let len = parts.iter().map(|part| part.len()).sum();
        if !self.ring.has_room(len)? {
            let now = now();
            self.full_since = self.full_since.min(now);
            return Ok(if now < self.full_since + PATIENCE { Sent::NoRoom } else { Sent::Dropped });
        }
        self.full_since = Instant::NEVER;
        let mut label: Label = [segment as u32, 0, 0, 0, 0];
        if let Some(Lendable { buffer, range }) = attachment {
            let block = buffer.block();
            // The link may be newer than the one that `can_lend` was asked of.
            block.share_with(&self.ledger)?;
            let (count, slot_weight) = &self.ledger.lent[block.slot as usize];
            count.fetch_add(1, Relaxed);
            slot_weight.store(weight(block.len()), Relaxed);
            self.held_at_most += weight(block.len());
            self.ledger.slots_used.fetch_max(block.slot as usize + 1, Relaxed);
            label[1..].copy_from_slice(&[block.slot, block.serial, range.start as u32, range.end as u32]);
        }
        if self.ring.push(label, parts, len) {
            match rustix::io::write(doorbell, &1_u64.to_ne_bytes()).map_err(io::Error::from) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
        Ok(Sent::Done)
    }
}
