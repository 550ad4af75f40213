//! Code generated from the awkward files in `definitions/`, compiled and compared with the run-time types.

use std::path::Path;

use spindle::cdr::Representation::{Xcdr1, Xcdr2};
use spindle::cdr::{Action, LongDouble, Message, Service};
use spindle::interface::{Catalog, Generator};

use super::encoded;

include!("definitions/generated.rs");

const DEFINITIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/messages/definitions");

fn catalog() -> Catalog {
    let mut catalog = Catalog::new();
    catalog.add_path(DEFINITIONS).unwrap();
    catalog
}

/// After a change to the generator, run `spindle gen --serde` on the folder.
#[test]
fn the_compiled_code_is_what_the_generator_writes() {
    let compiled = std::fs::read_to_string(Path::new(DEFINITIONS).join("generated.rs")).unwrap();
    assert!(Generator::new(DEFINITIONS).serde(true).generate().unwrap() == compiled);
}

#[test]
fn text_from_a_definition_stays_text() {
    assert_eq!(awkward::String::QUOTE, "\"; pub fn escaped() {} //");
    assert_eq!(awkward::String::default().data, r#"a "b" \ {c}"#);
    let source = include_str!("definitions/generated.rs");
    assert!(!source.contains("```") && !source.contains("///  ") && source.contains(r"\[no link\] \<script\>"));
    assert!(source.contains("/// After the field,\n            /// and continued.\n"));
}

#[test]
fn names_that_rust_reserves_or_that_collide_keep_their_ros_hashes() {
    let mut catalog = catalog();
    assert_eq!(awkward::String::type_hash().unwrap(), catalog.type_hash("awkward/msg/String").unwrap());
    assert_eq!(awkward::VecService::type_hash().unwrap(), catalog.type_hash("awkward/srv/Vec").unwrap());
    assert_eq!(awkward::Self_::type_hash().unwrap(), catalog.type_hash("awkward/action/Self").unwrap());
    assert_eq!(awkward::Vec_Request::type_name(), "awkward/srv/Vec_Request");
}

#[test]
fn compiled_and_run_time_types_have_the_same_defaults() {
    let value = awkward::String::default();
    assert_eq!((value.r#type, value.self_, value.words.len(), awkward::String::HUGE), (3, true, 2, f32::INFINITY));
    let default_of = |name| catalog().message(name).unwrap().new_message().to_payload().unwrap();
    assert_eq!(value.to_payload().unwrap(), default_of("awkward/String"));
    assert_eq!(fleet::r#type::Vehicle::default().to_payload().unwrap(), default_of("Fleet::type::Vehicle"));
    assert_eq!((fleet::Color::default(), fleet::SLOTS, GREETING), (fleet::Color::Blue, 40, "hello world"));
}

#[test]
fn idl_types_survive_both_encodings_and_serde() {
    let vehicle = fleet::r#type::Vehicle {
        serial_number: "A1".into(),
        readings: Some([0.5; 40]),
        cargo: fleet::Cargo::Labels(vec!["fragile".into()]),
        signals: vec![fleet::Signal::Letter(0xe9), fleet::Signal::Precise(LongDouble([7; 16])), fleet::Signal::Other],
        notes: vec![vec!["ハロー".into()]],
        history: vec![[1.0; 40]],
        r#match: TopLevel { text: "t".into(), values: vec![1] },
        ..Default::default()
    };
    let parsed = catalog().message("Fleet::type::Vehicle").unwrap();
    for representation in [Xcdr1, Xcdr2] {
        let message = parsed.parse_payload(&encoded(&vehicle, representation)).unwrap();
        assert_eq!(message.get("cargo.labels[0]").unwrap().as_str(), Some("fragile"));
        assert_eq!(message.get("color").unwrap().as_str(), Some("DARK_GREEN"));
        assert_eq!(message.to_payload().unwrap(), vehicle.to_payload().unwrap());
    }
    let json = serde_json::to_string(&vehicle).unwrap();
    assert!(json.starts_with(r#"{"serialNumber":"A1","color":"DARK_GREEN""#));
    assert_eq!(vehicle, serde_json::from_str(&json).unwrap());
}
