//! Waiting for statuses, and listening to them.

use std::fmt;
use std::sync::Arc;

use super::{Event, StatusMask};
use crate::dds::directory::Local;
use crate::waitset::{Signal, Source, Waitable};

/// Ready while one of its enabled statuses has changed since it last reported that status.
///
/// Each condition keeps its own account, from the endpoint's start. To have a listener, give it to an executor:
///
/// ```
/// # use spindle::{dds::*, executor::Executor, qos::*};
/// # spindle::message! { pub struct Scan { pub range: f32 } }
/// # let sim = spindle::sim::Simulation::with_seed(1);
/// # let participant = sim.host("robot").participant(Config::default())?;
/// let _writer = participant.writer::<Scan>("scan", Qos::best_effort())?;
/// let reader = participant.reader::<Scan>("scan", Qos::reliable())?;
/// let executor = Executor::new();
/// executor.on(reader.status_condition(Status::IncompatibleQos), |event| {
///     if let Event::IncompatibleQos { mismatches, .. } = event {
///         assert_eq!(mismatches[0].policy, Policy::Reliability);
///     }
/// });
/// assert_eq!(executor.spin_ready()?, 1);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct StatusCondition {
    endpoint: Local,
    signal: Arc<Signal>,
}

impl StatusCondition {
    pub(in crate::dds) fn new(endpoint: Local, enabled: StatusMask) -> Self {
        let signal = Arc::<Signal>::default();
        endpoint.with_board(|board| board.watch(signal.clone(), enabled));
        Self { endpoint, signal }
    }

    /// Sets the statuses that make it ready. One that changed while it was disabled does so at once.
    pub fn set_enabled(&self, statuses: impl Into<StatusMask>) {
        let enabled = statuses.into();
        self.endpoint.with_board(|board| board.enable(&self.signal, enabled));
    }

    /// The enabled statuses that have changed.
    pub fn changes(&self) -> StatusMask {
        self.endpoint.with_board(|board| board.pending(&self.signal))
    }

    /// Reports one of the [`changes`](Self::changes), which then counts as seen.
    pub fn take_event(&self) -> Option<Event> {
        self.endpoint.with_board(|board| board.take(&self.signal))
    }
}

impl Waitable for StatusCondition {
    fn signal(&self) -> &Signal {
        &self.signal
    }
}

impl Source for StatusCondition {
    type Item = Event;

    fn take_one(&self) -> Option<Event> {
        self.take_event()
    }

    fn describe(&self) -> String {
        format!("status listener of {:?}", self.endpoint.info().topic)
    }
}

impl Drop for StatusCondition {
    fn drop(&mut self) {
        self.endpoint.with_board(|board| board.unwatch(&self.signal));
    }
}

impl fmt::Debug for StatusCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusCondition")
            .field("topic", &self.endpoint.info().topic)
            .field("changes", &self.changes())
            .finish()
    }
}
