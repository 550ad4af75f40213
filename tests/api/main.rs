//! Tests of the public API, in one binary.

mod dds;
mod executor;
mod messages;
mod ros;
mod udp;
