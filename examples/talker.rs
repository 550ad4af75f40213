//! Publishes a greeting on `chatter` twice a second, as ROS 2's demo of the same name does.

use spindle::msgs::std_msgs;
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("talker")?;
    let chatter = node.publisher::<std_msgs::String>("chatter")?;
    let mut count = 0;
    node.timer(Duration::from_millis(500), move || {
        count += 1;
        let data = format!("Hello World: {count}");
        println!("Publishing: '{data}'");
        chatter.publish(std_msgs::String { data })
    });
    node.spin()
}
