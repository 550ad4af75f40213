//! The steady, system and ROS clocks, and `/clock`, which drives the last from the receiving thread.

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::endpoint::{Identity, Listed};
use super::events::Broadcast;
use super::names::Channel;
use super::raw::{RawReader, hook};
use super::remap::NameKind;
use super::{Events, Node, ParameterValue, context};
use crate::cdr::{Message, codec_of};
use crate::dds::hooks::HookLock;
use crate::msgs::rosgraph_msgs;
use crate::qos::Qos;
use crate::sync::Mutex;
use crate::time::{Instant, Timestamp};
use crate::waitset::runtime::{self, Runtime};
use crate::waitset::{self, Sleep, Timer, Waitable};
use crate::{Error, Result};

/// How soon a sleep until a time of day notices that the system clock has been stepped.
const STEP_CHECK: Duration = Duration::from_secs(1);
const KEPT_JUMPS: usize = 64;

/// A source of time, with timers and sleeps that follow it. Clones share it.
///
/// Outside simulated time, periods and delays are measured on the steady clock, so a step of the system clock
/// disturbs none of them.
///
/// ```
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node_builder("replay").parameter("use_sim_time", true).build()?;
/// assert_eq!(node.clock().try_now(), None);
/// node.on(node.clock().jumps(), |jump| println!("time went from {:?} to {:?}", jump.from, jump.to));
/// node.on(Clock::steady().periodic(Duration::from_secs(1)), |_| println!("a real second has passed"));
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Clock(Arc<Shared>);

/// A break in a clock's time: it went back, or it changed between the system's time and simulated time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeJump {
    /// The time before, if the clock had one.
    pub from: Option<Timestamp>,
    /// The time after, if the clock has one.
    pub to: Option<Timestamp>,
}

struct Shared {
    runtime: Arc<dyn Runtime>,
    /// Its shutdown ends blocking sleeps.
    context: Weak<context::Shared>,
    reading: HookLock<Reading>,
    timers: waitset::ManualClock,
    jumps: Broadcast<TimeJump>,
    /// Has an event at each change of the reading.
    ticks: Broadcast<()>,
    subscription: Mutex<Option<Arc<Listed<RawReader>>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reading {
    Steady,
    System,
    Simulated(Option<Timestamp>),
}

impl Clock {
    /// The clock that never steps. Its times count from an arbitrary origin.
    pub fn steady() -> Self {
        Self::new(runtime::current(), Weak::new(), Reading::Steady)
    }

    /// The time of day, whatever `use_sim_time` says.
    pub fn system() -> Self {
        Self::new(runtime::current(), Weak::new(), Reading::System)
    }

    pub(super) fn ros(node: &Identity) -> Self {
        Self::new(node.participant().runtime().clone(), Arc::downgrade(&node.context.0), Reading::System)
    }

    fn new(runtime: Arc<dyn Runtime>, context: Weak<context::Shared>, reading: Reading) -> Self {
        let (timers, jumps, ticks, subscription) = Default::default();
        Self(Arc::new(Shared { runtime, context, reading: HookLock::new(reading), timers, jumps, ticks, subscription }))
    }

    /// The time. As in ROS 2, it is zero while simulated time has not begun.
    pub fn now(&self) -> Timestamp {
        self.try_now().unwrap_or_default()
    }

    /// The time, or `None` while simulated time has not begun.
    pub fn try_now(&self) -> Option<Timestamp> {
        self.0.time(*self.0.reading.lock())
    }

    /// Whether the clock follows `/clock`.
    pub fn is_simulated(&self) -> bool {
        matches!(*self.0.reading.lock(), Reading::Simulated(_))
    }

    /// The jumps from now on.
    pub fn jumps(&self) -> Events<TimeJump> {
        self.0.jumps.listen("clock jumps".into(), KEPT_JUMPS)
    }

    /// A timer that expires every `period`. It stands still in a pause, and fires once after a leap forward.
    pub fn periodic(&self, period: Duration) -> Timer {
        self.0.timers.periodic(period)
    }

    /// A timer that expires once, after `delay`.
    pub fn once(&self, delay: Duration) -> Timer {
        self.0.timers.once(delay)
    }

    /// Completes when `duration` has passed.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.0.timers.sleep(duration)
    }

    /// Completes when the clock shows `time` or later.
    pub async fn sleep_until(&self, time: Timestamp) {
        let ticks = self.0.ticks.listen(String::new(), 1);
        loop {
            ticks.take();
            match self.try_now() {
                Some(now) if now >= time => return,
                Some(now) if !self.is_simulated() => waitset::sleep((time - now).min(STEP_CHECK)).await,
                _ => drop(ticks.signal().raised().await),
            }
        }
    }

    /// Blocks this thread until `duration` has passed. Simulated time goes on meanwhile, even in a callback.
    /// On a node's clock, shutdown ends it with an error.
    pub fn sleep_blocking(&self, duration: Duration) -> Result<()> {
        let (mut sleep, owner) = (pin!(self.sleep(duration)), self.0.context.upgrade());
        let slept = runtime::wait_for(&*self.0.runtime, &"a sleep to end", Duration::MAX, |context| match &owner {
            Some(owner) if owner.participant.shutdown_signal().poll_raised(context).is_ready() => None.into(),
            _ => sleep.as_mut().poll(context).map(Some),
        });
        slept.flatten().ok_or(Error::Shutdown)
    }

    fn simulate(&self, node: &Arc<Identity>, simulate: bool) -> Result<()> {
        let mut subscription = self.0.subscription.lock();
        if simulate && subscription.is_none() {
            let name = node.resolve(NameKind::Topic, "/clock")?;
            let reader = node.raw_reader(Channel::Topic, name, Qos::clock(), codec_of::<rosgraph_msgs::Clock>())?;
            self.0.set(|_| Reading::Simulated(None));
            let (reader, clock) = (subscription.insert(Arc::new(reader)), Arc::downgrade(&self.0));
            reader
                .core()
                .on_data(hook(reader, move |reader| clock.upgrade().iter().for_each(|clock| clock.follow(reader))));
            self.0.follow(reader);
        } else if !simulate && subscription.take().is_some() {
            self.0.set(|_| Reading::System);
        }
        Ok(())
    }
}

impl Shared {
    fn time(&self, reading: Reading) -> Option<Timestamp> {
        match reading {
            Reading::Steady => Some(Timestamp::default() + (self.runtime.now() - Instant::ZERO)),
            Reading::System => Some(self.runtime.wall_time()),
            Reading::Simulated(time) => time,
        }
    }

    /// Takes under the lock, so that two receiving threads cannot swap two samples and fake a jump.
    fn follow(&self, reader: &RawReader) {
        self.set(|before| match (before, reader.take_payload()) {
            (Reading::Simulated(_), Some((payload, info))) => rosgraph_msgs::Clock::from_payload(&payload)
                .inspect_err(|error| reader.core().report_undecodable(info.writer, error))
                .map_or(before, |message| Reading::Simulated(Some(message.clock.into()))),
            _ => before,
        });
    }

    fn set(&self, next: impl FnOnce(Reading) -> Reading) {
        let mut reading = self.reading.lock();
        let (before, after) = (*reading, next(*reading));
        *reading = after;
        match after {
            Reading::Simulated(Some(time)) => self.timers.set(time - Timestamp::default()),
            Reading::Simulated(None) => self.timers.unset(),
            Reading::Steady | Reading::System => self.timers.follow_steady(),
        }
        let continuous = matches!((before, after), (Reading::Simulated(from), Reading::Simulated(to)) if from <= to);
        if !continuous && before != after {
            self.jumps.send(&TimeJump { from: self.time(before), to: self.time(after) });
        }
        self.ticks.send(&());
    }
}

impl Node {
    pub(super) fn follow_use_sim_time(&self) -> Result<()> {
        let (clock, node) = (self.clock(), self.0.identity.clone());
        let follow = move |value: &ParameterValue| clock.simulate(&node, *value == true.into());
        let description = "Whether the node's clock follows /clock";
        self.declare("use_sim_time", false).description(description).effect(follow).build().map(drop)
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reading = *self.0.reading.lock();
        f.debug_tuple("Clock").field(&reading).finish()
    }
}
