//! A talker and a listener in two contexts, which meet over UDP loopback. It ends after five messages.

use spindle::dds::DiscoveryRange;
use spindle::msgs::std_msgs;
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let context = || Context::builder().config(Config::from_env()?.range(DiscoveryRange::Localhost)).build();
    let (talker, listener) = (context()?.node("talker")?, context()?.node("listener")?);
    let executor = Executor::new();

    let stop = executor.canceller();
    listener.exclusive_group(0).subscribe("chatter", move |heard, message: std_msgs::String| {
        println!("I heard: [{}]", message.data.escape_debug());
        *heard += 1;
        if *heard == 5 {
            stop.cancel();
        }
    })?;

    let chatter = talker.publisher::<std_msgs::String>("chatter")?;
    chatter.wait_for_subscriptions(1, Duration::from_secs(10))?;
    talker.exclusive_group(0).timer(Duration::from_millis(500), move |count| {
        *count += 1;
        chatter.publish(std_msgs::String { data: format!("Hello World: {count}") })
    });

    executor.add(&talker)?;
    executor.add(&listener)?;
    executor.spin()
}
