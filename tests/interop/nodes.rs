//! Parameters, lifecycle, time and logging. Where it can, one rclpy client examines an rclpy node and then ours,
//! and must find no difference.

use spindle::msgs::lifecycle_msgs::{self, ChangeState, ChangeStateRequest, GetState, GetStateRequest};
use spindle::msgs::rcl_interfaces::Log;
use spindle::msgs::rosgraph_msgs;
use spindle::prelude::*;
use spindle::time::Timestamp;

use crate::harness::{PATIENCE, Peer, node, spin_in_background};

/// What the client in `script` prints about the rclpy node in it.
fn transcript_of_rclpy(peer: Peer, script: &str) -> Vec<String> {
    let server = peer.serve(script, &["server"]);
    let transcript = peer.start(script, &["client"]).finish();
    server.finish();
    assert!(transcript.len() >= 10);
    transcript
}

against!(our_parameter_services_answer_as_rclpys_do: jazzy, kilted);
fn our_parameter_services_answer_as_rclpys_do(peer: Peer) {
    let expected = transcript_of_rclpy(peer, "ros_parameters.py");
    let node = node("tuned");
    node.declare("pid.gain", 1.0).description("How hard").stepped_range(0.0..=10.0, 0.5).build().unwrap();
    node.parameter("pid.limits.ids", vec![1i64, 2]).unwrap();
    node.declare("frame", "base").read_only().build().unwrap();
    spin_in_background(&node);
    assert_eq!(peer.start("ros_parameters.py", &["client"]).finish(), expected);
}

against!(we_use_each_of_rclpys_parameter_services: jazzy, kilted);
fn we_use_each_of_rclpys_parameter_services(peer: Peer) {
    let _server = peer.serve("ros_parameters.py", &["server"]);
    let tuned = node("spindle").parameter_client("tuned").unwrap();
    assert_eq!(tuned.list(&["pid"], PATIENCE).wait().unwrap(), ["pid.gain", "pid.limits.ids"]);
    assert_eq!(tuned.types(&["pid.gain", "frame"], PATIENCE).wait().unwrap(), [3, 4]);
    assert_eq!(tuned.describe(&["pid.gain"], PATIENCE).wait().unwrap()[0].floating_point_range[0].step, 0.5);
    let each = tuned.set_each([("pid.gain", 2.5.into()), ("frame", "x".into())], PATIENCE).wait().unwrap();
    assert!(each[0].is_ok() && each[1].as_ref().unwrap_err().to_string().contains("read-only"), "{each:?}");
    tuned.set_atomically([("pid.limits.ids", vec![7i64].into())], PATIENCE).wait().unwrap();
    assert!(tuned.set("pid.gain", 11.0, PATIENCE).wait().is_err());
    let values = tuned.get_many(&["pid.gain", "pid.limits.ids", "frame"], PATIENCE).wait().unwrap();
    assert_eq!(values, [2.5.into(), vec![7i64].into(), "base".into()]);
    assert!(tuned.get::<f64>("none", PATIENCE).wait().unwrap_err().to_string().contains("not declared"));
}

/// Does what the node in `ros_lifecycle.py` does.
struct Managed {
    tried: bool,
}

impl Lifecycle for Managed {
    fn on_activate(&mut self, _: &LifecycleNode<Self>) -> TransitionResult {
        std::mem::replace(&mut self.tried, true).then_some(()).ok_or(TransitionError::Declined("not yet".into()))
    }

    fn on_cleanup(&mut self, _: &LifecycleNode<Self>) -> TransitionResult {
        Err(TransitionError::Fault("stuck".into()))
    }
}

against!(our_lifecycle_node_behaves_as_rclpys_does: jazzy, kilted);
fn our_lifecycle_node_behaves_as_rclpys_does(peer: Peer) {
    let expected = transcript_of_rclpy(peer, "ros_lifecycle.py");
    spin_in_background(node("managed").manage(Managed { tried: false }).unwrap().node());
    assert_eq!(peer.start("ros_lifecycle.py", &["client"]).finish(), expected);
}

against!(we_take_an_rclpy_node_through_its_lifecycle: jazzy, kilted);
fn we_take_an_rclpy_node_through_its_lifecycle(peer: Peer) {
    let (node, _server) = (node("spindle"), peer.serve("ros_lifecycle.py", &["server"]));
    let change = node.client::<ChangeState>("managed/change_state").unwrap();
    let state = node.client::<GetState>("managed/get_state").unwrap();
    let steps = [
        (Transition::Configure, true, LifecycleState::Inactive),
        (Transition::Activate, false, LifecycleState::Inactive),
        (Transition::Activate, true, LifecycleState::Active),
        (Transition::Shutdown, true, LifecycleState::Finalized),
    ];
    for (transition, success, reached) in steps {
        let transition = lifecycle_msgs::Transition { id: 0, label: transition.to_string() };
        assert_eq!(change.call(ChangeStateRequest { transition }, PATIENCE).wait().unwrap().success, success);
        assert_eq!(state.call(GetStateRequest {}, PATIENCE).wait().unwrap().current_state, reached.into());
    }
}

against!(the_clock_and_logs_cross_in_both_directions: jazzy, kilted);
fn the_clock_and_logs_cross_in_both_directions(peer: Peer) {
    let context = Context::builder().arguments(["--ros-args", "-p", "use_sim_time:=true"]).build().unwrap();
    let node = context.node("robot/base").unwrap();
    spindle::error!(node, "from Spindle");
    let ticks = node.publisher::<rosgraph_msgs::Clock>("/our_clock").unwrap();
    let tick = rosgraph_msgs::Clock { clock: Timestamp::from_nanos(5_000_000_009).into() };
    node.on(Clock::steady().periodic(Duration::from_millis(20)), move |_| ticks.publish(tick));
    let rosout = node.subscription::<Log>("/rosout".qos(Qos::rosout())).unwrap();

    let mut program = peer.start("ros_time.py", &[]);
    node.spin_until(node.clock().sleep_until(Timestamp::from_nanos(1)), PATIENCE).unwrap();
    assert_eq!(node.now().as_nanos(), 42_000_000_007);
    spin_in_background(&node);
    assert_eq!(program.line(), format!("40 from Spindle {} True", file!()));
    assert_eq!(program.line(), "5000000009");
    let log = std::iter::repeat_with(|| rosout.receive(PATIENCE).unwrap()).find(|log| log.name == "peer").unwrap();
    assert_eq!((log.level, &*log.msg), (Log::WARN, "from rclpy"));
}
