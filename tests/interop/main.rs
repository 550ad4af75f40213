//! Tests against real ROS 2 and Cyclone DDS peers. Run them with `tests/interop/run [FILTER]`.
//!
//! A test is a function of a [`harness::Peer`] that `against!` runs once per peer, or a `#[test]` whose body is
//! inside [`harness::isolated`]. The peers' programs are in `peers/`.

#[macro_use]
mod harness;

mod actions;
mod arguments;
mod command;
mod dds;
mod examples;
mod graph;
mod hosts;
mod links;
mod messages;
mod nodes;
mod roaming;
mod services;
mod topics;
