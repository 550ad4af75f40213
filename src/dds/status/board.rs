//! One endpoint's statuses, and what each of its status conditions has seen of them.

use std::sync::Arc;

use super::{Event, Status, StatusMask};
use crate::waitset::Signal;

/// The absolute numbers of one status.
#[derive(Clone, Copy, Default)]
struct Reading {
    total: u64,
    levels: [usize; 2],
}

struct Watch {
    signal: Arc<Signal>,
    enabled: StatusMask,
    changed: StatusMask,
    seen: [Reading; Status::ALL.len()],
    /// The status that was taken last. The next search starts after it, so a busy one hides no other.
    last_taken: Status,
}

impl Watch {
    fn pending(&self) -> StatusMask {
        StatusMask(self.enabled.0 & self.changed.0)
    }

    fn set_changed(&mut self, changed: StatusMask) {
        self.changed = changed;
        self.signal.set(self.pending() != StatusMask::NONE);
    }
}

/// Lives under its endpoint's lock. A condition is known by its signal.
#[derive(Default)]
pub(in crate::dds) struct Board {
    /// The statuses that have ever changed.
    latest: Vec<(Reading, Event)>,
    data_available: bool,
    watches: Vec<Watch>,
    closed: bool,
}

impl Board {
    /// Adds the changes that `event` holds to its status.
    pub(in crate::dds) fn record(&mut self, mut event: Event) {
        let status = event.status();
        let earlier = self.latest.iter().position(|(_, known)| known.status() == status);
        let mut reading = earlier.map(|index| self.latest.swap_remove(index).0).unwrap_or_default();
        let (count, levels) = event.numbers();
        reading.total = reading.total.saturating_add(count.map_or(0, |count| count.change));
        for (current, level) in reading.levels.iter_mut().zip(levels) {
            *current = current.saturating_add_signed(level.map_or(0, |level| level.change));
        }
        self.latest.push((reading, event));
        self.watches.iter_mut().for_each(|watch| watch.set_changed(watch.changed | status));
    }

    #[inline]
    pub(in crate::dds) fn set_data_available(&mut self, available: bool) {
        self.data_available = available;
        for watch in &mut self.watches {
            let others = watch.changed.without(Status::DataAvailable);
            watch.set_changed(if available { others | Status::DataAvailable } else { others });
        }
    }

    /// The status now, with its changes counted from the start, unless it has never changed.
    pub(in crate::dds) fn current(&self, status: Status) -> Option<Event> {
        self.since(status, &mut Reading::default())
    }

    pub(in crate::dds) fn total(&self, status: Status) -> u64 {
        self.find(status).map_or(0, |(reading, _)| reading.total)
    }

    pub(in crate::dds) fn close(&mut self) {
        self.closed = true;
        self.watches.iter().for_each(|watch| watch.signal.close());
    }

    fn find(&self, status: Status) -> Option<&(Reading, Event)> {
        self.latest.iter().find(|(_, event)| event.status() == status)
    }

    fn since(&self, status: Status, seen: &mut Reading) -> Option<Event> {
        if status == Status::DataAvailable {
            return self.data_available.then_some(Event::DataAvailable);
        }
        let (reading, mut event) = self.find(status)?.clone();
        let (count, levels) = event.numbers();
        if let Some(count) = count {
            (count.total, count.change) = (reading.total, reading.total - seen.total);
        }
        for ((level, current), before) in levels.into_iter().flatten().zip(reading.levels).zip(seen.levels) {
            (level.current, level.change) = (current, current.cast_signed() - before.cast_signed());
        }
        *seen = reading;
        Some(event)
    }

    /// A new condition has seen nothing, so it misses no change that came before it.
    pub(super) fn watch(&mut self, signal: Arc<Signal>, enabled: StatusMask) {
        let happened = StatusMask::ALL.iter().filter(|&status| self.current(status).is_some());
        let (changed, seen) = Default::default();
        let mut watch = Watch { signal, enabled, changed, seen, last_taken: Status::DataAvailable };
        watch.set_changed(happened.fold(StatusMask::NONE, |mask, status| mask | status));
        if self.closed {
            watch.signal.close();
        }
        self.watches.push(watch);
    }

    pub(super) fn unwatch(&mut self, signal: &Arc<Signal>) {
        self.watches.swap_remove(self.position(signal));
    }

    pub(super) fn enable(&mut self, signal: &Arc<Signal>, enabled: StatusMask) {
        let index = self.position(signal);
        let watch = &mut self.watches[index];
        watch.enabled = enabled;
        watch.set_changed(watch.changed);
    }

    pub(super) fn pending(&self, signal: &Arc<Signal>) -> StatusMask {
        self.watches[self.position(signal)].pending()
    }

    pub(super) fn take(&mut self, signal: &Arc<Signal>) -> Option<Event> {
        let index = self.position(signal);
        let watch = &self.watches[index];
        let status = watch.pending().iter().min_by_key(|&status| status as u8 <= watch.last_taken as u8)?;
        let mut seen = watch.seen[status as usize];
        let event = self.since(status, &mut seen);
        let watch = &mut self.watches[index];
        (watch.seen[status as usize], watch.last_taken) = (seen, status);
        watch.set_changed(watch.changed.without(status));
        event
    }

    fn position(&self, signal: &Arc<Signal>) -> usize {
        self.watches
            .iter()
            .position(|watch| Arc::ptr_eq(&watch.signal, signal))
            .expect("a condition is listed while it lives")
    }
}
