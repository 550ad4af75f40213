//! Programs that spin or block, each on a thread that takes turns with the others.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Host;
use super::machine::Boot;
use super::world::World;
use crate::ros::Context;
use crate::sync::Mutex;
use crate::waitset::runtime::Runtime;
use crate::{Error, Result};

/// A program that was [spawned](Host::spawn) on a host. Dropping this leaves it running.
pub struct Program<T> {
    world: Arc<World>,
    name: String,
    progress: Arc<Mutex<Progress<T>>>,
}

struct Progress<T> {
    has_ended: bool,
    value: Option<T>,
}

/// Marks the end of a program, however it comes.
struct Ending<T>(Arc<Mutex<Progress<T>>>);

impl<T> Drop for Ending<T> {
    fn drop(&mut self) {
        self.0.lock().has_ended = true;
    }
}

impl Host {
    /// Sets what follows the name on the command line of each program that starts from now on, and of the host's own
    /// [`context`](Self::context) if that is yet to be made: `["--ros-args", "--params-file", "robot.yaml"]`.
    pub fn arguments(&self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> &Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        self.with(|machine| machine.software.arguments = arguments);
        self
    }

    /// The host's name stands for the program's.
    pub(super) fn command_line(&self) -> Vec<OsString> {
        [vec![self.name().into()], self.with(|machine| machine.software.arguments.clone())].concat()
    }

    pub(super) fn new_context(&self) -> Result<Context> {
        self.context_with(Context::builder().arguments(self.command_line()))
    }

    /// Runs `program` as a process of this host, with a context of its own. It may spin and block, and starts when
    /// the test next waits. Its error or panic is the error of the simulation's current, or next, run call.
    ///
    /// Any further context or participant that it makes, even with [`Context::from_env`], is on this host too.
    pub fn spawn<T: Send + 'static>(&self, program: impl FnOnce(Context) -> Result<T> + Send + 'static) -> Program<T> {
        let (host, boot) = (self.clone(), Boot::of_host(&self.world, self.id));
        let name = format!("the program on {}", self.name());
        let progress = Arc::new(Mutex::new(Progress { has_ended: false, value: None }));
        let (ending, callback, own_boot) = (Ending(progress.clone()), name.clone(), boot.clone());
        let body = move || {
            let ending = ending;
            let outcome = host.new_context().and_then(program);
            match outcome {
                _ if own_boot.has_crashed() => {}
                Ok(value) => ending.0.lock().value = Some(value),
                Err(error) => host.world.fail(Error::Callback { callback, source: error.into() }),
            }
        };
        if let Err(error) = boot.start_thread(name.clone(), Box::new(body)) {
            self.world.fail(Error::system(format!("start a thread for {name}"), error));
        }
        Program { world: self.world.clone(), name, progress }
    }

    /// [Spawns](Self::spawn) `program` now, and again at each [`restart`](Self::restart).
    pub fn autostart(&self, program: impl Fn(Context) -> Result<()> + Send + Sync + 'static) {
        let program = Arc::new(program);
        self.with(|machine| machine.software.autostarts.push(program.clone()));
        self.spawn(move |context| program(context));
    }
}

impl<T> Program<T> {
    /// Whether it has returned, failed or gone down with its host.
    pub fn has_ended(&self) -> bool {
        self.progress.lock().has_ended
    }

    /// Runs the simulation until the program ends, and gives what it returned. This is for the test's thread, and
    /// fails as [`run_until`](super::Simulation::run_until) does.
    pub fn join(self, timeout: Duration) -> Result<T> {
        self.world.run_until(&format_args!("{} to end", self.name), timeout, || self.has_ended())?;
        let lost = || Error::Callback { callback: self.name.clone(), source: "it ended without a result".into() };
        self.progress.lock().value.take().ok_or_else(lost)
    }
}

impl<T> fmt::Debug for Program<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.name).field("has_ended", &self.has_ended()).finish()
    }
}
