//! Programs and handed nodes, the ways to run them, and waits that cannot end.

use std::panic::{AssertUnwindSafe, catch_unwind};

use spindle::Error;
use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest, AddTwoIntsResponse};
use spindle::msgs::std_msgs::Bool;

use super::*;

fn panic_text(body: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).unwrap_err();
    payload.downcast_ref::<String>().cloned().unwrap_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string())
}

#[test]
fn a_program_that_makes_its_own_context_stays_on_its_host() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(1);
    robot.spawn(|_| counter(Context::from_env()?));
    let count = desk.probe::<Int32>("count")?;
    sim.run_until(MINUTE, || count.len() == 10)?;
    assert_eq!(count.messages(), Vec::from_iter((1..=10).map(|data| Int32 { data })));
    assert!((SECOND..SECOND + TICK / 100).contains(&sim.elapsed()), "{:?}", sim.elapsed());
    Ok(())
}

#[test]
fn a_hosts_arguments_reach_its_programs_however_they_make_a_context_and_after_a_restart() -> spindle::Result<()> {
    let (_sim, robot, _) = robot_and_desk(1);
    robot.arguments(["map.pgm", "--ros-args", "-p", "speed:=2.5"]).restart();
    let speed = |context: Context| Ok(context.node("base")?.parameter("speed", 1.0)?.get());
    assert_eq!(robot.spawn(speed).join(MINUTE)?, 2.5);
    assert_eq!(robot.spawn(move |_| speed(Context::from_env()?)).join(MINUTE)?, 2.5);
    assert_eq!(robot.context().arguments(), ["robot", "map.pgm"]);
    Ok(())
}

#[test]
fn the_tests_own_thread_cannot_reach_the_real_network_by_mistake() {
    let _sim = Simulation::with_seed(0);
    assert_says(Context::builder().build().unwrap_err(), &["this thread runs a simulation"]);
}

#[test]
fn handed_nodes_run_on_the_tests_thread_and_can_call_each_other() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(2);
    let (test, sums) = (thread::current().id(), Arc::new(Mutex::new(Vec::new())));
    robot.node("adder")?.serve::<AddTwoInts>("add", move |request| {
        assert_eq!(thread::current().id(), test);
        AddTwoIntsResponse { sum: request.a + request.b }
    })?;
    let (caller, seen) = (desk.node("caller")?, sums.clone());
    let add = caller.client::<AddTwoInts>("add")?;
    assert_eq!(add.call(AddTwoIntsRequest { a: 1, b: 1 }, MINUTE).wait()?.sum, 2);
    caller.after(MINUTE, move || {
        add.call(AddTwoIntsRequest { a: 2, b: 3 }, MINUTE).wait().map(|reply| seen.lock().unwrap().push(reply.sum))
    });
    sim.run_until_idle(10 * MINUTE)?;
    assert_eq!(*sums.lock().unwrap(), [5]);
    assert!(sim.elapsed() < MINUTE + 15 * SECOND);
    assert!(desk.remove(&caller) && !desk.remove(&caller));
    Ok(())
}

#[test]
fn a_periodic_timer_is_never_idle() {
    let (sim, robot, _) = robot_and_desk(3);
    robot.spawn(counter);
    assert_says(sim.run_until_idle(20 * SECOND).unwrap_err(), &["idle", "the program on robot is waiting"]);
}

#[test]
fn the_error_or_panic_of_a_program_or_callback_ends_the_run_at_once() {
    let (sim, robot, desk) = robot_and_desk(4);
    robot.spawn(|context| context.node("no good"));
    assert_says(sim.run_for(MINUTE).unwrap_err(), &["the program on robot failed", "no good"]);
    robot.spawn::<()>(|_| panic!("on fire"));
    assert_says(sim.run_for(MINUTE).unwrap_err(), &["the program on robot panicked: on fire"]);
    desk.node("shaky").unwrap().after(SECOND, || Err::<(), _>("worn out"));
    assert_says(sim.run_for(MINUTE).unwrap_err(), &["/shaky", "worn out"]);
    assert_eq!(sim.elapsed(), SECOND);
}

#[test]
fn a_failure_that_no_run_call_returned_fails_the_test() {
    let text = panic_text(|| {
        let (_sim, robot, _) = robot_and_desk(5);
        robot.spawn(|context| context.node("no good"));
        Clock::steady().sleep_blocking(SECOND).unwrap();
    });
    assert_says(text, &["seed 5", "no good"]);
}

#[test]
fn a_deadlock_says_who_waits_for_what_and_which_endpoints_cannot_match() -> spindle::Result<()> {
    let (_sim, robot, desk) = robot_and_desk(6);
    robot.spawn(|context| {
        let node = context.node("sensor")?;
        let _wrong_type = node.publisher::<Bool>("mode")?;
        node.publisher::<Int32>("count".best_effort())?.wait_for_subscriptions(1, Duration::MAX)
    });
    let listener = desk.spawn(|context| {
        let node = context.node("listener")?;
        let _mode = node.subscription::<Int32>("mode")?;
        node.subscription::<Int32>("count")?.receive(Duration::MAX)
    });
    let error = listener.join(Duration::MAX).unwrap_err();
    assert!(matches!(error, Error::Deadlock(_)));
    let parts = [
        "the test is waiting for the program on desk to end: it can never end",
        "the program on robot is waiting for 1 matching",
        "the program on desk is waiting for a message on /count",
        "on \"rt/count\", the writer on robot and the reader on desk cannot match: reliability",
        "on \"rt/mode\", the writer on robot and the reader on desk cannot match: the writer has type",
    ];
    assert_says(error, &parts);
    Ok(())
}

#[test]
fn the_tests_own_endless_wait_fails_even_while_others_keep_busy() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(7);
    sim.set_patience(10 * SECOND);
    robot.spawn(counter);
    let misspelt = desk.context().node("listener")?.subscription::<Int32>("cuont")?;
    assert_says(panic_text(|| drop(misspelt.receive(Duration::MAX))), &["/cuont", "has not ended in 10s"]);
    Ok(())
}

#[test]
fn a_timeout_longer_than_the_patience_still_ends_a_call() -> spindle::Result<()> {
    let (sim, _, desk) = robot_and_desk(8);
    sim.set_patience(SECOND);
    let call = desk.node("caller")?.client::<AddTwoInts>("add")?.call(AddTwoIntsRequest::default(), MINUTE);
    assert!(matches!(call.wait(), Err(Error::Timeout { .. })));
    Ok(())
}

#[test]
fn a_program_that_polls_does_not_stop_the_clock() -> spindle::Result<()> {
    let (_sim, robot, _) = robot_and_desk(9);
    let poller = robot.spawn(|_| {
        let executor = Executor::new();
        executor.after(TICK, || ());
        while executor.spin_ready()? == 0 {}
        Ok(())
    });
    poller.join(SECOND)
}

#[test]
fn a_thread_from_outside_is_told_how_to_join() -> spindle::Result<()> {
    let (_sim, robot, _) = robot_and_desk(10);
    let count = robot.node("listener")?.subscription::<Int32>("count")?;
    let text = thread::scope(|scope| scope.spawn(|| panic_text(|| drop(count.receive(SECOND)))).join().unwrap());
    assert_says(text, &["Host::spawn"]);
    Ok(())
}

#[test]
fn the_end_of_a_simulation_frees_what_its_programs_and_nodes_hold() -> spindle::Result<()> {
    let held = Arc::new(());
    let (sim, robot, desk) = robot_and_desk(11);
    let (by_program, by_node, by_late_program) = (held.clone(), held.clone(), held.clone());
    robot.autostart(move |context| {
        let (node, executor, held) = (context.node("cycle")?, Executor::with_threads(3)?, by_program.clone());
        let itself = node.clone();
        node.timer(TICK, move || itself.clock().sleep_blocking(MINUTE * Arc::strong_count(&held) as u32));
        executor.add(&node)?;
        executor.spin()
    });
    let node = desk.node("cycle")?;
    node.clone().timer(TICK, move || drop((node.clone(), by_node.clone())));
    sim.run_for(SECOND)?;
    robot.pause();
    desk.spawn(|_| Ok(by_late_program));
    drop(sim);
    assert_eq!(Arc::strong_count(&held), 1);
    Ok(())
}
