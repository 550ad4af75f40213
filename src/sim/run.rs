//! The test's ways to let time pass, and what it is told when a wait does not end.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};
use std::time::Duration;

use super::threads::Hopeless;
use super::turns::{Body, MAX_TURNS_AT_ONCE, TEST, TestWait};
use super::world::World;
use crate::console::printable;
use crate::dds::{Incompatibility, batching};
use crate::time::Instant;
use crate::waitset::runtime;
use crate::{Error, Result};

/// Longer than the longest gap between announcements or retransmissions, so that none is still to come.
const QUIET: Duration = Duration::from_secs(5);

/// What a run call wants after it has had a look.
enum Next {
    Stop,
    /// Another look when anything has happened.
    Watch,
    LookAt(Instant),
}

impl World {
    pub(super) fn run_for(&self, duration: Duration) -> Result<()> {
        self.run(&"the end of time", duration, || Next::LookAt(Instant::NEVER)).map(drop)
    }

    pub(super) fn run_until(
        &self,
        awaited: &dyn Display,
        timeout: Duration,
        mut holds: impl FnMut() -> bool,
    ) -> Result<()> {
        let stopped = self.run(awaited, timeout, || if holds() { Next::Stop } else { Next::Watch })?;
        if stopped { Ok(()) } else { Err(self.timeout(awaited, timeout)) }
    }

    pub(super) fn run_until_idle(&self, timeout: Duration) -> Result<()> {
        let (awaited, start) = ("the simulation to become idle", self.now.get());
        let stopped = self.run(&awaited, timeout, || {
            let state = self.state.lock();
            let deadlines = state.waiting().map(|(.., deadline)| deadline).filter(|&at| at != Instant::NEVER);
            let idle_at =
                deadlines.fold(start.max(state.turns.last_turn).max(state.wires.busy_until), Instant::max) + QUIET;
            if idle_at <= state.now { Next::Stop } else { Next::LookAt(idle_at.min(state.now + QUIET)) }
        })?;
        if stopped { Ok(()) } else { Err(self.timeout(&awaited, timeout)) }
    }

    /// Runs until `look` says to stop or `timeout` passes, and says whether it was the former.
    fn run(&self, awaited: &dyn Display, timeout: Duration, mut look: impl FnMut() -> Next) -> Result<bool> {
        let (parker, deadline) = (runtime::thread_parker(), self.now.get() + timeout);
        let mut state = self.state.lock();
        if state.turns.running != TEST {
            return Err(Error::invalid("wait", "only the test's thread can run the simulation"));
        }
        let give_up_at = if deadline == Instant::NEVER { state.end_of_patience() } else { Instant::NEVER };
        drop(state);
        let outcome = loop {
            batching::before_wait();
            if let Some(failure) = self.state.lock().failures.pop_front() {
                break Err(failure);
            }
            let (next, now) = (look(), self.now.get());
            let until = match next {
                Next::Stop => break Ok(true),
                _ if now >= deadline && self.state.lock().is_settled() => break Ok(false),
                Next::Watch => deadline,
                Next::LookAt(at) => deadline.min(at),
            };
            self.state.lock().turns.test_wait =
                if matches!(next, Next::Watch) { TestWait::Watch } else { TestWait::Run };
            let waited = if now < give_up_at { self.park(&parker, until.min(give_up_at)) } else { Err(Hopeless) };
            state = self.state.lock();
            state.turns.test_wait = TestWait::Ordinary;
            if let Err(hopeless) = waited {
                state.turns.actors[TEST].waiting_for = Some(awaited.to_string());
                drop(state);
                break Err(self.explain(hopeless));
            }
            drop(state);
        };
        let flushed = self.state.lock().wires.pcap.as_mut().map_or(Ok(()), |pcap| pcap.flush());
        outcome.and_then(|stopped| flushed.map(|()| stopped))
    }

    fn timeout(&self, awaited: &dyn Display, after: Duration) -> Error {
        Error::Timeout { waiting_for: format!("{awaited}{}", self.situation()), after }
    }

    pub(super) fn explain(&self, _: Hopeless) -> Error {
        let mut state = self.state.lock();
        let awaited = state.turns.actors[TEST].waiting_for.take();
        let awaited = awaited.as_deref().unwrap_or("a callback or a condition");
        let verdict = if std::mem::take(&mut state.turns.turns_at_once) >= MAX_TURNS_AT_ONCE {
            format!(
                "{MAX_TURNS_AT_ONCE} turns were taken without time passing, so callbacks or threads wake each other for ever"
            )
        } else if state.waiting().all(|(.., deadline)| deadline == Instant::NEVER) {
            "it can never end, since everyone is waiting and no timer is set".into()
        } else {
            format!(
                "it has not ended in {:?} of virtual time; give it a timeout, or call `set_patience`",
                state.patience
            )
        };
        drop(state);
        Error::Deadlock(format!("the test is waiting for {awaited}: {verdict}{}", self.situation()))
    }

    /// A line for each thing that may be why a wait does not end.
    fn situation(&self) -> String {
        let (state, mut out) = (self.state.lock(), String::new());
        for (_, actor) in
            state.turns.actors.iter().filter(|(id, actor)| *id != TEST && matches!(actor.body, Body::Thread { .. }))
        {
            let awaited = actor.waiting_for.as_deref().unwrap_or("a callback or a condition");
            _ = write!(out, "\n  {} is waiting for {awaited}", actor.name);
        }
        for host in state.hosts.iter().filter(|host| host.paused) {
            _ = write!(out, "\n  {} is paused", host.name);
        }
        for failure in &state.failures {
            _ = write!(out, "\n  {failure}");
        }
        let participants: Vec<_> =
            state.hosts.iter().map(|host| (host.name.clone(), host.software.participants.clone())).collect();
        drop(state);

        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (host, participants) in &participants {
            for participant in participants.iter().filter_map(|participant| participant.upgrade()) {
                let (domain, prefix) = (participant.shared().network.get().ports.domain, participant.guid().prefix);
                for endpoint in participant.endpoints().into_iter().filter(|endpoint| endpoint.guid.prefix == prefix) {
                    topics.entry((domain, endpoint.topic.clone())).or_default().push((host, endpoint));
                }
            }
        }
        let mut mismatches = BTreeSet::new();
        for ((_, topic), endpoints) in &topics {
            let (readers, writers): (Vec<_>, Vec<_>) = endpoints.iter().partition(|(_, endpoint)| endpoint.is_reader());
            for (from, writer) in writers {
                mismatches.extend(readers.iter().filter_map(|(to, reader)| {
                    let reason = Incompatibility::between(writer, reader)?;
                    Some(format!(
                        "\n  on {topic:?}, the writer on {from} and the reader on {to} cannot match: {reason}"
                    ))
                }));
            }
        }
        out.extend(mismatches);
        printable(&out)
    }
}
