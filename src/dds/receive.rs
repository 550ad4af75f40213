//! Takes each submessage of a datagram to discovery, a writer or the readers that it is for.

use std::net::SocketAddr;
use std::sync::Arc;

use super::environment::{Bookmark, Inbox, Progress};
use super::participant_core::ParticipantCore;
use super::routes::Followers;
use super::writer_core::WriterCore;
use crate::payload::Payload;
use crate::qos::History;
use crate::rtps::discovery::Network;
use crate::rtps::wire::{Interpreter, Malformed, Submessage};
use crate::rtps::{EntityId, Guid, GuidPrefix};
use crate::time::{Instant, Now};
use crate::transport::Received;

impl Inbox for ParticipantCore {
    fn receive(
        &self,
        bytes: &[u8],
        received: Received,
        attachment: Option<&Payload>,
        from: Bookmark,
        now: Instant,
        may_pause: &dyn Fn() -> bool,
    ) -> Progress {
        if !self.shared.network.admits(received.from.ip()) {
            self.shared.counters.out_of_range.report(format_args!(
                "dropped a datagram from {}, outside the discovery range or the chosen interfaces",
                received.from
            ));
            return Progress::Done { had_samples: false, perishable: false, draining: false };
        }
        let mut reception = Reception {
            participant: self,
            sender: received.from,
            attachment,
            now: Now { steady: now, wall: self.shared.runtime.rough_times().wall },
            may_pause,
            followed: None,
            asked_writer: None,
            asked_discovery: false,
            crowded: false,
            had_samples: false,
            perishable: false,
            draining: false,
        };
        let Bookmark { mut datagram_start, mut message } = from;
        let progress = loop {
            let datagram = &bytes[datagram_start..received.len.min(datagram_start + received.segment)];
            match reception.datagram(datagram, message.take()) {
                Ok(None) => {}
                Ok(message) => break Progress::Paused(Bookmark { datagram_start, message }),
                Err(fault) => reception.report(fault),
            }
            datagram_start += received.segment;
            if datagram_start >= received.len {
                break Progress::Done {
                    had_samples: reception.had_samples,
                    perishable: reception.perishable,
                    draining: reception.draining,
                };
            }
        };
        reception.answer();
        progress
    }

    fn relocate(&self, network: Arc<Network>) {
        // A participant that has said goodbye has no place.
        let _ = self.edit(|directory, now| {
            self.shared.counters.address_changes.add(self.shared.network.replace(network.clone()));
            directory.discovery.relocate(&self.info.at(&network), network, now);
        });
    }
}

/// The state of one call of [`Inbox::receive`].
struct Reception<'a> {
    participant: &'a ParticipantCore,
    sender: SocketAddr,
    attachment: Option<&'a Payload>,
    now: Now,
    may_pause: &'a dyn Fn() -> bool,
    /// The writer of the last submessage and its readers. A batch is from one writer.
    followed: Option<(Guid, Option<Followers>)>,
    /// Requests are answered together once all are known.
    asked_writer: Option<(Arc<WriterCore>, GuidPrefix)>,
    asked_discovery: bool,
    /// Whether a keep-last reader is full of unread samples.
    crowded: bool,
    had_samples: bool,
    perishable: bool,
    draining: bool,
}

impl Reception<'_> {
    /// Works through a datagram, and returns where it paused if it did.
    fn datagram(&mut self, datagram: &[u8], resumed: Option<Interpreter>) -> Result<Option<Interpreter>, Malformed> {
        let mut message = resumed.map_or_else(|| Interpreter::new(datagram), Ok)?;
        let own_prefix = self.participant.info.guid.prefix;
        if message.source == own_prefix {
            return Ok(None);
        }
        let routes = self.participant.routes.lock();
        if let Some(last_heard) = routes.last_heard.get(&message.source) {
            last_heard.set(self.now.steady);
        }
        if !self.sender.ip().is_loopback() && resumed.is_none() {
            routes.flows.get(&message.source).inspect(|flow| flow.note_received(datagram.len()));
        }
        drop(routes);
        loop {
            if self.crowded && matches!({ message }.next(datagram), Ok(Some(Submessage::Data(_)))) && (self.may_pause)()
            {
                return Ok(Some(message));
            }
            match &mut message.next(datagram) {
                Ok(Some(submessage)) if message.is_for(own_prefix) => {
                    if let Submessage::Data(data) = submessage {
                        data.attach(self.attachment);
                    }
                    self.submessage(&mut message, submessage, datagram);
                }
                Ok(Some(_)) => {}
                Ok(None) => return Ok(None),
                Err(fault) => return Err(*fault),
            }
        }
    }

    #[inline]
    fn submessage(&mut self, message: &mut Interpreter, submessage: &Submessage<'_>, datagram: &[u8]) {
        let (_, writer) = submessage.endpoints();
        if writer.is_builtin() {
            if matches!(writer, EntityId::PROBE_WRITER | EntityId::LIVELINESS_WRITER) {
                self.for_flow(message, submessage);
            }
            if writer != EntityId::PROBE_WRITER {
                self.for_discovery(message, submessage);
            }
        } else if submessage.is_for_writer() {
            self.for_writer(writer, message, submessage);
        } else {
            self.for_readers(message, submessage, datagram);
        }
    }

    fn for_flow(&self, message: &Interpreter, submessage: &Submessage<'_>) {
        let path = self.participant.inspect(|directory| {
            let peer = directory.discovery.peers().get(&message.source)?;
            Some((peer.flow.clone()?, peer.data_route(&[])))
        });
        if let Ok(Some((flow, route))) = path {
            let own_prefix = self.participant.info.guid.prefix;
            flow.receive(submessage, (own_prefix, route), self.now.steady, &*self.participant.shared);
        }
    }

    fn for_discovery(&mut self, message: &Interpreter, submessage: &Submessage<'_>) {
        let (from, now, outbox) = (self.sender.ip(), self.now.steady, &*self.participant.shared);
        let outcome = self.participant.inspect(|directory| {
            let outcome = directory.discovery.receive(message, submessage, from, now, outbox);
            // What follows in this datagram may be for the endpoints just announced.
            directory.apply_events(now);
            outcome
        });
        (self.followed, self.asked_discovery) = (None, true);
        if let Ok(Err(fault)) = outcome {
            self.report(fault);
        }
    }

    fn for_writer(&mut self, entity: EntityId, message: &Interpreter, submessage: &Submessage<'_>) {
        if self
            .asked_writer
            .as_ref()
            .is_none_or(|(writer, asker)| (writer.guid().entity, *asker) != (entity, message.source))
        {
            self.answer();
            self.asked_writer =
                self.participant.routes.lock().writers.get(&entity).map(|it| (it.clone(), message.source));
        }
        match &self.asked_writer {
            Some((writer, _)) => writer.receive(message.source, submessage, self.now.steady),
            None => self.participant.shared.counters.unmatched.add(1),
        }
    }

    #[inline]
    fn for_readers(&mut self, message: &mut Interpreter, submessage: &Submessage<'_>, datagram: &[u8]) {
        let (addressee, writer) = submessage.endpoints();
        let (writer, time) = (message.source.with(writer), message.timestamp);
        if self.followed.as_ref().is_none_or(|(followed, _)| *followed != writer) {
            self.followed = Some((writer, self.participant.routes.lock().followers.get(&writer).cloned()));
        }
        let Some((_, Some(readers))) = &self.followed else { return self.participant.shared.counters.unmatched.add(1) };
        if matches!(submessage, Submessage::Data(_) | Submessage::DataFrag(_)) {
            self.participant.shared.lifeline.note_write_by(writer.prefix, self.now.steady);
        }
        for reader in
            readers.iter().filter(|reader| addressee == EntityId::UNKNOWN || addressee == reader.guid().entity)
        {
            // A lone reader takes a whole batch under one lock. Several must all stop where one of them pauses.
            let run = match submessage {
                Submessage::Data(first) if readers.len() == 1 => Some(message.run_after(first, datagram)),
                _ => None,
            };
            match reader.receive(writer, (submessage, time), run, self.now) {
                Ok(stored) => {
                    self.had_samples |= stored.any;
                    self.perishable |= stored.any && reader.info().qos.history != History::KeepAll;
                    self.crowded |= stored.crowded;
                    self.draining |= stored.draining;
                }
                Err(fault) => self.report(fault),
            }
        }
    }

    fn answer(&mut self) {
        if let Some((writer, asker)) = self.asked_writer.take() {
            writer.answer(asker, self.now.steady);
        }
        if std::mem::take(&mut self.asked_discovery) {
            // A participant that has said goodbye answers nothing.
            let _ = self.participant.edit(|_, _| ());
        }
    }

    fn report(&self, fault: Malformed) {
        self.participant
            .shared
            .counters
            .malformed
            .report(format_args!("dropped bad data from {}: {fault}", self.sender));
    }
}
