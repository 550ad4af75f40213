//! What happens to datagrams between two hosts.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use super::world::World;

#[derive(Clone, Copy, Debug)]
pub(super) struct Faults {
    loss: f64,
    duplication: f64,
    delay: Duration,
    jitter: Duration,
}

impl Default for Faults {
    fn default() -> Self {
        Self { loss: 0.0, duplication: 0.0, delay: Duration::from_micros(50), jitter: Duration::ZERO }
    }
}

impl Faults {
    /// How long each copy of a datagram takes. A lost one has no copy.
    pub(super) fn roll(self, random: &mut fastrand::Rng) -> impl Iterator<Item = Duration> {
        let copies = if random.f64() < self.loss { 0 } else { 1 + usize::from(random.f64() < self.duplication) };
        (0..copies).map(move |_| self.delay + self.jitter.mul_f64(random.f64()))
    }
}

/// Sets the faults of a path. Each call takes effect at once, for datagrams sent from then on.
pub struct Link {
    world: Arc<World>,
    directions: Vec<(Ipv4Addr, Ipv4Addr)>,
}

impl Link {
    pub(super) fn new(world: Arc<World>, directions: Vec<(Ipv4Addr, Ipv4Addr)>) -> Self {
        Self { world, directions }
    }

    /// Drops this share of the datagrams, from 0.0 to 1.0.
    pub fn loss(&self, share: f64) -> &Self {
        self.set(|faults| faults.loss = share)
    }

    /// Delivers this share of the datagrams twice.
    pub fn duplication(&self, share: f64) -> &Self {
        self.set(|faults| faults.duplication = share)
    }

    /// How long every datagram takes. The default is 50 µs.
    pub fn delay(&self, delay: Duration) -> &Self {
        self.set(|faults| faults.delay = delay)
    }

    /// Adds a random delay of up to `jitter`, which reorders datagrams.
    pub fn jitter(&self, jitter: Duration) -> &Self {
        self.set(|faults| faults.jitter = jitter)
    }

    fn set(&self, change: impl Fn(&mut Faults)) -> &Self {
        let mut state = self.world.state.lock();
        self.directions.iter().for_each(|&direction| change(state.faults.entry(direction).or_default()));
        self
    }
}
