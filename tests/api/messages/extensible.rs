//! Both encodings of final, appendable and mutable types, optional members, enums and unions.

use spindle::cdr::Representation::{Xcdr1, Xcdr2};
use spindle::cdr::{KeyHash, Message, PayloadKind, codec_of};
use spindle::message;

use super::{assert_fails, encoded, hex};

message! {
    struct Final { #[cdr(key)] id: i32, value: f64, text: String }
    #[cdr(appendable)]
    struct Appendable { #[cdr(key)] id: i32, value: f64, text: String }
    #[cdr(mutable)]
    struct Mutable { #[cdr(key)] id: i32, value: f64, text: String }
}

/// Checks a sample and a key as captured from Cyclone DDS 11. Gives what we write for them.
macro_rules! read_cyclone {
    ($type:ident, $representation:ident, $sample:literal, $key:literal) => {{
        let (codec, value) = (codec_of::<$type>(), $type { id: 1, value: 1.5, text: "one".into() });
        assert_eq!($type::from_payload(&hex($sample)).unwrap(), value);
        let mut key = Vec::new();
        codec.encode(&value, PayloadKind::Key, $representation, &mut key).unwrap();
        for key in [&key, &hex($key)] {
            assert_eq!(codec.decode(key, PayloadKind::Key).unwrap(), $type { id: 1, ..Default::default() });
            assert_eq!(
                codec.key_hash_of_payload(key, PayloadKind::Key).unwrap(),
                KeyHash((1_u128 << 96).to_be_bytes())
            );
        }
        ((encoded(&value, $representation), key), (hex($sample), hex($key)))
    }};
}

#[test]
fn final_and_appendable_types_equal_cyclones_byte_for_byte() {
    for (ours, theirs) in [
        read_cyclone!(
            Final,
            Xcdr1,
            "00010000 01000000 00000000 000000000000f83f 04000000 6f6e6500",
            "00010000 01000000"
        ),
        read_cyclone!(
            Appendable,
            Xcdr1,
            "00010000 01000000 00000000 000000000000f83f 04000000 6f6e6500",
            "00010000 01000000"
        ),
        read_cyclone!(Final, Xcdr2, "00070000 01000000 000000000000f83f 04000000 6f6e6500", "00070000 01000000"),
        read_cyclone!(
            Appendable,
            Xcdr2,
            "00090000 14000000 01000000 000000000000f83f 04000000 6f6e6500",
            "00090000 04000000 01000000"
        ),
    ] {
        assert_eq!(ours, theirs);
    }
}

#[test]
fn mutable_types_are_read_with_cyclones_headers_and_written_with_short_ones() {
    let ((sample, key), _) = read_cyclone!(
        Mutable,
        Xcdr1,
        "00030000 017f0800 00000000 04000000 01000000 017f0800 01000000 08000000 000000000000f83f
         017f0800 02000000 08000000 04000000 6f6e6500 027f0000",
        "00030000 017f0800 00000000 04000000 01000000 027f0000"
    );
    assert_eq!(sample, hex("00030000 00400400 01000000 01000800 000000000000f83f 02000800 04000000 6f6e6500 027f0000"));
    assert_eq!(key, hex("00030000 00400400 01000000 027f0000"));
    let ((sample, key), _) = read_cyclone!(
        Mutable,
        Xcdr2,
        "000b0000 20000000 00000020 01000000 01000030 000000000000f83f 02000050 04000000 6f6e6500",
        "000b0000 08000000 00000020 01000000"
    );
    assert_eq!(sample, hex("000b0000 20000000 000000a0 01000000 01000030 000000000000f83f 02000030 04000000 6f6e6500"));
    assert_eq!(key, hex("000b0000 08000000 000000a0 01000000"));
}

#[test]
fn every_encapsulation_is_read_in_big_endian_too() {
    let (one, text) = ("3ff8000000000000", "00000004 6f6e6500");
    let read = |payload: String| match hex(&payload) {
        payload if payload[1] & 3 == 2 && payload[1] != 6 => {
            Mutable::from_payload(&payload).map(|it| (it.id, it.value, it.text))
        }
        payload if payload[1] == 8 => Appendable::from_payload(&payload).map(|it| (it.id, it.value, it.text)),
        payload => Final::from_payload(&payload).map(|it| (it.id, it.value, it.text)),
    };
    for payload in [
        format!("00000000 00000001 00000000 {one} {text}"),
        format!("00060000 00000001 {one} {text}"),
        format!("00080000 00000014 00000001 {one} {text}"),
        format!("00020000 00000004 00000001 00010008 {one} 00020008 {text} 3f020000"),
        format!("000a0000 00000020 20000000 00000001 30000001 {one} 50000002 {text}"),
    ] {
        assert_eq!(read(payload).unwrap(), (1, 1.5, "one".into()));
    }
}

#[test]
fn a_payload_of_another_extensibility_is_refused() {
    assert_fails(
        Final::from_payload(&encoded(&Appendable::default(), Xcdr2)),
        "0x0009 is not XCDR1 or XCDR2 for a type that is final",
    );
    assert_fails(Mutable::from_payload(&encoded(&Final::default(), Xcdr1)), "a type that is mutable");
}

#[test]
fn an_appendable_type_reads_older_and_newer_versions() {
    message! {
        #[cdr(name = "ShapeType", appendable)]
        struct Old { #[cdr(key, bound = 128)] color: String }
        #[cdr(name = "ShapeType", appendable)]
        struct New { #[cdr(key, bound = 128)] color: String, #[default(30)] size: i32, extra: Vec<u8> }
    }
    let (old, new) = (Old { color: "BLUE".into() }, New { color: "BLUE".into(), size: 1, extra: vec![1, 2] });
    let mut uncounted_padding = encoded(&old, Xcdr1);
    uncounted_padding[3] = 0;
    for payload in [encoded(&old, Xcdr1), encoded(&old, Xcdr2), uncounted_padding] {
        let mut reused = new.clone();
        codec_of().decode_into(&payload, &mut reused).unwrap();
        assert_eq!(reused, New { color: "BLUE".into(), size: 30, extra: vec![] });
    }
    for representation in [Xcdr1, Xcdr2] {
        assert_eq!(Old::from_payload(&encoded(&new, representation)).unwrap(), old);
    }
}

#[test]
fn a_mutable_type_skips_unknown_members_unless_they_must_be_understood() {
    message! {
        #[cdr(mutable)]
        struct Reader { #[cdr(id = 7)] kept: u16, #[default(4)] missing: u8, #[cdr(id = 70000)] large: Vec<u8> }
        #[cdr(mutable)]
        struct Writer { #[cdr(id = 70000)] large: Vec<u8>, #[cdr(id = 1)] unknown: String, #[cdr(id = 7)] kept: u16 }
        #[cdr(mutable)]
        struct Insistent { #[cdr(id = 2, must_understand)] unknown: u8 }
    }
    for representation in [Xcdr1, Xcdr2] {
        let payload = encoded(&Writer { large: vec![9; 70001], unknown: "abcde".into(), kept: 3 }, representation);
        assert_eq!(Reader::from_payload(&payload).unwrap(), Reader { kept: 3, missing: 4, large: vec![9; 70001] });
        assert_fails(Reader::from_payload(&encoded(&Insistent::default(), representation)), "with id 2 is marked");
    }
}

#[test]
fn optional_members_have_a_flag_or_a_parameter_header() {
    message! {
        struct Sparse { first: Option<f64>, second: Option<u8> }
    }
    let value = Sparse { first: Some(1.5), second: None };
    assert_eq!(encoded(&value, Xcdr1), hex("00010000 00000800 000000000000f83f 01000000"));
    assert_eq!(encoded(&value, Xcdr2), hex("00070003 01000000 000000000000f83f 00000000"));
    assert_eq!(codec_of::<Sparse>().default_representation(), Xcdr2);
    assert_eq!(codec_of::<Final>().default_representation(), Xcdr1);
}

message! {
    #[cdr(bit_bound = 8)]
    enum Small { One = 1, Many = 200 }

    #[switch(i16)]
    enum Choice {
        #[case(0, 5)]
        Number(f64),
        #[case(-1)]
        #[cdr(bound = 4)]
        Text(String),
        Other,
    }
}

#[test]
fn xcdr2_delimits_collections_of_anything_but_primitives() {
    message! {
        struct Collections { grid: [[u8; 2]; 2], rows: Vec<[u8; 4]>, names: [[String; 1]; 1], sizes: Vec<Small> }
    }
    let value = Collections {
        grid: [[1, 2], [3, 4]],
        rows: vec![[5; 4]],
        names: [["abc".into()]],
        sizes: vec![Small::Many; 4],
    };
    let expected = "00070000 01020304 08000000 01000000 05050505 08000000 04000000 61626300 08000000 04000000 c8c8c8c8";
    assert_eq!(encoded(&value, Xcdr2), hex(expected));
}

#[test]
fn a_union_is_its_discriminator_and_one_member() {
    message! {
        struct Holder { choice: Choice }
    }
    let payload = |choice| encoded(&Holder { choice }, Xcdr2);
    assert_eq!(payload(Choice::Number(1.5)), hex("00070000 00000000 000000000000f83f"));
    assert_eq!(payload(Choice::Text("abc".into())), hex("00070000 ffff0000 04000000 61626300"));
    assert_eq!(payload(Choice::Other), hex("00070002 01000000"));
    assert_eq!(Holder::from_payload(&hex("00070000 05000000 000000000000f83f")).unwrap().choice, Choice::Number(1.5));
    assert_eq!(Holder::from_payload(&hex("00070002 63000000")).unwrap().choice, Choice::Other);
}

#[test]
fn a_value_outside_an_enum_is_refused() {
    message! {
        struct Holder { size: Small }
    }
    assert_eq!(Holder::default().size, Small::One);
    assert_fails(Holder::from_payload(&hex("00010003 02000000")), "size: 2 is not in the enum");
}

#[test]
fn wide_strings_of_plain_dds_types_follow_the_standard() {
    message! {
        struct Wide { #[cdr(wide)] text: String }
    }
    for representation in [Xcdr1, Xcdr2] {
        assert_eq!(encoded(&Wide { text: "aé😀".into() }, representation)[4..], hex("08000000 6100 e900 3dd8 00de"));
    }
}
