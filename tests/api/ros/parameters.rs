use spindle::msgs::rcl_interfaces::ParameterEvent;

use super::*;

fn with_file(name: &str, text: &[u8], arguments: &[&str]) -> spindle::Result<Node> {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, text).unwrap();
    let arguments = [&["--ros-args", "--params-file", path.to_str().unwrap()], arguments].concat();
    let config = Config::default().range(spindle::dds::DiscoveryRange::Off);
    Context::builder().config(config).arguments(arguments).build()?.node("base")
}

#[test]
fn first_values_come_from_files_and_arguments() {
    let text =
        "\u{feff}base:\r\n  ros__parameters:\r\n    pid: {p: 2.0}\r\n    frame: Wéird\r\n    ids: []\r\n    n: 1\r\n";
    let node = with_file("first.yaml", text.as_bytes(), &["-p", "n:=0x10", "-p", "other:on:=true"]).unwrap();
    assert_eq!(node.parameter("pid.p", 1.0).unwrap().get(), 2.0);
    assert_eq!(node.parameter("frame", "base").unwrap().get(), "Wéird");
    assert!(node.parameter("ids", vec![1i64]).unwrap().get().is_empty());
    assert_eq!(node.declare("n", 0).read_only().build().unwrap().get(), 16);
    assert!(!node.parameter("on", false).unwrap().get());
    assert_fails(node.parameter("on", false), "already declared");
}

#[test]
fn a_value_that_does_not_fit_names_where_it_came_from() {
    let node = with_file("unfit.yaml", b"/**:\n  ros__parameters:\n    speed: 2\n", &["-p", "wheels:=9"]).unwrap();
    assert_fails(node.parameter("speed", 1.0), "its type is double, not integer: write 2.0 (from parameter file");
    assert_fails(node.parameter("speed", 1.0), "unfit.yaml\", line 3)");
    assert_fails(
        node.declare("wheels", 4).range(2..=6).build(),
        "9 is outside the range from 2 to 6 (from -p \"wheels:=9\")",
    );
    assert_fails(with_file("latin1.yaml", b"base: caf\xe9", &[]), "latin1.yaml");
}

#[test]
fn another_node_lists_describes_reads_and_sets_parameters() {
    let world = World::new();
    let (base, tuner, seen) = (world.node("base"), world.node("tuner"), Seen::new());
    let gain = base.declare("pid.gain", 1.0).description("How hard").stepped_range(0.0..=10.0, 0.5).build().unwrap();
    base.declare("frame", "base").require("not empty", |frame| !frame.is_empty()).build().unwrap();
    base.declare("wheels", 4).read_only().build().unwrap();
    let any = base.parameter("any", ParameterValue::Unset).unwrap();
    base.on(gain.changes(), seen.recorder());

    let theirs = tuner.parameter_client("base").unwrap();
    assert_eq!(world.finish(theirs.list(&["pid"], LONG)).unwrap(), ["pid.gain"]);
    assert_eq!(world.finish(theirs.types(&["wheels", "any"], LONG)).unwrap(), [2, 0]);
    let described = world.finish(theirs.describe(&["pid.gain", "frame"], LONG)).unwrap();
    assert_eq!((&*described[0].description, &*described[1].additional_constraints), ("How hard", "not empty"));
    assert_fails(world.finish(theirs.get::<f64>("none", LONG)), "it is not declared");
    assert_fails(world.finish(theirs.get::<f64>("wheels", LONG)), "its type is integer");

    world.finish(theirs.set("pid.gain", 2.5, LONG)).unwrap();
    world.finish(theirs.set("any", vec![true], LONG)).unwrap();
    let bad = [("pid.gain", 2.2.into()), ("frame", "".into()), ("wheels", 3.into()), ("frame", true.into())];
    let reasons = ["multiple of 0.5", "not empty", "read-only", "its type is string, not bool"];
    for (outcome, reason) in world.finish(theirs.set_each(bad, LONG)).unwrap().into_iter().zip(reasons) {
        assert_fails(outcome, reason);
    }
    assert_eq!(world.finish(theirs.get::<f64>("pid.gain", LONG)).unwrap(), 2.5);
    assert_eq!((gain.get(), any.get(), seen.take()), (2.5, vec![true].into(), vec![2.5]));
}

#[test]
fn an_atomic_change_is_made_whole_with_one_event_or_not_at_all() {
    let world = World::new();
    let node = world.node("base");
    let (low, high) = (node.parameter("low", 1).unwrap(), node.parameter("high", 2).unwrap());
    let handles = [low.clone(), high.clone()];
    node.validate_parameters(move |changes| {
        let [low, high] =
            handles.each_ref().map(|handle| match changes.iter().find(|(name, _)| name == handle.name()) {
                Some((_, ParameterValue::Integer(new))) => *new,
                _ => handle.get(),
            });
        if low < high { Ok(()) } else { Err("low must be below high") }
    });
    let events = node.subscription::<ParameterEvent>("/parameter_events").unwrap();

    assert_fails(low.set(5), "low must be below high");
    assert_fails(node.set_parameters([("high", 9.into()), ("none", 1.into())]), "\"none\": it is not declared");
    assert_eq!((low.get(), high.get(), events.take()), (1, 2, None));
    node.set_parameters([("low", 5.into()), ("high", 9.into())]).unwrap();
    let event = events.take().unwrap();
    assert_eq!((&*event.node, event.changed_parameters.len(), events.take()), ("/base", 2, None));
    assert_eq!((low.get(), node.parameter_value("high")), (5, Some(9.into())));
}
