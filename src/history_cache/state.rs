//! The three states of a sample, sets of them, and the rest of what a reader knows about it (DDS 1.4, 2.2.2.5.1).

use std::fmt;
use std::ops::BitOr;

use crate::cdr::KeyHash;
use crate::rtps::{Guid, SampleIdentity};
use crate::time::Timestamp;

/// Whether this reader has read the sample before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleState {
    /// It has not.
    NotRead,
    /// It has.
    Read,
}

/// Whether this reader has seen the instance since it last came alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ViewState {
    /// It has not.
    New,
    /// It has.
    NotNew,
}

/// Whether the instance still exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstanceState {
    /// A live writer has written it.
    Alive,
    /// A writer has disposed of it.
    Disposed,
    /// All its writers have unregistered it, left or lost their liveliness.
    NoWriters,
}

/// How often an instance has come back to life, from each way of ending.
#[derive(Clone, Copy, Default)]
pub(super) struct Generations {
    pub disposed: u32,
    pub no_writers: u32,
}

impl Generations {
    #[inline]
    pub(super) fn total(self) -> u32 {
        self.disposed.wrapping_add(self.no_writers)
    }
}

/// A set of sample, view and instance states, joined with `|`. A kind of which it names none is unrestricted.
///
/// ```
/// use spindle::dds::{InstanceState, SampleState, States};
///
/// let unread_and_ended: States = SampleState::NotRead | InstanceState::Disposed | InstanceState::NoWriters;
/// assert_eq!(format!("{unread_and_ended:?}"), "{NotRead, Disposed, NoWriters}");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct States {
    // Each is a union of the combinations that have one of the named states, or 0.
    sample: Combinations,
    view: Combinations,
    instance: Combinations,
}

/// One bit for each of the twelve combinations of the three states.
pub(super) type Combinations = u16;
pub(super) const COMBINATIONS: usize = 12;
const ALL: Combinations = (1 << COMBINATIONS) - 1;

#[inline]
pub(super) fn combination(sample: SampleState, view: ViewState, instance: InstanceState) -> Combinations {
    1 << (sample as u8 + 2 * view as u8 + 4 * instance as u8)
}

/// The positions of the set bits.
#[inline]
pub(super) fn each(mut combinations: Combinations) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (combinations != 0).then(|| combinations.trailing_zeros() as u8);
        combinations &= combinations.wrapping_sub(1);
        lowest
    })
}

fn or_all(combinations: Combinations) -> Combinations {
    if combinations == 0 { ALL } else { combinations }
}

impl States {
    /// Every state.
    pub const ANY: Self = Self { sample: 0, view: 0, instance: 0 };

    #[inline]
    pub(super) fn combinations(self) -> Combinations {
        or_all(self.sample) & or_all(self.view) & or_all(self.instance)
    }

    /// Whether it leaves out a view state or an instance state.
    pub(super) fn restricts_instances(self) -> bool {
        or_all(self.view) & or_all(self.instance) != ALL
    }

    /// The sample state that it asks for, unless both will do.
    pub(super) fn only_sample_state(self) -> Option<SampleState> {
        [SampleState::NotRead, SampleState::Read].into_iter().find(|&state| Self::from(state).sample == self.sample)
    }
}

impl From<SampleState> for States {
    fn from(state: SampleState) -> Self {
        Self { sample: 0b0101_0101_0101 << state as u8, ..Self::ANY }
    }
}

impl From<ViewState> for States {
    fn from(state: ViewState) -> Self {
        Self { view: 0b0011_0011_0011 << (2 * state as u8), ..Self::ANY }
    }
}

impl From<InstanceState> for States {
    fn from(state: InstanceState) -> Self {
        Self { instance: 0b1111 << (4 * state as u8), ..Self::ANY }
    }
}

macro_rules! join_into_states {
    ($($name:ty),*) => {$(
        impl<S: Into<States>> BitOr<S> for $name {
            type Output = States;

            fn bitor(self, other: S) -> States {
                let (a, b): (States, States) = (self.into(), other.into());
                States { sample: a.sample | b.sample, view: a.view | b.view, instance: a.instance | b.instance }
            }
        }
    )*};
}
join_into_states!(States, SampleState, ViewState, InstanceState);

impl fmt::Debug for States {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use InstanceState::{Alive, Disposed, NoWriters};
        f.debug_set()
            .entries([SampleState::NotRead, SampleState::Read].iter().filter(|&&state| *self | state == *self))
            .entries([ViewState::New, ViewState::NotNew].iter().filter(|&&state| *self | state == *self))
            .entries([Alive, Disposed, NoWriters].iter().filter(|&&state| *self | state == *self))
            .finish()
    }
}

/// What a reader knows about a sample when it is read or taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleInfo {
    /// Whether the sample had been read before.
    pub sample_state: SampleState,
    /// Whether its instance had been seen before.
    pub view_state: ViewState,
    /// The state of its instance now, which may have changed since the sample came.
    pub instance_state: InstanceState,
    /// False in a notice that the instance has ended. Only the key of such a sample means anything.
    pub valid_data: bool,
    /// Its instance.
    pub instance: KeyHash,
    /// Its writer.
    pub writer: Guid,
    /// Its position in that writer's history, from 1. It is 0 in a notice that the writer was lost.
    pub sequence: i64,
    /// When it was written, by the writer's clock. It is the reception time if the writer did not say.
    pub source_time: Timestamp,
    /// When it arrived, by this host's clock.
    pub reception_time: Timestamp,
    /// The request that it answers, or where it wants its reply.
    pub related: Option<SampleIdentity>,
    /// How often the instance had come back from being disposed when the sample arrived.
    pub disposed_generation_count: u32,
    /// How often the instance had come back from having no writers when the sample arrived.
    pub no_writers_generation_count: u32,
    /// How many samples of the instance follow this one in what the call returned.
    pub sample_rank: u32,
    /// The generations between this sample and the last of its instance in what the call returned.
    pub generation_rank: u32,
    /// The generations between this sample and the instance as it is now.
    pub absolute_generation_rank: u32,
}
