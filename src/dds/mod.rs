//! Participants, writers and readers: plain DDS, with no ROS naming.
//!
//! ```
//! use spindle::{dds::Participant, message, qos::Qos};
//!
//! message! {
//!     pub struct Reading {
//!         pub celsius: f32,
//!     }
//! }
//!
//! let participant = Participant::new(0)?;
//! let reader = participant.reader::<Reading>("oven", Qos::reliable())?;
//! let writer = participant.writer::<Reading>("oven", Qos::reliable())?;
//! writer.write(&Reading { celsius: 180.0 })?;
//! assert_eq!(reader.take_next().unwrap().data.celsius, 180.0);
//! # Ok::<(), spindle::Error>(())
//! ```

// Locks nest in this order: the reactor's intake or a lookout, the directory, a team, a writer, a stage, a reader, then
// signals and the timetable.

pub(crate) mod alarm;
pub(crate) mod batching;
mod config;
mod directory;
pub(crate) mod environment;
// The other architectures are tested in an emulator, which does not apply a limit on memory.
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod flood_tests;
mod group;
mod handover;
pub(crate) mod hooks;
mod in_place;
mod liveliness;
mod matching;
mod participant;
mod participant_core;
pub(crate) mod reactor;
mod read_condition;
mod reader;
pub(crate) mod reader_core;
mod receive;
mod routes;
mod same_host;
mod selection;
mod serialize;
mod status;
mod survey;
mod type_hash;
mod whereabouts;
mod writer;
pub(crate) mod writer_core;

pub use crate::cdr::KeyHash;
pub use crate::history_cache::{InstanceState, Limit, SampleInfo, SampleState, States, ViewState};
pub use crate::rtps::discovery::{DiscoveryRange, EndpointInfo, IpVersion, ParticipantInfo, Reach};
pub use crate::rtps::wire::VendorId;
pub use crate::rtps::{EntityId, Guid, GuidPrefix, SampleIdentity};
pub use crate::statistics::Statistics;
pub use config::Config;
pub use group::{CoherentSet, GroupAccess, Publisher, Subscriber};
pub use in_place::{LoanedBuffer, View};
pub use matching::Incompatibility;
pub use participant::Participant;
pub(crate) use participant::WeakParticipant;
pub use read_condition::ReadCondition;
pub use reader::{Losses, Reader};
pub use same_host::Route;
pub use selection::{Loan, Sample, Selection};
pub use status::{Count, Event, Level, Status, StatusCondition, StatusMask};
pub use survey::{Contact, Survey, SurveyedInterface, SurveyedPeer};
pub use writer::Writer;

#[cfg(doctest)]
#[doc = include_str!("../../docs/dds.md")]
#[doc = include_str!("../../docs/qos.md")]
struct Manual;
