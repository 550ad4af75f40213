//! A subscription and a whole node come and go while the executor spins.

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

const STEP: Duration = Duration::from_millis(50);

fn main() -> spindle::Result<()> {
    let context = Context::from_env()?;
    let node = context.node("dynamic_entities")?;
    let executor = Executor::new();
    executor.add(&node)?;

    let (publisher, mut data) = (node.publisher::<Int32>("count")?, 0);
    node.timer(STEP, move || {
        data += 1;
        publisher.publish(Int32 { data })
    });

    let script = async {
        let handle = node.subscribe("count", |count: Int32| println!("  the subscription got {}", count.data))?;
        println!("added a subscription");
        spindle::executor::sleep(STEP * 3).await;
        handle.remove();
        println!("removed it");

        let guest = context.node("guest")?;
        guest.subscribe("count", |count: Int32| println!("  the guest got {}", count.data))?;
        executor.add(&guest)?;
        println!("added a node");
        spindle::executor::sleep(STEP * 3).await;
        drop(guest);
        println!("dropped it, and its callbacks with it");

        spindle::executor::sleep(STEP * 3).await;
        Ok(())
    };
    executor.spin_until(script, Duration::MAX)?
}
