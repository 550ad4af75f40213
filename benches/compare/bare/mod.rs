//! The limits: the same jobs with no protocol, no serialization and no copy that could be left out.

mod shared;
mod udp;

use crate::contract::{self, Job, Route};

const PAGE: usize = 4096;

/// One direction's way to send or to receive messages of one size.
trait Pipe {
    fn send(&mut self, message: &[u8]);
    fn receive(&mut self, each: impl FnMut(&[u8])) -> !;
}

pub fn play(job: Job) {
    match job.route {
        Route::Host => play_over(job, |topic, _| shared::Ring::open(topic, &job)),
        Route::Udp | Route::Veth => play_over(job, |topic, sends| udp::Socket::open(topic, sends, &job)),
    }
}

/// Some processors copy many times more slowly to an address that is a few bytes further into its page than the source.
fn page_aligned(len: usize) -> &'static mut [u8] {
    let room = vec![0x25; len + PAGE].leak();
    let start = room.as_ptr().align_offset(PAGE);
    &mut room[start..start + len]
}

fn play_over<P: Pipe>(job: Job, open: impl Fn(&str, bool) -> P) {
    let (mut outbound, inbound) = (job.outbound().map(|it| open(it, true)), job.inbound().map(|it| open(it, false)));
    let message = page_aligned(job.size);
    let send = |number: u64| {
        message[..8].copy_from_slice(&number.to_ne_bytes());
        outbound.as_mut().unwrap().send(message);
    };
    contract::play(job, send, |mut side| {
        inbound.unwrap().receive(|message| side.hear(u64::from_ne_bytes(*message.first_chunk().unwrap())))
    });
}
