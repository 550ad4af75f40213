//! Random values against the `cdr` crate and against themselves, and random damage to their payloads.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};
use spindle::cdr::Representation::{Xcdr1, Xcdr2};
use spindle::cdr::{Message, PayloadKind, codec_of};
use spindle::interface::DynamicType;
use spindle::message;

use super::encoded;

message! {
    #[derive(Serialize, Deserialize)]
    struct Point { x: f64, y: f64 }

    #[derive(Serialize, Deserialize)]
    struct Item { flag: bool, name: String, at: Point, small: i16, longs: Vec<i64> }

    #[derive(Serialize, Deserialize)]
    struct Classic { lead: Vec<u8>, items: Vec<Item>, byte: i8, grid: [[f32; 2]; 2], points: Vec<Point>, rows: Vec<Vec<u16>>, last: u64 }

    enum Mode { Off, On = 7 }

    #[switch(Mode)]
    #[cdr(mutable)]
    enum Setting { #[case(Mode::On)] Level(Vec<f64>), Unset }

    #[cdr(appendable)]
    struct Grown { byte: u8, #[cdr(wide)] label: Option<String>, item: Item, setting: Setting }

    #[cdr(mutable)]
    struct Modern { #[cdr(key)] name: String, maybe: Option<u16>, grown: Vec<Grown>, #[cdr(key, id = 20000)] id: u64 }
}

fn point() -> impl Strategy<Value = Point> {
    (any::<f64>(), any::<f64>()).prop_map(|(x, y)| Point { x, y })
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..6).prop_map(String::from_iter)
}

fn item() -> impl Strategy<Value = Item> {
    (any::<bool>(), text(), point(), any::<i16>(), vec(any::<i64>(), 0..3))
        .prop_map(|(flag, name, at, small, longs)| Item { flag, name, at, small, longs })
}

fn classic() -> impl Strategy<Value = Classic> {
    (
        vec(any::<u8>(), 0..9),
        vec(item(), 0..3),
        any::<(i8, [[f32; 2]; 2], u64)>(),
        vec(point(), 0..3),
        vec(vec(any::<u16>(), 0..4), 0..3),
    )
        .prop_map(|(lead, items, (byte, grid, last), points, rows)| Classic {
            lead,
            items,
            byte,
            grid,
            points,
            rows,
            last,
        })
}

fn modern() -> impl Strategy<Value = Modern> {
    let setting = option::of(vec(any::<f64>(), 0..3)).prop_map(|levels| levels.map_or(Setting::Unset, Setting::Level));
    let grown = (any::<u8>(), option::of(text()), item(), setting).prop_map(|(byte, label, item, setting)| Grown {
        byte,
        label,
        item,
        setting,
    });
    (text(), any::<(Option<u16>, u64)>(), vec(grown, 0..3)).prop_map(|(name, (maybe, id), grown)| Modern {
        name,
        maybe,
        grown,
        id,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn xcdr1_agrees_with_the_cdr_crate_in_both_byte_orders(value in classic()) {
        let ours = encoded(&value, Xcdr1);
        let theirs = cdr::serialize::<_, _, cdr::CdrLe>(&value, cdr::Infinite).unwrap();
        prop_assert_eq!(&ours[4..ours.len() - usize::from(ours[3])], &theirs[4..]);
        let big_endian = cdr::serialize::<_, _, cdr::CdrBe>(&value, cdr::Infinite).unwrap();
        prop_assert_eq!(Classic::from_payload(&big_endian).unwrap(), value);
        prop_assert_eq!(DynamicType::of::<Classic>().parse_payload(&big_endian).unwrap().to_payload().unwrap(), ours);
    }

    #[test]
    fn extensible_values_survive_both_encodings_over_any_earlier_value(value in modern(), mut reused in modern()) {
        for representation in [Xcdr1, Xcdr2] {
            codec_of().decode_into(&encoded(&value, representation), &mut reused).unwrap();
            prop_assert_eq!(&reused, &value);
        }
    }

    #[test]
    fn values_survive_yaml_and_json(value in modern(), other in classic()) {
        for (ty, payload) in [(DynamicType::of::<Modern>(), value.to_payload()), (DynamicType::of::<Classic>(), other.to_payload())] {
            let payload = payload.unwrap();
            let message = ty.parse_payload(&payload).unwrap();
            prop_assert_eq!(&ty.parse_yaml(&message.to_yaml()).unwrap().to_payload().unwrap(), &payload);
            prop_assert_eq!(&ty.parse_json(&message.to_json()).unwrap().to_payload().unwrap(), &payload);
        }
    }

    #[test]
    fn compiled_and_run_time_types_judge_a_damaged_payload_alike(
        value in modern(),
        xcdr2: bool,
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
        cut in option::weighted(0.2, any::<prop::sample::Index>()),
    ) {
        let mut payload = encoded(&value, if xcdr2 { Xcdr2 } else { Xcdr1 });
        damage.into_iter().for_each(|(position, byte)| *position.get_mut(&mut payload) = byte);
        payload.truncate(cut.map_or(usize::MAX, |cut| cut.index(payload.len())));
        let (compiled, dynamic) = (codec_of::<Modern>(), DynamicType::of::<Modern>().codec());
        for kind in [PayloadKind::Sample, PayloadKind::Key] {
            prop_assert_eq!(
                compiled.decode(&payload, kind).ok().map(|value| value.to_payload()),
                dynamic.decode(&payload, kind).ok().map(|message| message.to_payload())
            );
            prop_assert_eq!(compiled.key_hash_of_payload(&payload, kind).ok(), dynamic.key_hash_of_payload(&payload, kind).ok());
        }
    }
}
