//! Tests of the public API, in one binary.

mod executor;
mod messages;
mod ros;
mod udp;
