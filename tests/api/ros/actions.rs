use spindle::Error;
use spindle::interface::Catalog;
use spindle::msgs::example_interfaces::{Fibonacci, FibonacciFeedback, FibonacciGoal, FibonacciResult};
use spindle::ros::{ActionServer, SentGoal};
use spindle::waitset::sleep;

use super::*;

fn result(number: i32) -> FibonacciResult {
    FibonacciResult { sequence: vec![number] }
}

fn pair(world: &World) -> (ActionServer<Fibonacci>, ActionClient<Fibonacci>) {
    (
        world.idle_node("server").action_server("count").unwrap(),
        world.idle_node("client").action_client("count").unwrap(),
    )
}

fn start(
    world: &World,
    (server, client): &(ActionServer<Fibonacci>, ActionClient<Fibonacci>),
) -> (ActiveGoal<Fibonacci>, SentGoal<Fibonacci>) {
    let call = client.send_goal(FibonacciGoal::default(), LONG);
    (world.finish(server.next_item()).unwrap().accept(), call.wait().unwrap())
}

#[test]
fn concurrent_goals_each_get_their_own_feedback_and_result() {
    let world = World::new();
    let (server, node) = (world.node("server"), world.node("client"));
    let count = |request: GoalRequest<Fibonacci>| async move {
        let (order, goal) = (request.goal().order, request.accept());
        for step in 0..order {
            sleep(SECOND).await;
            goal.feedback(FibonacciFeedback { sequence: vec![order, step] })?;
        }
        goal.succeed(result(order))
    };
    server.serve_action("count", count).unwrap();
    let client = node.action_client::<Fibonacci>("count").unwrap();
    let goals = [3, 2].map(|order| (order, world.finish(client.send_goal(FibonacciGoal { order }, LONG)).unwrap()));
    for (order, goal) in goals {
        let seen = Seen::new();
        let callback = node.on(goal.feedback(), seen.recorder());
        let outcome = world.finish(goal.result(LONG)).unwrap();
        assert_eq!(
            (outcome.status, goal.status(), outcome.result),
            (GoalStatus::Succeeded, GoalStatus::Succeeded, result(order))
        );
        world.finish(callback.finished());
        let expected: Vec<_> = (0..order).map(|step| FibonacciFeedback { sequence: vec![order, step] }).collect();
        assert_eq!(seen.take(), expected);
    }
    assert!(world.sim.elapsed() < 4 * SECOND);
}

#[test]
fn a_dropped_request_is_rejected_and_a_dropped_goal_is_aborted() {
    let world = World::new();
    let action = pair(&world);
    let call = action.1.send_goal(FibonacciGoal::default(), LONG);
    drop(world.finish(action.0.next_item()));
    assert!(matches!(call.wait(), Err(Error::Refused { .. })));
    let (active, sent) = start(&world, &action);
    drop(active);
    assert_eq!(sent.result(LONG).wait().unwrap().status, GoalStatus::Aborted);
}

#[test]
fn feedback_that_overtakes_the_acceptance_is_kept_and_cannot_starve_it() {
    for seed in 0..20 {
        let world = World::with_seed(seed);
        world.link("client", "server").jitter(Duration::from_millis(200)).loss(0.1);
        let (server, client) = pair(&world);
        let call = client.send_goal(FibonacciGoal::default(), LONG);
        let goal = world.finish(server.next_item()).unwrap().accept();
        (0..50).for_each(|step| goal.feedback(FibonacciFeedback { sequence: vec![step] }).unwrap());
        world.sim.run_for(10 * SECOND).unwrap();
        let sent = call.wait().unwrap();
        let steps: Vec<_> = std::iter::from_fn(|| sent.feedback().take()).map(|it| it.sequence[0]).collect();
        assert_eq!(steps, Vec::from_iter(0..50), "seed {seed}");

        let second = client.send_goal(FibonacciGoal::default(), LONG);
        let _other = world.finish(server.next_item()).unwrap().accept_for_later();
        (0..2000).for_each(|_| goal.feedback(FibonacciFeedback::default()).unwrap());
        assert_eq!(second.wait().unwrap().status(), GoalStatus::Accepted);
    }
}

#[test]
fn a_cancel_that_races_completion_leaves_one_outcome_and_an_ordinary_error() {
    let world = World::new();
    let action = pair(&world);

    let (active, sent) = start(&world, &action);
    let late = sent.cancel(LONG);
    active.succeed(result(1)).unwrap();
    assert_fails(late.wait(), "the goal has ended");
    assert_eq!(sent.result(LONG).wait().unwrap().status, GoalStatus::Succeeded);

    let (active, sent) = start(&world, &action);
    active.set_cancelable(false);
    assert_fails(sent.cancel(LONG).wait(), "the server will not stop");
    active.set_cancelable(true);
    assert_eq!(action.1.cancel_all(LONG).wait().unwrap(), [sent.id()]);
    world.finish(active.cancel_requested());
    active.canceled(result(2)).unwrap();
    let outcome = sent.result(LONG).wait().unwrap();
    assert_eq!((outcome.status, outcome.result), (GoalStatus::Canceled, result(2)));
}

#[test]
fn a_result_is_kept_for_its_retention_counted_from_completion() {
    let world = World::new();
    let action = pair(&world);
    action.0.set_result_retention(10 * SECOND);
    let (active, sent) = start(&world, &action);
    assert!(matches!(sent.result(LONG).wait(), Err(Error::Timeout { .. })));
    active.succeed(result(1)).unwrap();
    world.sim.run_for(9 * SECOND).unwrap();
    assert_eq!(sent.result(LONG).wait().unwrap().result, result(1));
    world.sim.run_for(2 * SECOND).unwrap();
    assert_fails(sent.result(LONG).wait(), "the server no longer has it");
}

#[test]
fn results_that_end_before_they_are_asked_for_reach_their_own_goals_again_and_again() {
    let world = World::new();
    let (server, client) = pair(&world);
    let calls = [1, 2, 3].map(|order| client.send_goal(FibonacciGoal { order }, LONG));
    for _ in &calls {
        let mut goal = world.finish(server.next_item()).unwrap().accept();
        let order = std::mem::take(goal.goal_mut()).order;
        goal.succeed(result(order)).unwrap();
    }
    let goals = calls.map(|call| call.wait().unwrap());
    for _ in 0..2 {
        assert_eq!(goals.each_ref().map(|goal| goal.result(LONG).wait().unwrap().result), [1, 2, 3].map(result));
    }
}

#[test]
fn a_goal_whose_server_dies_ends_with_its_feedback() {
    let world = World::new();
    let (_active, sent) = start(&world, &pair(&world));
    world.link("client", "server").loss(1.0);
    assert_eq!(world.finish(sent.feedback().next_item()), None);
    assert!(matches!(sent.result(LONG).wait(), Err(Error::ServerGone(_))));
}

#[test]
fn a_client_can_learn_its_type_at_run_time() {
    let world = World::new();
    let (server, mut catalog) = (pair(&world).0, Catalog::new());
    let name = "example_interfaces/action/Fibonacci";
    let client = world.idle_node("tool").dynamic_action_client("count", name, |part| catalog.message(part)).unwrap();
    let call =
        client.send_goal(catalog.message(&format!("{name}_Goal")).unwrap().parse_yaml("order: 9").unwrap(), LONG);
    let goal = world.finish(server.next_item()).unwrap().accept();
    goal.feedback(FibonacciFeedback { sequence: vec![goal.goal().order] }).unwrap();
    goal.abort(result(4)).unwrap();
    let sent = call.wait().unwrap();
    let outcome = sent.result(LONG).wait().unwrap();
    assert_eq!((outcome.status, outcome.result.get("sequence[0]").unwrap().as_i64()), (GoalStatus::Aborted, Some(4)));
    assert_eq!(sent.feedback().take().unwrap().get("sequence[0]").unwrap().as_i64(), Some(9));
}
