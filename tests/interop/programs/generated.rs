//! Compiled by the test in `messages.rs`, with the types generated from a peer's definitions.
//!
//! It prints each type's hash. Then, for each line of input that names a message and lists the bytes of one, it
//! sends that value through the peer's echo and checks what comes back.

#![deny(warnings)]

use std::collections::BTreeMap;
use std::fmt::Debug;

use spindle::cdr::{Action, Message, Service};
use spindle::prelude::*;

include!(concat!(env!("GENERATED"), "/types.rs"));

type RoundTrip = Box<dyn Fn(&[u8])>;

fn round_trip<T: Message + Debug + PartialEq>(node: &Node, name: &str) -> RoundTrip {
    let publisher = node.publisher::<T>(format!("compiled/out/{name}").transient_local()).unwrap();
    let subscription = node.subscription::<T>(format!("compiled/back/{name}").transient_local()).unwrap();
    Box::new(move |payload| {
        let value = T::from_payload(payload).unwrap();
        assert_eq!(value.to_payload().unwrap(), payload);
        publisher.publish(&value).unwrap();
        assert_eq!(subscription.receive(Duration::from_secs(50)).unwrap(), value);
    })
}

fn main() {
    let node = Context::from_env().unwrap().node("compiled").unwrap();
    let mut round_trips = BTreeMap::<&str, RoundTrip>::new();
    macro_rules! hash {
        ($name:literal, $type:ty, $trait:ident) => {
            println!("{} {}", $name, <$type as $trait>::type_hash().unwrap())
        };
    }
    macro_rules! echo {
        ($name:ident) => {
            round_trips.insert(stringify!($name), round_trip::<test_msgs::$name>(&node, stringify!($name)))
        };
    }
    include!(concat!(env!("GENERATED"), "/uses.rs"));

    for line in std::io::stdin().lines().map(Result::unwrap) {
        let (name, bytes) = line.split_once(' ').unwrap();
        round_trips[name](&bytes.split(' ').map(|byte| byte.parse().unwrap()).collect::<Vec<_>>());
        println!("returned");
    }
}
