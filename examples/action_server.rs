//! Serves the action `fibonacci`, a number every 100 ms, for any number of goals at once.
//! Send it one with the `action_client` example.

use spindle::msgs::example_interfaces::{Fibonacci, FibonacciFeedback, FibonacciResult};
use spindle::prelude::*;

async fn count(request: GoalRequest<Fibonacci>, clock: Clock) -> spindle::Result<()> {
    // Later numbers do not fit the message.
    if !(1..=46).contains(&request.goal().order) {
        request.reject();
        return Ok(());
    }
    let goal = request.accept();
    let mut sequence = vec![0, 1];
    for index in 1..goal.goal().order as usize {
        clock.sleep(Duration::from_millis(100)).await;
        if goal.is_cancel_requested() {
            return goal.canceled(FibonacciResult { sequence });
        }
        sequence.push(sequence[index] + sequence[index - 1]);
        goal.feedback(FibonacciFeedback { sequence: sequence.clone() })?;
    }
    goal.succeed(FibonacciResult { sequence })
}

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("fibonacci_action_server")?;
    let clock = node.clock();
    node.serve_action("fibonacci", move |request| count(request, clock.clone()))?;
    node.spin()
}
