//! The writers of one publisher, as they number their changes together and mark where coherent sets end.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::spans_writers;
use crate::cdr::KeyHash;
use crate::dds::alarm::{Alarm, AlarmClock};
use crate::dds::environment::Shared;
use crate::dds::hooks;
use crate::dds::writer_core::WriterCore;
use crate::qos::Presentation;
use crate::rtps::writer::{Entry, Tailoring};
use crate::rtps::{Change, Guid, SequenceNumber};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::{Error, Result};

/// How soon after a write the other writers say that they have nothing to go before it.
const PROGRESS_DELAY: Duration = Duration::from_millis(1);
/// How soon a writer with a full history tries again to say so.
const PROGRESS_RETRY: Duration = Duration::from_millis(50);
/// `SEQUENCENUMBER_UNKNOWN`, which as a coherent set means "none" (RTPS 2.5, 9.6.4.2).
const NO_SET: SequenceNumber = -1 << 32;

/// A change without data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::dds) enum Marker {
    /// The writer has sent all that it has up to the group's present number.
    Progress,
    EndOfSet,
    /// Goes to no reader, which leaves a hole in the open set.
    Hole,
}

#[derive(Default)]
struct Members {
    writers: Vec<Arc<WriterCore>>,
    open_set: Option<SequenceNumber>,
}

/// `members` is locked before a writer, and `alarm` after.
pub(in crate::dds) struct Team {
    pub guid: Guid,
    pub presentation: Presentation,
    shared: Arc<Shared>,
    /// The last group sequence number. Changed and read under a writer's lock, so each writer's numbers rise.
    last_number: AtomicI64,
    members: Mutex<Members>,
    alarm: Mutex<AlarmClock>,
}

impl Team {
    pub(in crate::dds) fn new(guid: Guid, presentation: Presentation, shared: Arc<Shared>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let (last_number, members) = Default::default();
            Self { guid, presentation, shared, last_number, members, alarm: Mutex::new(AlarmClock::new(this.clone())) }
        })
    }

    pub(in crate::dds) fn join(&self, writer: &Arc<WriterCore>) {
        let members = &mut *self.members.lock();
        if let Some(set) = members.open_set {
            WriterCore::open_set(std::slice::from_ref(writer), || set);
        }
        members.writers.push(writer.clone());
        self.refresh();
    }

    pub(in crate::dds) fn leave(&self, writer: Guid) {
        self.members.lock().writers.retain(|known| known.guid() != writer);
        self.refresh();
    }

    /// Has every writer send a marker soon, because the writers or their readers have changed.
    fn refresh(&self) {
        self.next_number();
        self.report_progress_in(PROGRESS_DELAY);
    }

    pub(super) fn begin_set(&self) -> Result<()> {
        // The markers that end a set ignore the limits, so a full history has to stop the next set here.
        let writers = self.members.lock().writers.clone();
        writers.iter().try_for_each(|writer| writer.wait_for_room(marker_instance(writer.guid(), Marker::EndOfSet)))?;
        let members = &mut *self.members.lock();
        if members.open_set.is_some() {
            return Err(Error::invalid("coherent set", "another is still open on the same writers; end that first"));
        }
        members.open_set = Some(WriterCore::open_set(&members.writers, || self.next_number()));
        Ok(())
    }

    pub(super) fn end_set(&self, whole: bool) -> Result<()> {
        let mut members = self.members.lock();
        members.open_set = None;
        self.next_number();
        let markers = if whole { &[Marker::EndOfSet][..] } else { &[Marker::Hole, Marker::EndOfSet] };
        members.writers.iter().for_each(|writer| _ = writer.write_markers(markers));
        drop(members);
        self.report_progress_in(PROGRESS_DELAY);
        hooks::run_deferred();
        if self.shared.shutdown.is_raised() { Err(Error::Shutdown) } else { Ok(()) }
    }

    fn next_number(&self) -> SequenceNumber {
        self.last_number.fetch_add(1, SeqCst) + 1
    }

    fn report_progress_in(&self, delay: Duration) {
        if spans_writers(self.presentation) {
            self.alarm.lock().ring_by(self.shared.runtime.now() + delay, &*self.shared.port);
        }
    }
}

impl Alarm for Team {
    fn ring(&self, _: Instant) {
        self.alarm.lock().ring_at(Instant::NEVER, &*self.shared.port);
        let left_out =
            self.members.lock().writers.iter().filter(|writer| !writer.write_markers(&[Marker::Progress])).count();
        if left_out > 0 {
            self.report_progress_in(PROGRESS_RETRY);
        }
        hooks::run_deferred();
    }
}

/// Markers are instances of their own, so that in a keep-last history they replace only their like.
fn marker_instance(writer: Guid, marker: Marker) -> KeyHash {
    let mut key = writer.to_bytes();
    key[15] = marker as u8;
    KeyHash(key)
}

struct OpenSet {
    group_set: SequenceNumber,
    /// This writer's first change in it.
    first: Option<SequenceNumber>,
}

/// One writer's part in its team, under that writer's lock.
pub(in crate::dds) struct Stamper {
    team: Arc<Team>,
    open: Option<OpenSet>,
    /// The group number in its last marker.
    reported: SequenceNumber,
}

impl Stamper {
    pub(in crate::dds) fn new(team: Arc<Team>) -> Self {
        Self { team, open: None, reported: 0 }
    }

    pub(in crate::dds) fn open(&mut self, group_set: SequenceNumber) {
        self.open = Some(OpenSet { group_set, first: None });
    }

    /// A new reader has to hear from every writer before it passes anything on.
    pub(in crate::dds) fn reader_added(&self) {
        self.team.refresh();
    }

    /// Stamps the change that is about to get the number `sequence`.
    pub(in crate::dds) fn stamp(&mut self, change: &mut Change, sequence: SequenceNumber) {
        let set = self.open.as_mut().map(|open| *open.first.get_or_insert(sequence));
        if spans_writers(self.team.presentation) {
            let coherence = &mut change.extras.get_or_insert_default().coherence;
            (coherence.set, coherence.group_set) = (set, self.open.as_ref().map(|open| open.group_set));
            if change.key_only && change.payload.is_empty() {
                // The number comes first: a digest that is older than a number would outrank the right one.
                self.reported = self.team.last_number.load(SeqCst);
                coherence.group_sequence = Some(self.reported);
                coherence.group_digest = self.team.shared.roster.digest(self.team.guid);
            } else {
                coherence.group_sequence = Some(self.team.next_number());
                self.team.report_progress_in(PROGRESS_DELAY);
            }
        } else if set.is_some() {
            let set = if change.is_marker() { Some(NO_SET) } else { set };
            change.extras.get_or_insert_default().coherence.set = set;
        }
    }

    /// The entry for `marker`, not yet stamped, unless it would say nothing new.
    pub(in crate::dds) fn marker(&self, writer: Guid, marker: Marker) -> Option<Entry> {
        let is_news = match &self.open {
            None => marker == Marker::Progress && self.reported < self.team.last_number.load(SeqCst),
            Some(open) => marker != Marker::Progress && (open.first.is_some() || spans_writers(self.team.presentation)),
        };
        let nobody = || Box::new(Tailoring { variant: None, only: Some(Guid::default()) });
        is_news.then(|| Entry {
            change: Change { key_only: true, ..Change::default() },
            instance: marker_instance(writer, marker),
            tailoring: (marker == Marker::Hole).then(nobody),
        })
    }

    pub(in crate::dds) fn close(&mut self) {
        self.open = None;
    }
}
