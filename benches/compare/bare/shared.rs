//! A ring in shared memory: a message is copied in and out, and a futex wakes a receiver that sleeps.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::thread::futex;

use super::{PAGE, Pipe, page_aligned};
use crate::contract::Job;

#[repr(align(128))]
struct Padded(AtomicU32);

#[repr(C)]
struct Counters {
    written: Padded,
    read: Padded,
    is_asleep: Padded,
}

pub struct Ring {
    counters: &'static Counters,
    slots: *mut u8,
    slot_count: u32,
    size: usize,
    written: u32,
    /// The last value seen of the receiver's counter.
    read: u32,
}

impl Ring {
    pub fn open(topic: &str, job: &Job) -> Self {
        let slot_count = if job.is_flood() { ((1 << 20) / job.size).max(2).next_power_of_two() } else { 1 };
        let (path, len) = (format!("/dev/shm/{topic}"), PAGE + slot_count * job.size);
        let file = File::options().read(true).append(true).create(true).open(path).unwrap();
        file.set_len(len as u64).unwrap();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address.
        let start = unsafe { mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) }.unwrap();
        // SAFETY: the mapping stays for good, and its first page holds only atomics.
        let counters = unsafe { &*start.cast() };
        let slots = start.cast::<u8>().wrapping_add(PAGE);
        Self { counters, slots, slot_count: slot_count as u32, size: job.size, written: 0, read: 0 }
    }

    fn slot(&mut self, count: u32) -> &mut [u8] {
        let offset = (count & (self.slot_count - 1)) as usize * self.size;
        // SAFETY: it lies in the mapping, and the counters give it to one side at a time.
        unsafe { std::slice::from_raw_parts_mut(self.slots.add(offset), self.size) }
    }
}

impl Pipe for Ring {
    fn send(&mut self, message: &[u8]) {
        let Counters { written, read, is_asleep } = self.counters;
        while self.written - self.read == self.slot_count {
            self.read = read.0.load(Acquire);
            if self.written - self.read == self.slot_count {
                std::thread::yield_now();
            }
        }
        self.slot(self.written).copy_from_slice(message);
        self.written += 1;
        written.0.store(self.written, SeqCst);
        if is_asleep.0.load(SeqCst) == 1 && is_asleep.0.swap(0, SeqCst) == 1 {
            futex::wake(&is_asleep.0, futex::Flags::empty(), 1).unwrap();
        }
    }

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> ! {
        let (Counters { written, read, is_asleep }, message) = (self.counters, page_aligned(self.size));
        loop {
            for count in self.read..written.0.load(Acquire) {
                message.copy_from_slice(self.slot(count));
                self.read += 1;
                read.0.store(self.read, Release);
                each(std::hint::black_box(message));
            }
            is_asleep.0.store(1, SeqCst);
            if written.0.load(SeqCst) == self.read {
                _ = futex::wait(&is_asleep.0, futex::Flags::empty(), 1, None);
            }
            is_asleep.0.store(0, SeqCst);
        }
    }
}
