//! Reads a flood of single datagrams many at a call and couples them into trains, where the network card does not.

use std::io;

use socket2::Socket;

use super::{RECEIVE_BUFFER_LEN, Received, system};

const SLOTS: usize = 32;
/// Any datagram fits a slot. The odd length spreads the slots' first bytes, which are all that most use, over the cache.
const SLOT_LEN: usize = RECEIVE_BUFFER_LEN + 1600;
/// More than a jumbo frame is worth a call of its own, straight into the caller's buffer.
const LARGEST_SINGLE: usize = 9000;
const SINGLES_IN_A_FLOOD: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Coupler {
    /// Allocated by the first flood.
    slots: Vec<u8>,
    /// What each slot holds, of which those before `next` have been handed on.
    arrived: Vec<Received>,
    next: usize,
    /// Since the socket was last empty.
    singles_in_a_row: u32,
}

impl Coupler {
    /// Fills `buffer`, which holds any datagram, with the next from `socket` and those that can follow it in a train.
    pub(super) fn receive(&mut self, socket: &Socket, buffer: &mut [u8]) -> io::Result<Received> {
        if !self.has_backlog() {
            self.arrived.clear();
            self.next = 0;
            let singles = std::mem::take(&mut self.singles_in_a_row);
            let is_flood = singles >= SINGLES_IN_A_FLOOD;
            if is_flood {
                if self.slots.is_empty() {
                    self.slots = vec![0; SLOTS * SLOT_LEN];
                }
                let slots = self.slots.chunks_mut(SLOT_LEN).map(|slot| &mut slot[..buffer.len()]);
                system::receive_trains::<SLOTS>(socket, slots, &mut self.arrived)?;
            } else {
                system::receive_trains::<1>(socket, [&mut *buffer].into_iter(), &mut self.arrived)?;
            }
            if self.arrived.iter().all(|received| received.len <= LARGEST_SINGLE) {
                self.singles_in_a_row = SINGLES_IN_A_FLOOD.min(singles + 1);
            }
            if !is_flood {
                self.next = 1;
                return Ok(self.arrived[0]);
            }
        }
        Ok(self.couple(buffer))
    }

    /// Whether it holds datagrams, of which no poll will tell.
    pub(super) fn has_backlog(&self) -> bool {
        self.next < self.arrived.len()
    }

    fn couple(&mut self, buffer: &mut [u8]) -> Received {
        let mut train = Received { len: 0, ..self.arrived[self.next] };
        loop {
            let len = self.arrived[self.next].len;
            buffer[train.len..][..len].copy_from_slice(&self.slots[self.next * SLOT_LEN..][..len]);
            (train.len, self.next) = (train.len + len, self.next + 1);
            let can_follow = |next: &Received| {
                let is_single = next.len == next.segment;
                is_single && next.from == train.from && next.len <= train.segment.min(buffer.len() - train.len)
            };
            // Only the last datagram of a train may be short.
            if len != train.segment || !self.arrived.get(self.next).is_some_and(can_follow) {
                return train;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;
    use std::net::{Ipv4Addr, UdpSocket};

    use super::*;

    #[test]
    fn a_flood_comes_out_as_the_datagrams_that_were_sent() {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (receiver, senders) = (bind(), [bind(), bind()]);
        let (to, receiver) = (receiver.local_addr().unwrap(), Socket::from(receiver));
        receiver.set_nonblocking(true).unwrap();
        let (mut coupler, mut random) = (Coupler::default(), fastrand::Rng::with_seed(1));
        let mut buffer = vec![0; RECEIVE_BUFFER_LEN];
        for _ in 0..200 {
            let (mut sent, mut heard, usual) = (Vec::new(), Vec::new(), [1, 700, 1400, 8000][random.usize(..4)]);
            // An untuned socket holds this much.
            while sent.len() < 40 && sent.iter().map(|(_, bytes): &(_, Vec<u8>)| bytes.len()).sum::<usize>() < 75_000 {
                let len = *[0, 1, usual / 2, usual + 1, 12_000].get(random.usize(..40)).unwrap_or(&usual);
                let (sender, mut bytes) = (&senders[usize::from(random.u8(..20) == 0)], vec![0; len]);
                random.fill(&mut bytes);
                sender.send_to(&bytes, to).unwrap();
                sent.push((sender.local_addr().unwrap(), bytes));
            }
            let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
            while heard.len() < sent.len() && std::time::Instant::now() < deadline {
                match coupler.receive(&receiver, &mut buffer) {
                    Ok(Received { from, len: 0, .. }) => heard.push((from, Vec::new())),
                    Ok(it) => heard.extend(buffer[..it.len].chunks(it.segment).map(|bytes| (it.from, bytes.to_vec()))),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
                }
            }
            assert!(heard == sent && !coupler.has_backlog());
        }
        assert!(!coupler.slots.is_empty());
    }
}
