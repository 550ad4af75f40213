//! Prints what it hears on `chatter`, as ROS 2's demo of the same name does.

use spindle::msgs::std_msgs;
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("listener")?;
    node.subscribe("chatter", |message: std_msgs::String| println!("I heard: [{}]", message.data.escape_debug()))?;
    node.spin()
}
