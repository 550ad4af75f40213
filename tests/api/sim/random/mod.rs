//! The stack's promises, under random topologies, QoS, faults and comings and goings.
//!
//! For a longer run: `SPINDLE_SEED=0..100000 cargo test --release --test api sim::random::the_stack`.

mod calls;
mod faults;
mod findings;
mod topics;

use std::collections::BTreeSet;

use fastrand::Rng;
use spindle::prelude::*;
use spindle::sim::{Host, Simulation};

use calls::Calls;
use topics::Topics;

const STORM: Duration = Duration::from_secs(8);
/// Outlasts the storm, so that no match is ever lost, and so no sample may be.
const LONG_LEASE: Duration = Duration::from_secs(20);
const SHORT_LEASE: Duration = Duration::from_secs(2);
/// How soon after the storm all must be well, on top of the lease of whoever has crashed.
const RECOVERY: Duration = Duration::from_secs(20);
const MAX_MEMBERS: usize = 4;

/// A context with one node, as a process would have.
struct Member {
    host: usize,
    node: Node,
    topics: Topics,
    calls: Calls,
}

impl Member {
    fn participant(&self) -> &Participant {
        self.node.context().participant()
    }
}

struct Scenario<'a> {
    sim: &'a Simulation,
    random: Rng,
    hosts: Vec<Host>,
    members: Vec<Member>,
    lease: Duration,
    /// Gives each node, writer and request a number of its own.
    serial: u32,
}

impl Scenario<'_> {
    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn join(&mut self) -> spindle::Result<()> {
        let (host, name) = (self.random.usize(..self.hosts.len()), format!("node_{}", self.next_serial()));
        let context = self.hosts[host].context_with(Context::builder().config(Config::default().lease(self.lease)))?;
        let node = context.node_builder(&name).standard_endpoints(false).build()?;
        self.hosts[host].add(&node)?;
        self.members.push(Member { host, node, topics: Topics::default(), calls: Calls::default() });
        Ok(())
    }

    fn leave(&mut self, index: usize) {
        let member = self.members.swap_remove(index);
        member.node.context().shutdown();
        member.calls.assert_all_ended();
    }

    fn crash(&mut self, host: usize) {
        self.hosts[host].crash();
        self.members.extract_if(.., |member| member.host == host).for_each(|it| it.calls.assert_all_ended());
    }

    fn act(&mut self) -> spindle::Result<()> {
        if self.members.len() < 2 {
            return self.join();
        }
        let (index, serial, count) = (self.random.usize(..self.members.len()), self.next_serial(), self.members.len());
        let (member, random) = (&mut self.members[index], &mut self.random);
        let participant = member.node.context().participant();
        match random.u32(..100) {
            0..8 => member.topics.add_writer(participant, serial, random)?,
            8..16 => member.topics.add_reader(participant, random)?,
            16..19 => member.topics.remove_one(random),
            19..55 => member.topics.write_some(random)?,
            55..59 => member.calls.toggle_server(&member.node, random)?,
            59..68 => member.calls.call(&member.node, serial, random)?,
            68..71 if count < MAX_MEMBERS => self.join()?,
            71 => self.leave(index),
            72 => {
                let host = member.host;
                self.crash(host);
            }
            73..85 => faults::strike(self.sim, &self.hosts, random),
            _ => {}
        }
        Ok(())
    }

    fn pass(&mut self, duration: Duration) -> spindle::Result<()> {
        self.sim.run_for(duration)?;
        let may_lose_matches = self.lease == SHORT_LEASE;
        self.members.iter_mut().for_each(|member| member.topics.take_all(may_lose_matches));
        Ok(())
    }

    /// Lets time pass until `flaw` finds none.
    fn settle(&mut self, flaw: impl Fn(&Self) -> Option<String>) -> spindle::Result<()> {
        let deadline = self.sim.elapsed() + self.lease + RECOVERY;
        while let Some(flaw) = flaw(self) {
            assert!(self.sim.elapsed() < deadline, "{flaw}");
            self.pass(Duration::from_secs(1))?;
        }
        Ok(())
    }

    /// The first way in which a member's view of the others is wrong.
    fn flaw_in_discovery(&self) -> Option<String> {
        let own_endpoints = |member: &Member| {
            let prefix = member.participant().guid().prefix;
            member.participant().endpoints().into_iter().map(|it| it.guid).filter(move |it| it.prefix == prefix)
        };
        let endpoints: BTreeSet<_> = self.members.iter().flat_map(own_endpoints).collect();
        let everyone: BTreeSet<_> = self.members.iter().map(|member| member.participant().guid()).collect();
        let nodes: BTreeSet<_> = self.members.iter().map(|member| member.node.name().to_string()).collect();
        self.members.iter().find_map(|member| {
            let (participant, name) = (member.participant(), member.node.name());
            let peers: BTreeSet<_> = participant.peers().iter().map(|it| it.guid).chain([participant.guid()]).collect();
            if peers != everyone {
                return Some(format!("participants differ: {name} knows {peers:?}, not {everyone:?}"));
            }
            let known: BTreeSet<_> = participant.endpoints().iter().map(|it| it.guid).collect();
            if known != endpoints {
                let (stale, unknown) = (&known - &endpoints, &endpoints - &known);
                return Some(format!("endpoints differ: {name} has {stale:?} and lacks {unknown:?}"));
            }
            let listed: BTreeSet<_> = member.node.graph().nodes().iter().map(ToString::to_string).collect();
            (listed != nodes).then(|| format!("nodes differ: {name} lists {listed:?}, not {nodes:?}"))
        })
    }

    fn all_topics(&self) -> Vec<&Topics> {
        self.members.iter().map(|member| &member.topics).collect()
    }

    fn converge(&mut self) -> spindle::Result<()> {
        self.settle(|this| this.flaw_in_discovery().or_else(|| topics::flaw_in_matching(&this.all_topics())))
    }

    fn storm(&mut self) -> spindle::Result<()> {
        for _ in 0..self.random.u32(..3) {
            faults::strike(self.sim, &self.hosts, &mut self.random);
        }
        for _ in 0..self.random.u32(20..100) {
            if self.sim.elapsed() >= STORM {
                break;
            }
            self.act()?;
            let longest = [0, 200, 5_000, 100_000, 800_000][self.random.usize(..5)];
            let pause = Duration::from_micros(self.random.u64(..=longest));
            self.pass(pause)?;
        }
        Ok(())
    }

    fn recover(&mut self) -> spindle::Result<()> {
        faults::end_all(self.sim, &self.hosts);
        // Only once the last straggler has arrived, and any lease that the storm starved has run out, is it calm.
        self.pass(SHORT_LEASE + Duration::from_secs(1))?;
        self.converge()?;
        if self.lease == LONG_LEASE {
            self.settle(|this| topics::flaw_in_delivery(&this.all_topics()))?;
        }
        self.settle(|this| this.members.iter().find_map(|member| member.calls.flaw()))?;

        // Whatever was lost while matches were broken, from here on nothing is.
        self.members.iter_mut().try_for_each(|member| member.topics.write_afresh())?;
        self.settle(|this| topics::flaw_in_delivery(&this.all_topics()))?;
        let all_calls: Vec<_> = self.members.iter().map(|member| &member.calls).collect();
        calls::assert_calls_succeed(&all_calls)
    }

    fn disperse(&mut self) -> spindle::Result<()> {
        while let [first, .., last] = &self.members[..] {
            match last.host {
                host if host != first.host && self.random.bool() => self.crash(host),
                _ => self.leave(self.members.len() - 1),
            }
        }
        self.converge()?;
        self.members.iter().try_for_each(|member| member.topics.assert_nothing_is_unacknowledged())?;
        self.members.iter().for_each(|member| member.calls.assert_all_ended());
        self.sim.run_until_idle(RECOVERY)
    }
}

pub fn scenario(sim: &Simulation) -> spindle::Result<()> {
    let mut random = Rng::with_seed(!sim.seed());
    let hosts = (0..random.u32(2..=3)).map(|number| sim.host(&format!("host_{number}"))).collect();
    let lease = if random.u32(..3) == 0 { SHORT_LEASE } else { LONG_LEASE };
    let mut scenario = Scenario { sim, random, hosts, members: Vec::new(), lease, serial: 0 };
    scenario.storm()?;
    scenario.recover()?;
    scenario.disperse()
}

#[test]
fn the_stack_keeps_its_promises() {
    spindle::sim::for_seeds(0..300, scenario);
}
