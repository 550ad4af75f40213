use spindle::msgs::rcl_interfaces::Log;

use super::*;

#[test]
fn each_node_logs_to_rosout_at_its_own_level() {
    let world = World::new();
    let context = world
        .context("robot", &["--ros-args", "--log-level", "arm:=error", "--log-level", "arm.wrist:=debug"])
        .unwrap();
    let nodes = ["arm/elbow", "arm/wrist", "armour"].map(|name| context.node(name).unwrap());
    assert_eq!(nodes.each_ref().map(|node| node.logger().level()), [LogLevel::Error, LogLevel::Debug, LogLevel::Info]);
    for node in &nodes {
        spindle::debug!(node, "detail of {}", node.name().name());
    }
    nodes[0].logger().set_level(LogLevel::Warn);
    spindle::warn!(nodes[0], "hot");

    let rosout = world.idle_node("desk").subscription::<Log>("/rosout".qos(Qos::rosout())).unwrap();
    world.sim.run_for(SECOND).unwrap();
    let mut logs: Vec<_> = std::iter::from_fn(|| rosout.take()).collect();
    logs.sort_by_key(|log| log.level);
    let lines: Vec<_> = logs.iter().map(|log| (log.level, &*log.name, &*log.msg, &*log.file)).collect();
    assert_eq!(
        lines,
        [(Log::DEBUG, "arm.wrist", "detail of wrist", file!()), (Log::WARN, "arm.elbow", "hot", file!())]
    );
}
