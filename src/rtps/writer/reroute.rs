//! Finding out which of a reader's addresses works, and moving to it.

use std::net::SocketAddr;

use super::Writer;
use super::link::next_heartbeat_count;
use crate::rtps::packer::Packer;
use crate::rtps::wire::Heartbeat;
use crate::rtps::{Guid, Outbox, Route};

impl Writer {
    /// Sends to `reader`, and to the others that share its datagrams, by `route` from now on.
    pub(crate) fn reroute(&mut self, reader: Guid, route: Route) {
        let Some((link, index)) = self.links.find(reader) else { return };
        let link = &mut self.links[link];
        link.route.follow(route);
        link.readers[index].wants_heartbeat |= link.readers[index].reliable;
    }

    /// Sends `reader` one heartbeat that asks for an answer, at `address`.
    pub(crate) fn call(&mut self, reader: Guid, address: SocketAddr, outbox: &dyn Outbox) {
        let Some((link, _)) = self.links.find(reader) else { return };
        let link = &self.links[link];
        let count = next_heartbeat_count(self.guid, &mut self.heartbeat_count, outbox);
        let heartbeat = Heartbeat {
            reader: reader.entity,
            writer: self.guid.entity,
            first: self.history.first().min(link.next),
            last: link.next - 1,
            count,
            is_final: false,
            liveliness: false,
        };
        Packer::send(outbox, self.guid.prefix, Route { address, ..link.route }, |packer| {
            heartbeat.emit(&mut packer.room_for(Heartbeat::LEN))
        });
    }
}
