//! What takes a process of its own: signals, the environment and the global logger.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use spindle::msgs::rcl_interfaces::Log;
use spindle::msgs::std_msgs::Int32;

use super::*;

const ROLE: &str = "SPINDLE_TEST_ROLE";

/// In the test's own process, gives the command that runs the test again. In that process, runs `program` and exits.
fn command(program: fn(&str) -> spindle::Result<()>) -> impl Fn(&str) -> Command {
    if let Ok(role) = env::var(ROLE) {
        std::process::exit(program(&role).inspect_err(|error| eprintln!("{error}")).is_err().into());
    }
    |role| {
        let mut command = crate::built_program(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(ROLE, role);
        command.env("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST");
        command
    }
}

struct Running(Child, Lines<BufReader<ChildStdout>>);

impl Running {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn signal_after(&mut self, text: &str, signal: Signal) {
        assert!(self.1.any(|line| line.unwrap().contains(text)), "it never printed {text:?}");
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn either_signal_ends_spin_and_tells_peers_that_the_node_has_left() {
    let command = command(|name| {
        // With a lease this long, only a goodbye can take the node out of the graph in time.
        let builder = Context::builder().config(Config::from_env()?.lease(100 * LONG)).handle_signals(true);
        let node = builder.build()?.node(name)?;
        let own = node.clone();
        node.after(Duration::ZERO, move || println!("spinning as {}", own.name()));
        node.spin()
    });
    let config = Config::from_env().unwrap().range(spindle::dds::DiscoveryRange::Localhost);
    let observer = Context::builder().config(config).build().unwrap().node("observer").unwrap();
    for signal in [Signal::INT, Signal::TERM] {
        let name = format!("/signalled_{}_{}", std::process::id(), signal.as_raw());
        let mut node = Running::start(command(&name));
        observer.wait_for_graph(LONG, |graph| graph.has_node(&name)).unwrap();
        node.signal_after("spinning", signal);
        assert!(node.0.wait().unwrap().success());
        observer.wait_for_graph(LONG, |graph| !graph.has_node(&name)).unwrap();
    }
}

#[test]
fn a_signal_terminates_a_program_that_declined_it_has_no_context_left_or_has_had_one_already() {
    let command = command(|role| {
        let node = Context::builder().handle_signals(role != "declined").build()?.node("idle")?;
        node.on_shutdown(|| println!("ending"));
        let _kept = (role != "dropped").then_some(node);
        println!("ready");
        loop {
            thread::park();
        }
    });
    // A script's background job ignores SIGINT, and a program with no handler inherits that.
    for (role, signal) in [("declined", Signal::TERM), ("dropped", Signal::INT), ("twice", Signal::INT)] {
        let mut program = Running::start(command(role));
        program.signal_after("ready", signal);
        if role == "twice" {
            program.signal_after("ending", signal);
        }
        assert_eq!(program.0.wait().unwrap().signal(), Some(signal.as_raw()), "{role}");
    }
}

#[test]
fn security_is_refused_and_other_unsupported_settings_are_reported() {
    let command = command(|_| Context::from_env().map(drop));
    let cases = [
        ("ROS_SECURITY_ENABLE", "true", false, "will not talk in the clear"),
        ("ROS_DISCOVERY_SERVER", "127.0.0.1:11811", true, "admits only Fast DDS"),
        ("RMW_IMPLEMENTATION", "rmw_zenoh_cpp", true, "is not DDS"),
        ("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp", true, ""),
        ("ROS_SECURITY_ENABLE", "false", true, ""),
    ];
    for (name, value, starts, message) in cases {
        let output = command("node").env(name, value).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.success(), said.contains(name)), (starts, !message.is_empty()), "{said}");
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn messages_are_printed_as_text_with_no_subscriber_and_a_program_can_set_one_late() {
    let command = command(|role| {
        let world = World::new();
        let node = world.node("robot/base");
        if role == "console" {
            tracing::subscriber::set_global_default(spindle::ros::Console).unwrap();
        }
        let _mismatched = (node.publisher::<Int32>("x".best_effort())?, node.subscription::<Int32>("x")?);
        spindle::fatal!(node, "red \x1b[31m");
        spindle::debug!(node, "hidden");
        node.after(SECOND, || tracing::info!(wheels = 4, "plain"));
        let rosout = node.subscription::<Log>("/rosout")?;
        world.run_for(2 * SECOND);
        eprintln!("rosout: {:?}", rosout.take().map(|log| (log.name, log.msg)));
        Ok(())
    });
    for role in ["none", "console"] {
        let said = String::from_utf8(command(role).output().unwrap().stderr).unwrap();
        let line = |level: &str, text: &str| said.lines().any(|line| line.starts_with(level) && line.contains(text));
        assert!(line("[WARN] [", "rt/robot/x") && !said.contains("hidden"), "{said}");
        assert!(line("[FATAL] [", "] [robot.base]: red \\u{1b}[31m"), "{said}");
        assert_eq!(line("[INFO] [", "] [robot.base]: plain wheels=4"), role == "console", "{said}");
        assert_eq!(line("rosout: ", r#"("robot.base", "plain wheels=4")"#), role == "console", "{said}");
    }
}

#[test]
fn a_simulated_crash_of_a_program_with_several_threads_logs_nothing() {
    let command = command(|_| {
        let sim = Simulation::with_seed(1);
        sim.host("robot").spawn(|context| {
            let (executor, node) = (Executor::with_threads(3)?, context.node("base")?);
            let clock = node.clock();
            node.after(Duration::ZERO, move || clock.sleep_blocking(LONG));
            executor.add(&node).and_then(|()| executor.spin())
        });
        sim.run_for(SECOND)?;
        sim.host("robot").crash();
        sim.run_for(SECOND)
    });
    let output = command("crash").output().unwrap();
    assert_eq!((output.status.success(), &*String::from_utf8_lossy(&output.stderr)), (true, ""));
}

#[test]
fn a_misspelled_parameter_gets_one_warning_and_one_for_another_node_none() {
    let command = command(|_| {
        let world = World::new();
        let node = world.context("robot", &["--ros-args", "-p", "sped:=2.0", "-p", "port:=80"])?.node("base")?;
        node.parameter("speed", 1.0)?;
        (0..2).try_for_each(|_| node.spin_until(async {}, SECOND))
    });
    let said = String::from_utf8(command("node").output().unwrap().stderr).unwrap();
    assert!(said.ends_with("node /base has no parameter \"sped\"; did you mean \"speed\"?\n"), "{said}");
    assert_eq!(said.lines().count(), 1, "{said}");
}
