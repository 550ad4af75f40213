//! An in-memory network with a virtual clock and seeded faults, on which real participants exchange real RTPS packets.
//!
//! Time passes only while the thread that made the [`Simulation`] waits, and then jumps from event to event.
//!
//! ```
//! use spindle::{dds::Config, message, qos::Qos, sim::Simulation};
//! use std::time::Duration;
//!
//! message! {
//!     pub struct Count {
//!         pub value: u32,
//!     }
//! }
//!
//! let sim = Simulation::with_seed(7);
//! let (robot, desk) = (sim.host("robot"), sim.host("desk"));
//! sim.link(&robot, &desk).loss(0.3).delay(Duration::from_millis(30));
//! let writer = robot.participant(Config::default())?.writer("count", Qos::reliable())?;
//! let reader = desk.participant(Config::default())?.reader::<Count>("count", Qos::reliable())?;
//!
//! writer.wait_for_readers(1, Duration::from_secs(60))?;
//! writer.write(&Count { value: 1 })?;
//! writer.wait_for_acknowledgments(Duration::from_secs(60))?;
//! assert_eq!(reader.take_next().unwrap().data.value, 1);
//! # Ok::<(), spindle::Error>(())
//! ```

mod host;
mod link;
#[cfg(test)]
mod tests;
mod world;

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

pub use host::Host;
pub use link::Link;

use crate::time::Instant;
use crate::waitset::runtime::{self, Runtime};
use world::World;

/// A network of hosts and its clock. While it lives, the waits, timers and executors of its thread run on that clock.
pub struct Simulation {
    world: Arc<World>,
    outer_runtime: Option<Arc<dyn Runtime>>,
    bound_to_thread: PhantomData<*const ()>,
}

impl Simulation {
    /// An empty network. The same seed gives the same run.
    pub fn with_seed(seed: u64) -> Self {
        let world = Arc::new(World::new(seed));
        Self { outer_runtime: runtime::replace_current(Some(world.clone())), world, bound_to_thread: PhantomData }
    }

    /// The host called `name`, which is added to the network if it is new.
    pub fn host(&self, name: &str) -> Host {
        Host::named(self.world.clone(), name)
    }

    /// Both directions between two hosts, or a host's loopback if they are the same.
    pub fn link(&self, a: &Host, b: &Host) -> Link {
        Link::new(self.world.clone(), vec![(a.address(), b.address()), (b.address(), a.address())])
    }

    /// The one direction from one host to another.
    pub fn one_way(&self, from: &Host, to: &Host) -> Link {
        Link::new(self.world.clone(), vec![(from.address(), to.address())])
    }

    /// Lets `duration` of virtual time pass.
    pub fn run_for(&self, duration: Duration) {
        runtime::block_on(&*self.world, duration, |_| Poll::<()>::Pending);
    }

    /// The virtual time since the start.
    pub fn elapsed(&self) -> Duration {
        self.world.now() - Instant::ZERO
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        runtime::replace_current(self.outer_runtime.take());
    }
}
