//! The same command lines and parameter files, given to rclpy and to us.

use serde_json::{Value, json};
use spindle::prelude::*;

use crate::harness::Peer;

const NAMES: [&str; 5] = ["x", "y", "/x", "~/x", "/a/b/x/y"];

const COMMAND_LINES: &[&str] = &[
    "-r x:=y -r y:=z",
    "-r x:=first -r /a/b/x:=second",
    "-r /x:=~/y -r ~/x:=/z --remap x/y:=w",
    "-r rostopic://x:=topic -r rosservice://x:=service -r rosservice:///x:=/s",
    "-r n:x:=mine -r other:y:=theirs -r n:rostopic://y:=t",
    "-r __node:=m -r n:x:=old -r m:y:=new",
    "-r __name:=m -r __node:=second",
    "-r __ns:=/c -r /c/x:=moved -r /a/b/y:=stale",
    "-r __ns:=/ -p n:x:=1 -p m:y:=2",
    "-r __node:=m -r n:__ns:=/old -r m:__ns:=/new",
    "-r x:=y -- own x:=late y:=bare --ros-args -r /x:=again",
    "-p x:=1 --param x:=2 -p a.b/c:=[1,2] -p s:='1' -p t:=a:b -p u:=:=",
    "-p n:x:=1 -e /enclave --log-level debug --log-level a.b.n:=warn --disable-rosout-logs",
    "-r x",
    "-r x:=",
    "-r x:=y/",
    "-r 1x:=y",
    "-r __ns:=relative",
    "-r __ns:=/c/",
    "-r __node:=a/b",
    "-r */x:=y",
    "-p x",
    "-p x:=",
    "-p x:=[1,a]",
    "-p x:={a:1}",
    "--log-level loud",
    "--unknown",
    "x:=y",
    "-r",
];

const VALUES: &str = "y|Y|n|yes|NO|on|Off|True|tRue|'true'|\"1\"|!!str 1|!!float 1|0|-0|+7|010|089|0x1F|-0x1f|0b1|0o7|\
    1_000|1,5|9223372036854775807|9223372036854775808|-9223372036854775808|1.|.5|-.5|1e3|1E-3|1.5e+3|1e|1e999|1e-320|\
    0x1p3|0x1.8|0.0|-0.0|.inf|-.INF|+.Inf|.nan|-.nan|inf|-Infinity|NaN|nan(1)|~|null|''|a b|a#b|1 # c|é ü|12:30|\
    2027-01-02|1.2.3|\"a\\tb\\u00e9\"|'it''s'|[]|[1, 2]|[1.0, 2e0]|[y, n]|[a, '1']|[1, 2,]|[1, 2.0]|[a, 1]|[[1], [2]]||\
    [1,\n  2]|[\n      1,\n    ]|[1.0,\n2.0]|\"a\n  b\"|\n      - 1\n      - 2|\n    - a|>\n      a\n      b|{a: 1, b: {c: x}}|\t1|&a 1";

const FILES: &[&str] = &[
    "",
    "# nothing\n",
    "\u{feff}/**:\r\n  ros__parameters:\r\n    x: 1\r\n    w: text\r\n",
    "{\"/a/b/n\": {\"ros__parameters\": {\"x\": 1, \"g\": {\"y\": [1.5]}}}}",
    "a:\n  b:\n    n:\n      ros__parameters:\n        g:\n          h:\n            x: 1\n          y: 2\n        z: 3",
    "/**: {ros__parameters: {x: 1, y: 1}}\n/a/b/n: {ros__parameters: {x: 2}}",
    "/a/b/n: {ros__parameters: {x: 2}}\n/**: {ros__parameters: {x: 1}}",
    "/**: {ros__parameters: {x: 1}}\n---\n/**: {ros__parameters: {x: 2, y: 3}}\n...\n",
    "n: {ros__parameters: {p: 1}}\n/*: {ros__parameters: {q: 1}}\n/**/n: {ros__parameters: {r: 1}}\n\
     /a/*: {ros__parameters: {s: 1}}\n/a/**: {ros__parameters: {t: 1}}\n/*/*/n: {ros__parameters: {u: 1}}\n\
     /a/b/*: {ros__parameters: {v: 1}}\n/**/b/**: {ros__parameters: {w: 1}}\n/a/b/nn: {ros__parameters: {z: 1}}",
    "/**:\n  n:\n    ros__parameters:\n      a.b: 1\n      'c d': 2\n      3: 4\n      a: {b: 5}",
    "/**:\n  ros__parameters:\n    x: |\n      text",
    "ros__parameters: {x: 1}",
    "n: {x: 1}",
    "my-node: {ros__parameters: {x: 1}}",
    "/a//n: {ros__parameters: {x: 1}}",
    "/**:\n\tros__parameters:\n\t\tx: 1",
    "/**: {ros__parameters: {x: [1}}",
    "- n",
];

fn exact(value: &ParameterValue) -> Value {
    let double = |value: &f64| if value.is_nan() { json!("nan") } else { json!({"bits": value.to_bits()}) };
    match value {
        ParameterValue::Unset => Value::Null,
        ParameterValue::Bool(value) => json!(value),
        ParameterValue::Integer(value) => json!(value),
        ParameterValue::Double(value) => double(value),
        ParameterValue::String(value) => json!(value),
        ParameterValue::ByteArray(values) => json!(values),
        ParameterValue::BoolArray(values) => json!(values),
        ParameterValue::IntegerArray(values) => json!(values),
        ParameterValue::DoubleArray(values) => values.iter().map(double).collect(),
        ParameterValue::StringArray(values) => json!(values),
    }
}

/// What `ros_arguments.py` prints.
fn ours(arguments: &[&str]) -> spindle::Result<Value> {
    let config = Config::default().range(spindle::dds::DiscoveryRange::Off);
    let node = Context::builder().config(config).arguments(arguments).build()?.node("/a/b/n")?;
    Ok(json!({
        "node": node.name().to_string(),
        "topics": NAMES.map(|name| node.resolve_topic(name).unwrap()),
        "services": NAMES.map(|name| node.resolve_service(name).unwrap()),
        "parameters": node.parameter_overrides().map(|(name, value)| (name, exact(value))).collect::<Value>(),
    }))
}

against!(rules_and_parameter_files_mean_what_they_mean_to_rcl: jazzy, kilted);
fn rules_and_parameter_files_mean_what_they_mean_to_rcl(peer: Peer) {
    let mut rclpy =
        crate::harness::Process::start(peer.command("ros_arguments.py").env("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF"));
    let mut differences = Vec::new();
    let mut compare = |line: &str, file: &str| {
        std::fs::write("/dev/shm/p.yaml", file).unwrap();
        let arguments: Vec<_> = ["--ros-args"].into_iter().chain(line.split(' ')).collect();
        rclpy.send(&json!(arguments).to_string());
        let (theirs, ours) = (serde_json::from_str::<Value>(&rclpy.line()).unwrap(), ours(&arguments));
        if ours.as_ref().unwrap_or(&Value::Null) != &theirs {
            differences.push(format!("{line} with {file:?}\n  rcl: {theirs}\n ours: {ours:?}"));
        }
    };
    COMMAND_LINES.iter().for_each(|line| compare(line, ""));
    for value in VALUES.split('|') {
        compare("--params-file /dev/shm/p.yaml", &format!("/**:\n  ros__parameters:\n    x: {value}\n    z: 1\n"));
    }
    for file in FILES {
        compare("--params-file /dev/shm/p.yaml", file);
        compare("-p y:=8 --params-file /dev/shm/p.yaml -p x:=9", file);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
