//! Reads the sockets that have datagrams, in turn, and hands each datagram to its participant.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::dds::environment::{Bookmark, Inbox, Progress};
use crate::time::Instant;
use crate::transport::{Channel, RECEIVE_BUFFER_LEN, Received, UdpTransport};

/// After this long with datagrams left over, the receiver is not keeping up. Pausing then would only serve
/// stale samples to keep-last readers, which want the newest.
const MAX_LAG: Duration = Duration::from_millis(5);
/// Data goes ahead of discovery, so that a goodbye does not overtake a last sample, but only so many times in a row.
const MAX_DATA_IN_A_ROW: u32 = 256;

/// What a poller calls one socket of one participant.
pub(super) fn key(source: usize, channel: Channel) -> usize {
    source << 2 | channel as usize
}

struct Source {
    transport: Arc<UdpTransport>,
    inbox: Arc<dyn Inbox>,
    /// The channels that have not been found empty since they were last reported.
    readable: [bool; 3],
    data_in_a_row: u32,
}

impl Source {
    fn receive(&mut self, buffer: &mut [u8]) -> Option<Received> {
        let mut channels = Channel::ALL;
        if self.data_in_a_row >= MAX_DATA_IN_A_ROW {
            channels.reverse();
        }
        channels.into_iter().find_map(|channel| {
            let readable = &mut self.readable[channel as usize];
            let received = readable.then(|| self.transport.receive(channel, buffer)).flatten();
            *readable = received.is_some();
            if *readable {
                self.data_in_a_row = if channel == Channel::Data { self.data_in_a_row.saturating_add(1) } else { 0 };
            }
            received
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Every socket is empty.
    Idle,
    Received {
        had_samples: bool,
        lagging: bool,
    },
    Paused,
}

pub(super) struct Intake {
    sources: HashMap<usize, Source>,
    /// The sources with a readable channel.
    queue: VecDeque<usize>,
    buffer: Box<[u8]>,
    /// What is still in the buffer, and whose it is.
    paused: Option<(usize, Received, Bookmark)>,
    /// When a keep-last reader was first served since the sockets were last empty.
    busy_since: Instant,
}

impl Intake {
    pub(super) fn new() -> Self {
        let (sources, queue, paused) = Default::default();
        Self { sources, queue, buffer: vec![0; RECEIVE_BUFFER_LEN].into(), paused, busy_since: Instant::NEVER }
    }

    pub(super) fn add(&mut self, id: usize, transport: Arc<UdpTransport>, inbox: Arc<dyn Inbox>) {
        self.sources.insert(id, Source { transport, inbox, readable: [false; 3], data_in_a_row: 0 });
    }

    /// Returns the inbox, to be dropped without this lock.
    pub(super) fn remove(&mut self, id: usize) -> Option<Arc<dyn Inbox>> {
        self.queue.retain(|&queued| queued != id);
        self.paused.take_if(|(paused, ..)| *paused == id);
        self.sources.remove(&id).map(|source| source.inbox)
    }

    pub(super) fn mark_readable(&mut self, key: usize) {
        let (id, channel) = (key >> 2, key & 3);
        let Some(source) = self.sources.get_mut(&id) else { return };
        if !self.queue.contains(&id) {
            self.queue.push_back(id);
        }
        source.readable[channel] = true;
        source.readable[Channel::Data as usize] = true;
    }

    /// Takes in one receive's worth, stopping short if `has_work` says that the caller has samples to take first.
    pub(super) fn step(&mut self, now: Instant, has_work: impl Fn() -> bool) -> Step {
        let Some((id, received, bookmark)) = self.paused.take().or_else(|| self.receive()) else {
            self.busy_since = Instant::NEVER;
            return Step::Idle;
        };
        let lagging = now > self.busy_since + MAX_LAG;
        match self.sources[&id].inbox.receive(&self.buffer, received, bookmark, now, &|| !lagging && has_work()) {
            Progress::Done { had_samples, perishable } => {
                if perishable {
                    self.busy_since = self.busy_since.min(now);
                }
                Step::Received { had_samples, lagging }
            }
            Progress::Paused(bookmark) => {
                self.busy_since = self.busy_since.min(now);
                self.paused = Some((id, received, bookmark));
                Step::Paused
            }
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    fn receive(&mut self) -> Option<(usize, Received, Bookmark)> {
        while let Some(id) = self.queue.pop_front() {
            if let Some(received) = self.sources.get_mut(&id)?.receive(&mut self.buffer) {
                self.queue.push_back(id);
                return Some((id, received, Bookmark::default()));
            }
        }
        None
    }
}
