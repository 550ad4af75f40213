//! Protocol timers, which ring on the background thread or in the simulation's loop.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::Duration;

use super::environment::Port;
use crate::time::Instant;

/// Something with work to do at a time of its choosing. It must not block.
pub(crate) trait Alarm: Send + Sync {
    fn ring(&self, now: Instant);
}

/// An entry of a [`Timetable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    at: Instant,
    serial: u64,
}

impl Ticket {
    pub(crate) const NONE: Self = Self { at: Instant::NEVER, serial: 0 };
}

/// The alarms that are set, in the order in which they ring.
#[derive(Default)]
pub(crate) struct Timetable {
    alarms: BTreeMap<Ticket, Weak<dyn Alarm>>,
    serial: u64,
}

impl Timetable {
    pub(crate) fn replace(&mut self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        self.alarms.remove(&old);
        if at == Instant::NEVER {
            return Ticket::NONE;
        }
        self.serial += 1;
        let ticket = Ticket { at, serial: self.serial };
        self.alarms.insert(ticket, alarm);
        ticket
    }

    pub(crate) fn next_due(&self) -> Instant {
        self.alarms.first_key_value().map_or(Instant::NEVER, |(ticket, _)| ticket.at)
    }

    pub(crate) fn last_due(&self) -> Instant {
        self.alarms.last_key_value().map_or(Instant::NEVER, |(ticket, _)| ticket.at)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Weak<dyn Alarm>> {
        self.alarms.first_entry().filter(|first| first.key().at <= now).map(|first| first.remove())
    }
}

/// One object's alarm, kept under that object's lock. It may ring early, so that a deadline which keeps
/// moving away costs nothing per move.
pub(crate) struct AlarmClock {
    alarm: Weak<dyn Alarm>,
    ticket: Ticket,
}

impl AlarmClock {
    pub(crate) fn new(alarm: Weak<dyn Alarm>) -> Self {
        Self { alarm, ticket: Ticket::NONE }
    }

    /// Has the alarm ring no later than `deadline`.
    #[inline]
    pub(crate) fn ring_by(&mut self, deadline: Instant, port: &dyn Port) {
        if deadline < self.ticket.at {
            self.ring_at(deadline, port);
        }
    }

    /// Has the alarm ring no later than `deadline`, and at most `slack` before it.
    pub(crate) fn ring_near(&mut self, deadline: Instant, slack: Duration, port: &dyn Port) {
        if deadline < self.ticket.at || deadline > self.ticket.at + slack {
            self.ring_at(deadline, port);
        }
    }

    /// Has the alarm ring at `deadline` and not before. Each [`Alarm::ring`] ends with this.
    pub(crate) fn ring_at(&mut self, deadline: Instant, port: &dyn Port) {
        self.ticket = port.set_alarm(self.ticket, deadline, self.alarm.clone());
    }
}
