//! A control loop with no executor: one WaitSet waits for a timer, a subscription and a guard condition.

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;
use spindle::waitset::{GuardCondition, Timer, WaitResult, WaitSet};

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("waitset_loop")?;
    let publisher = node.publisher::<Int32>("~/count")?;
    let counts = node.subscription::<Int32>("~/count")?;
    let (tick, enough) = (Timer::periodic(Duration::from_millis(50)), GuardCondition::new());

    let waitset = WaitSet::new();
    waitset.attach(&tick)?;
    waitset.attach(&counts)?;
    waitset.attach(&enough)?;
    waitset.attach(node.context())?; // Ready on Ctrl-C.

    let mut sent = 0;
    loop {
        let WaitResult::Ready(ready) = waitset.wait(Duration::from_secs(1)) else {
            println!("nothing for a second");
            continue;
        };
        if ready.contains(&enough) || ready.contains(node.context()) {
            return Ok(());
        }
        // Being ready carries no data, and lasts until the expiry or the message is taken.
        if ready.contains(&tick) && tick.take_one().is_some() {
            sent += 1;
            publisher.publish(Int32 { data: sent })?;
        }
        while let Some(count) = counts.take() {
            println!("took {}", count.data);
            if count.data == 5 {
                enough.trigger();
            }
        }
    }
}
