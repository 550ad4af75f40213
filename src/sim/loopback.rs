//! A network of real sockets that several processes share and nobody else hears.

use std::net::{SocketAddr, SocketAddrV4, UdpSocket};

use crate::dds::Config;
use crate::dds::environment::random_prefix;
use crate::ros::Context;
use crate::transport::group;
use crate::{Error, Result};

/// A part of this machine's loopback that only its members use, for tests that start processes. It needs no privileges.
///
/// The system reserves it for as long as this lives, so no two groups overlap. Its members use none of the standard
/// ports and no multicast, so they neither hear nor disturb a robot on the same machine.
///
/// ```no_run
/// use spindle::msgs::std_msgs::String;
/// use spindle::{prelude::*, sim::LoopbackGroup};
/// use std::process::Command;
///
/// let group = LoopbackGroup::new()?;
/// let mut talker = Command::new("target/debug/examples/talker").envs(group.variables()).spawn()?;
/// let chatter = group.context()?.node("test")?.subscription::<String>("chatter")?;
/// assert!(chatter.receive(Duration::from_secs(60))?.data.starts_with("Hello"));
/// talker.kill()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct LoopbackGroup {
    address: SocketAddrV4,
    _reservation: UdpSocket,
}

impl LoopbackGroup {
    /// Reserves a new group.
    pub fn new() -> Result<Self> {
        let [.., lot] = random_prefix()?.0;
        let ip = group::anchor(lot);
        let reserved = UdpSocket::bind((ip, 0)).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (bound, _reservation): (SocketAddr, _) =
            reserved.map_err(|error| Error::system(format!("reserve a loopback group on {ip}"), error))?;
        Ok(Self { address: SocketAddrV4::new(ip, bound.port()), _reservation })
    }

    /// The default settings, in this group.
    pub fn config(&self) -> Config {
        Config { loopback_group: Some(self.address), ..Config::default() }
    }

    /// A new context in this group.
    pub fn context(&self) -> Result<Context> {
        Context::builder().config(self.config()).build()
    }

    /// The environment that puts a Spindle program in this group and in domain 0, for `Command::envs`.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let cleared = ["ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE"].map(|name| (name, String::new()));
        cleared.into_iter().chain([(group::VARIABLE, self.address.to_string())])
    }
}
