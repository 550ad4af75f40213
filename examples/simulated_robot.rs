//! Tests the `robot` example's node through heavy loss, a partition and a restart: `simulated_robot [SEED]`.
//! The last line is the digest of the run, which is the same whenever the seed is.

#[expect(dead_code, reason = "its `main` is for the real network")]
mod robot;

use spindle::msgs::{geometry_msgs::Twist, nav_msgs::Odometry};
use spindle::prelude::*;
use spindle::sim::Simulation;

const MINUTE: Duration = Duration::from_secs(60);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seed = std::env::args().nth(1).map_or(Ok(0), |seed| seed.parse()).map_err(|_| "SEED is a whole number")?;
    let sim = Simulation::with_seed(seed);
    let (robot, desk) = (sim.host("robot"), sim.host("desk"));
    let wifi = sim.link(&robot, &desk);
    wifi.loss(0.3).delay(Duration::from_millis(10));

    robot.autostart(robot::run);
    let pilot = desk.node("pilot")?;
    let (cmd_vel, mut forward) = (pilot.publisher::<Twist>("cmd_vel")?, Twist::default());
    forward.linear.x = 0.5;
    pilot.timer(Duration::from_millis(100), move || cmd_vel.publish(forward));
    let odom = desk.probe::<Odometry>("odom")?;
    let x = || odom.last().map_or(0.0, |odom| odom.pose.pose.position.x);

    sim.run_until(MINUTE, || x() >= 5.0)?;
    println!("{:>6.1?}: drove 5 m through 30% loss", sim.elapsed());

    wifi.partition();
    sim.run_for(MINUTE / 2)?;
    assert!(x() < 6.0, "nothing crosses a partition");
    wifi.heal();
    sim.run_until(MINUTE, || x() >= 20.0)?;
    println!("{:>6.1?}: heard again at {:.0} m: it does not stop when its pilot is gone", sim.elapsed(), x());

    robot.restart();
    sim.run_until(MINUTE, || (1.0..5.0).contains(&x()))?;
    println!("{:>6.1?}: restarted from 0 m, and follows the pilot again", sim.elapsed());

    println!("{:016x}", sim.digest());
    Ok(())
}
