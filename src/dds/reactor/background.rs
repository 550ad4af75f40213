//! The process's one background thread. It rings the protocol's alarms, and reads the sockets when no waiter does.
//!
//! It watches the sockets behind the seat, so the kernel wakes it only for a datagram that finds no thread asleep
//! there. If a waiter was there a moment ago and will be back, it stands by, deaf to the sockets, and checks later.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{OnceLock, Weak};
use std::time::Duration;

use socket2::Socket;

use super::intake::Step;
use super::{Reactor, SeatState};
use crate::dds::alarm::{Alarm, Ticket, Timetable};
use crate::dds::hooks;
use crate::payload::trim_spare_buffers;
use crate::sync::Mutex;
use crate::time::Instant;
use crate::transport::shm::trim_shared_buffers;
use crate::transport::{Bell, Poller};
use crate::waitset::runtime::system_now;

/// How long a waiter can be away from the seat before this thread takes the sockets over.
const TAKEOVER_DELAY: Duration = Duration::from_millis(1);
/// The same for a visiting task, which is less sure to come back.
const TAKEOVER_DELAY_AFTER_VISIT: Duration = Duration::from_micros(200);
const MAX_STEPS_BETWEEN_ALARMS: u32 = 16;
/// The key of the first [`Doorbell`].
const DOORBELLS: usize = usize::MAX - 2;
const TRIM_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Watching,
    StandingBy,
}

/// A socket that carries no datagrams, and only says that something has happened.
#[derive(Clone, Copy)]
pub(super) enum Doorbell {
    Signals,
    Interfaces,
}

/// The part of the thread that other threads reach.
pub(super) struct Background {
    /// One for each [`Mode`].
    bells: [Bell; 2],
    agenda: Mutex<Agenda>,
    /// The socket of each [`Doorbell`], and what to call when it is readable.
    doorbells: [OnceLock<(Socket, Answer)>; 2],
}

type Answer = Box<dyn Fn(&Socket) + Send + Sync>;

struct Agenda {
    timetable: Timetable,
    /// When to see whether the sockets need reading.
    check_at: Instant,
    /// How the thread sleeps, and until when. Awake, it needs no bell.
    asleep: Option<(Mode, Instant)>,
}

impl Background {
    /// Also returns the pollers, for [`Reactor::run_background`].
    pub(super) fn new() -> io::Result<(Self, [Poller; 2])> {
        let ((watching, watching_bell), (standing_by, standing_by_bell)) = (Poller::new()?, Poller::new()?);
        let agenda = Mutex::new(Agenda { timetable: Timetable::default(), check_at: Instant::NEVER, asleep: None });
        Ok((
            Self { bells: [watching_bell, standing_by_bell], agenda, doorbells: Default::default() },
            [watching, standing_by],
        ))
    }

    pub(super) fn watch_doorbell(&self, doorbell: Doorbell, socket: Socket, answer: Answer) -> io::Result<()> {
        let (socket, _) = self.doorbells[doorbell as usize].get_or_init(|| (socket, answer));
        self.bells.iter().try_for_each(|bell| bell.watch(socket, DOORBELLS + doorbell as usize))
    }

    pub(super) fn socket_bell(&self) -> &Bell {
        &self.bells[Mode::Watching as usize]
    }

    pub(super) fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        let mut agenda = self.agenda.lock();
        let ticket = agenda.timetable.replace(old, at, alarm);
        self.set_bell(&mut agenda);
        ticket
    }

    /// A waiter is leaving with part of a datagram, a flood or a ring unread, of which no poll would tell.
    pub(super) fn check_by(&self, at: Instant) {
        let mut agenda = self.agenda.lock();
        agenda.check_at = agenda.check_at.min(at);
        self.set_bell(&mut agenda);
    }

    /// Has the sleeping thread wake for the first thing on its agenda, and not before.
    fn set_bell(&self, agenda: &mut Agenda) {
        let at = agenda.timetable.next_due().min(agenda.check_at);
        if let Some((mode, until)) = agenda.asleep.as_mut().filter(|(_, until)| at != *until) {
            *until = at;
            self.bells[*mode as usize].ring_in(at - system_now());
        }
    }

    fn ring_due_alarms(&self) {
        // What falls due meanwhile waits for the next round, so that the sockets get their turn.
        let round = system_now();
        loop {
            let Some(alarm) = self.agenda.lock().timetable.pop_due(round) else { return };
            if let Some(alarm) = alarm.upgrade() {
                alarm.ring(system_now());
                hooks::run_deferred();
            }
        }
    }
}

impl Reactor {
    pub(super) fn run_background(&self, mut pollers: [Poller; 2]) -> ! {
        let background = &self.background;
        let (mut mode, mut trim_at) = (Mode::Watching, Instant::ZERO);
        let mut rings_at = [Instant::NEVER; 2];
        let mut readable = Vec::new();
        loop {
            background.ring_due_alarms();
            let now = system_now();
            if now >= trim_at {
                trim_spare_buffers();
                trim_shared_buffers();
                trim_at = now + TRIM_INTERVAL;
            }
            let is_check_due = {
                let check_at = &mut background.agenda.lock().check_at;
                (*check_at <= now).then(|| *check_at = Instant::NEVER).is_some()
            };
            let mut check_at = Instant::NEVER;
            if is_check_due || (mode == Mode::Watching && !readable.is_empty()) {
                (mode, check_at) = self.check_sockets(&mut readable, mode, now);
            }

            let mut agenda = background.agenda.lock();
            agenda.check_at = agenda.check_at.min(check_at);
            let until = agenda.timetable.next_due().min(agenda.check_at);
            let now = system_now();
            if until > now {
                agenda.asleep = Some((mode, until));
                if until != std::mem::replace(&mut rings_at[mode as usize], until) {
                    background.bells[mode as usize].ring_in(until - now);
                }
            }
            drop(agenda);
            let poller = &mut pollers[mode as usize];
            poller.poll(until > now);
            if let Some((_, until)) = background.agenda.lock().asleep.take() {
                rings_at[mode as usize] = until;
            }
            for key in poller.readable() {
                match key.checked_sub(DOORBELLS).and_then(|index| background.doorbells[index].get()) {
                    Some((socket, answer)) => answer(socket),
                    None => readable.push(key),
                }
            }
        }
    }

    pub(super) fn takeover_delay(&self) -> Duration {
        if self.has_visitor.load(Relaxed) { TAKEOVER_DELAY_AFTER_VISIT } else { TAKEOVER_DELAY }
    }

    /// Reads the sockets unless a waiter is about to. Returns how to wait, and when to check again.
    ///
    /// The checks end only when this thread has found the sockets empty: a waiter may leave with datagrams unread,
    /// and no poll reports those a second time.
    fn check_sockets(&self, readable: &mut Vec<usize>, mode: Mode, now: Instant) -> (Mode, Instant) {
        let expected_by = match self.seat_state.load(SeqCst) {
            // An earlier datagram has woken it, but it is not running yet.
            state if state == SeatState::Asleep as u8 && mode == Mode::Watching => now + TAKEOVER_DELAY,
            state if state == SeatState::Asleep as u8 => now,
            state if state == SeatState::Working as u8 => now + self.takeover_delay(),
            // A thread asleep without the seat may be the one that the datagram is for.
            _ if self.followers.load(SeqCst) > 0 && !self.intake.lock().is_paused() => now,
            _ => self.seat_left_at.get() + self.takeover_delay(),
        };
        if now < expected_by {
            return (Mode::StandingBy, expected_by);
        }
        for _ in 0..MAX_STEPS_BETWEEN_ALARMS {
            let mut intake = self.intake.lock();
            readable.drain(..).for_each(|key| intake.mark_readable(key));
            let now = system_now();
            let step = intake.step(now, false, || false);
            drop(intake);
            if matches!(step, Step::Received { had_samples: true, .. }) {
                self.note_samples(now);
            }
            hooks::run_deferred();
            match step {
                Step::Idle => return (Mode::Watching, Instant::NEVER),
                // Adding to the backlog would fight that thread for the reader, and keep it from ever coming back here.
                Step::Received { draining: true, .. } => return (Mode::StandingBy, system_now() + TAKEOVER_DELAY),
                _ => {}
            }
        }
        (Mode::Watching, now)
    }
}
