//! Writers that belong together.

use std::fmt;
use std::sync::Arc;

use super::{Team, inherit};
use crate::cdr::{Codec, Message, codec_of};
use crate::dds::{Guid, Participant, Writer};
use crate::qos::Qos;
use crate::{Error, Result};

/// Makes writers that share a presentation, partitions and group data, and so can write one coherent set.
///
/// ```
/// # use spindle::{dds::*, qos::*};
/// # spindle::message! { pub struct Joint { #[cdr(key)] pub id: u8, pub angle: f64 } }
/// # let sim = spindle::sim::Simulation::with_seed(1);
/// # let participant = sim.host("robot").participant(Config::default())?;
/// let together = Qos::default().coherent(AccessScope::Group);
/// let publisher = participant.publisher(together.clone())?;
/// let (left, right) = (publisher.writer("left", Qos::reliable())?, publisher.writer("right", Qos::reliable())?);
/// let reader = participant.subscriber(together)?.reader::<Joint>("left", Qos::reliable())?;
///
/// let set = publisher.begin_coherent()?;
/// left.write(&Joint { id: 1, angle: 0.5 })?;
/// right.write(&Joint { id: 1, angle: -0.5 })?;
/// assert!(reader.take_next().is_none());
/// set.end()?;
/// assert_eq!(reader.take_next().unwrap().data.angle, 0.5);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Publisher {
    participant: Participant,
    qos: Qos,
    team: Arc<Team>,
}

impl Publisher {
    pub(in crate::dds) fn new(participant: Participant, qos: Qos) -> Result<Self> {
        qos.validate()?;
        Ok(Self { team: participant.new_team(qos.presentation)?, participant, qos })
    }

    /// Its identity, which its writers announce as their group.
    pub fn guid(&self) -> Guid {
        self.team.guid
    }

    /// Makes a writer of `T` on `topic`.
    pub fn writer<T: Message>(&self, topic: &str, qos: Qos) -> Result<Writer<T>> {
        self.writer_with_codec(topic, qos, codec_of())
    }

    /// Makes a writer for a type that is known only at run time.
    pub fn writer_with_codec<T: 'static>(&self, topic: &str, qos: Qos, codec: Arc<dyn Codec<T>>) -> Result<Writer<T>> {
        self.participant.make_writer(topic, inherit(qos, &self.qos)?, codec, |_| false, Some(self.team.clone()))
    }

    /// Starts a coherent set, which takes in all that its writers write until it ends.
    pub fn begin_coherent(&self) -> Result<CoherentSet> {
        CoherentSet::begin(Some(&self.team))
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Publisher").field(&self.guid()).finish()
    }
}

/// An open coherent set. If it is dropped and not ended, readers with coherent access get none of it.
#[must_use = "a set that is not ended is abandoned"]
pub struct CoherentSet(Option<Arc<Team>>);

impl CoherentSet {
    pub(in crate::dds) fn begin(team: Option<&Arc<Team>>) -> Result<Self> {
        let not_coherent = || Error::invalid("coherent set", "the QoS has no coherent access; add `.coherent(scope)`");
        let team = team.filter(|team| team.presentation.coherent).ok_or_else(not_coherent)?;
        team.begin_set()?;
        Ok(Self(Some(team.clone())))
    }

    /// Completes the set, so that readers see it.
    pub fn end(mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |team| team.end_set(true))
    }
}

impl Drop for CoherentSet {
    fn drop(&mut self) {
        // It fails only after shutdown, which abandons the set too.
        let _ = self.0.take().map(|team| team.end_set(false));
    }
}

impl fmt::Debug for CoherentSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CoherentSet")
    }
}
