//! Reading IDL.

use super::{assert_fails, catalog};

#[test]
fn what_rosidl_emits_equals_the_definition_that_it_came_from() {
    let action = "uint8 FAST=2\nfloat64[2] gains [1.5, 0]\nstring<=2 tag\n---\n---\nstring[] notes [\"it's\"]\nstd_msgs/Header header";
    let idl = r#"
        #include "std_msgs/msg/Header.idl"
        module demo { module action {
            typedef double double__2[2];
            module Move_Goal_Constants { const uint8 FAST = 2; };
            @verbatim (language="comment", text="Two" "\n" "lines")
            struct Move_Goal { @default (value="(1.5, 0.0)") double__2 gains; string<FAST> tag; };
            struct Move_Result { uint8 structure_needs_at_least_one_member; };
            struct Move_Feedback { @default (value="(\"it's\",)") sequence<string> notes; std_msgs::msg::Header header; };
        }; };"#;
    let read = |name, text: &str| {
        let mut catalog = catalog(&[(name, text)]);
        (catalog.type_hash("demo/action/Move").unwrap(), catalog.show("demo/Move").unwrap())
    };
    assert_eq!(read("demo/action/Move.idl", idl), read("demo/action/Move.action", action));
}

#[test]
fn includes_guards_macros_and_expressions_are_resolved() {
    let mut catalog = catalog(&[
        (
            "common/sizes.idl",
            "#ifndef SIZES\n#define SIZES\n#define TWO (1 + 1)\nconst long N = TWO << 2 | 01;\n#endif // SIZES",
        ),
        (
            "main.idl",
            "\u{feff}#include \"common/sizes.idl\"\r\n#include <common/sizes.idl>\r\n#if defined( NEVER )\r\nnot ' idl\r\n#endif\r\n\
             module a { typedef sequence<sequence<long, N>> Rows; module b {\r\n\
             @final struct Base { @key unsigned long long id; };\r\n\
             struct T : Base { Rows rows; /* größe */ char grid[2][::N - 6], _long; }; }; };",
        ),
    ]);
    assert_eq!(catalog.show("a::b::T").unwrap(), "@key uint64 id\nint32[<=9][] rows\nchar8[3][2] grid\nchar8 long\n");
    assert!(catalog.names().unwrap().contains(&"a::b::T".into()));
    assert_fails(catalog.type_hash("a::b::T"), "no RIHS01 hash");
}

#[test]
fn member_ids_count_on_or_are_hashed() {
    let idl = r#"@mutable struct T { long a; @id(10) long b; long c; @hashid("color") long d; };"#;
    let ty = catalog(&[("t.idl", idl)]).message("T").unwrap();
    // The MD5 of "color" starts 70 dd a5 df.
    assert_eq!(ty.struct_type().members.iter().map(|member| member.id).collect::<Vec<_>>(), [0, 10, 11, 0x0fa5_dd70]);
}

#[test]
fn a_mistake_is_reported_with_its_file_line_and_cause() {
    let deep_type = format!("struct T {{ {}long{} x; }};", "sequence<".repeat(10_000), ">".repeat(10_000));
    for (line, reason) in [
        ("struct T { long x }\n;", "expected `;`, but found `}`"),
        ("struct T { Missing x; };", "Missing is not defined"),
        ("struct T { sequence<T> children; };", "T contains itself"),
        ("struct U; struct T { sequence<U> all; };", "U contains itself"),
        ("struct T { long x; short x; };", "x has the name or id of an earlier member"),
        ("struct T { @key @optional long x; };", "a key cannot be optional"),
        ("struct T { long x; //@key\n};", "an annotation in a comment is not read; write @key"),
        ("#pragma keylist T x", "#pragma keylist is not read"),
        ("#include \"absent.idl\"", "cannot find \"absent.idl\""),
        ("struct T { map<long, long> x; };", "map types are not supported"),
        ("struct T { octet x[1 << 31][4]; };", "its fixed arrays take more than the limit"),
        ("const long X = 1 / 0;", "cannot compute 1 / 0"),
        ("const octet X = 256;", "256 is outside the range"),
        ("enum E { A, @value(0) B };", "the value of B, 0, is taken"),
        ("union U switch (long) { case 1: long a; case 1: long b; };", "this label is used twice"),
        ("union U switch (float) { case 1: long a; };", "a union switches on an integer"),
        ("struct First { short y; };", "First is already defined at"),
        ("/* never closed", "this comment is not closed"),
        (&deep_type, "it is nested deeper than the limit of 32 levels"),
        (&"module m {".repeat(10_000), "it is nested deeper than the limit"),
        (&format!("const long X = {}1;", "-(".repeat(10_000)), "it is nested deeper than the limit"),
    ] {
        let mut catalog = catalog(&[("t.idl", format!("struct First {{ long x; }};\n{line}"))]);
        assert_fails(catalog.message("First"), &format!("t.idl:2: {reason}"));
    }
}

#[test]
fn a_file_cut_or_spliced_anywhere_gives_a_type_or_an_error() {
    let whole = include_str!("definitions/plain.idl");
    let mut random = fastrand::Rng::with_seed(3);
    let refused = (0..300).filter(|_| {
        let start = random.usize(..whole.len());
        let end = (start + random.usize(..12)).min(whole.len());
        let root = super::folder(&[("t.idl", [&whole.as_bytes()[..start], &whole.as_bytes()[end..]].concat())]);
        let outcome = spindle::interface::Generator::new(root).generate();
        outcome.inspect_err(|error| assert!(error.to_string().contains("t.idl:"), "{error}")).is_err()
    });
    assert!((100..300).contains(&refused.count()));
}
