//! Actions in both roles: success, abort, rejection and cancellation.

use spindle::Error;
use spindle::cdr::Action;
use spindle::prelude::*;
use spindle::waitset::sleep;

use crate::harness::{PATIENCE, Peer, node, spin_in_background};

#[derive(Clone, Debug, PartialEq)]
struct Fibonacci;

impl Action for Fibonacci {
    const NAME: &str = "test_msgs/action/Fibonacci";
    type Goal = Goal;
    type Result = Outcome;
    type Feedback = Feedback;
}

spindle::message! {
    #[cdr(ros = "test_msgs/action/Fibonacci_Goal")]
    struct Goal {
        order: i32,
    }

    #[cdr(ros = "test_msgs/action/Fibonacci_Result")]
    struct Outcome {
        sequence: Vec<i32>,
    }

    #[cdr(ros = "test_msgs/action/Fibonacci_Feedback")]
    struct Feedback {
        sequence: Vec<i32>,
    }
}

/// Does what the server in `ros_actions.py` does.
async fn execute(request: GoalRequest<Fibonacci>) -> spindle::Result<()> {
    let sequence = vec![0, 1];
    match request.goal().order {
        ..0 => {
            request.reject();
            Ok(())
        }
        13 => request.accept().abort(Outcome { sequence }),
        100 => {
            let goal = request.accept();
            while !goal.is_cancel_requested() {
                goal.feedback(Feedback { sequence: sequence.clone() })?;
                sleep(Duration::from_millis(20)).await;
            }
            goal.canceled(Outcome { sequence })
        }
        _ => request.accept().succeed(Outcome { sequence: vec![0, 1, 1, 2, 3, 5] }),
    }
}

against!(rclpy_sends_us_goals: jazzy, kilted);
fn rclpy_sends_us_goals(peer: Peer) {
    let node = node("spindle");
    node.serve_action("fibonacci", execute).unwrap();
    spin_in_background(&node);
    let expected = [
        "('/fibonacci', ['test_msgs/action/Fibonacci'])",
        "5 4 [0, 1, 1, 2, 3, 5]",
        "13 6 [0, 1]",
        "-1 rejected",
        "feedback [0, 1]",
        "cancel 0 1",
        "100 5 [0, 1]",
    ];
    assert_eq!(peer.start("ros_actions.py", &["client"]).finish(), expected);
}

against!(we_send_rclpy_goals: jazzy, kilted);
fn we_send_rclpy_goals(peer: Peer) {
    let (node, _server) = (node("spindle"), peer.serve("ros_actions.py", &["server"]));
    let client = node.action_client::<Fibonacci>("fibonacci").unwrap();
    let send = |order| client.send_goal(Goal { order }, PATIENCE).wait();
    let outcome = |goal: spindle::ros::SentGoal<_>| {
        goal.result(PATIENCE)
            .wait()
            .map(|outcome: spindle::ros::GoalOutcome<Outcome>| (outcome.status, outcome.result.sequence))
            .unwrap()
    };
    assert_eq!(outcome(send(5).unwrap()), (GoalStatus::Succeeded, vec![0, 1, 1, 2, 3, 5]));
    assert_eq!(outcome(send(13).unwrap()), (GoalStatus::Aborted, vec![0, 1]));
    assert!(matches!(send(-1), Err(Error::Refused { .. })));
    let endless = send(100).unwrap();
    assert_eq!(node.spin_until(endless.feedback().next_item(), PATIENCE).unwrap().unwrap().sequence, [0, 1]);
    endless.cancel(PATIENCE).wait().unwrap();
    assert_eq!(outcome(endless), (GoalStatus::Canceled, vec![0, 1]));
}
