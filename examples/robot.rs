//! A wheeled base: it follows `cmd_vel` up to `max_speed`, reports on `odom` at 50 Hz, and can be switched off.

use spindle::msgs::geometry_msgs::Twist;
use spindle::msgs::nav_msgs::Odometry;
use spindle::msgs::std_srvs::{SetBool, SetBoolResponse};
use spindle::prelude::*;

const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Base {
    disabled: bool,
    command: Twist,
    heading: f64,
    odometry: Odometry,
}

impl Base {
    fn step(&mut self, max_speed: f64) -> &mut Odometry {
        let mut twist = self.command;
        twist.linear.x = twist.linear.x.clamp(-max_speed, max_speed);
        self.heading += twist.angular.z * PERIOD.as_secs_f64();
        let pose = &mut self.odometry.pose.pose;
        pose.position.x += twist.linear.x * self.heading.cos() * PERIOD.as_secs_f64();
        pose.position.y += twist.linear.x * self.heading.sin() * PERIOD.as_secs_f64();
        (pose.orientation.z, pose.orientation.w) = (self.heading / 2.0).sin_cos();
        self.odometry.twist.twist = twist;
        &mut self.odometry
    }
}

/// Runs the node until its context shuts down.
pub fn run(context: Context) -> spindle::Result<()> {
    let node = context.node("base")?;
    let (odom, clock) = (node.publisher::<Odometry>("odom")?, node.clock());
    let max_speed = node.declare("max_speed", 1.0).description("In m/s").range(0.0..=f64::MAX).build()?;

    let mut base = Base::default();
    (base.odometry.header.frame_id, base.odometry.child_frame_id) = ("odom".into(), "base_link".into());
    let base = node.exclusive_group(base);
    base.subscribe("cmd_vel".keep_last(1), |base, command: Twist| {
        base.command = if base.disabled { Twist::default() } else { command };
    })?;
    base.serve::<SetBool>("~/enable", |base, request| {
        base.disabled = !request.data;
        base.command = if base.disabled { Twist::default() } else { base.command };
        SetBoolResponse { success: true, message: if request.data { "enabled" } else { "disabled" }.into() }
    })?;
    base.timer(PERIOD, move |base| {
        let odometry = base.step(max_speed.get());
        odometry.header.stamp = clock.now().into();
        odom.publish(odometry)
    });
    node.spin()
}

fn main() -> spindle::Result<()> {
    run(Context::from_env()?)
}
