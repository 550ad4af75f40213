//! Messages typed at run time, and raw payloads.

use spindle::cdr::{Message, PayloadKind, RawMessage, Representation, TypeDescription, codec_of, raw_codec};
use spindle::interface::{Catalog, DynamicType, Value};
use spindle::msgs::{nav_msgs, sensor_msgs, std_msgs, type_description_interfaces};

use super::{assert_fails, catalog, encoded, hex};

fn bundled(name: &str) -> DynamicType {
    Catalog::new().message(name).unwrap()
}

#[test]
fn fields_are_set_and_read_by_path() {
    let mut path = bundled("nav_msgs/msg/Path").new_message();
    path.set("header.frame_id", "map").unwrap();
    path.set("poses[0].pose.position.x", 2).unwrap();
    path.set("poses[1]", path.get("poses[0]").unwrap()).unwrap();
    assert_eq!(path.get("poses[1].pose.orientation.w").unwrap(), Value::Float(1.0));

    let mut expected = nav_msgs::Path { poses: vec![Default::default(); 2], ..Default::default() };
    expected.header.frame_id = "map".into();
    expected.poses.iter_mut().for_each(|pose| pose.pose.position.x = 2.0);
    assert_eq!(path.to_payload().unwrap(), expected.to_payload().unwrap());

    let mut image = bundled("sensor_msgs/Image").new_message();
    image.set("data", [1, 2]).unwrap();
    image.set("data[2]", 3).unwrap();
    assert_eq!(
        (image.get("data").unwrap(), image.get("data[1]").unwrap()),
        (Value::Bytes(vec![1, 2, 3]), Value::Integer(2))
    );
}

#[test]
fn a_refused_value_names_the_field_and_changes_nothing() {
    let definition =
        "uint8 small\nfloat32 real\nstring<=2 text\nint8[2] pair\nint8[<=1] one [1]\nstd_msgs/Header[] all";
    let ty = catalog(&[("demo/msg/T.msg", definition)]).message("demo/T").unwrap();
    let mut message = ty.new_message();
    for (path, value, reason) in [
        ("small", Value::from(-1), "small: -1 is outside the range of uint8"),
        ("small", 1.5.into(), "small: 1.5 is not a value of uint8"),
        ("real", 1e39.into(), "real: 1e39 is outside the range of float32"),
        ("text", "abc".into(), "text: its length, 3, exceeds the bound of 2"),
        ("text", 5.into(), "text: 5 is not a value of string<=2"),
        ("pair", [1].into(), "pair: it has 2 elements, not 1"),
        ("pair[2]", 1.into(), "pair: index 2 is past its 2 elements"),
        ("one[1]", 1.into(), "one: its length, 2, exceeds the bound of 1"),
        (
            "all[0].stamp.secs",
            1.into(),
            "all[0].stamp: builtin_interfaces/msg/Time has no field \"secs\"; it has [sec, nanosec]",
        ),
        ("small.x", 1.into(), "small: it is a uint8, which has no fields"),
        ("pair[x]", 1.into(), "does not start with an index"),
    ] {
        assert_fails(message.set(path, value), reason);
        assert_eq!(message, ty.new_message());
    }
    assert_fails(message.get("all[0]"), "index 0 is past its 0 elements");
}

#[test]
fn yaml_is_read_by_the_type_of_each_field() {
    let ty = catalog(&[("demo/msg/T.msg", "string text\nbool flag\nfloat32[] reals\nstd_msgs/Header header")])
        .message("demo/T")
        .unwrap();
    let expected = r#"{"text":"007","flag":true,"reals":[0.1,1000.0,"NaN"],"header":{"stamp":{"sec":16,"nanosec":0},"frame_id":"007"}}"#;
    for yaml in [
        "{text: 007, flag: true, reals: [0.1, 1e3, .nan], header: {stamp: {sec: 0x10}, frame_id: '007'}}",
        "\u{feff}text: &t 007\r\nflag: Yes\r\nreals:\r\n- 0.1\r\n- 1000\r\n- nan\r\nheader:\r\n  stamp: {sec: 16}\r\n  frame_id: *t\r\n---\r\n",
    ] {
        assert_eq!(ty.parse_yaml(yaml).unwrap().to_json(), expected);
    }
    assert_eq!(ty.parse_yaml("").unwrap(), ty.new_message());

    let bomb: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let tower: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for (yaml, reason) in [
        (&*format!("a0: &a0 x\n{tower}"), "line 33: it is nested deeper than the limit"),
        ("flag: true\nreals: [1", "line 2: unclosed bracket"),
        ("{flag:true}", "needs a space after its colon"),
        ("flag: true\nflag: false", "flag: it is given twice"),
        ("reals: [1, x]", "reals[1]: \"x\" is not a number"),
        ("flag: true\n---\nflag: false", "more than one document"),
        (&"- ".repeat(10_000), "deeper than the limit"),
        (&format!("a0: &a0 x\n{bomb}"), "aliases expand past the limit"),
    ] {
        assert_fails(ty.parse_yaml(yaml), reason);
    }
}

#[test]
fn yaml_output_is_block_style_and_keeps_text_as_text() {
    let ty = bundled("std_msgs/Float64MultiArray");
    let message =
        ty.parse_json(r#"{"layout": {"dim": [{"label": "\u001b[2J\n\"\ud83d\ude00"}]}, "data": [1e300, "-Infinity"]}"#);
    let expected = r#"layout:
  dim:
  - label: "\u001b[2J\n\"😀"
    size: 0
    stride: 0
  data_offset: 0
data: [1.0e+300, -.inf]
"#;
    assert_eq!(message.unwrap().to_yaml(), expected);
    assert_fails(ty.parse_json("{} x"), "invalid JSON");
    assert_fails(ty.parse_json(&"[".repeat(10_000)), "deeper than the limit");
}

#[test]
fn a_type_is_rebuilt_from_its_description() {
    let mut catalog = Catalog::new();
    for name in catalog.names().unwrap().iter().filter(|name| name.contains("/msg/")) {
        let ty = catalog.message(name).unwrap();
        let sent = type_description_interfaces::TypeDescription::from(ty.struct_type().description().unwrap());
        let rebuilt = DynamicType::from_description(&sent.into()).unwrap();
        assert_eq!(rebuilt.type_hash(), ty.type_hash());
        assert_eq!(
            rebuilt.parse_payload(&ty.new_message().to_payload().unwrap()).unwrap().to_value(),
            ty.new_message().to_value()
        );
    }
}

#[test]
fn a_faulty_description_is_refused() {
    let refused = |damage: fn(&mut TypeDescription), reason| {
        let mut description = sensor_msgs::Imu::type_description().unwrap();
        damage(&mut description);
        assert_fails(DynamicType::from_description(&description), reason);
    };
    refused(|it| it.referenced_type_descriptions.clear(), "std_msgs/msg/Header is not described");
    refused(|it| it.type_description.fields[0].nested_type_name = "sensor_msgs/msg/Imu".into(), "contains itself");
    refused(|it| it.type_description.fields[0].type_id = 250, "unknown type id 250");
    refused(|it| it.type_description.fields[0].name = "a\nb".into(), "is not a name");
    refused(|it| it.type_description.fields[2].capacity = u32::MAX.into(), "limit of 128 MiB");
}

#[test]
fn a_codec_refuses_a_message_of_another_type() {
    let message = bundled("std_msgs/Int32").new_message();
    let outcome = bundled("std_msgs/Float32").codec().encode(
        &message,
        PayloadKind::Sample,
        Representation::Xcdr1,
        &mut Vec::new(),
    );
    assert_fails(outcome, "another type, named std_msgs/msg/Int32");
}

#[test]
fn raw_payloads_pass_through_with_only_their_padding_added() {
    let codec = raw_codec("std_msgs/msg/String", std_msgs::String::type_hash());
    assert_eq!(codec.dds_name(), "std_msgs::msg::dds_::String_");
    let write = |payload: &str| {
        let mut out = Vec::new();
        codec.encode(&RawMessage(hex(payload)), PayloadKind::Sample, Representation::Xcdr1, &mut out).map(|()| out)
    };
    assert_eq!(write("00000000 00000002 6100").unwrap(), hex("00000002 00000002 61000000"));
    assert_fails(write("68656c6c6f"), "no CDR encapsulation header");
    assert_fails(write("00070000 00000000"), "not in the representation of the writer's QoS");
}

#[test]
fn a_raw_codec_that_knows_its_type_handles_keys_and_representations() {
    spindle::message! {
        struct Keyed { #[cdr(key)] id: u32, value: f64 }
    }
    let (codec, value) = (DynamicType::of::<Keyed>().raw_codec(), Keyed { id: 7, value: 1.5 });
    let (raw, mut sample, mut key) = (RawMessage(encoded(&value, Representation::Xcdr1)), Vec::new(), Vec::new());
    assert_eq!(codec.key_hash(&raw), codec_of().key_hash(&value));
    codec.encode(&raw, PayloadKind::Sample, Representation::Xcdr2, &mut sample).unwrap();
    assert_eq!(sample, encoded(&value, Representation::Xcdr2));
    codec.encode(&raw, PayloadKind::Key, Representation::Xcdr1, &mut key).unwrap();
    assert_eq!(
        Keyed::from_payload(&codec.decode(&key, PayloadKind::Key).unwrap().0).unwrap(),
        Keyed { id: 7, value: 0.0 }
    );
}
