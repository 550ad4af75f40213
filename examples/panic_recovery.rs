//! A callback's panic reaches the caller of `spin`, and the executor can go on from there.

use spindle::Error;
use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("panic_recovery")?;
    node.subscribe("~/divisor", |divisor: Int32| println!("12 / {} = {}", divisor.data, 12 / divisor.data))?;

    let publisher = node.publisher::<Int32>("~/divisor")?;
    for data in [4, 0, 3] {
        publisher.publish(Int32 { data })?;
    }

    // With `Executor::builder().on_failure(OnFailure::Log)`, the executor would log the panic and carry on by itself.
    let executor = Executor::new();
    executor.add(&node)?;
    loop {
        match executor.spin_for(Duration::from_millis(100)) {
            Err(error @ Error::Panic { .. }) => println!("{error}; spinning again"),
            other => return other,
        }
    }
}
