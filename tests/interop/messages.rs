//! Generated code, hashes and encodings against the peers' own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use spindle::cdr::{Message, PayloadKind, Primitive, Representation, Type, codec_of};
use spindle::interface::{Catalog, DynamicMessage, DynamicType, Generator, Value};
use spindle::prelude::*;

use crate::harness::{PATIENCE, Peer, Process, shell};

/// The name of each type in a peer's `share` folder, with the hash that rosidl recorded beside it.
fn recorded_hashes(share: &Path) -> Vec<(String, String)> {
    let listing = shell(&format!("cd {share:?}; find . -name '*.idl' | sort"));
    let hashes = listing.lines().flat_map(|idl| {
        let name = idl.trim_start_matches("./").trim_end_matches(".idl").to_owned();
        let json: serde_json::Value =
            serde_json::from_slice(&fs::read(share.join(format!("{name}.json"))).unwrap()).unwrap();
        let entries = json["type_hashes"].as_array().unwrap().iter();
        let entries =
            entries.map(|entry| ["type_name", "hash_string"].map(|key| entry[key].as_str().unwrap().to_owned()));
        entries.filter(|[entry, _]| entry.starts_with(&name)).map(Into::into).collect::<Vec<_>>()
    });
    let mut hashes: Vec<_> = hashes.collect();
    hashes.sort();
    hashes.dedup();
    assert!(hashes.len() > 250);
    hashes
}

fn scratch_folder(name: &str, peer: Peer) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", peer.0));
    shell(&format!("rm -rf {folder:?}; mkdir -p {folder:?}"));
    folder
}

against!(every_definition_has_the_hash_that_rosidl_recorded: jazzy, kilted);
fn every_definition_has_the_hash_that_rosidl_recorded(peer: Peer) {
    let (share, only_idl) = (peer.prefix().join("share"), scratch_folder("idl", peer));
    shell(&format!("cd {share:?}; find . -name '*.idl' -exec cp --parents --target-directory {only_idl:?} {{}} +"));
    let (mut originals, mut idl, mut bundled) = (Catalog::new(), Catalog::new(), Catalog::new());
    originals.add_path(&share).unwrap();
    idl.add_path(&only_idl).unwrap();
    let bundled_names = bundled.names().unwrap();
    for (name, hash) in recorded_hashes(&share) {
        assert_eq!(originals.type_hash(&name).unwrap().to_string(), hash, "{name}");
        assert_eq!(idl.type_hash(&name).unwrap().to_string(), hash, "{name} as IDL");
        if bundled_names.iter().any(|known| known.split('/').next() == name.split('/').next()) {
            assert_eq!(bundled.type_hash(&name).unwrap().to_string(), hash, "{name} as bundled");
            assert_eq!(bundled.show(&name).unwrap(), originals.show(&name).unwrap());
        }
    }
    // The next test compiles one of the two, so this covers the other.
    let code = |folder: &Path| -> Vec<String> {
        let source = Generator::new(folder).generate().unwrap();
        source.lines().filter(|line| !line.trim_start().starts_with("///")).map(String::from).collect()
    };
    let (from_originals, from_idl) = (code(&share), code(&only_idl));
    from_originals.iter().zip(&from_idl).for_each(|(original, idl)| assert_eq!(original, idl));
    assert_eq!(from_originals.len(), from_idl.len());
}

/// Compiles `programs/generated.rs` with all of a peer's types, and gives it with the names of those that it hashes.
fn compile_all_types(peer: Peer, echoed: &[&str]) -> (PathBuf, Vec<String>) {
    let folder = scratch_folder("generated", peer);
    let source = Generator::new(peer.prefix().join("share")).generate().unwrap();
    let (mut names, mut uses, mut name) = (Vec::new(), String::new(), "");
    for line in source.lines().map(str::trim) {
        if let Some(quoted) = line.strip_prefix("/// `") {
            name = quoted.trim_end_matches('`');
        } else if let Some(declared) = line.strip_prefix("pub struct ") {
            let (package, identifier) = (name.split('/').next().unwrap(), declared.trim_end_matches([' ', '{', ';']));
            let group = if name.contains("/srv/") { "Service" } else { "Action" };
            let implemented = if line.ends_with('{') { "Message" } else { group };
            uses += &format!("hash!({name:?}, {package}::{identifier}, {implemented});\n");
            names.push(name.into());
        }
    }
    uses.extend(echoed.iter().map(|name| format!("echo!({name});\n")));
    fs::write(folder.join("types.rs"), &source).unwrap();
    fs::write(folder.join("uses.rs"), format!("{{\n{uses}}}")).unwrap();

    let (program, dependencies) = (folder.join("program"), env::current_exe().unwrap().with_file_name(""));
    let mut rustc = Command::new("rustc");
    rustc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/programs/generated.rs"));
    rustc.arg(format!("--extern=spindle={}", dependencies.join("../libspindle.rlib").display()));
    rustc.arg("--edition=2024").arg("-L").arg(&dependencies).arg("-o").arg(&program).env("GENERATED", &folder);
    assert!(rustc.status().unwrap().success());
    (program, names)
}

fn random_value(ty: &Type, random: &mut Rng) -> Value {
    let list = |element: &Type, length: usize, random: &mut Rng| {
        Value::List((0..length).map(|_| random_value(element, random)).collect())
    };
    match ty {
        Type::Primitive(Primitive::Bool) => random.bool().into(),
        Type::Primitive(Primitive::U8 | Primitive::Octet) => random.u8(..).into(),
        Type::Primitive(Primitive::I8) => random.i8(..).into(),
        Type::Primitive(Primitive::U16) => random.u16(..).into(),
        Type::Primitive(Primitive::I16) => random.i16(..).into(),
        Type::Primitive(Primitive::U32) => random.u32(..).into(),
        Type::Primitive(Primitive::I32) => random.i32(..).into(),
        Type::Primitive(Primitive::U64) => random.u64(..).into(),
        Type::Primitive(Primitive::I64) => random.i64(..).into(),
        Type::Primitive(Primitive::F32 | Primitive::F64) => {
            ((random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))).into()
        }
        Type::String { bound, .. } => {
            let length = random.usize(..=bound.unwrap_or(40));
            (0..length)
                .map(|_| random.choice(['a', 'Z', ' ', '"', '\n', 'é', 'ハ', '😀']).unwrap())
                .collect::<String>()
                .into()
        }
        Type::Array(element, length) => list(element, *length, random),
        Type::Sequence(element, bound) => list(element, random.usize(..=bound.unwrap_or(4)), random),
        Type::Struct(ty) => Value::Map(
            ty.members.iter().map(|member| (member.name.clone(), random_value(&member.ty, random))).collect(),
        ),
        _ => panic!("test_msgs has no {ty:?}"),
    }
}

fn random_message(ty: &DynamicType, random: &mut Rng) -> DynamicMessage {
    let mut message = ty.new_message();
    for member in &ty.struct_type().members {
        message.set(&member.name, random_value(&member.ty, random)).unwrap();
    }
    message
}

against!(generated_and_run_time_types_survive_rclpy: jazzy, kilted);
fn generated_and_run_time_types_survive_rclpy(peer: Peer) {
    let (share, mut catalog) = (peer.prefix().join("share"), Catalog::new());
    let (all_names, recorded) = (catalog.add_path(&share).unwrap().names().unwrap(), recorded_hashes(&share));
    let names: Vec<_> = all_names.iter().filter_map(|name| name.strip_prefix("test_msgs/msg/")).collect();
    assert!(names.len() >= 13);

    let (program, hashed) = compile_all_types(peer, &names);
    let mut compiled = Process::start(&mut Command::new(program));
    assert!(hashed.len() > 250);
    for name in &hashed {
        let (_, hash) = recorded.iter().find(|(recorded, _)| recorded == name).unwrap();
        assert_eq!(compiled.line(), format!("{name} {hash}"));
    }

    let mut echo = peer.start("ros_messages.py", &names);
    echo.expect("ready");
    let (node, mut random) = (Context::from_env().unwrap().node("dynamic").unwrap(), Rng::with_seed(5));
    for name in names {
        let ty = catalog.message(&format!("test_msgs/msg/{name}")).unwrap();
        let publisher = node.publisher_with_codec(format!("dynamic/out/{name}").transient_local(), ty.codec()).unwrap();
        let back = node.subscription_with_codec(format!("dynamic/back/{name}").transient_local(), ty.codec()).unwrap();
        for _ in 0..5 {
            let message = random_message(&ty, &mut random);
            publisher.publish(&message).unwrap();
            assert_eq!(ty.parse_json(&echo.line()).unwrap(), message, "as rclpy sees it");
            assert_eq!(back.receive(PATIENCE).unwrap(), message);

            let bytes: String = message.to_payload().unwrap().iter().map(|byte| format!(" {byte}")).collect();
            compiled.send(&format!("{name}{bytes}"));
            assert_eq!(ty.parse_json(&echo.line()).unwrap(), message, "as rclpy sees the compiled type");
            compiled.expect("returned");
        }
    }
    compiled.finish();
    echo.finish();
}

spindle::message! {
    enum Color { Red, Green = 5 }

    #[switch(i16)]
    enum Choice { #[case(1)] Number(f64), #[case(2)] Text(String) }

    #[cdr(appendable)]
    struct Part { small: u8, large: i64 }

    #[cdr(mutable)]
    struct Extras { present: Option<f64>, absent: Option<String>, numbers: Vec<i64>, names: Vec<String> }

    struct Whole {
        color: Color,
        colors: Vec<Color>,
        choices: Vec<Choice>,
        parts: [Part; 2],
        grid: [[i16; 2]; 2],
        present: Option<i64>,
        absent: Option<i32>,
        extras: Extras,
        last: f64,
    }
}

against!(extensible_types_agree_in_both_encodings_and_byte_orders: cyclone);
fn extensible_types_agree_in_both_encodings_and_byte_orders(peer: Peer) {
    let value = Whole {
        color: Color::Green,
        colors: vec![Color::Red, Color::Green],
        choices: vec![Choice::Text("ab".into()), Choice::Number(0.5)],
        parts: [Part { small: 1, large: 2 }, Part { small: 3, large: 4 }],
        grid: [[5, 6], [7, 8]],
        present: Some(9),
        absent: None,
        extras: Extras { present: Some(1.5), absent: None, numbers: vec![10, 11], names: vec!["cd".into()] },
        last: 2.5,
    };
    let mut cyclone = peer.start("cyclone_encodings.py", &[]);
    for (version, representation) in [(2, Representation::Xcdr2), (1, Representation::Xcdr1)] {
        let mut payload = Vec::new();
        codec_of().encode(&value, PayloadKind::Sample, representation, &mut payload).unwrap();
        cyclone.send(&format!("{version} {}", payload.iter().map(|byte| format!("{byte:02x}")).collect::<String>()));
        let seen = cyclone.line();
        assert!(seen.ends_with(
            "present=9, absent=None, extras=Extras(present=1.5, absent=None, numbers=[10, 11], names=['cd']), last=2.5)"
        ));
        for _byte_order in 0..2 {
            let payload: Vec<u8> = cyclone.line().split(' ').map(|byte| byte.parse().unwrap()).collect();
            assert_eq!(Whole::from_payload(&payload).unwrap(), value);
        }
    }
    cyclone.finish();
}

against!(a_writer_with_another_type_hash_is_refused_but_not_stalled: jazzy, kilted);
fn a_writer_with_another_type_hash_is_refused_but_not_stalled(peer: Peer) {
    spindle::message! {
        /// As Humble defines it.
        #[cdr(ros = "sensor_msgs/msg/Range")]
        struct OldRange { header: spindle::msgs::std_msgs::Header, radiation_type: u8, limits: [f32; 3], range: f32 }
    }
    let node = Context::from_env().unwrap().node("listener").unwrap();
    let strict = node.subscription::<OldRange>("range").unwrap();
    let lenient = node.subscription::<OldRange>("range".qos(Qos::latched().check_type_hash(false))).unwrap();
    let mut sonar = peer.start("ros_mismatch.py", &[]);
    assert_eq!(sonar.expect("acknowledged"), "acknowledged True");

    assert_eq!(lenient.take().unwrap().range, 49.0);
    assert_eq!((strict.take(), strict.publisher_count()), (None, 0));
    let reason = strict.reader().incompatible_writers()[0].1.to_string();
    for hash in [OldRange::type_hash(), spindle::msgs::sensor_msgs::Range::type_hash()] {
        assert!(reason.contains(&hash.unwrap().to_string()), "{reason}");
    }
    sonar.finish();
}
