//! Publishers and subscribers, and the ordered and coherent access that they give (RTPS 2.5, 8.7.5 and 8.7.6).
//!
//! A [`Team`] of writers stamps their changes and sends markers, which are changes without data. A [`Stage`] holds
//! what a subscriber's readers receive until a [`Sequencer`](sequencer::Sequencer) finds it whole and in order.

mod publisher;
mod roster;
mod sequencer;
mod stage;
mod subscriber;
mod team;

pub use publisher::{CoherentSet, Publisher};
pub(super) use roster::Roster;
pub(super) use stage::{Arrival, Stage, Step};
pub use subscriber::{GroupAccess, Subscriber};
pub(super) use team::{Marker, Stamper, Team};

use crate::qos::{AccessScope, Presentation, Qos};
use crate::{Error, Result};

/// Whether changes are numbered across all the writers of a publisher.
fn spans_writers(presentation: Presentation) -> bool {
    presentation.scope == AccessScope::Group && (presentation.coherent || presentation.ordered)
}

/// Whether samples have to be stamped by the writer and held back by the reader.
pub(super) fn needs_sequencing(presentation: Presentation) -> bool {
    presentation.coherent || spans_writers(presentation)
}

/// Gives an endpoint's QoS the policies that belong to its publisher or subscriber.
fn inherit(mut qos: Qos, group: &Qos) -> Result<Qos> {
    fn take<T: Clone + Default + PartialEq>(name: &str, own: &mut T, group: &T) -> Result<()> {
        if *own != T::default() && own != group {
            return Err(Error::invalid(
                "QoS",
                format!("{name} differs from its publisher's or subscriber's; set it only there"),
            ));
        }
        own.clone_from(group);
        Ok(())
    }
    take("presentation", &mut qos.presentation, &group.presentation)?;
    take("partitions", &mut qos.partitions, &group.partitions)?;
    take("group_data", &mut qos.group_data, &group.group_data)?;
    Ok(qos)
}
