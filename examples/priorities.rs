//! The same ready work, run in different orders: two commands, two log lines and a timer.

use spindle::executor::{Builder, Kind, Policy};
use spindle::msgs::std_msgs::Empty;
use spindle::prelude::*;

fn order_of_calls(node: &Node, settings: Builder, command_priority: i32) -> spindle::Result<String> {
    let calls = node.exclusive_group(Vec::new());
    calls.after(Duration::ZERO, |calls| calls.push("timer"));
    calls.subscribe("~/log", |calls, _: Empty| calls.push("log"))?;
    calls.subscribe("~/command", |calls, _: Empty| calls.push("command"))?.set_priority(command_priority);
    for topic in ["~/log", "~/command"] {
        let publisher = node.publisher::<Empty>(topic)?;
        publisher.publish(Empty::default())?;
        publisher.publish(Empty::default())?;
        publisher.wait_for_acknowledgments(Duration::from_secs(5))?;
    }

    let executor = settings.build()?;
    executor.add(&calls)?;
    executor.spin_until_idle(Duration::from_secs(5))?;
    calls.group().close();
    Ok(calls.with_state(|calls| calls.join(", ")).unwrap_or_default())
}

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("priorities")?;
    for (title, settings, command_priority) in [
        ("by default", Executor::builder(), 0),
        ("subscriptions scanned first", Executor::builder().scan_order([Kind::Subscription]), 0),
        ("commands at priority 1", Executor::builder(), 1),
        ("the same, strictly", Executor::builder().policy(Policy::Strict), 1),
    ] {
        println!("{title:>27}: {}", order_of_calls(&node, settings, command_priority)?);
    }
    Ok(())
}
