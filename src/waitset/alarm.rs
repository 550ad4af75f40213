//! Wakes tasks that sleep under another async runtime, which cannot be asked to poll again at a given time.
//!
//! The thread exists only while there are such sleepers. Our own executors and blocking waits never need it.

use std::sync::Arc;
use std::time::Duration;

use super::runtime::{self, Runtime};
use super::{Signal, WaitResult, WaitSet};
use crate::sync::Mutex;

/// How long the thread outlives its last sleeper, so that a loop of sleeps does not start one for each.
const LINGER: Duration = Duration::from_secs(1);

struct Alarms {
    runtime: Arc<dyn Runtime>,
    sleepers: WaitSet,
}

/// One entry for each runtime whose alarm thread is running.
static RUNNING: std::sync::LazyLock<Mutex<Vec<Arc<Alarms>>>> = std::sync::LazyLock::new(Mutex::default);

/// Wakes the tasks that wait for `signal` when its due time comes.
pub(super) fn wake_when_due(signal: &Signal) {
    let runtime = runtime::current();
    let mut running = RUNNING.lock();
    let known = running.iter().position(|alarms| Arc::ptr_eq(&alarms.runtime, &runtime));
    if known.is_none() {
        running.push(Arc::new(Alarms { runtime, sleepers: WaitSet::new() }));
    }
    let alarms = running[known.unwrap_or(running.len() - 1)].clone();
    alarms.sleepers.attach(signal).expect("the WaitSet has no fixed capacity");
    drop(running);
    if known.is_none() {
        let served = alarms.clone();
        if let Err(error) = alarms.runtime.spawn("spindle-alarm".into(), Box::new(move || served.serve())) {
            RUNNING.lock().retain(|other| !Arc::ptr_eq(other, &alarms));
            // A future has no way to return this, and sleeping for ever would hide it.
            panic!("cannot start the thread that wakes sleeping tasks: {error}");
        }
    }
}

impl Alarms {
    fn serve(self: Arc<Self>) {
        loop {
            match self.sleepers.wait(Duration::MAX) {
                WaitResult::Ready(ready) => {
                    for flag in ready.flags() {
                        // In this order, a task that goes back to sleep is attached anew.
                        self.sleepers.detach_flag(flag);
                        flag.wake_tasks();
                    }
                }
                WaitResult::Timeout => {}
                WaitResult::Empty => {
                    self.sleepers.wait_until_occupied(LINGER);
                    let mut running = RUNNING.lock();
                    if self.sleepers.is_empty() {
                        return running.retain(|other| !Arc::ptr_eq(other, &self));
                    }
                }
            }
        }
    }
}
