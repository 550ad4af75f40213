//! A waiting thread's turn in the poll, so that a datagram wakes the very thread that wants it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::anticipation::{Anticipation, LOOK_OUT};
use super::intake::Step;
use super::visit::Visits;
use super::{Reactor, SeatState};
use crate::dds::{batching, hooks};
use crate::time::Instant;
use crate::transport::Poller;
use crate::waitset::runtime::{rough_system_now, system_now};
use crate::waitset::{Driver, Parker};

/// Bounds a turn, so that a flood cannot keep a thread from its own work.
const MAX_STEPS_WHEN_DUE: u32 = 256;
/// How often a turn looks for other sockets while one keeps it busy.
pub(super) const STEPS_BETWEEN_POLLS: u32 = 32;
/// After delivering this often only to other threads, a thread leaves the seat to them.
const MAX_DELIVERIES_FOR_OTHERS: u32 = 4;
/// How often a spinning thread looks at the rings between two looks at the sockets, which take a system call.
const SPINS_BETWEEN_POLLS: u32 = 512;

pub(super) struct Seat {
    poller: Poller,
    /// When the seat's timer rings. A wait with a later deadline leaves it alone, which saves a system call.
    rings_at: Instant,
    steps_since_poll: u32,
    /// Whether the last step left something of which no poll will tell.
    pub owes_a_look: bool,
    anticipation: Anticipation,
    pub visits: Visits,
}

impl Seat {
    pub(super) fn new(poller: Poller) -> Self {
        Self {
            poller,
            rings_at: Instant::NEVER,
            steps_since_poll: 0,
            owes_a_look: false,
            anticipation: Anticipation::new(LOOK_OUT),
            visits: Visits::new(),
        }
    }
}

impl Driver for Reactor {
    fn park(&self, parker: &Parker, deadline: Instant) {
        batching::before_wait();
        if self.in_seat(|seat| self.wait(seat, parker, deadline)) {
            return;
        }
        self.followers.fetch_add(1, SeqCst);
        parker.sleep(deadline.remaining(system_now()));
        self.followers.fetch_sub(1, SeqCst);
    }

    fn look_out(&self) -> bool {
        self.visit()
    }

    fn interrupt(&self) {
        self.seat_bell.ring();
    }
}

impl Reactor {
    /// Runs `work`, which gives its outcome and the time, if the seat is vacant.
    #[inline]
    fn in_seat(&self, work: impl FnOnce(&mut Seat) -> (bool, Instant)) -> bool {
        self.seat.try_lock().is_some_and(|mut seat| self.occupy(&mut seat, false, work))
    }

    #[inline]
    pub(super) fn occupy<T>(&self, seat: &mut Seat, is_visit: bool, work: impl FnOnce(&mut Seat) -> (T, Instant)) -> T {
        self.has_visitor.store(is_visit, Relaxed);
        self.seat_state.store(SeatState::Working as u8, Relaxed);
        let (outcome, now) = work(seat);
        if seat.owes_a_look {
            self.background.check_by(now + self.takeover_delay());
        }
        self.seat_left_at.set(now);
        self.seat_state.store(SeatState::Vacant as u8, SeqCst);
        outcome
    }

    /// A short turn for a thread that is writing a burst. A paused batch is left to the thread that paused it.
    pub(super) fn catch_up(&self) {
        if self.intake.lock().is_paused() {
            return;
        }
        self.in_seat(|seat| {
            self.look(seat);
            let now = system_now();
            (0..STEPS_BETWEEN_POLLS).any(|_| self.intake.lock().step(now, false, || false) == Step::Idle);
            seat.owes_a_look = self.intake.lock().owes_a_look();
            (true, now)
        });
    }

    /// [Drives](Self::drive), and stays awake at first if an answer is likely to come at once.
    fn wait(&self, seat: &mut Seat, parker: &Parker, deadline: Instant) -> (bool, Instant) {
        let Some(written) = (deadline != Instant::ZERO).then(batching::take_written).flatten() else {
            return self.drive(seat, parker, deadline, Instant::ZERO);
        };
        let wait = seat.anticipation.begin(written, rough_system_now());
        let (is_over, now) = self.drive(seat, parker, deadline, wait.awake_until);
        seat.anticipation.end(wait, if parker.is_notified() { now } else { Instant::NEVER });
        (is_over, now)
    }

    /// Does I/O until the wait is over, or until another thread has more use for the seat. Says which, and when.
    fn drive(&self, seat: &mut Seat, parker: &Parker, deadline: Instant, awake_until: Instant) -> (bool, Instant) {
        let (mut has_looked, mut steps_when_due, mut for_others) = (false, 0, 0);
        loop {
            let (now, has_followers) = (rough_system_now(), self.followers.load(Relaxed) > 0);
            let busy_polls = self.busy_pollers.load(Relaxed) > 0;
            let (spins, mut intake) = (busy_polls || now < awake_until, self.intake.lock());
            // If this thread leaves, the followers depend on a wake-up of the background thread.
            let step = intake.step(now, spins && !has_followers, || parker.is_notified());
            seat.owes_a_look = step == Step::Paused || intake.owes_a_look();
            drop(intake);
            hooks::run_deferred();
            let is_due = parker.is_notified() || now >= deadline;
            match step {
                Step::Paused => return (true, now),
                Step::Idle if is_due && has_looked => return (true, now),
                Step::Idle if is_due => self.look(seat),
                Step::Idle if for_others >= MAX_DELIVERIES_FOR_OTHERS => return (false, now),
                Step::Idle if spins => self.spin(seat, || parker.is_notified(), busy_polls),
                Step::Idle => self.sleep(seat, parker, deadline),
                Step::Received { had_samples, lagging, .. } => {
                    self.count_step(seat);
                    steps_when_due += u32::from(is_due);
                    for_others += u32::from(had_samples && has_followers);
                    if (parker.is_notified() && !lagging) || steps_when_due >= MAX_STEPS_WHEN_DUE {
                        return (true, now);
                    }
                    continue;
                }
            }
            has_looked = true;
        }
    }

    /// Keeps one busy source from hiding the others.
    #[inline]
    pub(super) fn count_step(&self, seat: &mut Seat) {
        seat.steps_since_poll += 1;
        if seat.steps_since_poll >= STEPS_BETWEEN_POLLS {
            self.look(seat);
        }
    }

    pub(super) fn spin(&self, seat: &mut Seat, is_over: impl Fn() -> bool, yields: bool) {
        batching::before_wait();
        let mut intake = self.intake.lock();
        if intake.has_rings() && (0..SPINS_BETWEEN_POLLS).any(|_| is_over() || intake.look_at_rings()) {
            return;
        }
        drop(intake);
        // The sender may be waiting for this very core. A short spin rather fails than lose it for a whole time slice.
        if yields {
            std::thread::yield_now();
        }
        self.look(seat);
    }

    fn sleep(&self, seat: &mut Seat, parker: &Parker, deadline: Instant) {
        // A hook may have written.
        batching::before_wait();
        // By an estimate, a timer that has rung could seem still to come.
        let now = system_now();
        if seat.rings_at <= now {
            seat.rings_at = Instant::NEVER;
        }
        if deadline < seat.rings_at {
            self.seat_bell.ring_in(deadline - now);
            seat.rings_at = deadline;
        }
        self.seat_state.store(SeatState::Asleep as u8, Relaxed);
        let mut has_polled = false;
        parker.sleep_in_driver(|| {
            seat.poller.poll(true);
            has_polled = true;
        });
        self.seat_state.store(SeatState::Working as u8, Relaxed);
        if has_polled { self.note_readable(seat) } else { self.look(seat) }
    }

    fn look(&self, seat: &mut Seat) {
        seat.poller.poll(false);
        self.note_readable(seat);
    }

    fn note_readable(&self, seat: &mut Seat) {
        seat.steps_since_poll = 0;
        let mut intake = self.intake.lock();
        seat.poller.readable().for_each(|key| intake.mark_readable(key));
        if seat.owes_a_look {
            intake.look_at_rings();
        }
    }
}
