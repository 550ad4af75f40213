//! XCDR1 as ROS 2 writes it. The payloads of `test_msgs` types were captured from Jazzy and Kilted, which agree.

use spindle::cdr::Representation::Xcdr1;
use spindle::cdr::{Message, codec_of};
use spindle::message;

use super::{assert_fails, encoded, hex};

message! {
    #[cdr(ros = "test_msgs/msg/Empty")]
    struct Empty {}

    #[cdr(ros = "test_msgs/msg/BasicTypes")]
    struct BasicTypes {
        bool_value: bool,
        #[cdr(octet)]
        byte_value: u8,
        char_value: u8,
        float32_value: f32,
        float64_value: f64,
        int8_value: i8,
        uint8_value: u8,
        int16_value: i16,
        uint16_value: u16,
        int32_value: i32,
        uint32_value: u32,
        int64_value: i64,
        uint64_value: u64,
    }

    #[cdr(ros = "test_msgs/msg/WStrings")]
    struct WStrings {
        #[cdr(wide)]
        values: [String; 4],
        #[cdr(wide)]
        array: [String; 3],
        #[cdr(wide, bound = 3)]
        bounded: Vec<String>,
        #[cdr(wide)]
        unbounded: Vec<String>,
    }
}

#[test]
fn primitives_are_aligned_from_after_the_header_as_ros_does() {
    let value = BasicTypes {
        bool_value: true,
        byte_value: 2,
        char_value: 3,
        float32_value: 1.5,
        float64_value: -2.25,
        int8_value: -4,
        uint8_value: 5,
        int16_value: -6,
        uint16_value: 7,
        int32_value: -8,
        uint32_value: 9,
        int64_value: -10,
        uint64_value: 11,
    };
    let captured = "00010000 01020300 0000c03f 00000000000002c0 fc05faff 07000000 f8ffffff 09000000
        f6ffffffffffffff 0b00000000000000";
    assert_eq!(encoded(&value, Xcdr1), hex(captured));
}

#[test]
fn wide_strings_take_four_bytes_a_unit_as_in_ros() {
    let value = WStrings {
        values: ["aé😀", "", "", ""].map(String::from),
        array: ["x", "", ""].map(String::from),
        bounded: vec!["y".into()],
        unbounded: vec![],
    };
    let captured = "00010000 04000000 61000000 e9000000 3dd80000 00de0000 00000000 00000000 00000000
        01000000 78000000 00000000 00000000 01000000 01000000 79000000 00000000";
    assert_eq!(encoded(&value, Xcdr1), hex(captured));
}

#[test]
fn an_empty_sequence_is_not_padded_for_its_elements() {
    message! {
        struct Sequences { flags: Vec<bool>, empty: [Vec<f64>; 11], longs: Vec<i64>, none: Vec<u64>, texts: Vec<String> }
    }
    let value = Sequences { flags: vec![true], longs: vec![7], texts: vec!["s".into()], ..Default::default() };
    // The start of a captured UnboundedSequences.
    let captured = format!(
        "01000000 01000000 {} 01000000 0700000000000000 00000000 01000000 02000000 73000000",
        "00000000".repeat(11)
    );
    assert_eq!(encoded(&value, Xcdr1)[4..], hex(&captured));
}

#[test]
fn a_message_without_fields_takes_one_byte() {
    message! {
        struct Around { first: Empty, several: Vec<Empty>, last: u8 }
    }
    let captured = hex("00010000 00000000");
    assert_eq!(Empty::from_payload(&captured).unwrap(), Empty {});
    assert_eq!(encoded(&Empty {}, Xcdr1), hex("00010003 00000000"));
    let value = Around { first: Empty {}, several: vec![Empty {}; 2], last: 9 };
    assert_eq!(encoded(&value, Xcdr1), hex("00010001 00000000 02000000 00 00 09 00"));
    assert_eq!(spindle::msgs::std_srvs::TriggerRequest {}.to_payload().unwrap(), hex("00010003 00000000"));
}

#[test]
fn trailing_padding_is_accepted_whether_or_not_the_header_counts_it() {
    use spindle::msgs::std_msgs::String;
    for payload in ["00010000 02000000 6100", "00010000 02000000 6100cdcd", "00010002 02000000 61000000"] {
        assert_eq!(String::from_payload(&hex(payload)).unwrap().data, "a");
    }
}

#[test]
fn bounds_are_checked_in_both_directions_and_name_the_member() {
    message! {
        struct Loose { names: Vec<String> }
        struct Tight { #[cdr(bound = 2, element_bound = 3)] names: Vec<String> }
    }
    for (names, reason) in [
        (vec!["a", "b", "c"], "Tight: names: its length, 3, exceeds the bound of 2"),
        (vec!["abc", "abcd"], "Tight: names[1]: its length, 4, exceeds the bound of 3"),
    ] {
        let names: Vec<_> = names.into_iter().map(String::from).collect();
        assert_fails(Tight { names: names.clone() }.to_payload(), reason);
        assert_fails(Tight::from_payload(&Loose { names }.to_payload().unwrap()), reason);
    }
}

#[test]
fn a_ros_string_bound_counts_characters_as_rclpy_does() {
    message! {
        #[cdr(ros = "demo/msg/Short")]
        struct Short { #[cdr(bound = 2)] text: String }
    }
    encoded(&Short { text: "éé".into() }, Xcdr1);
    assert_fails(Short { text: "ééé".into() }.to_payload(), "its length, 3, exceeds the bound of 2");
}

#[test]
fn decoding_over_a_value_keeps_its_buffers_and_none_of_its_contents() {
    message! {
        struct Frame { names: Vec<String>, pixels: Vec<u8> }
    }
    let mut frame = Frame { names: vec!["first".into(), "second".into()], pixels: vec![1; 100] };
    let (next, buffer) = (Frame { names: vec!["x".into()], pixels: vec![2; 50] }, frame.pixels.as_ptr());
    codec_of().decode_into(&next.to_payload().unwrap(), &mut frame).unwrap();
    assert_eq!((frame.pixels.as_ptr(), frame), (buffer, next));
}

#[test]
fn names_follow_ros_or_are_left_alone() {
    message! {
        #[cdr(name = "demo::Plain")]
        struct Plain { r#type: u8 }
    }
    assert_eq!(codec_of::<Empty>().dds_name(), "test_msgs::msg::dds_::Empty_");
    assert_eq!((codec_of::<Plain>().dds_name(), Plain::type_hash()), ("demo::Plain", None));
    assert_eq!(Plain::struct_type().members[0].name, "type");
}
