//! A managed talker, which is silent until it has been configured and activated:
//! `ros2 lifecycle set /lifecycle_talker configure`, or start it with `--ros-args -p autostart:=true`.

use spindle::msgs::std_msgs;
use spindle::prelude::*;

#[derive(Default)]
struct Talker {
    chatter: Option<ManagedPublisher<std_msgs::String>>,
    count: u64,
}

impl Talker {
    fn talk(&mut self) -> spindle::Result<()> {
        let Some(chatter) = self.chatter.as_ref().filter(|chatter| chatter.is_active()) else { return Ok(()) };
        self.count += 1;
        chatter.publish(std_msgs::String { data: format!("Hello World: {}", self.count) })
    }
}

impl Lifecycle for Talker {
    fn on_configure(&mut self, node: &LifecycleNode<Self>) -> TransitionResult {
        self.chatter = Some(node.managed_publisher("chatter")?);
        Ok(())
    }

    fn on_cleanup(&mut self, _: &LifecycleNode<Self>) -> TransitionResult {
        *self = Self::default();
        Ok(())
    }
}

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("lifecycle_talker")?;
    let talker = node.manage(Talker::default())?;
    talker.timer(Duration::from_millis(500), Talker::talk);
    if node.declare("autostart", false).read_only().build()?.get() {
        talker.trigger(Transition::Configure)?;
        talker.trigger(Transition::Activate)?;
    }
    node.spin()
}
