//! The harness itself: peers run, and nothing links them to the outside.

use crate::harness::{Peer, shell};

against!(a_peer_sees_only_loopback: jazzy, kilted, cyclone);
fn a_peer_sees_only_loopback(peer: Peer) {
    assert_eq!(shell("ip -brief link show up | cut -d' ' -f1"), "lo\n");
    let mut program = peer.start("addresses.py", &[]);
    program.send("lo");
    assert_eq!(program.line(), "1");
    assert!(program.finish().is_empty());
}
