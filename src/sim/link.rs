//! What happens to datagrams between two hosts.

use std::fmt;
use std::iter::Sum;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use smallvec::SmallVec;

use super::world::World;
use crate::time::Instant;

pub(super) const IP_HEADER: usize = 20;
pub(super) const UDP_HEADER: usize = 8;
/// Every link takes up to this much longer, without reordering, so that each seed has its own timing.
const WOBBLE: Duration = Duration::from_micros(20);
const SHORTEST_HOLD_UP: Duration = Duration::from_millis(1);

/// Counts of the datagrams put on a link. A multicast datagram counts once for each participant that it is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Datagrams sent.
    pub packets: u64,
    /// Their size, without IP and UDP headers.
    pub bytes: u64,
    /// Those of them that a fault dropped.
    pub dropped: u64,
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            packets: sum.packets + part.packets,
            bytes: sum.bytes + part.bytes,
            dropped: sum.dropped + part.dropped,
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Faults {
    loss: f64,
    /// The chances, for each packet, that a burst begins and that it ends.
    burst: (f64, f64),
    duplication: f64,
    reordering: f64,
    delay: Duration,
    jitter: Duration,
    bits_per_second: u64,
    queue: Duration,
    mtu: usize,
    drops_fragments: bool,
    multicast: bool,
    partitioned: bool,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            loss: 0.0,
            burst: (0.0, 1.0),
            duplication: 0.0,
            reordering: 0.0,
            delay: Duration::from_micros(30),
            jitter: Duration::ZERO,
            bits_per_second: u64::MAX,
            queue: Duration::from_millis(200),
            mtu: usize::MAX,
            drops_fragments: false,
            multicast: true,
            partitioned: false,
        }
    }
}

/// One direction between two hosts.
#[derive(Debug, Default)]
pub(super) struct Path {
    faults: Faults,
    pub traffic: Traffic,
    in_burst: bool,
    busy_until: Instant,
    last_in_order: Instant,
}

impl Path {
    /// When each copy of a datagram of `len` bytes arrives. A lost one has no copy.
    pub(super) fn carry(
        &mut self,
        len: usize,
        is_multicast: bool,
        now: Instant,
        random: &mut Rng,
    ) -> SmallVec<[Instant; 2]> {
        self.traffic.packets += 1;
        self.traffic.bytes += len as u64;
        let faults = self.faults;
        let Some(sent) = self.transmit(len, is_multicast, now, random) else {
            self.traffic.dropped += 1;
            return SmallVec::new();
        };
        self.last_in_order = self.last_in_order.max(sent + faults.delay + up_to(WOBBLE, random));
        let copies = 1 + usize::from(happens(faults.duplication, random));
        let arrival = |_| {
            let at = self.last_in_order + up_to(faults.jitter, random);
            let hold_up = faults.delay.max(SHORTEST_HOLD_UP);
            if happens(faults.reordering, random) { at + hold_up + up_to(hold_up, random) } else { at }
        };
        (0..copies).map(arrival).collect()
    }

    /// When the last bit has left, unless the datagram is lost.
    fn transmit(&mut self, len: usize, is_multicast: bool, now: Instant, random: &mut Rng) -> Option<Instant> {
        let faults = self.faults;
        let fragments = (len + UDP_HEADER).div_ceil(faults.mtu - IP_HEADER);
        let is_barred =
            faults.partitioned || (is_multicast && !faults.multicast) || (fragments > 1 && faults.drops_fragments);
        if is_barred || self.busy_until > now + faults.queue {
            return None;
        }
        let bits = 8 * (len + UDP_HEADER + fragments * IP_HEADER) as u64;
        self.busy_until =
            self.busy_until.max(now) + Duration::from_nanos(bits * 1_000_000_000 / faults.bits_per_second);
        let mut is_lost = false;
        for _ in 0..fragments {
            // Gilbert's model: two states, and one of them loses everything.
            self.in_burst ^= happens(if self.in_burst { faults.burst.1 } else { faults.burst.0 }, random);
            is_lost |= self.in_burst || happens(faults.loss, random);
        }
        (!is_lost).then_some(self.busy_until)
    }
}

fn happens(chance: f64, random: &mut Rng) -> bool {
    chance > 0.0 && random.f64() < chance
}

fn up_to(limit: Duration, random: &mut Rng) -> Duration {
    Duration::from_nanos(random.u64(..=(Instant::ZERO + limit).as_nanos()))
}

#[track_caller]
fn checked_share(what: &str, share: f64) -> f64 {
    assert!((0.0..=1.0).contains(&share), "a link's {what} is a share from 0.0 to 1.0, not {share}");
    share
}

#[track_caller]
pub(super) fn checked_mtu(bytes: usize) -> usize {
    assert!(bytes >= 68, "an IPv4 link has an MTU of at least 68 bytes, not {bytes}");
    bytes
}

/// Sets the faults of one or more paths. Each call takes effect at once, for datagrams sent from then on.
///
/// A value outside its stated range is a mistake in the test, and panics with the range.
pub struct Link {
    world: Arc<World>,
    directions: Vec<(Ipv4Addr, Ipv4Addr)>,
}

impl Link {
    pub(super) fn new(world: Arc<World>, mut directions: Vec<(Ipv4Addr, Ipv4Addr)>) -> Self {
        directions.sort_unstable();
        directions.dedup();
        Self { world, directions }
    }

    /// Drops this share of the packets, from 0.0 to 1.0, each by itself.
    #[track_caller]
    pub fn loss(&self, share: f64) -> &Self {
        let share = checked_share("loss", share);
        self.set(|faults| faults.loss = share)
    }

    /// Drops this share of the packets, from 0.0 to 1.0, in runs of `length` on average.
    #[track_caller]
    pub fn burst_loss(&self, share: f64, length: u32) -> &Self {
        let share = checked_share("burst loss", share);
        // A gap between two runs is at least one packet, so a high share needs longer runs.
        let end = f64::from(length.max(1)).recip().min((1.0 - share) / share);
        let begin = if share < 1.0 { end * share / (1.0 - share) } else { 1.0 };
        self.set(|faults| faults.burst = (begin, if share > 0.0 { end } else { 1.0 }))
    }

    /// Delivers this share of the datagrams twice.
    #[track_caller]
    pub fn duplication(&self, share: f64) -> &Self {
        let share = checked_share("duplication", share);
        self.set(|faults| faults.duplication = share)
    }

    /// Holds up this share of the datagrams for one to two more delays, and at least 1 ms, so that others overtake them.
    #[track_caller]
    pub fn reordering(&self, share: f64) -> &Self {
        let share = checked_share("reordering", share);
        self.set(|faults| faults.reordering = share)
    }

    /// How long every datagram takes. The default is 30 µs. The seed adds up to 20 µs, which reorders nothing.
    pub fn delay(&self, delay: Duration) -> &Self {
        self.set(|faults| faults.delay = delay)
    }

    /// Adds a random delay of up to `jitter`, which reorders datagrams.
    pub fn jitter(&self, jitter: Duration) -> &Self {
        self.set(|faults| faults.jitter = jitter)
    }

    /// Limits each direction to this rate, which must not be zero. What overflows the [`queue`](Self::queue) is dropped.
    #[track_caller]
    pub fn bandwidth(&self, bits_per_second: u64) -> &Self {
        assert!(bits_per_second > 0, "a link's bandwidth cannot be zero; call `partition` to cut it");
        self.set(|faults| faults.bits_per_second = bits_per_second)
    }

    /// How long a datagram may wait for a link of limited [`bandwidth`](Self::bandwidth). The default is 200 ms.
    pub fn queue(&self, longest: Duration) -> &Self {
        self.set(|faults| faults.queue = longest)
    }

    /// Narrows the path to this MTU, at least 68, without the hosts' knowledge, as a tunnel does. A larger datagram
    /// travels in IP fragments, and is lost if any of them is. See also [`Host::mtu`](super::Host::mtu).
    #[track_caller]
    pub fn mtu(&self, bytes: usize) -> &Self {
        let bytes = checked_mtu(bytes);
        self.set(|faults| faults.mtu = bytes)
    }

    /// Whether datagrams above the [`mtu`](Self::mtu) are dropped, as by many firewalls. By default they are not.
    pub fn drop_fragments(&self, drop: bool) -> &Self {
        self.set(|faults| faults.drops_fragments = drop)
    }

    /// Whether multicast gets through. By default it does.
    pub fn multicast(&self, carried: bool) -> &Self {
        self.set(|faults| faults.multicast = carried)
    }

    /// Drops everything until [`heal`](Self::heal). What is already under way still arrives.
    pub fn partition(&self) -> &Self {
        self.set(|faults| faults.partitioned = true)
    }

    /// Ends a partition. The other faults stay.
    pub fn heal(&self) -> &Self {
        self.set(|faults| faults.partitioned = false)
    }

    /// Removes every fault.
    pub fn reset(&self) -> &Self {
        self.set(|faults| *faults = Faults::default())
    }

    /// What has been sent on it so far.
    pub fn traffic(&self) -> Traffic {
        let paths = &self.world.state.lock().wires.paths;
        self.directions.iter().filter_map(|direction| paths.get(direction)).map(|path| path.traffic).sum()
    }

    fn set(&self, change: impl Fn(&mut Faults)) -> &Self {
        let paths = &mut self.world.state.lock().wires.paths;
        self.directions.iter().for_each(|&direction| change(&mut paths.entry(direction).or_default().faults));
        self
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Link").field(&self.directions).finish()
    }
}
