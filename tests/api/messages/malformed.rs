//! Payloads that lie about their contents.

use spindle::cdr::Message;
use spindle::interface::DynamicType;
use spindle::message;
use spindle::msgs::std_msgs;

use super::{assert_fails, hex};

#[track_caller]
fn refused<T: Message>(payload: &[u8], reason: &str) {
    assert_fails(T::from_payload(payload), reason);
    assert_fails(DynamicType::of::<T>().parse_payload(payload), reason);
}

#[test]
fn a_count_is_checked_against_the_bytes_left_before_anything_is_allocated() {
    message! {
        struct Numbers { items: Vec<f64> }
        struct Texts { items: Vec<String> }
        struct Nothings { items: Vec<std_msgs::Empty> }
        #[cdr(ros = "demo/msg/Wide")]
        struct Wide { #[cdr(wide)] text: String }
    }
    // The second count wraps to zero if it is multiplied by eight in 32 bits.
    for (count, claim) in [("feffffff", "claims 4294967294 elements"), ("00000020", "claims 536870912 elements")] {
        let payload = hex(&format!("00010000 {count} 00000000 00000000"));
        refused::<Numbers>(&payload, claim);
        refused::<Texts>(&payload, claim);
        refused::<Nothings>(&payload, claim);
        refused::<Wide>(&payload, claim);
        refused::<std_msgs::String>(&payload, "only 8 are left");
    }
}

#[test]
fn a_small_payload_cannot_decode_to_a_huge_value() {
    message! {
        #[cdr(appendable)]
        struct Roomy { first: u8, omitted: [u64; 4096] }
        struct Many { items: Vec<Roomy> }
    }
    let elements = "01000000 01000000".repeat(10_000);
    let payload = hex(&format!("00070000 84380100 10270000 {elements}"));
    assert_fails(Many::from_payload(&payload), "would take over 64 times the payload's size");
}

#[test]
fn lengths_in_headers_stay_inside_the_payload() {
    message! {
        #[cdr(mutable)]
        struct Mutable { value: u32 }
    }
    for payload in [
        "000b0000 ffffffff 00000020 01000000",
        "000b0000 08000000 00000040 ffffffff",
        "000b0000 08000000 00000070 ffffffff",
        "00030000 017f0800 00000000 ffffffff",
        "00030000 00000400 01000000",
    ] {
        refused::<Mutable>(&hex(payload), "are left");
    }
}

#[test]
fn bytes_that_are_no_value_are_refused() {
    refused::<std_msgs::Bool>(&hex("00010003 02000000"), "data: 2 is not a boolean");
    refused::<std_msgs::String>(&hex("00010000 04000000 61626364"), "does not end with a NUL");
    refused::<std_msgs::String>(&hex("00010000 04000000 61ff6300"), "not UTF-8");
    refused::<std_msgs::String>(&hex("0001"), "shorter than its encapsulation header");
    refused::<std_msgs::String>(&hex("00040000 00000000"), "encapsulation 0x0004");
}
