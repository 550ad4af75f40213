//! A compiled type and its run-time form agree on every payload, and what they read survives being written again.

use std::sync::{Arc, LazyLock};

use super::{assert_printable, selected};
use crate::cdr::PayloadKind::{Key, Sample};
use crate::cdr::Representation::{Xcdr1, Xcdr2};
use crate::cdr::{Codec, LongDouble, Message, PayloadKind, Representation, codec_of};
use crate::interface::{DynamicMessage, DynamicType};
use crate::msgs::{rcl_interfaces, type_description_interfaces};

crate::message! {
    #[cdr(bit_bound = 8)]
    enum Color { Red, Green = 5 }

    #[switch(i16)]
    #[cdr(appendable)]
    enum Cargo {
        #[case(1, 2)]
        Weight(f64),
        #[case(-3)]
        Labels(Vec<String>),
        Other,
    }

    #[switch(Color)]
    #[cdr(mutable)]
    enum Lamp {
        #[case(Color::Red)]
        Level(u8),
        #[case(Color::Green)]
        Name(String),
    }

    struct Point { x: f32, y: f32 }

    #[cdr(ros = "fuzz/msg/Classic")]
    struct Classic {
        flags: Vec<bool>,
        #[cdr(bound = 8)]
        name: String,
        #[cdr(wide)]
        wide: String,
        grid: [[i16; 2]; 2],
        #[cdr(bound = 3)]
        points: Vec<Point>,
        ranges: Vec<f64>,
        names: [String; 2],
    }

    #[cdr(appendable)]
    struct Appendable {
        #[cdr(key)]
        id: u16,
        #[cdr(key)]
        place: Point,
        color: Color,
        note: Option<String>,
        cargo: Cargo,
        #[cdr(wide)]
        letter: u16,
        last: u8,
    }

    #[cdr(mutable)]
    struct Mutable {
        #[cdr(id = 20000, key)]
        name: String,
        #[cdr(id = 3, key)]
        color: Color,
        parts: Vec<Appendable>,
        #[cdr(must_understand)]
        precise: LongDouble,
        rows: Vec<[u64; 2]>,
        lamp: Option<Lamp>,
        #[cdr(wide, element_bound = 4)]
        words: Vec<String>,
    }
}

/// How the bytes after the selector are read.
const FORMS: usize = 4;

trait Case: Send + Sync {
    fn seeds(&self) -> [Vec<Vec<u8>>; FORMS];
    fn run(&self, form: usize, bytes: &[u8]);
}

struct Twins<T> {
    compiled: Arc<dyn Codec<T>>,
    dynamic: Arc<dyn Codec<DynamicMessage>>,
    ty: DynamicType,
    example: T,
    then: fn(T),
}

static CASES: LazyLock<[Box<dyn Case>; 5]> = LazyLock::new(|| {
    let part = "{id: 7, place: {x: 1.5}, color: Green, note: n, cargo: {Labels: [a, bc]}, letter: 955, last: 1}";
    let whole = format!("{{name: k, parts: [{part}, {{}}], rows: [[1, 2]], lamp: {{Name: x}}, words: [λ]}}");
    let classic = "{flags: [true], name: é, wide: 𝄞, points: [{x: 1}], ranges: [.nan, 1e300], names: [a, b]}";
    let event = "{node: n, new_parameters: [{name: a, value: {type: 9, string_array_value: [b]}}]}";
    let description = rcl_interfaces::ParameterEvent::type_description().unwrap();
    [
        case::<Classic>(from_yaml(classic), drop),
        case::<Appendable>(from_yaml(part), drop),
        case::<Mutable>(from_yaml(&whole), drop),
        case::<rcl_interfaces::ParameterEvent>(from_yaml(event), drop),
        case(description.into(), build_described),
    ]
});

fn from_yaml<T: Message>(text: &str) -> T {
    let ty = DynamicType::of::<T>();
    T::from_payload(&encode(&*ty.codec(), &ty.parse_yaml(text).unwrap(), Sample, Xcdr2).unwrap()).unwrap()
}

fn case<T: Message>(example: T, then: fn(T)) -> Box<dyn Case> {
    let ty = DynamicType::of::<T>();
    Box::new(Twins { compiled: codec_of(), dynamic: ty.codec(), ty, example, then })
}

/// A peer's description of a type is input too.
fn build_described(description: type_description_interfaces::TypeDescription) {
    match DynamicType::from_description(&description.into()) {
        Ok(ty) => drop(ty.codec()),
        Err(error) => assert_printable(error),
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let forms = CASES.iter().flat_map(|case| case.seeds()).enumerate();
    forms.flat_map(|(selector, seeds)| seeds.into_iter().map(move |seed| selected(selector, seed))).collect()
}

pub(super) fn run(input: &[u8]) {
    let [selector, bytes @ ..] = input else { return };
    let selector = usize::from(*selector);
    CASES[selector / FORMS % CASES.len()].run(selector % FORMS, bytes);
}

fn encode<T: 'static>(
    codec: &dyn Codec<T>,
    value: &T,
    kind: PayloadKind,
    representation: Representation,
) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    codec.encode(value, kind, representation, &mut out).ok().map(|()| out)
}

impl<T: Message> Case for Twins<T> {
    fn seeds(&self) -> [Vec<Vec<u8>>; FORMS] {
        let both = |kind| [Xcdr1, Xcdr2].map(|it| encode(&*self.compiled, &self.example, kind, it).unwrap()).to_vec();
        let message = self.ty.parse_payload(&both(Sample)[1]).unwrap();
        [both(Sample), both(Key), vec![message.to_yaml().into()], vec![message.to_json().into()]]
    }

    fn run(&self, form: usize, bytes: &[u8]) {
        let parse = match form {
            0 => return self.check_payload(bytes, Sample),
            1 => return self.check_payload(bytes, Key),
            2 => DynamicType::parse_yaml,
            _ => DynamicType::parse_json,
        };
        match parse(&self.ty, &String::from_utf8_lossy(bytes)) {
            Ok(message) => {
                let payload = encode(&*self.dynamic, &message, Sample, Xcdr2);
                payload.iter().for_each(|payload| drop(self.compiled.decode(payload, Sample).unwrap()));
            }
            Err(error) => assert_printable(error),
        }
    }
}

impl<T: Message> Twins<T> {
    fn check_payload(&self, payload: &[u8], kind: PayloadKind) {
        let hash = self.compiled.key_hash_of_payload(payload, kind).ok();
        assert_eq!(hash, self.dynamic.key_hash_of_payload(payload, kind).ok());
        let (value, message) = match (self.compiled.decode(payload, kind), self.dynamic.decode(payload, kind)) {
            (Ok(value), Ok(message)) => (value, message),
            (Err(error), Err(_)) => return assert_printable(error),
            (value, message) => panic!("only one form reads it: {:?}, {:?}", value.err(), message.err()),
        };
        assert_eq!([self.compiled.key_hash(&value), self.dynamic.key_hash(&message)].map(Some), [hash; 2]);

        // The bytes are compared, since a NaN is not equal to itself.
        let mut reused = self.example.clone();
        let representation = if payload.len() & 4 == 0 { Xcdr1 } else { Xcdr2 };
        let bytes_of = |value: &T| encode(&*self.compiled, value, kind, representation);
        let written = bytes_of(&value);
        assert_eq!(written, encode(&*self.dynamic, &message, kind, representation));
        if let Some(written) = &written {
            assert_eq!(bytes_of(&self.compiled.decode(written, kind).unwrap()).as_ref(), Some(written));
        }
        if kind == Sample {
            self.compiled.decode_into(payload, &mut reused).unwrap();
            assert_eq!(bytes_of(&reused), written);
        }

        let (yaml, json) = (message.to_yaml(), message.to_json());
        let again = if payload.len() & 8 == 0 { self.ty.parse_yaml(&yaml) } else { self.ty.parse_json(&json) };
        assert_eq!(again.unwrap().to_json(), json);
        assert_printable(yaml);
        (self.then)(value);
    }
}
