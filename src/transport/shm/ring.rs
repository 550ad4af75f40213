//! A queue of records from one producer to one consumer, in memory that the other side may corrupt.
//!
//! Each side keeps its own position to itself and only publishes it. What it reads of the other's is checked, and
//! every access is taken modulo the capacity, so no content of the memory can lead outside it.

use std::io::IoSlice;
use std::sync::Arc;

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicU32, fence};

/// What travels with a record's bytes.
pub(super) type Label = [u32; 5];

/// A record's length and label.
type Head = [u32; 6];
const HEAD_LEN: usize = size_of::<Head>();

/// Keeps a word off the cache lines that the other side writes, and off those fetched along with them.
#[derive(Debug, Default)]
#[repr(C, align(128))]
struct Apart(AtomicU32);

/// All zeros is an empty ring whose consumer wants a wake-up.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Control {
    written: Apart,
    read: Apart,
    /// Nonzero while the consumer will look again without being woken.
    awake: Apart,
}

#[cfg(any(test, fuzzing))]
impl Control {
    pub(super) fn words(&self) -> [&AtomicU32; 2] {
        [&self.written.0, &self.read.0]
    }
}

/// Where a ring is kept.
pub(super) trait Memory {
    /// A power of two.
    const CAPACITY: usize;

    fn control(&self) -> &Control;
    fn write(&self, at: usize, bytes: &[u8]);
    fn read(&self, at: usize, bytes: &mut [u8]);
}

/// The other side has written a position or length that cannot be.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Corrupt;

/// The offset of `position`, and how many of `len` bytes lie between it and the end of the memory.
#[inline]
fn locate<M: Memory>(position: u32, len: usize) -> (usize, usize) {
    let at = position as usize % M::CAPACITY;
    (at, len.min(M::CAPACITY - at))
}

#[inline]
fn distance<M: Memory>(read: u32, written: u32) -> Result<usize, Corrupt> {
    Some(written.wrapping_sub(read) as usize).filter(|&used| used <= M::CAPACITY).ok_or(Corrupt)
}

#[derive(Debug)]
pub(super) struct Producer<M> {
    memory: Arc<M>,
    written: u32,
    /// The consumer's position when we last looked, which is only when the ring seems full.
    read: u32,
}

impl<M: Memory> Producer<M> {
    pub(super) fn new(memory: Arc<M>) -> Self {
        Self { memory, written: 0, read: 0 }
    }

    #[inline]
    pub(super) fn has_room(&mut self, len: usize) -> Result<bool, Corrupt> {
        let fits = |read| Ok(distance::<M>(read, self.written)? + HEAD_LEN + len <= M::CAPACITY);
        if !fits(self.read)? {
            // Pairs with the release in `pop`: the consumer has copied out what we overwrite.
            self.read = self.memory.control().read.0.load(Acquire);
        }
        fits(self.read)
    }

    /// Adds a record of `len` bytes, for which there is room. Says whether the consumer must be woken.
    #[inline]
    pub(super) fn push(&mut self, [a, b, c, d, e]: Label, parts: &[IoSlice<'_>], len: usize) -> bool {
        let head: Head = [len as u32, a, b, c, d, e];
        self.append(bytemuck::bytes_of(&head));
        parts.iter().for_each(|part| self.append(part));
        let control = self.memory.control();
        // Pairs with the acquire in `is_empty` and `pop`.
        control.written.0.store(self.written, Release);
        // Pairs with the fence in `ask_for_wake_up`: it sees this record, or we see its request.
        fence(SeqCst);
        control.awake.0.load(Relaxed) == 0 && control.awake.0.swap(1, Relaxed) == 0
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        let (at, first) = locate::<M>(self.written, bytes.len());
        self.memory.write(at, &bytes[..first]);
        if first < bytes.len() {
            self.memory.write(0, &bytes[first..]);
        }
        self.written = self.written.wrapping_add(bytes.len() as u32);
    }
}

#[derive(Debug)]
pub(super) struct Consumer<M> {
    memory: Arc<M>,
    read: u32,
}

impl<M: Memory> Consumer<M> {
    pub(super) fn new(memory: Arc<M>) -> Self {
        Self { memory, read: 0 }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.memory.control().written.0.load(Acquire) == self.read
    }

    /// Copies the next record into `buffer`, and returns its label and length.
    #[inline]
    pub(super) fn pop(&mut self, buffer: &mut [u8]) -> Result<Option<(Label, usize)>, Corrupt> {
        let available = distance::<M>(self.read, self.memory.control().written.0.load(Acquire))?;
        if available == 0 {
            return Ok(None);
        }
        let mut head = Head::default();
        let room = available.checked_sub(HEAD_LEN).ok_or(Corrupt)?;
        self.copy_out(bytemuck::bytes_of_mut(&mut head));
        let [len, label @ ..] = head;
        let body = buffer.get_mut(..len as usize).filter(|body| body.len() <= room).ok_or(Corrupt)?;
        self.copy_out(body);
        self.memory.control().read.0.store(self.read, Release);
        Ok(Some((label, body.len())))
    }

    #[inline]
    fn copy_out(&mut self, bytes: &mut [u8]) {
        let (at, first) = locate::<M>(self.read, bytes.len());
        self.memory.read(at, &mut bytes[..first]);
        if first < bytes.len() {
            self.memory.read(0, &mut bytes[first..]);
        }
        self.read = self.read.wrapping_add(bytes.len() as u32);
    }

    /// Has the next record bring a wake-up. False means that there is one already, which may bring none.
    #[inline]
    pub(super) fn ask_for_wake_up(&self) -> bool {
        let awake = &self.memory.control().awake.0;
        // A request that stands needs no renewal: the producer that ends it wakes us, and we come here again.
        if awake.load(Relaxed) != 0 {
            awake.swap(0, Relaxed);
            fence(SeqCst);
        }
        self.is_empty()
    }
}
