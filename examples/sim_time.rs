//! A node on simulated time, beside a stand-in for a simulator whose `/clock` runs 100 times faster than real time.
//! It ends after five simulated minutes.

use spindle::msgs::rosgraph_msgs;
use spindle::prelude::*;
use spindle::time::Timestamp;

fn main() -> spindle::Result<()> {
    let context = Context::from_env()?;

    // A launch file would pass `--ros-args -p use_sim_time:=true` instead.
    let node = context.node_builder("egg_timer").parameter("use_sim_time", true).build()?;
    let (clock, log, stop) = (node.clock(), node.logger(), context.clone());
    node.timer(Duration::from_secs(60), move || {
        spindle::info!(log, "it is {} s", (clock.now() - Timestamp::default()).as_secs());
    });
    node.after(Duration::from_secs(301), move || stop.shutdown());

    let ticks = node.publisher::<rosgraph_msgs::Clock>("/clock")?;
    let mut time = Timestamp::default();
    node.on(Clock::steady().periodic(Duration::from_millis(10)), move |_| {
        let clock = time.into();
        time = time + Duration::from_secs(1);
        ticks.publish(rosgraph_msgs::Clock { clock })
    });
    node.spin()
}
