//! The process's buffers for large samples, which peers read in place.
//!
//! A buffer is used again only when every peer has given it back. One that a departed peer has seen is never used
//! again: that peer may still be reading it, and the kernel frees it when the last mapping goes.

use std::io;
use std::ops::{Deref, DerefMut, Range};
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock, Weak};

use super::control::Message;
use super::outbound::Ledger;
use super::segment::{MAX_BUFFER, OwnBuffer, SLOTS};
use crate::console;
use crate::payload::{Holder, Payload};
use crate::sync::Mutex;

const MAX_POOL_BYTES: usize = 2 << 30;
const SMALLEST_BUFFER: usize = 64 << 10;

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Pool {
    /// Those that nothing in this process uses, the latest last, each with whether it was used since the last trim.
    idle: Vec<(Block, bool)>,
    /// The length of each slot's buffer, or 0.
    lengths: Vec<usize>,
    serial: u32,
    has_warned: bool,
}

pub(super) struct Block {
    memory: OwnBuffer,
    pub slot: u32,
    pub serial: u32,
    /// The peers that have mapped it.
    peers: Mutex<Vec<Weak<Ledger>>>,
}

impl Block {
    pub(super) fn len(&self) -> usize {
        self.memory.bytes().len()
    }

    /// Sends the buffer to `peer`, unless it has it.
    pub(super) fn share_with(&self, peer: &Arc<Ledger>) -> io::Result<()> {
        let mut peers = self.peers.lock();
        if !peers.iter().any(|known| known.as_ptr() == Arc::as_ptr(peer)) {
            let (slot, serial, buffer) = (self.slot, self.serial, self.memory.file.as_fd());
            peer.connection.send(Message::Share { slot, serial, buffer })?;
            peers.push(Arc::downgrade(peer));
        }
        Ok(())
    }

    fn is_lent(&self) -> bool {
        self.peers.lock().iter().filter_map(Weak::upgrade).any(|peer| peer.holds(self.slot))
    }

    fn has_lost_a_peer(&self) -> bool {
        self.peers.lock().iter().any(|peer| peer.strong_count() == 0)
    }
}

impl Pool {
    fn reuse(&mut self, len: usize) -> Option<Block> {
        // In this order, a peer that leaves between the two checks is not taken to have given the buffer back.
        let suits =
            |block: &Block| (len..=2 * len).contains(&block.len()) && !block.is_lent() && !block.has_lost_a_peer();
        let index = self.idle.iter().rposition(|(block, _)| suits(block))?;
        Some(self.idle.remove(index).0)
    }

    /// Frees the idle buffers that can never be used again, and those that `is_unwanted` picks.
    fn free(&mut self, is_unwanted: impl Fn(&mut bool) -> bool) {
        let may_go =
            |(block, used): &mut (Block, bool)| (is_unwanted(used) || block.has_lost_a_peer()) && !block.is_lent();
        for (block, _) in self.idle.extract_if(.., may_go) {
            self.lengths[block.slot as usize] = 0;
            for peer in block.peers.lock().iter().filter_map(Weak::upgrade) {
                // A peer too far behind to be told keeps the mapping until the slot is used again.
                let _ = peer.connection.send(Message::Forget { slot: block.slot });
            }
        }
    }

    fn vacancy(&self, len: usize) -> Option<usize> {
        let slot = self.lengths.iter().position(|&used| used == 0)?;
        (self.lengths.iter().sum::<usize>() + len <= MAX_POOL_BYTES).then_some(slot)
    }

    /// Returns a slot and a serial number for a new buffer.
    fn reserve(&mut self, len: usize) -> Option<(u32, u32)> {
        self.lengths.resize(SLOTS, 0);
        let is_full = self.vacancy(len).is_none();
        self.free(|_| is_full);
        let slot = self.vacancy(len)?;
        self.lengths[slot] = len;
        self.serial = self.serial.checked_add(1).unwrap_or(1);
        Some((slot as u32, self.serial))
    }
}

/// Frees the buffers that nothing has used since the last call.
pub(crate) fn trim_shared_buffers() {
    POOL.lock().free(|used| !std::mem::take(used));
}

/// Frees the buffers that departed peers had mapped.
pub(super) fn free_abandoned() {
    POOL.lock().free(|_| false);
}

/// A buffer of the pool, to which it goes back when dropped. It holds whatever it held last.
pub(crate) struct SharedBuffer(Option<Block>);

impl SharedBuffer {
    /// A buffer of at least `len` bytes, unless memory or descriptors are short.
    pub(crate) fn new(len: usize) -> Option<Self> {
        // Sizes come in eighths of a power of two, so that samples which vary a little share buffers.
        let len = len.max(SMALLEST_BUFFER);
        let len = Some(len.next_multiple_of(1 << (len.ilog2() - 3))).filter(|&len| len <= MAX_BUFFER)?;
        let mut pool = POOL.lock();
        if let Some(block) = pool.reuse(len) {
            return Some(Self(Some(block)));
        }
        let (slot, serial) = pool.reserve(len)?;
        drop(pool);
        match OwnBuffer::create(len) {
            Ok(memory) => Some(Self(Some(Block { memory, slot, serial, peers: Mutex::default() }))),
            Err(error) => {
                let mut pool = POOL.lock();
                pool.lengths[slot as usize] = 0;
                if !std::mem::replace(&mut pool.has_warned, true) {
                    drop(pool);
                    console::warn!("no shared memory for a sample of {len} bytes, so such samples are copied: {error}");
                }
                None
            }
        }
    }

    pub(super) fn block(&self) -> &Block {
        self.0.as_ref().expect("it has its block until it is dropped")
    }

    /// Ends the filling. The payload is the bytes in `range`.
    pub(crate) fn freeze(self, range: Range<usize>) -> Payload {
        Payload::held_by(Lendable { buffer: self, range })
    }
}

impl Deref for SharedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.block().memory.bytes()
    }
}

impl DerefMut for SharedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_mut().expect("it has its block until it is dropped").memory.bytes_mut()
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        let Some(block) = self.0.take() else { return };
        let (is_abandoned, mut pool) = (block.has_lost_a_peer(), POOL.lock());
        pool.idle.push((block, true));
        if is_abandoned {
            pool.free(|_| false);
        }
    }
}

/// A payload that can go to a peer as a reference.
pub(super) struct Lendable {
    pub buffer: SharedBuffer,
    pub range: Range<usize>,
}

impl Holder for Lendable {
    fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}
