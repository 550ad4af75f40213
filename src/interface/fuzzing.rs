//! A definition file is refused in printable words, or its types can be shown, generated, written and read.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use super::definition::{Kind, Place};
use super::rust::{Serde, Writer};
use super::{Catalog, DynamicType, bundled, idl, msg, show};
use crate::cdr::{PayloadKind, Representation, Type};
use crate::fuzzing::{assert_printable, files_in, selected};

const EXTENSIONS: [&str; 4] = ["msg", "srv", "action", "idl"];
/// The limits allow types whose values take seconds and hundreds of megabytes to fill. Those are only parsed.
const MAX_WEIGHT: usize = 2000;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seed = |extension: &str, text: &[u8]| Some(selected(EXTENSIONS.iter().position(|&it| it == extension)?, text));
    let files = [files_in("tests/api/messages/definitions"), files_in("examples/custom_interfaces/interfaces")];
    let files = files.iter().flatten().map(|path| seed(path.extension()?.to_str()?, &std::fs::read(path).unwrap()));
    let bundled =
        bundled::entries().map(|(name, text)| seed(name.split('/').nth(1)?, text.replace(';', "\n").as_bytes()));
    let annotated = br#"#include "std_msgs/msg/Header.idl"
        #ifndef GUARD
        module fuzz { module msg {
          module Input_Constants { const uint8 MASK = (1 << 3 | 0x1) ^ ~-2 % 07; const double E = -1.5e3 / 2; };
          @verbatim (language="comment", text="Line\n" "\x41") @appendable @autoid(HASH) struct Input {
            std_msgs::msg::Header header; /* note */
            @default (value="(1, 2)") sequence<unsigned long long, 4> ids;
            @hashid("x") @default(TRUE) boolean flag;
            @default('c') char letter, _struct[2][3];
          };
          struct Child : Input { @range(min=0, max=1) wstring<2> text; };
          union Choice switch (boolean) { case FALSE: octet a; default: double b; };
        }; };
        #endif"#;
    files.chain(bundled).chain([seed("idl", annotated)]).flatten().collect()
}

pub(crate) fn run(input: &[u8]) {
    static BUNDLED: LazyLock<Catalog> = LazyLock::new(Catalog::new);
    let [selector, text @ ..] = input else { return };
    let (extension, text) = (EXTENSIONS[usize::from(*selector) % EXTENSIONS.len()], String::from_utf8_lossy(text));
    // An absolute `#include` would read this machine's files.
    if text.contains("include") && (text.contains("\"/") || text.contains("</")) {
        return;
    }
    let (mut catalog, start) = (BUNDLED.clone(), Place::start_of(Path::new("nowhere/input")));
    let outcome = match Kind::from_word(extension) {
        Some(kind) => msg::parse(&mut catalog, &format!("std_msgs/{extension}/Input"), kind, &text, &start),
        None => idl::parse(&mut catalog, &text, &start),
    };
    if let Err(error) = outcome {
        return assert_printable(error);
    }
    let definitions = catalog.definitions();
    let own = definitions.iter().filter(|(_, definition)| definition.place.file == start.file);
    let wanted: BTreeSet<_> = own.clone().map(|(name, _)| name.as_str()).collect();
    assert_printable(Writer::new(definitions, &wanted, Serde::Derived).write(|_| None));
    for (name, definition) in own.rev().take(4) {
        if let Some(ty) = definition.struct_type().filter(|&ty| weight(&Type::Struct(ty.clone())) < MAX_WEIGHT) {
            assert_printable(show::definition_text(name, definitions));
            check_values(&DynamicType::new(ty.clone()));
        }
    }
}

fn weight(ty: &Type) -> usize {
    1 + match ty {
        Type::Primitive(_) | Type::String { .. } | Type::Enum(_) => 0,
        Type::Array(element, length) => weight(element) * length,
        Type::Sequence(element, _) => weight(element),
        Type::Struct(ty) => ty.members.iter().map(|member| weight(&member.ty)).sum(),
        Type::Union(ty) => ty.cases.iter().flat_map(|case| &case.ty).map(weight).sum(),
    }
    .min(MAX_WEIGHT)
}

fn check_values(ty: &DynamicType) {
    let (codec, message) = (ty.codec(), ty.new_message());
    let (mut payload, representation) = (Vec::new(), codec.default_representation());
    codec.encode(&message, PayloadKind::Sample, representation, &mut payload).unwrap();
    assert_eq!(ty.parse_payload(&payload).unwrap().to_json(), message.to_json());
    assert_eq!(codec.key_hash_of_payload(&payload, PayloadKind::Sample), Ok(codec.key_hash(&message)));
    if let Some(description) = ty.struct_type().description().filter(|_| representation == Representation::Xcdr1) {
        assert_eq!(DynamicType::from_description(&description).unwrap().type_hash(), ty.type_hash());
    }
}
