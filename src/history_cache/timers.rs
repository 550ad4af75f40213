//! What the passing of time does to the cache: lifespans, deadlines, purging and the time filter.

use super::arena::Id;
use super::queue::Content;
use super::{HistoryCache, InstanceState};
use crate::cdr::KeyHash;
use crate::time::Instant;

/// Timers that are due together fire in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// A sample expires.
    Lifespan(Id),
    /// The sample that an instance's time filter holds is delivered.
    Release(Id),
    /// An instance's `due` may have come.
    Instance(Id),
}

impl HistoryCache {
    /// When `advance` next has something to do. It is `NEVER` unless a timed policy is in use.
    #[inline]
    pub(crate) fn next_timer(&self) -> Instant {
        self.timers.first().map_or(Instant::NEVER, |&(at, _)| at)
    }

    /// Does all that is due by `now`, and tells `missed` of each instance that has missed deadlines, and how many.
    pub(crate) fn advance(&mut self, now: Instant, mut missed: impl FnMut(KeyHash, u64)) {
        while let Some(&(at, timer)) = self.timers.first()
            && at <= now
        {
            self.timers.pop_first();
            match timer {
                Timer::Lifespan(sample) => {
                    let instance = self.remove_sample(sample).instance;
                    self.settle(instance);
                }
                Timer::Release(id) => self.release(id, now),
                Timer::Instance(id) => self.check_due(id, now, &mut missed),
            }
        }
    }

    fn check_due(&mut self, id: Id, now: Instant, missed: &mut impl FnMut(KeyHash, u64)) {
        let instance = &mut self.instances[id];
        instance.timing().armed = None;
        let due = instance.timing().due;
        if due > now {
            self.set_due(id, due);
        } else if instance.state == InstanceState::Alive {
            let (periods, next) = due.periods_until(now, self.rules.deadline);
            instance.writers.iter_mut().for_each(|writer| writer.late = true);
            missed(instance.key, periods);
            self.set_due(id, next);
        } else {
            while let Some(oldest) = self.instances[id].queue.oldest.get() {
                self.remove_sample(oldest);
            }
            self.settle(id);
        }
    }

    pub(super) fn set_due(&mut self, id: Id, due: Instant) {
        if !self.rules.timed {
            return;
        }
        let timing = self.instances[id].timing();
        timing.due = due;
        if let Some(armed) = timing.armed.take_if(|armed| due < *armed || due == Instant::NEVER) {
            self.timers.remove(&(armed, Timer::Instance(id)));
        }
        if timing.armed.is_none() && due != Instant::NEVER {
            timing.armed = Some(due);
            self.timers.insert((due, Timer::Instance(id)));
        }
    }

    /// A reliable reader gets the last value even if the time filter stopped it (DDS 1.4, 2.2.3.12).
    pub(super) fn hold(&mut self, id: Id, content: Content, now: Instant) {
        if self.rules.reliable {
            let release = now + self.rules.time_filter;
            self.instances[id].timing().held = Some((release, content));
            self.timers.insert((release, Timer::Release(id)));
        }
    }

    pub(super) fn take_held(&mut self, id: Id) -> Option<Content> {
        let (release, content) = self.instances[id].timing.as_mut()?.held.take()?;
        self.timers.remove(&(release, Timer::Release(id)));
        Some(content)
    }

    fn release(&mut self, id: Id, now: Instant) {
        let Some(content) = self.take_held(id).filter(|held| held.expires > now) else { return };
        if self.refusal(Some(id), content.payload.size()).is_some() {
            self.hold(id, content, now);
        } else {
            self.store(id, content, now);
        }
    }
}
