//! Plays a job with the C or C++ peer that the program is linked to. native/peer.h is the other side.

use std::ffi::{CString, c_char, c_void};

use crate::contract::{self, JOINTS, Job, KEYS, PROBE_HEADER, Route, Setup, Shape, Side, Via};

#[repr(C)]
struct PeerJob {
    outbound: *const c_char,
    inbound: *const c_char,
    shape: Shape,
    setup: Setup,
    length: usize,
    keys: usize,
    depth: usize,
    best_effort: bool,
    udp_only: bool,
    listener: bool,
}

unsafe extern "C" {
    fn peer_open(job: &PeerJob);
    safe fn peer_matched(readers: &mut usize, writers: &mut usize);
    safe fn peer_send(number: u64);
    fn peer_listen(hear: unsafe extern "C" fn(*mut c_void, u64), side: *mut c_void);
}

/// Inlined, so that only the programs that call it need the peer's symbols.
#[inline]
pub fn play() {
    let job = Job::from_arguments();
    let name = |topic: Option<&str>| topic.map_or(std::ptr::null(), |it| CString::new(it).unwrap().into_raw());
    let peer_job = PeerJob {
        outbound: name(job.outbound()),
        inbound: name(job.inbound()),
        shape: job.shape,
        setup: job.setup,
        length: match job.shape {
            Shape::Probe | Shape::Keyed => job.size - PROBE_HEADER,
            Shape::JointState => JOINTS,
            Shape::Image => job.size,
        },
        keys: KEYS as usize,
        depth: job.depth().unwrap_or(0),
        best_effort: job.best_effort,
        udp_only: job.route != Route::Host,
        listener: job.via == Via::Listener,
    };
    // SAFETY: the names are null or live for good.
    unsafe { peer_open(&peer_job) };
    job.await_matches(|| {
        let mut counts = (0, 0);
        peer_matched(&mut counts.0, &mut counts.1);
        counts
    });
    contract::play(job, |number| peer_send(number), listen);
}

fn listen<S: FnMut(u64) + Send>(mut side: Side<S>) {
    unsafe extern "C" fn hear<S: FnMut(u64)>(side: *mut c_void, number: u64) {
        // SAFETY: this is the side below, which the peer uses from one thread at a time.
        unsafe { &mut *side.cast::<Side<S>>() }.hear(number);
    }
    // SAFETY: the call never returns, so `side` outlives every use.
    unsafe { peer_listen(hear::<S>, (&raw mut side).cast()) }
}
