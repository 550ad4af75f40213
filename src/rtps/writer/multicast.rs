//! Sends new changes once to all the links whose readers listen on a multicast group.
//!
//! Each link keeps its own place, heartbeats and repairs. Those at the same place move on together, and any other
//! goes by unicast until it is in step again, so a slow or silent reader holds up nobody.

use smallvec::SmallVec;

use super::burst::Burst;
use super::link::{Link, Turn};
use super::repairs::WHOLE;
use crate::rtps::packer::Packer;
use crate::rtps::{EntityId, GuidPrefix, Route, SequenceNumber};

/// Sends what the links have in common up to `released`. Each link's own turn follows.
pub(super) fn transmit(links: &mut [Link], turn: &Turn<'_>, released: SequenceNumber) {
    links.iter_mut().for_each(|link| link.waits_for_group = None);
    let Some((group, max_datagram)) = links.iter().find_map(|link| Some((link.group?, link.route.max_datagram))) else {
        return;
    };
    // Every listener hears it, and must get one size of fragment whichever way a fragment comes.
    if links.iter().any(|link| link.group == Some(group) && link.route.max_datagram != max_datagram) {
        return;
    }
    let may_join = |link: &&mut Link| link.group == Some(group) && link.next <= released && !link.pacer.is_limited();
    let mut members: SmallVec<[_; 16]> = links.iter_mut().filter(may_join).collect();
    let foremost = members.iter().map(|link| link.place()).max();
    members.retain(|link| Some(link.place()) == foremost);
    // The smallest socket sets the pace.
    members.sort_by_key(|link| link.route.burst);
    let [leader, _, ..] = &mut members[..] else { return };
    if !leader.flush(turn) {
        let resumes_at = leader.pacer.resumes_at;
        return members.iter_mut().for_each(|link| link.waits_for_group = Some(resumes_at));
    }

    let route = Route { participant: GuidPrefix::UNKNOWN, address: group, ..leader.route };
    let (mut next, mut begun) = (leader.next, leader.begun.clone());
    let (allowance, mut bytes, mut is_spent) = (leader.pacer.allowance(route.burst, turn.now), 0, false);
    let mut fragmented = SmallVec::<[_; 1]>::new();
    let unsent = Packer::send(turn.outbox, turn.writer.prefix, route, |packer| {
        let mut burst = Burst::new(packer, turn.writer.entity, &route, allowance, false);
        while next <= released && !burst.is_spent() {
            let resumed = begun.as_deref().map(|(entry, rest)| (entry, rest.clone()));
            let Some((entry, wanted)) = resumed.or_else(|| Some((turn.history.next_from(next)?, WHOLE))) else { break };
            // A gap, or a change that differs from reader to reader, is for each link to send.
            if entry.change.sequence != next || entry.tailoring.is_some() {
                break;
            }
            let rest = burst.change(EntityId::UNKNOWN, entry, wanted);
            if rest.is_empty() {
                fragmented.extend(burst.is_large(entry).then(|| entry.clone()));
                (next, begun) = (next + 1, None);
            } else {
                begun = Some(Box::new((entry.clone(), rest)));
            }
        }
        (bytes, is_spent) = (burst.packer.len(), burst.is_spent());
    });
    for link in &mut members {
        (link.next, link.begun) = (next, begun.clone());
        fragmented.iter().for_each(|entry| link.reprieve(entry, turn));
        link.note_multicast(bytes, turn);
    }
    members[0].keep_unsent(unsent, turn.now);
    let resumes_at = members[0].pacer.resumes_at;
    members.iter_mut().for_each(|link| link.waits_for_group = is_spent.then_some(resumes_at));
}
