//! Three contexts in one process and one executor: those in one domain meet, and the one in another hears nothing.

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

fn node_in(domain: u32, name: &str) -> spindle::Result<Node> {
    Context::builder().config(Config::from_env()?.domain(domain)).build()?.node(name)
}

fn main() -> spindle::Result<()> {
    let talker = node_in(41, "talker")?;
    let listeners = [node_in(41, "neighbour")?, node_in(42, "stranger")?];

    let executor = Executor::new();
    let mut handles = Vec::new();
    for node in &listeners {
        handles.push(node.subscribe("isolated_contexts", |_: Int32| ())?);
        executor.add(node)?;
    }

    let publisher = talker.publisher::<Int32>("isolated_contexts")?;
    publisher.wait_for_subscriptions(1, Duration::from_secs(10))?;
    (0..5).try_for_each(|data| publisher.publish(Int32 { data }))?;
    executor.spin_for(Duration::from_millis(500))?;

    for handle in handles {
        println!("{} got {} messages", handle.label(), handle.statistics().calls);
    }
    Ok(())
}
