//! Reads the sockets that have datagrams, in turn, and hands each datagram to its participant.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::source::Source;
use crate::dds::environment::{Bookmark, Progress};
use crate::payload::Payload;
use crate::time::Instant;
use crate::transport::shm::Receiver;
use crate::transport::{RECEIVE_BUFFER_LEN, Received};

/// After this long with datagrams left over, the receiver is not keeping up. Pausing then would only serve
/// stale samples to keep-last readers, which want the newest.
const MAX_LAG: Duration = Duration::from_millis(5);

/// What a poller calls one socket or doorbell of one participant.
pub(super) fn key(source: usize, part: usize) -> usize {
    source << 3 | part
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Every socket is empty.
    Idle,
    Received {
        had_samples: bool,
        lagging: bool,
        draining: bool,
    },
    Paused,
}

/// What is in the buffer, and whose it is.
struct Arrived {
    source: usize,
    received: Received,
    attachment: Option<Payload>,
    bookmark: Bookmark,
}

pub(super) struct Intake {
    sources: HashMap<usize, Source>,
    /// The sources with a readable channel.
    queue: VecDeque<usize>,
    buffer: Box<[u8]>,
    paused: Option<Arrived>,
    owes_a_look: bool,
    /// When a keep-last reader was first served since the sockets were last empty.
    busy_since: Instant,
}

impl Intake {
    pub(super) fn new() -> Self {
        let (sources, queue, paused, owes_a_look) = Default::default();
        Self {
            sources,
            queue,
            buffer: vec![0; RECEIVE_BUFFER_LEN].into(),
            paused,
            owes_a_look,
            busy_since: Instant::NEVER,
        }
    }

    pub(super) fn add(&mut self, id: usize, source: Source) {
        self.sources.insert(id, source);
    }

    /// Returns the source, to be dropped without this lock.
    pub(super) fn remove(&mut self, id: usize) -> Option<Source> {
        self.queue.retain(|&queued| queued != id);
        self.paused.take_if(|paused| paused.source == id);
        self.sources.remove(&id)
    }

    pub(super) fn mark_readable(&mut self, key: usize) {
        let (id, part) = (key >> 3, key & 7);
        let Some(source) = self.sources.get_mut(&id) else { return };
        if !self.queue.contains(&id) {
            self.queue.push_back(id);
        }
        source.mark_readable(part);
    }

    /// Takes in one receive's worth, stopping short if `has_work` says that the caller has samples to take first.
    pub(super) fn step(&mut self, now: Instant, spins: bool, has_work: impl Fn() -> bool) -> Step {
        let Some(arrived) = self.paused.take().or_else(|| self.receive(spins)) else {
            self.busy_since = Instant::NEVER;
            return Step::Idle;
        };
        let lagging = now > self.busy_since + MAX_LAG;
        let Arrived { source, received, ref attachment, bookmark } = arrived;
        let (inbox, may_pause) = (&self.sources[&source].inbox, || !lagging && has_work());
        match inbox.receive(&self.buffer, received, attachment.as_ref(), bookmark, now, &may_pause) {
            Progress::Done { had_samples, perishable, draining } => {
                if perishable {
                    self.busy_since = self.busy_since.min(now);
                }
                Step::Received { had_samples, lagging, draining }
            }
            Progress::Paused(bookmark) => {
                self.busy_since = self.busy_since.min(now);
                self.paused = Some(Arrived { bookmark, ..arrived });
                Step::Paused
            }
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Whether a source may get or hold something of which no poll will tell.
    pub(super) fn owes_a_look(&self) -> bool {
        self.owes_a_look
    }

    /// Whether any peer writes to a ring.
    pub(super) fn has_rings(&self) -> bool {
        self.sources.values().any(|source| source.rings().is_some_and(Receiver::has_links))
    }

    /// Queues the sources whose rings hold records, and says whether any source is queued.
    pub(super) fn look_at_rings(&mut self) -> bool {
        if self.queue.is_empty() {
            self.sources
                .iter()
                .filter(|(_, source)| source.has_records())
                .for_each(|(&id, _)| self.queue.push_back(id));
        }
        !self.queue.is_empty()
    }

    /// A caller that `spins` spares the senders the system call that would wake it.
    fn receive(&mut self, spins: bool) -> Option<Arrived> {
        loop {
            while let Some(id) = self.queue.pop_front() {
                let source = self.sources.get_mut(&id)?;
                let arrived = source.receive(&mut self.buffer);
                // At once, since the caller may not be back for a long time.
                self.owes_a_look |= spins || !source.ask_for_wake_up();
                if let Some((received, attachment)) = arrived {
                    self.queue.push_back(id);
                    return Some(Arrived { source: id, received, attachment, bookmark: Bookmark::default() });
                }
            }
            if spins || !self.owes_a_look {
                return None;
            }
            self.queue.extend(self.sources.iter().filter(|(_, source)| !source.ask_for_wake_up()).map(|(id, _)| id));
            self.owes_a_look = !self.queue.is_empty();
        }
    }
}
