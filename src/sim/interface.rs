//! The interfaces of simulated hosts, and what can happen to them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use super::Host;
use super::machine;
use crate::rtps::discovery::{self, Subnet};

/// One network interface of a host.
#[derive(Clone, Debug)]
pub(super) struct Card {
    pub name: String,
    pub subnets: Vec<Subnet>,
    pub mtu: usize,
    pub is_up: bool,
    pub is_cut: bool,
}

impl Card {
    pub(super) fn new(name: &str, subnets: Vec<Subnet>) -> Self {
        Self { name: name.into(), subnets, mtu: 1500, is_up: true, is_cut: false }
    }

    pub(super) fn carries(&self) -> bool {
        self.is_up && !self.is_cut
    }

    /// Its addresses, as the system would list them.
    pub(super) fn describe(&self, index: u32) -> impl Iterator<Item = discovery::Interface> {
        let (mtu, is_up, is_point_to_point) = (self.mtu, self.is_up, false);
        let describe = move |&subnet| discovery::Interface {
            name: self.name.clone(),
            index,
            subnet,
            mtu,
            is_up,
            is_point_to_point,
        };
        self.subnets.iter().map(describe)
    }
}

/// A network interface of a simulated host. The host's participants notice each change at once, except a cut.
///
/// Interfaces whose addresses are in one subnet are on one network, and no router joins two networks.
/// A [`Link`](super::Link) between two hosts applies on all the networks that they share.
///
/// ```
/// use spindle::{dds::Config, prelude::*, sim::Simulation};
///
/// let sim = Simulation::with_seed(7);
/// let (robot, desk) = (sim.host("robot"), sim.host("desk"));
/// robot.interface("eth0").down();
/// let (_robot, desk_side) = (robot.participant(Config::default())?, desk.participant(Config::default())?);
/// sim.run_for(Duration::from_secs(60))?;
/// assert!(desk_side.peers().is_empty());
///
/// desk.interface("wlan0").set_address("10.1.0.1/24");
/// robot.interface("wlan0").set_address("10.1.0.2/24");
/// sim.run_until(Duration::from_secs(1), || desk_side.peers().len() == 1)?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Interface {
    host: Host,
    index: usize,
}

impl Host {
    /// Its interface called `name`. It has `eth0` from the start. Any other is added, up and with no address.
    pub fn interface(&self, name: &str) -> Interface {
        let mut index = 0;
        self.world.state.lock().wires.edit_cards(self.address(), |cards| {
            index = cards.iter().position(|card| card.name == name).unwrap_or_else(|| {
                cards.push(Card::new(name, Vec::new()));
                cards.len() - 1
            });
        });
        Interface { host: self.clone(), index }
    }
}

impl Interface {
    /// Gives it an IPv4 address such as `10.1.0.2/24` in place of those that it has, as a new DHCP lease does.
    ///
    /// # Panics
    ///
    /// If `address` is not of that form.
    #[track_caller]
    pub fn set_address(&self, address: &str) -> &Self {
        let subnet = checked_subnet(address);
        self.change(|card| card.subnets = vec![subnet])
    }

    /// Like [`set_address`](Self::set_address), and it keeps the others.
    #[track_caller]
    pub fn add_address(&self, address: &str) -> &Self {
        let subnet = checked_subnet(address);
        self.change(|card| {
            card.subnets.retain(|known| known.address != subnet.address);
            card.subnets.push(subnet);
        })
    }

    /// Takes all its addresses away.
    pub fn remove_addresses(&self) -> &Self {
        self.change(|card| card.subnets.clear())
    }

    /// Its addresses.
    pub fn addresses(&self) -> Vec<IpAddr> {
        let wires = &self.host.world.state.lock().wires;
        wires.cards_of(self.host.address())[self.index].subnets.iter().map(|subnet| subnet.address).collect()
    }

    /// Takes its carrier away, as pulling its cable or leaving the access point does. It keeps its addresses.
    pub fn down(&self) -> &Self {
        self.change(|card| card.is_up = false)
    }

    /// Undoes [`down`](Self::down).
    pub fn up(&self) -> &Self {
        self.change(|card| card.is_up = true)
    }

    /// Has it carry nothing without the host's knowledge, as when a switch further on fails, or as a bridge for
    /// containers leads to no other host.
    pub fn cut(&self) -> &Self {
        self.change(|card| card.is_cut = true)
    }

    /// Undoes [`cut`](Self::cut).
    pub fn mend(&self) -> &Self {
        self.change(|card| card.is_cut = false)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Card)) -> &Self {
        self.host.world.state.lock().wires.edit_cards(self.host.address(), |cards| change(&mut cards[self.index]));
        machine::tell_of_changes(&self.host.world);
        self
    }
}

#[track_caller]
fn checked_subnet(text: &str) -> Subnet {
    let is_one_host = |ip: Ipv4Addr| !(ip.is_loopback() || ip.is_multicast() || ip.is_unspecified());
    match Subnet::parse(text) {
        Some(subnet @ Subnet { address: IpAddr::V4(ip), .. }) if text.contains('/') && is_one_host(ip) => subnet,
        _ => panic!("a simulated interface has an IPv4 address and a prefix length, such as 10.1.0.2/24, not {text:?}"),
    }
}

impl fmt::Debug for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let card = self.host.world.state.lock().wires.cards_of(self.host.address())[self.index].clone();
        f.debug_tuple("Interface").field(&self.host).field(&card).finish()
    }
}
