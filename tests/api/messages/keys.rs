//! Standard key hashes.

use spindle::cdr::{Message, PayloadKind, Representation, codec_of};
use spindle::message;

use super::{encoded, hex};

fn key_hash<T: Message + PartialEq + std::fmt::Debug>(value: &T) -> Vec<u8> {
    encoded(value, Representation::Xcdr1);
    encoded(value, Representation::Xcdr2);
    codec_of().key_hash(value).0.into()
}

#[test]
fn a_key_that_can_exceed_sixteen_bytes_is_digested() {
    message! {
        #[cdr(appendable)]
        struct Shape { #[cdr(key, bound = 128)] color: String, x: i32 }
        struct Fits { #[cdr(key, bound = 11)] color: String }
        struct OneOver { #[cdr(key, bound = 12)] color: String }
    }
    // The MD5 of 00 00 00 05 "BLUE" 00, which every vendor's shapes demo sends for that color.
    let digest = hex("cac217c318363f8ef1160eeedef9e886");
    assert_eq!(key_hash(&Shape { color: "BLUE".into(), x: 3 }), digest);
    assert_eq!(key_hash(&OneOver { color: "BLUE".into() }), digest);
    assert_eq!(key_hash(&Fits { color: "BLUE".into() }), hex("00000005 424c5545 00000000 00000000"));
}

#[test]
fn keys_are_hashed_in_the_order_of_their_ids_without_framing() {
    message! {
        #[cdr(mutable)]
        struct Keyed { #[cdr(key, id = 9)] last: u64, other: String, #[cdr(key, id = 1)] first: u8 }
    }
    assert_eq!(key_hash(&Keyed { last: 2, other: "x".into(), first: 1 }), hex("01000000 0000000000000002 00000000"));
}

#[test]
fn a_nested_key_is_its_own_keys_or_else_all_of_it() {
    message! {
        struct Partly { ignored: u32, #[cdr(key)] id: u32 }
        struct Wholly { a: u16, b: u16 }
        struct Outer { before: String, #[cdr(key)] partly: Partly, #[cdr(key)] wholly: Wholly }
    }
    let value = Outer { before: "x".into(), partly: Partly { ignored: 9, id: 1 }, wholly: Wholly { a: 2, b: 3 } };
    assert_eq!(key_hash(&value), hex("00000001 0002 0003 00000000 00000000"));
    let mut key = Vec::new();
    codec_of().encode(&value, PayloadKind::Key, Representation::Xcdr1, &mut key).unwrap();
    assert_eq!(key, hex("00010000 01000000 0200 0300"));
    let decoded: Outer = codec_of().decode(&key, PayloadKind::Key).unwrap();
    assert_eq!(decoded, Outer { before: String::new(), partly: Partly { ignored: 0, id: 1 }, ..value });
}

#[test]
fn a_type_without_keys_has_one_instance() {
    let value = spindle::msgs::std_msgs::Int32 { data: 5 };
    assert_eq!(key_hash(&value), [0; 16]);
    assert!(!codec_of::<spindle::msgs::std_msgs::Int32>().is_keyed());
}
