//! ROS 2 nodes, on a simulated network unless a test needs a real process.

mod actions;
mod diagnosis;
mod graph;
mod lifecycle;
mod logging;
mod parameters;
mod process;
mod services;
mod time;
mod topics;

use std::sync::{Arc, Mutex};

use spindle::prelude::*;
use spindle::sim::Simulation;

/// Virtual time, so it costs nothing.
const LONG: Duration = Duration::from_secs(120);
const SECOND: Duration = Duration::from_secs(1);

/// A network, and one executor for the nodes on it that spin.
struct World {
    executor: Executor,
    sim: Simulation,
}

impl World {
    fn new() -> Self {
        Self::with_seed(1)
    }

    fn with_seed(seed: u64) -> Self {
        let sim = Simulation::with_seed(seed);
        Self { executor: Executor::new(), sim }
    }

    fn context(&self, host: &str, arguments: &[&str]) -> spindle::Result<Context> {
        Context::builder().arguments(arguments).build_on(|config| self.sim.host(host).participant(config))
    }

    /// A node that the executor serves, alone on a host of its name.
    fn node(&self, name: &str) -> Node {
        let node = self.idle_node(name);
        self.executor.add(&node).unwrap();
        node
    }

    fn idle_node(&self, name: &str) -> Node {
        self.context(name, &[]).unwrap().node(name).unwrap()
    }

    fn link(&self, a: &str, b: &str) -> spindle::sim::Link {
        self.sim.link(&self.sim.host(a), &self.sim.host(b))
    }

    #[track_caller]
    fn finish<F: IntoFuture>(&self, future: F) -> F::Output {
        self.executor.spin_until(future, 100 * LONG).unwrap()
    }

    #[track_caller]
    fn run_for(&self, duration: Duration) {
        self.executor.spin_for(duration).unwrap();
    }
}

/// What callbacks have seen.
struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T> Seen<T> {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn recorder(&self) -> impl Fn(T) + use<T> {
        let seen = self.0.clone();
        move |item| seen.lock().unwrap().push(item)
    }

    fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: spindle::Result<T>, message: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}
