//! The examples, as their own comments describe them.

use spindle::msgs::geometry_msgs::Twist;
use spindle::msgs::nav_msgs::Odometry;
use spindle::msgs::std_srvs::{SetBool, SetBoolRequest};

use crate::harness::{PATIENCE, Process, example, isolated, node};

fn start(name: &str, arguments: &[&str]) -> Process {
    Process::start(example(name).args(arguments))
}

#[test]
fn hello_and_sim_time_end_by_themselves() {
    isolated(|| {
        let expected: Vec<_> = (1..=5).map(|count| format!("I heard: [Hello World: {count}]")).collect();
        let sim_time = start("sim_time", &[]);
        assert_eq!(start("hello", &[]).finish(), expected);
        sim_time.finish();
    });
}

#[test]
fn each_pair_works_together() {
    isolated(|| {
        let servers = [start("service_server", &[]), start("action_server", &[])];
        assert_eq!(start("service_client", &[]).finish(), ["2 + 3 = 5"]);
        let lines = start("action_client", &[]).finish();
        assert_eq!((lines.len(), &*lines[5]), (6, "Succeeded: [0, 1, 1, 2, 3, 5, 8]"));
        let _talker = start("lifecycle", &["--ros-args", "-p", "autostart:=true"]);
        start("listener", &[]).expect("I heard: [Hello World: ");
        for server in servers {
            server.interrupt();
            server.finish();
        }
    });
}

#[test]
fn the_robot_limits_its_speed_and_can_be_switched_off() {
    isolated(|| {
        let (_robot, node) =
            (start("robot", &["--ros-args", "-r", "__ns:=/r1", "-p", "max_speed:=0.5"]), node("r1/pilot"));
        let (cmd_vel, odom) =
            (node.publisher::<Twist>("cmd_vel").unwrap(), node.subscription::<Odometry>("odom").unwrap());
        let reaches = |speed| (0..3000).any(|_| odom.receive(PATIENCE).unwrap().twist.twist.linear.x == speed);
        let mut command = Twist::default();
        command.linear.x = 2.0;
        cmd_vel.wait_for_subscriptions(1, PATIENCE).unwrap();
        cmd_vel.publish(command).unwrap();
        assert!(reaches(0.5));
        node.parameter_client("base").unwrap().set("max_speed", 3.0, PATIENCE).wait().unwrap();
        assert!(reaches(2.0));
        node.client::<SetBool>("base/enable").unwrap().call(SetBoolRequest { data: false }, PATIENCE).wait().unwrap();
        assert!(reaches(0.0));
    });
}
