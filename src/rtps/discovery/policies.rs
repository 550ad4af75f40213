//! QoS policies as discovery parameters (RTPS 2.5, 9.6.2.2).

use std::time::Duration;

use super::pid;
use crate::qos::{
    AccessScope, DestinationOrder, Durability, History, Liveliness, Ownership, Presentation, Qos, Reliability,
    Representation,
};
use crate::rtps::wire::{Cursor, Emitter, Malformed, ParameterList};

/// A policy's kinds, each with its number on the wire.
struct Kinds<T: 'static>(&'static [(u32, T)]);

impl<T: Copy + PartialEq> Kinds<T> {
    fn find(&self, number: u32) -> Option<T> {
        self.0.iter().find(|(known, _)| *known == number).map(|&(_, kind)| kind)
    }

    fn read(&self, value: &mut Cursor<'_>) -> Result<T, Malformed> {
        self.find(value.u32()?).ok_or(Malformed("an unknown kind of QoS policy"))
    }

    fn number(&self, kind: T) -> u32 {
        self.0.iter().find(|(_, known)| *known == kind).expect("every kind is listed").0
    }
}

const RELIABILITY: Kinds<Reliability> = Kinds(&[(1, Reliability::BestEffort), (2, Reliability::Reliable)]);
const DURABILITY: Kinds<Durability> = Kinds(&[
    (0, Durability::Volatile),
    (1, Durability::TransientLocal),
    (2, Durability::Transient),
    (3, Durability::Persistent),
]);
const LIVELINESS: Kinds<Liveliness> =
    Kinds(&[(0, Liveliness::Automatic), (1, Liveliness::ManualByParticipant), (2, Liveliness::ManualByTopic)]);
const OWNERSHIP: Kinds<Ownership> = Kinds(&[(0, Ownership::Shared), (1, Ownership::Exclusive)]);
const ORDER: Kinds<DestinationOrder> = Kinds(&[(0, DestinationOrder::ByReception), (1, DestinationOrder::BySource)]);
const SCOPE: Kinds<AccessScope> =
    Kinds(&[(0, AccessScope::Instance), (1, AccessScope::Topic), (2, AccessScope::Group)]);
const REPRESENTATION: Kinds<Representation> = Kinds(&[(0, Representation::Xcdr1), (2, Representation::Xcdr2)]);

/// Sets the policy that parameter `id` stands for, if it is one.
pub(super) fn read(qos: &mut Qos, is_reader: bool, id: u16, value: &mut Cursor<'_>) -> Result<(), Malformed> {
    match id {
        pid::RELIABILITY => (qos.reliability, qos.max_blocking_time) = (RELIABILITY.read(value)?, value.duration()?),
        pid::DURABILITY => qos.durability = DURABILITY.read(value)?,
        pid::LIVELINESS => (qos.liveliness, qos.lease_duration) = (LIVELINESS.read(value)?, value.duration()?),
        pid::OWNERSHIP => qos.ownership = OWNERSHIP.read(value)?,
        pid::OWNERSHIP_STRENGTH => qos.ownership_strength = value.i32()?,
        pid::DESTINATION_ORDER => qos.destination_order = ORDER.read(value)?,
        pid::DEADLINE => qos.deadline = value.duration()?,
        pid::LATENCY_BUDGET => qos.latency_budget = value.duration()?,
        pid::LIFESPAN => qos.lifespan = value.duration()?,
        pid::TIME_BASED_FILTER => qos.time_filter = value.duration()?,
        pid::PRESENTATION => {
            qos.presentation =
                Presentation { scope: SCOPE.read(value)?, coherent: value.bool()?, ordered: value.bool()? };
        }
        pid::HISTORY => {
            qos.history = match (value.u32()?, value.u32()?) {
                (0, depth) => History::KeepLast(depth as usize),
                _ => History::KeepAll,
            };
        }
        pid::PARTITION => qos.partitions = value.list(Cursor::string)?,
        pid::USER_DATA => qos.user_data = value.octets()?.to_vec(),
        pid::TOPIC_DATA => qos.topic_data = value.octets()?.to_vec(),
        pid::GROUP_DATA => qos.group_data = value.octets()?.to_vec(),
        pid::DATA_REPRESENTATION => {
            let numbers = value.list(Cursor::u16)?;
            if !numbers.is_empty() {
                // A writer uses the first (XTypes 1.3, 7.6.3.1.1), so a later one must not take an unknown one's place.
                let meant = if is_reader { &numbers[..] } else { &numbers[..1] };
                qos.representations = Some(meant.iter().filter_map(|&id| REPRESENTATION.find(id.into())).collect());
            }
        }
        _ => ParameterList::skip_unknown(id)?,
    }
    Ok(())
}

/// Writes the policies that differ from the DDS default, and those whose default some vendor gets wrong.
pub(super) fn emit(qos: &Qos, out: &mut Emitter<'_>) {
    let default = Qos::dds_writer_default();
    out.parameter(pid::RELIABILITY, |out| out.u32(RELIABILITY.number(qos.reliability)).duration(qos.max_blocking_time));
    out.parameter(pid::DURABILITY, |out| out.u32(DURABILITY.number(qos.durability)));
    out.parameter(pid::HISTORY, |out| match qos.history {
        History::KeepLast(depth) => out.u32(0).i32(depth.try_into().unwrap_or(i32::MAX)),
        History::KeepAll => out.u32(1).i32(1),
    });
    if (qos.liveliness, qos.lease_duration) != (default.liveliness, default.lease_duration) {
        out.parameter(pid::LIVELINESS, |out| out.u32(LIVELINESS.number(qos.liveliness)).duration(qos.lease_duration));
    }
    if qos.ownership != default.ownership {
        out.parameter(pid::OWNERSHIP, |out| out.u32(OWNERSHIP.number(qos.ownership)));
        out.parameter(pid::OWNERSHIP_STRENGTH, |out| out.i32(qos.ownership_strength));
    }
    if qos.destination_order != default.destination_order {
        out.parameter(pid::DESTINATION_ORDER, |out| out.u32(ORDER.number(qos.destination_order)));
    }
    if qos.presentation != default.presentation {
        let Presentation { scope, coherent, ordered } = qos.presentation;
        out.parameter(pid::PRESENTATION, |out| out.u32(SCOPE.number(scope)).bytes(&[coherent.into(), ordered.into()]));
    }
    let durations = [
        (pid::DEADLINE, qos.deadline, Duration::MAX),
        (pid::LATENCY_BUDGET, qos.latency_budget, Duration::ZERO),
        (pid::LIFESPAN, qos.lifespan, Duration::MAX),
        (pid::TIME_BASED_FILTER, qos.time_filter, Duration::ZERO),
    ];
    for (id, duration, _) in durations.into_iter().filter(|(_, duration, default)| duration != default) {
        out.parameter(id, |out| out.duration(duration));
    }
    let data =
        [(pid::USER_DATA, &qos.user_data), (pid::TOPIC_DATA, &qos.topic_data), (pid::GROUP_DATA, &qos.group_data)];
    for (id, octets) in data.into_iter().filter(|(_, octets)| !octets.is_empty()) {
        out.parameter(id, |out| out.octets(octets));
    }
    if !qos.partitions.is_empty() {
        out.parameter(pid::PARTITION, |out| {
            qos.partitions.iter().fold(out.u32(qos.partitions.len() as u32), |out, name| out.string(name))
        });
    }
    if let Some(list) = qos.representations.as_ref().filter(|_| qos.representations != default.representations) {
        out.parameter(pid::DATA_REPRESENTATION, |out| {
            list.iter().fold(out.u32(list.len() as u32), |out, &known| out.u16(REPRESENTATION.number(known) as u16))
        });
    }
}
