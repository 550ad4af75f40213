//! Memory that two processes map: a sealed memfd, which has no name and is freed with its last user.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::{self, NonNull};
use std::slice;

use rustix::fs::{self, FallocateFlags, MemfdFlags, SealFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::check_descriptor;
use super::ring::{Control, Memory};
use crate::sync::atomic::AtomicU32;

/// The bytes of records that a ring holds. Pages that no record has reached cost nothing.
const RING_CAPACITY: usize = 1 << 20;
/// How many buffers a process can have to lend.
pub(super) const SLOTS: usize = 256;
/// No buffer is larger. It leaves room around the largest sample.
pub(super) const MAX_BUFFER: usize = 512 << 20;

#[derive(Debug)]
struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to no thread, and the types around it say who may read and write it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(file: &OwnedFd, len: usize, access: ProtFlags, flags: MapFlags) -> io::Result<Self> {
        // SAFETY: the kernel chooses the address, so no memory in use is replaced.
        let start = unsafe { mm::mmap(ptr::null_mut(), len, access, MapFlags::SHARED | flags, file, 0) }?;
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the range stays mapped for as long as `self` lives, and the file cannot shrink under it. Each caller
        // says why nothing writes to it meanwhile.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and every borrow of it has ended.
        let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.len) };
    }
}

fn create_file(name: &str, len: usize) -> io::Result<OwnedFd> {
    // Passing this limit raises a signal that would end the process.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len as u64) {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the limit on file size is too low"));
    }
    let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    check_descriptor(&file)?;
    fs::ftruncate(&file, len as u64)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW)?;
    Ok(file)
}

/// The length of a peer's file, once it is sure that touching it within that length cannot raise SIGBUS.
fn sealed_len(file: &OwnedFd) -> io::Result<usize> {
    if !fs::fcntl_get_seals(file)?.contains(SealFlags::SHRINK) || fs::fstatfs(file)?.f_type != libc::TMPFS_MAGIC as _ {
        return Err(io::Error::other("the segment is not sealed memory"));
    }
    usize::try_from(fs::fstat(file)?.st_size).map_err(io::Error::other)
}

/// A buffer of ours, which peers can map but not write to.
#[derive(Debug)]
pub(super) struct OwnBuffer {
    mapping: Mapping,
    pub file: OwnedFd,
}

impl OwnBuffer {
    pub(super) fn create(len: usize) -> io::Result<Self> {
        let file = create_file("spindle-buffer", len)?;
        // A lack of memory shows here as an error, and not later as a signal.
        // Any signal interrupts it, and undoes its work. `MAP_POPULATE` below then fills in the pages.
        match fs::fallocate(&file, FallocateFlags::empty(), 0, len as u64) {
            Ok(()) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mapping = Mapping::new(&file, len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::POPULATE)?;
        fs::fcntl_add_seals(&file, SealFlags::FUTURE_WRITE | SealFlags::SEAL)?;
        Ok(Self { mapping, file })
    }

    /// The seal leaves ours as the only mapping that can write, and that takes `&mut self`.
    pub(super) fn bytes(&self) -> &[u8] {
        self.mapping.bytes()
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable, `&mut self` is the only way to it, and no other process can write.
        unsafe { slice::from_raw_parts_mut(self.mapping.start.as_ptr(), self.mapping.len) }
    }
}

/// A peer's buffer.
#[derive(Debug)]
pub(super) struct PeerBuffer(Mapping);

impl PeerBuffer {
    pub(super) fn open(file: &OwnedFd) -> io::Result<Self> {
        match sealed_len(file)? {
            len @ ..=MAX_BUFFER => Mapping::new(file, len, ProtFlags::READ, MapFlags::empty()).map(Self),
            _ => Err(io::Error::other("the buffer is too large")),
        }
    }

    /// Trusts the owner, a process of the same user, not to write while it has lent the buffer. If it does, numbers
    /// change and nothing worse: the decoder copies each length, string, bool and enum before it checks it.
    pub(super) fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// The start of a ring's segment. The records follow it.
#[repr(C)]
pub(super) struct Header {
    control: Control,
    /// The sender's random number, which the receiver repeats to prove that it sees this memory.
    pub proof: AtomicU32,
    /// How often the receiver has given back each of the sender's buffers.
    pub returned: [AtomicU32; SLOTS],
}

/// The memory of one ring. Both processes can write to all of it at any time.
#[derive(Debug)]
pub(super) struct RingSegment(Mapping);

impl RingSegment {
    const LEN: usize = size_of::<Header>() + RING_CAPACITY;

    pub(super) fn create() -> io::Result<(Self, OwnedFd)> {
        let file = create_file("spindle-ring", Self::LEN)?;
        Ok((Self::open(&file)?, file))
    }

    pub(super) fn open(file: &OwnedFd) -> io::Result<Self> {
        if sealed_len(file)? != Self::LEN {
            return Err(io::Error::other("the ring has another size than ours"));
        }
        Mapping::new(file, Self::LEN, ProtFlags::READ | ProtFlags::WRITE, MapFlags::empty()).map(Self)
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the mapping starts on a page and is longer than a header, which has only atomic integers: any bytes
        // are valid for them, and others may write to them.
        unsafe { self.0.start.cast().as_ref() }
    }

    #[inline]
    fn records(&self, at: usize, len: usize) -> *mut u8 {
        assert!(at <= RING_CAPACITY && len <= RING_CAPACITY - at);
        self.0.start.as_ptr().wrapping_add(size_of::<Header>() + at)
    }
}

impl Memory for RingSegment {
    const CAPACITY: usize = RING_CAPACITY;

    #[inline]
    fn control(&self) -> &Control {
        &self.header().control
    }

    #[inline]
    fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: `records` has checked the range, and no reference to it ever exists, so `bytes` lies elsewhere.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.records(at, bytes.len()), bytes.len()) }
    }

    #[inline]
    fn read(&self, at: usize, bytes: &mut [u8]) {
        // SAFETY: as for `write`. A peer that writes meanwhile garbles the copy, and only the copy is then checked and
        // used: the ring's release store that follows keeps the compiler from reading the source again.
        unsafe { ptr::copy_nonoverlapping(self.records(at, bytes.len()), bytes.as_mut_ptr(), bytes.len()) }
    }
}
