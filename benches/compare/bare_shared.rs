//! The limit for shared memory: two processes that copy a message in, wake each other with a futex, and copy it out.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::thread::futex;

use crate::median;
use crate::process::Process;

pub const ECHO: &str = "bare-shared-echo";
/// One direction: a page for the count of messages, then the message.
const LANE: usize = 4096 + (1 << 20);

struct Lane {
    start: *mut u8,
    count: u32,
}

impl Lane {
    fn both(file: &File) -> [Self; 2] {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, and the mapping stays for good.
        let start = unsafe { mmap(std::ptr::null_mut(), 2 * LANE, access, MapFlags::SHARED, file, 0) }.unwrap();
        [0, LANE].map(|offset| Self { start: start.cast::<u8>().wrapping_add(offset), count: 0 })
    }

    fn parts(&mut self, len: usize) -> (&AtomicU32, &mut [u8]) {
        // SAFETY: both lie in the mapping, and the processes take turns with the message.
        unsafe { (&*self.start.cast(), &mut std::slice::from_raw_parts_mut(self.start.add(4096), LANE - 4096)[..len]) }
    }

    fn send(&mut self, message: &[u8]) {
        let (count, room) = self.parts(message.len());
        room.copy_from_slice(message);
        count.fetch_add(1, SeqCst);
        futex::wake(count, futex::Flags::empty(), 1).unwrap();
    }

    fn receive(&mut self, message: &mut [u8]) {
        let seen = self.count;
        self.count += 1;
        let (count, room) = self.parts(message.len());
        while count.load(SeqCst) == seen {
            let _ = futex::wait(count, futex::Flags::empty(), seen, None);
        }
        message.copy_from_slice(room);
    }
}

pub fn echo(descriptor: &str, size: usize) {
    let file = File::options().read(true).write(true).open(format!("/proc/self/fd/{descriptor}")).unwrap();
    let ([mut there, mut back], mut message) = (Lane::both(&file), vec![0; size]);
    loop {
        there.receive(&mut message);
        back.send(&message);
    }
}

pub fn round_trip(size: usize) -> f64 {
    let file = File::from(rustix::fs::memfd_create("lanes", rustix::fs::MemfdFlags::empty()).unwrap());
    file.set_len(2 * LANE as u64).unwrap();
    let _echo = Process::of_self(&[ECHO, &file.as_raw_fd().to_string(), &size.to_string()]);
    let ([mut there, mut back], mut message) = (Lane::both(&file), vec![1; size]);
    let (start, mut micros) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_millis(400) {
        let sent = Instant::now();
        there.send(&message);
        back.receive(&mut message);
        micros.push(sent.elapsed().as_secs_f64() * 1e6);
    }
    median(micros)
}
