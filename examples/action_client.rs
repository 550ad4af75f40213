//! Sends one goal to the action `fibonacci`, and prints its feedback and its result.

use spindle::msgs::example_interfaces::{Fibonacci, FibonacciGoal};
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("fibonacci_action_client")?;
    let fibonacci = node.action_client::<Fibonacci>("fibonacci")?;
    let work = async {
        let goal = fibonacci.send_goal(FibonacciGoal { order: 6 }, Duration::from_secs(30)).await?;
        let feedback = goal.feedback();
        while let Some(progress) = feedback.next_item().await {
            println!("So far: {:?}", progress.sequence);
        }
        goal.result(Duration::from_secs(30)).await
    };
    let outcome = node.spin_until(work, Duration::MAX)??;
    println!("{:?}: {:?}", outcome.status, outcome.result.sequence);
    Ok(())
}
