//! Tests a whole robot in one `cargo test`: real nodes and real RTPS packets on a seeded network with a virtual clock.
//!
//! One thread runs at a time, and time passes only when all are waiting, so a seed gives the same run every time.
//! For real threads and real time there are [`PrivateNetwork`] and [`LoopbackGroup`]. `docs/testing.md` is the guide.
//!
//! ```
//! use spindle::msgs::std_msgs::Int32;
//! use spindle::{prelude::*, sim::Simulation};
//!
//! fn counter(context: Context) -> spindle::Result<()> {
//!     let node = context.node("counter")?;
//!     let count = node.publisher::<Int32>("count")?;
//!     node.timer(Duration::from_secs(1), move || count.publish(Int32 { data: 1 }));
//!     node.spin()
//! }
//!
//! let sim = Simulation::with_seed(7);
//! let (robot, desk) = (sim.host("robot"), sim.host("desk"));
//! sim.link(&robot, &desk).loss(0.2).delay(Duration::from_millis(30));
//! robot.spawn(counter);
//! let count = desk.probe::<Int32>("count")?;
//! sim.run_for(Duration::from_secs(60))?;
//! assert!(count.len() > 50);
//! # Ok::<(), spindle::Error>(())
//! ```

mod digest;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod host;
mod interface;
mod link;
mod loopback;
mod machine;
mod pcap;
mod private;
mod probe;
mod program;
mod run;
mod seeds;
#[cfg(test)]
mod tests;
mod threads;
mod turns;
mod wires;
mod world;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, thread};

pub use host::Host;
pub use interface::Interface;
pub use link::{Link, Traffic};
pub use loopback::LoopbackGroup;
pub use private::PrivateNetwork;
pub use probe::{Probe, Recorded};
pub use program::Program;
pub use seeds::for_seeds;

use crate::time::Instant;
use crate::waitset::runtime::{self, Runtime};
use crate::{Error, Result};
use machine::Boot;
use pcap::Pcap;
use turns::Body;
use world::{World, address_of};

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
struct Manual;

/// A network of hosts and its clock. While it lives, the waits, timers and executors of its thread run on that clock,
/// and each of those waits lets the rest of the simulation run.
///
/// Dropping it crashes every host and ends their threads. It panics then if a program or a callback has failed and no
/// run call has returned the error.
///
/// ```
/// use spindle::{prelude::*, sim::Simulation};
///
/// let sim = Simulation::with_seed(7);
/// let hour = Duration::from_secs(3600);
/// let nap = sim.host("robot").spawn(move |context| context.node("sleeper")?.clock().sleep_blocking(hour));
/// nap.join(2 * hour)?;
/// assert_eq!(sim.elapsed().as_secs(), 3600);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Simulation {
    world: Arc<World>,
    seed: u64,
    outer_runtime: Option<Arc<dyn Runtime>>,
    bound_to_thread: PhantomData<*const ()>,
}

impl Simulation {
    /// An empty network. The same seed gives the same run.
    pub fn with_seed(seed: u64) -> Self {
        let world = Arc::new(World::new(seed));
        let outer_runtime = runtime::replace_current(Some(Boot::of_test(world.clone())));
        Self { world, seed, outer_runtime, bound_to_thread: PhantomData }
    }

    /// Its seed, for a test that makes random choices of its own.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The host called `name`, which is added to the network if it is new.
    pub fn host(&self, name: &str) -> Host {
        Host::named(&self.world, name)
    }

    /// Both directions between two hosts, or a host's loopback if they are the same.
    pub fn link(&self, a: &Host, b: &Host) -> Link {
        Link::new(self.world.clone(), vec![(a.address(), b.address()), (b.address(), a.address())])
    }

    /// The one direction from one host to another.
    pub fn one_way(&self, from: &Host, to: &Host) -> Link {
        Link::new(self.world.clone(), vec![(from.address(), to.address())])
    }

    /// The links between `group` and all the other hosts that there are now. Partition them to split the network.
    pub fn links_around(&self, group: &[&Host]) -> Link {
        let is_inside = |id| group.iter().any(|host| host.id == id);
        self.links_where(|from, to| is_inside(from) != is_inside(to))
    }

    /// The links between all the hosts that there are now, without their loopbacks.
    pub fn links(&self) -> Link {
        self.links_where(|from, to| from != to)
    }

    fn links_where(&self, is_wanted: impl Fn(usize, usize) -> bool) -> Link {
        let count = self.world.state.lock().hosts.len();
        let pairs = (0..count).flat_map(|from| (0..count).map(move |to| (from, to)));
        let wanted = pairs.filter(|&(from, to)| is_wanted(from, to));
        Link::new(self.world.clone(), wanted.map(|(from, to)| (address_of(from), address_of(to))).collect())
    }

    /// Lets `duration` of virtual time pass. Ends early with the error of any program or callback that fails.
    pub fn run_for(&self, duration: Duration) -> Result<()> {
        self.world.run_for(duration)
    }

    /// Runs until `condition` holds. It is checked at the start and after each instant at which anything happens.
    ///
    /// The error for a timeout says who was waiting for what, and lists the writers and readers that cannot match.
    pub fn run_until(&self, timeout: Duration, condition: impl FnMut() -> bool) -> Result<()> {
        self.world.run_until(&"the condition to hold", timeout, condition)
    }

    /// Runs until no timer or sleep is pending and, for five seconds, nothing has run and nothing but periodic
    /// announcements has been sent. With a periodic timer that never happens, and it times out.
    pub fn run_until_idle(&self, timeout: Duration) -> Result<()> {
        self.world.run_until_idle(timeout)
    }

    /// How long a wait of the test that has no timeout may outlast the timers that were set when it began. It then
    /// fails with [`Error::Deadlock`], or a panic with that text. The default is ten minutes.
    pub fn set_patience(&self, patience: Duration) {
        self.world.state.lock().patience = patience;
    }

    /// The virtual time since the start.
    pub fn elapsed(&self) -> Duration {
        self.world.now.get() - Instant::ZERO
    }

    /// A hash of every datagram and every callback so far, with their times. Equal runs have equal digests, in any
    /// process of one build.
    pub fn digest(&self) -> u64 {
        self.world.digest.get()
    }

    /// What has been sent so far on all links and loopbacks.
    pub fn traffic(&self) -> Traffic {
        self.world.state.lock().wires.paths.values().map(|path| path.traffic).sum()
    }

    /// Writes each datagram that is sent from now on to a pcap file, which Wireshark opens. Lost ones are included.
    /// The file is complete after each run call, and when the simulation is dropped.
    pub fn capture(&self, path: impl AsRef<Path>) -> Result<()> {
        let earlier = self.world.state.lock().wires.pcap.replace(Pcap::create(path.as_ref())?);
        earlier.map_or(Ok(()), |mut pcap| pcap.flush())
    }

    /// Ends everything, and gives the first failure that has not been returned yet.
    fn finish(&self) -> Result<()> {
        let world = &self.world;
        let count = world.state.lock().hosts.len();
        for host in (0..count).map(|id| Host { world: world.clone(), id }) {
            host.crash();
            drop(host.with(|machine| mem::take(&mut machine.software)));
        }
        let helpers = world.state.lock().turns.kill(None);
        drop(helpers);
        let is_alone = || {
            let actors = &world.state.lock().turns.actors;
            actors.iter().filter(|(_, actor)| matches!(actor.body, Body::Thread { .. })).count() == 1
        };
        let mut first_failure = Ok(());
        while let Err(error) = world.run_until(&"the hosts' threads to end", Duration::MAX, is_alone) {
            let is_hopeless = matches!(error, Error::Deadlock(_));
            first_failure = first_failure.and(Err(error));
            if is_hopeless {
                break;
            }
        }
        world.state.lock().wires.pcap = None;
        first_failure
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        let outcome = self.finish();
        runtime::replace_current(self.outer_runtime.take());
        match outcome {
            Ok(()) => {}
            Err(error) if thread::panicking() => eprintln!("also, under seed {}: {error}", self.seed),
            Err(error) => panic!("under seed {}: {error}", self.seed),
        }
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("seed", &self.seed).field("elapsed", &self.elapsed()).finish()
    }
}
