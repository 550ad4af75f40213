//! Waiting for some of a reader's samples.

use std::fmt;
use std::sync::Arc;

use super::reader_core::Judge;
use super::selection::Typed;
use super::{Sample, Selection, States};
use crate::waitset::{Kind, Signal, Source, Waitable};

/// Ready for as long as its reader holds a sample in its states that, if it has a query, passes that.
///
/// On an executor, each call takes one such sample.
///
/// ```
/// # use spindle::{dds::*, qos::Qos, waitset::Waitable};
/// # spindle::message! { pub struct Oven { pub celsius: f32 } }
/// # let sim = spindle::sim::Simulation::with_seed(1);
/// # let participant = sim.host("kitchen").participant(Config::default())?;
/// let reader = participant.reader::<Oven>("oven", Qos::reliable())?;
/// let too_hot = reader.query_condition(SampleState::NotRead, |oven| oven.celsius > 250.0);
/// let writer = participant.writer("oven", Qos::reliable())?;
/// writer.write(&Oven { celsius: 180.0 })?;
/// assert!(!too_hot.signal().is_raised());
/// writer.write(&Oven { celsius: 300.0 })?;
/// assert!(too_hot.signal().is_raised());
/// assert_eq!(too_hot.take().count(), 1);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct ReadCondition<T> {
    reader: Typed<T>,
    states: States,
    has_query: bool,
    signal: Arc<Signal>,
}

impl<T: 'static> ReadCondition<T> {
    pub(super) fn new(reader: &Typed<T>, states: States, query: Option<Judge>) -> Self {
        let has_query = query.is_some();
        let signal = reader.core.add_condition(states, query);
        Self { reader: Typed { core: reader.core.clone(), codec: reader.codec.clone() }, states, has_query, signal }
    }

    /// Its samples, to be narrowed further.
    pub fn select(&self) -> Selection<'_, T> {
        self.reader.select(self.states, self.has_query.then_some(&*self.signal))
    }

    /// Removes and returns its samples.
    pub fn take(&self) -> impl Iterator<Item = Sample<T>> {
        self.select().take()
    }

    /// Returns its samples, which stay, marked as read.
    pub fn read(&self) -> impl Iterator<Item = Sample<T>> {
        self.select().read()
    }
}

impl<T> Waitable for ReadCondition<T> {
    fn signal(&self) -> &Signal {
        &self.signal
    }
}

impl<T: 'static> Source for ReadCondition<T> {
    type Item = Sample<T>;

    fn take_one(&self) -> Option<Sample<T>> {
        std::iter::from_fn(|| self.select().take_first()).find_map(|cached| self.reader.decode(cached))
    }

    fn kind(&self) -> Kind {
        Kind::Subscription
    }

    fn describe(&self) -> String {
        format!("read condition of {:?}", self.reader.core.info().topic)
    }
}

impl<T> Drop for ReadCondition<T> {
    fn drop(&mut self) {
        self.reader.core.remove_condition(&self.signal);
    }
}

impl<T> fmt::Debug for ReadCondition<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadCondition")
            .field("topic", &self.reader.core.info().topic)
            .field("states", &self.states)
            .finish()
    }
}
