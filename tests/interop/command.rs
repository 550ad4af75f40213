//! The `spindle` command against rclpy.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use spindle::cdr::{TypeHash, raw_codec};
use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

use crate::harness::{PATIENCE, Peer, Process, isolated, node, shell};

/// The command with the words of `line`, and then `more`.
fn command(line: &str, more: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spindle"));
    command.args(line.split(' ')).args(more);
    command
}

/// Everything that the command prints, once it has ended with `code`.
#[track_caller]
fn ends_with(code: i32, line: &str, more: &[&str]) -> (String, String) {
    // A loaded machine needs more than the default.
    let timeout: &[_] = if line.contains("--timeout") { &[] } else { &["--timeout", "30"] };
    let output = command(line, more).args(timeout).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{line}\n{out}{errors}");
    (out, errors)
}

#[track_caller]
fn spindle(line: &str, more: &[&str]) -> String {
    ends_with(0, line, more).0
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
fn refuses(code: i32, line: &str, more: &[&str], message: &str) {
    assert_has(&ends_with(code, line, more).1, message);
}

/// The first line of JSON that satisfies `wanted`, from a verb that runs until Ctrl-C.
fn watch(line: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let mut process = Process::start(&mut command(line, &["--json", "--timeout", "50"]));
    let found = std::iter::repeat_with(|| serde_json::from_str(&process.line()).unwrap()).find(wanted);
    process.interrupt();
    process.finish();
    found.unwrap()
}

/// Starts the peer, and waits until a newcomer can find it.
fn start(peer: Peer, scene: &str, node: &str) -> Process {
    let process = peer.serve("ros_robot.py", &[scene]);
    spindle("node info", &[node]);
    process
}

against!(topics_are_listed_printed_and_measured: jazzy, kilted);
fn topics_are_listed_printed_and_measured(peer: Peer) {
    let _robot = start(peer, "robot", "robot");
    assert_has(&spindle("topic list -t", &[]), "/chatter [std_msgs/msg/String]\n/copy [test_msgs/msg/Arrays]\n");
    assert!(!spindle("topic list", &[]).contains("_action"));
    assert_eq!(spindle("topic type scan", &[]), "sensor_msgs/msg/LaserScan\n");
    assert_eq!(
        spindle("topic info /chatter", &[]),
        "Type: std_msgs/msg/String\nPublisher count: 1\nSubscription count: 0\n"
    );
    assert_has(&spindle("topic info -v /scan", &[]), "Reliability: BEST_EFFORT");
    refuses(3, "topic info /chater --timeout 2", &[], "did you mean /chatter?");

    assert_eq!(spindle("topic echo --once /chatter", &[]), "data: \"hi \\u001b[2J\"\n---\n");
    assert_has(&spindle("topic echo --once /scan", &[]), "1.5, \"... 232 more");
    assert_eq!(spindle("topic echo -1 -f --field ranges /scan", &[]).matches("1.5").count(), 360);
    refuses(2, "topic echo /scan --field rnages", &[], "did you mean ranges?");
    assert!(watch("topic hz /scan", |report| report["window"].as_u64() > Some(5))["rate"].as_f64() > Some(0.0));
    assert!(watch("topic bw /scan", |_| true)["mean"].as_f64() > Some(1440.0));
    assert_eq!(watch("top scan", |rows| rows[0]["rate"].as_f64() > Some(0.0))[0]["name"], "/scan");

    // The reader of the pipe goes away after a line.
    let script =
        format!("({} topic echo /chatter 2>&1; echo $? >/dev/shm/code) | grep -m1 data", env!("CARGO_BIN_EXE_spindle"));
    assert_eq!(shell(&format!("{script} >/dev/null; cat /dev/shm/code")), "0\n");
}

against!(what_echo_prints_of_an_unknown_type_pub_reproduces: jazzy, kilted);
fn what_echo_prints_of_an_unknown_type_pub_reproduces(peer: Peer) {
    let mut robot = start(peer, "robot", "robot");
    refuses(2, "interface show test_msgs/msg/Arrays", &[], "no such type");
    let publish = "topic pub --once /copy test_msgs/msg/Arrays";
    let shortened = spindle("topic echo --once /custom -l 2", &[]);
    refuses(2, publish, &[&shortened], "--full-length");
    refuses(2, publish, &["int8_values: [1, 2, 300]"], "int8_values[2]");
    refuses(2, publish, &["int8_valuse: []"], "did you mean int8_values?");
    refuses(2, publish, &["{a: 1"], "invalid YAML");
    refuses(2, "topic pub --once /copy std_msgs/Strign", &[], "did you mean std_msgs/msg/String?");
    for format in ["--full-length", "--json"] {
        spindle(publish, &[&spindle("topic echo --once /custom", &[format])]);
        assert_eq!(robot.line(), "copy True");
    }
    spindle("topic pub --once /defaults test_msgs/Defaults", &["int8_value: 1"]);
    assert_eq!(robot.line(), "defaults True");
}

against!(nodes_services_and_lifecycles_are_shown_and_driven: jazzy, kilted);
fn nodes_services_and_lifecycles_are_shown_and_driven(peer: Peer) {
    let _robot = start(peer, "robot", "robot");
    assert_eq!(spindle("node list", &[]), "/robot\n");
    assert_has(&spindle("node info /robot", &[]), "  Action Servers:\n    /fibonacci: test_msgs/action/Fibonacci\n");
    assert_has(&spindle("service list", &[]), "/enable\n/robot/change_state\n");
    assert_eq!(spindle("service type /enable", &[]), "std_srvs/srv/SetBool\n");
    assert_eq!(spindle("service call /enable std_srvs/SetBool", &["data: true"]), "success: true\nmessage: \"done\"\n");
    refuses(2, "service call /enable std_srvs/srv/Trigger", &[], "has the type std_srvs/srv/SetBool");

    assert_eq!(spindle("lifecycle get /robot", &[]), "unconfigured [1]\n");
    refuses(2, "lifecycle set /robot configur", &[], "did you mean configure?");
    assert_eq!(spindle("lifecycle set /robot configure", &[]), "Transitioning successful\n");
    assert_eq!(spindle("lifecycle get", &[]), "/robot: inactive [2]\n");
}

against!(parameters_are_read_set_dumped_and_loaded: jazzy, kilted);
fn parameters_are_read_set_dumped_and_loaded(peer: Peer) {
    let _robot = start(peer, "robot", "robot");
    assert_has(&spindle("param list", &[]), "/robot:\n  frame\n  later\n  mode\n  pid.gain\n");
    assert_has(&spindle("param describe /robot pid.gain", &[]), "How hard\n  Constraints:\n    Min value: 0.0\n");
    let dump = spindle("param dump /robot", &[]);
    assert_has(&dump, "    pid:\n      gain: 1.0\n      ids: [1, 2]\n");

    spindle("param set /robot pid.gain 2.5", &[]);
    assert_eq!(spindle("param get /robot pid.gain", &[]), "Double value is: 2.5\n");
    refuses(1, "param set /robot pid.gain -1.0", &[], "out of range");
    refuses(3, "param get /robot pid.gian", &[], "did you mean pid.gain?");

    fs::write("/dev/shm/robot.yaml", &dump).unwrap();
    spindle("param load /robot /dev/shm/robot.yaml", &[]);
    assert_eq!(spindle("param dump /robot", &[]), dump);
    fs::write("/dev/shm/robot.yaml", dump.replace("base", "other")).unwrap();
    assert_has(&ends_with(1, "param load /robot /dev/shm/robot.yaml", &[]).0, "Set parameter frame failed");
}

against!(goals_are_sent_and_an_interrupted_one_is_canceled: jazzy, kilted);
fn goals_are_sent_and_an_interrupted_one_is_canceled(peer: Peer) {
    let mut robot = start(peer, "robot", "robot");
    assert_eq!(spindle("action list -t", &[]), "/fibonacci [test_msgs/action/Fibonacci]\n");
    assert_has(&spindle("action info /fibonacci", &[]), "Action servers: 1\n    /robot\n");
    let types = peer.prefix().join("share/test_msgs");
    let (send, types) = ("action send_goal -f /fibonacci test_msgs/Fibonacci --interfaces", types.to_str().unwrap());
    assert_has(&spindle(send, &[types, "order: 2"]), "sequence: [0, 1, 1]\n\nGoal finished with status: SUCCEEDED");
    refuses(1, send, &[types, "order: -1"], "rejected");

    let mut sender = Process::start(&mut command(send, &[types, "order: 100"]));
    sender.expect("Feedback:");
    sender.interrupt();
    assert_eq!(robot.line(), "canceled");
}

/// The cause of each fault that `doctor` finds.
fn faults(line: &str) -> Value {
    let report: Value = serde_json::from_str(&ends_with(1, line, &["--json"]).0).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["severity"] == "fault").map(|finding| finding["cause"].clone()).collect()
}

against!(doctor_and_graph_name_each_mismatch: jazzy, kilted);
fn doctor_and_graph_name_each_mismatch(peer: Peer) {
    let _nodes = start(peer, "faulty", "planner");
    let old_range = raw_codec("sensor_msgs/msg/Range", Some(TypeHash([7; 32])));
    let _subscription = node("old").subscription_with_codec("range", old_range).unwrap();

    assert_eq!(faults("doctor"), json!(["qos_mismatch", "qos_mismatch", "type_hash_mismatch", "near_miss"]));
    let report = ends_with(1, "doctor", &[]).0;
    assert_has(&report, "Fast DDS");
    assert_has(&report, "/scan: reliability does not match: the publisher in /sensor has BestEffort");
    assert_has(&report, "set the publisher's durability to TransientLocal, or the subscription's to Volatile");
    assert_has(&report, "/range: the type hashes of sensor_msgs/msg/Range differ");
    assert_has(&report, "-r /stauts:=/status");
    assert_eq!(faults("doctor /rnage"), json!(["near_miss"]));

    let dot = spindle("graph", &[]);
    assert!(dot.matches(" -> ").count() == 8 && dot.matches("style=dashed").count() == 6, "{dot}");
    assert_has(&spindle("graph --format mermaid", &[]), "-.->|\"type hash\"|");
}

against!(doctor_names_a_firewall: jazzy, kilted);
fn doctor_names_a_firewall(peer: Peer) {
    let _robot = start(peer, "robot", "robot");
    assert_has(&spindle("doctor /chatter", &[]), "No faults found.");

    // The robot has the first pair of ports, and the command the second: 7412 for discovery, 7413 for data.
    shell("nft add table inet wall; nft add chain inet wall in '{ type filter hook input priority 0; }'");
    shell("nft add rule inet wall in udp dport '{ 7411, 7413 }' drop");
    let report = ends_with(1, "doctor /chatter --timeout 4", &[]).0;
    assert_has(&report, "is discovered, but its data does not arrive");
    assert_has(&report, "127.0.0.1:7413");
}

#[test]
fn names_from_peers_stay_text() {
    isolated(|| {
        let name = "/a\"];\x1b[2J\n<b>&amp;\\";
        let (peer, codec) = (Participant::new(0).unwrap(), raw_codec("evil\u{202e}\x07", None));
        let _writer = peer.writer_with_codec(&format!("rt{name}"), Qos::default(), codec).unwrap();
        let listed = watch("top", |rows| !rows[0].is_null());
        assert_eq!(listed[0]["name"], name);
        assert_eq!(spindle("topic list -t", &[]), "/a\"];\\u{1b}[2J\\n<b>&amp;\\ [evil\\u{202e}\\u{7}]\n");
        assert_has(&spindle("graph", &[]), r#"[label="/a\"];\\u{1b}[2J\\n<b>&amp;amp;\\\nevil"#);
        assert_has(&spindle("graph --format mermaid", &[]), "[\"/a#34;#93;#59;#92;u#123;1b#125;#91;2J#92;n#60;b#62;");
    });
}

#[test]
fn the_domain_flag_chooses_whom_to_see() {
    isolated(|| {
        let _lamp = node("lamp");
        spindle("node info lamp", &[]);
        assert_eq!(spindle("node list --domain 5 --json", &[]), "[]\n");
        assert_has(&spindle("doctor --domain 5", &[]), "nobody else was heard in domain 5");
        refuses(2, "node list --domain 233", &[], "233");
        assert_has(&spindle("completions bash", &[]), "send_goal");
    });
}

#[test]
fn echo_follows_publishers_that_come_later_with_less_to_offer() {
    isolated(|| {
        let mut echo = Process::start(&mut command("topic echo /late -t 2 --field data --json", &[]));
        let node = node("late");
        let latched = node.publisher::<Int32>("late".transient_local()).unwrap();
        latched.publish(Int32 { data: 1 }).unwrap();
        assert_eq!(echo.line(), "1");

        let lossy = node.publisher::<Int32>("late".best_effort()).unwrap();
        lossy.wait_for_subscriptions(1, PATIENCE).unwrap();
        lossy.publish(Int32 { data: 2 }).unwrap();
        assert_eq!(echo.finish(), ["2"]);
    });
}
