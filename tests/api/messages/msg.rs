//! Reading `.msg`, `.srv` and `.action` files, and finding what they refer to.

use spindle::interface::{Catalog, Generator};

use super::{assert_fails, catalog, folder};

const TIDY: &str =
    "# A request\nint8 LOW=-1\nstring<=8 name \"a b\"\nfloat64[2] gains [1.5, 2]\n---\nstd_msgs/Header header\n";

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let read = |text: &[u8]| {
        let mut catalog = catalog(&[("demo/srv/Tune.srv", text)]);
        (catalog.type_hash("demo/srv/Tune").unwrap(), catalog.show("demo/srv/Tune").unwrap())
    };
    let tidy = read(TIDY.as_bytes());
    assert!(tidy.1.starts_with("int8 LOW=-1\nstring<=8 name \"a b\"\nfloat64[2] gains [1.5, 2.0]\n---\n"));
    for saved in [
        TIDY.replace('\n', "\r\n").into_bytes(),
        TIDY.replace('\n', "\r").into_bytes(),
        TIDY.replace(' ', "\t").into_bytes(),
        TIDY.replace('\n', "  \n\n  ").into_bytes(),
        TIDY.replace('\n', " # größe → 角度\n").into_bytes(),
        TIDY.replace("LOW=", "LOW = ").into_bytes(),
        TIDY.trim_end().into(),
        format!("\u{feff}{}", TIDY.replace("# A request\n", "")).into_bytes(),
        [b"# gr\xf6\xdfe\n", TIDY.as_bytes()].concat(),
    ] {
        assert_eq!(read(&saved), tidy, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn values_are_read_as_rosidl_reads_them() {
    for (line, expected) in [
        ("bool x True", "true"),
        ("bool x 0", "false"),
        ("char x 0x41", "65"),
        ("int32 x +010", "10"),
        ("int64 x -1_000", "-1000"),
        ("uint64 x 18446744073709551615", "18446744073709551615"),
        ("float32 x 1", "1.0"),
        ("float64 x -inf", r#""-Infinity""#),
        ("string x unquoted words", r#""unquoted words""#),
        (r"string x 'it\'s'", r#""it's""#),
        (r#"string x "a\tb=c""#, r#""a\tb=c""#),
        (r#"string x "a\\nb""#, r#""a\nb""#),
        (r#"string x "cut # here""#, r#""\"cut""#),
        (r#"string[] x ["a,b", 'c', d]"#, r#"["a,b","c","d"]"#),
        ("uint8[<=2] x []", "[]"),
    ] {
        let message = catalog(&[("demo/msg/T.msg", line)]).message("demo/T").unwrap().new_message();
        assert_eq!(message.get("x").unwrap().to_json(), expected, "{line}");
    }
}

#[test]
fn a_mistake_is_reported_with_its_file_line_and_cause() {
    for (line, reason) in [
        ("int32", "\"int32\" needs a type and a name"),
        ("int32 ok", "ok is declared twice"),
        ("int32 camelCase", "the field \"camelCase\" must be in lower_case"),
        ("int32 x = 5", "the constant \"x\" must be in UPPER_CASE"),
        ("uint8 x 256", "x: 256 is outside the range of uint8, 0 to 255"),
        ("float64 x 1,5", "x: \"1,5\" is not a number"),
        ("int32[2] x [1]", "x: the array has 2 elements, but 1 are given"),
        ("string<=2 x abc", "x: the text is longer than its bound of 2"),
        ("int32[0] x", "a size or bound must be from 1"),
        ("int32[] X=[1]", "a constant cannot be an array"),
        ("time stamp", "\"time\" is not a type; write builtin_interfaces/Time"),
        ("Header header", "demo/msg/Header: there is no such type; did you mean std_msgs/msg/Header?"),
        ("T[] children", "demo/msg/T contains itself"),
        ("float64[4000000000] x", "its fixed arrays take more than the limit of 128 MiB"),
        ("---", "a .msg file needs 0 `---` lines"),
        ("\u{1b}[2J x", "\"\\u{1b}[2J\" is not a type"),
    ] {
        let mut catalog = catalog(&[("demo/msg/T.msg", format!("int32 ok\n\n{line}\n"))]);
        assert_fails(catalog.message("demo/T"), &format!("T.msg:3: {reason}"));
        assert_fails(catalog.message("demo/T"), reason);
    }
}

#[test]
fn absurd_nesting_is_refused_quickly() {
    let chain = |levels: usize, copies: usize| {
        let fields = |level: usize| (0..copies).map(|copy| format!("T{} f{copy}\n", level + 1)).collect::<String>();
        let files: Vec<_> = (0..=levels)
            .map(|level| (format!("demo/msg/T{level}.msg"), if level < levels { fields(level) } else { String::new() }))
            .collect();
        catalog(&files.iter().map(|(name, text)| (name.as_str(), text)).collect::<Vec<_>>()).type_hash("demo/T0")
    };
    chain(31, 1).unwrap();
    assert_fails(chain(100, 1), "deeper than the limit of 32 levels");
    assert_fails(chain(30, 10), "the limit of 1000000 members");
    let mut mutual = catalog(&[("demo/msg/A.msg", "B b"), ("demo/msg/B.msg", "A[] a")]);
    assert_fails(mutual.message("demo/A"), "B.msg:1: demo/msg/A contains itself");
}

#[test]
fn a_package_is_named_by_its_manifest_or_its_folder() {
    let root = folder(&[
        ("src/checkout-1.0/package.xml", "<!-- <name>old</name> --><package><name> robot </name></package>"),
        ("src/checkout-1.0/msg/Wheel.msg", "float64 speed"),
        ("src/arm/msg/Joint.MSG", "robot/Wheel wheel"),
        ("build/COLCON_IGNORE", ""),
        ("build/arm/msg/Joint.msg", "stale copy"),
    ]);
    let mut catalog = Catalog::new();
    assert_eq!(catalog.add_path(&root).unwrap().show("arm/Joint").unwrap(), "robot/Wheel wheel\n    float64 speed\n");
    assert!(Catalog::new().add_path(root.join("src/arm")).unwrap().names().unwrap().contains(&"arm/msg/Joint".into()));
    assert_fails(catalog.add_path(root.join("build")), "arm/msg/Joint is also defined by");
    assert_fails(catalog.add_path(root.join("absent")), "cannot read");
}

#[test]
fn a_manifest_is_preferred_to_a_folder_named_srv_further_up() {
    let mut catalog =
        catalog(&[("srv/work/package.xml", "<name>robot</name>"), ("srv/work/types/Wheel.msg", "float64 speed")]);
    assert_eq!(catalog.show("robot/Wheel").unwrap(), "float64 speed\n");
}

#[test]
fn a_folder_that_is_refused_adds_nothing() {
    let root = folder(&[
        ("old/demo/msg/B.msg", "int8 b"),
        ("new/a.idl", "struct Loose { long a; };"),
        ("new/demo/msg/A.msg", "int8 a"),
        ("new/demo/msg/B.msg", "int16 b"),
    ]);
    let mut catalog = Catalog::new();
    let names = catalog.add_path(root.join("old")).unwrap().names().unwrap();
    assert_fails(catalog.add_path(root.join("new")), "demo/msg/B is also defined by");
    assert!(catalog.names().unwrap() == names);
}

#[test]
fn a_dependency_is_the_bundled_type_only_if_it_equals_it() {
    let root = folder(&[
        ("own/demo/msg/Scan.msg", "sensor_msgs/Range range\nstd_msgs/Empty nothing"),
        ("older/sensor_msgs/msg/Range.msg", "std_msgs/Header header\nfloat32 range"),
        ("older/std_msgs/msg/Empty.msg", "# The same, with a comment"),
        ("older/std_msgs/msg/Unused.msg", "not even valid"),
    ]);
    let source = Generator::new(root.join("own")).dependencies(root.join("older")).generate().unwrap();
    assert!(source.contains("pub range: super::sensor_msgs::Range,") && source.contains("pub struct Range {"));
    assert!(source.contains("pub nothing: ::spindle::msgs::std_msgs::Empty,") && !source.contains("mod std_msgs"));
}

#[test]
fn a_failed_generation_leaves_the_output_as_it_was() {
    let root = folder(&[("demo/msg/Good.msg", "int32 x"), ("demo/msg/Wrong.msg", "int33 x"), ("out.rs", "earlier")]);
    assert_fails(Generator::new(&root).write(root.join("out.rs")), "Wrong.msg:1");
    assert_eq!(std::fs::read_to_string(root.join("out.rs")).unwrap(), "earlier");
}
