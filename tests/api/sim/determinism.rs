//! What a seed decides.

use std::collections::BTreeSet;

use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest, AddTwoIntsResponse};
use spindle::msgs::example_interfaces::{Fibonacci, FibonacciFeedback, FibonacciGoal, FibonacciResult};
use spindle::sim::for_seeds;

use super::*;

fn servers(context: Context) -> spindle::Result<()> {
    let node = context.node("servers")?;
    node.reentrant_group().serve::<AddTwoInts>("add", |request| AddTwoIntsResponse { sum: request.a + request.b })?;
    node.serve_action("fibonacci", |request: GoalRequest<Fibonacci>| async move {
        let goal = request.accept();
        spindle::executor::sleep(TICK).await;
        goal.feedback(FibonacciFeedback { sequence: vec![0] })?;
        goal.succeed(FibonacciResult { sequence: vec![0, 1] })
    })?;
    let executor = Executor::multi_threaded();
    executor.add(&node)?;
    executor.spin()
}

fn digest_of_topics_services_and_an_action(seed: u64) -> spindle::Result<u64> {
    let (sim, robot, desk) = robot_and_desk(seed);
    sim.links().loss(0.2).jitter(TICK / 10).duplication(0.1);
    robot.spawn(counter);
    robot.spawn(servers);
    let count = desk.probe::<Int32>("count")?;
    let client = desk.spawn(|context| {
        let node = context.node("client")?;
        let (add, fibonacci) = (node.client::<AddTwoInts>("add")?, node.action_client::<Fibonacci>("fibonacci")?);
        let sum = add.call(AddTwoIntsRequest { a: 2, b: 3 }, MINUTE).wait()?.sum;
        let goal = fibonacci.send_goal(FibonacciGoal { order: 1 }, MINUTE).wait()?;
        Ok((sum, goal.result(MINUTE).wait()?.result.sequence))
    });
    assert_eq!(client.join(MINUTE)?, (5, vec![0, 1]));
    sim.run_until(MINUTE, || count.len() >= 20)?;
    Ok(sim.digest())
}

#[test]
fn one_seed_gives_one_trace_in_any_process_and_another_seed_another() {
    let digest = |seed| format!("digest {:016x}", digest_of_topics_services_and_an_action(seed).unwrap());
    if let Some(seed) = child_role() {
        return println!("{}", digest(seed.parse().unwrap()));
    }
    let [first, second, other] = ["7", "7", "8"].map(|seed| {
        let output = String::from_utf8(child(seed).output().unwrap().stdout).unwrap();
        output[output.find("digest ").expect("the child prints its digest")..][..23].to_owned()
    });
    assert_eq!((&first, &first), (&second, &digest(7)));
    assert_ne!(first, other);
}

#[test]
fn seeds_vary_the_order_of_equally_ready_callbacks_and_of_threads() {
    let mut orders = BTreeSet::new();
    for seed in 0..40 {
        let (sim, robot, _) = robot_and_desk(seed);
        let (node, order) = (robot.node("racer").unwrap(), Arc::new(Mutex::new(String::new())));
        for (callback, program) in [('a', 'x'), ('b', 'y')] {
            let (by_callback, by_program) = (order.clone(), order.clone());
            node.after(TICK, move || by_callback.lock().unwrap().push(callback));
            robot.spawn(move |_| {
                by_program.lock().unwrap().push(program);
                Ok(())
            });
        }
        sim.run_for(TICK).unwrap();
        orders.insert(order.lock().unwrap().clone());
    }
    assert_eq!(Vec::from_iter(orders), ["xyab", "xyba", "yxab", "yxba"]);
}

#[test]
fn a_failing_seed_is_named_with_the_command_that_replays_it_alone() {
    if child_role().is_some() {
        return for_seeds(0..10, |sim| {
            println!("ran {}.", sim.seed());
            assert!(sim.seed() != 3, "unlucky");
            Ok(())
        });
    }
    let output = child("all").output().unwrap();
    let replay = format!("SPINDLE_SEED=3 cargo test -- --exact {}", thread::current().name().unwrap());
    assert_says(String::from_utf8_lossy(&output.stderr), &["seed 3 failed: unlucky", &replay]);
    for (chosen, runs, passes) in [("3", 1, false), ("20..25", 5, true), ("three", 0, false)] {
        let output = child("some").env("SPINDLE_SEED", chosen).output().unwrap();
        let ran = String::from_utf8_lossy(&output.stdout).matches("ran ").count();
        assert_eq!((ran, output.status.success()), (runs, passes), "{chosen}");
    }
}
