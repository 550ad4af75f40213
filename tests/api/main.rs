//! Tests of the public API, in one binary.

mod dds;
mod design;
mod executor;
mod messages;
mod ros;
#[cfg(feature = "sensor_msgs")]
mod same_host;
mod sim;
mod udp;
