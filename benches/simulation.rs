//! How much faster than real time a simulation runs ten nodes that exchange 100 Hz topics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use spindle::msgs::std_msgs::Float64MultiArray;
use spindle::prelude::*;
use spindle::sim::Simulation;

const NODES: usize = 10;
const RATE: u32 = 100;
const SECONDS: u32 = 60;

/// Publishes 64 bytes at the rate, and listens to the `sources` nodes that follow it in a ring.
fn exchange(node: &Node, index: usize, sources: usize, received: &Arc<AtomicU64>) -> spindle::Result<()> {
    let publisher = node.publisher::<Float64MultiArray>(format!("state_{index}"))?;
    let state = Float64MultiArray { data: vec![0.0; 8], ..Default::default() };
    node.timer(Duration::from_secs(1) / RATE, move || publisher.publish(&state));
    for source in 1..=sources {
        let (topic, received) = (format!("state_{}", (index + source) % NODES), received.clone());
        node.subscribe(topic, move |_: Float64MultiArray| _ = received.fetch_add(1, Relaxed))?;
    }
    Ok(())
}

fn measure(name: &str, sources: usize, loss: f64, spawned: bool) -> spindle::Result<()> {
    let (start, sim, received) = (Instant::now(), Simulation::with_seed(1), Arc::<AtomicU64>::default());
    for index in 0..NODES {
        let (host, received) = (sim.host(&format!("host_{index}")), received.clone());
        if spawned {
            host.spawn(move |context| {
                let node = context.node("node")?;
                exchange(&node, index, sources, &received).and_then(|()| node.spin())
            });
        } else {
            exchange(&host.node("node")?, index, sources, &received)?;
        }
    }
    sim.links().loss(loss);
    sim.run_for(Duration::from_secs(SECONDS.into()))?;
    let (speed, received) = (f64::from(SECONDS) / start.elapsed().as_secs_f64(), received.load(Relaxed));
    let sent = u64::from(RATE * SECONDS) * (NODES * sources) as u64;
    assert!(received > sent * 9 / 10, "only {received} of {sent} messages arrived");
    println!("{name:<44} {speed:>6.0} x real time, {received} messages, {} datagrams", sim.traffic().packets);
    Ok(())
}

fn main() -> spindle::Result<()> {
    println!("{NODES} nodes on {NODES} hosts, reliable, {RATE} Hz, {SECONDS} s with discovery");
    measure("each hears one other", 1, 0.0, false)?;
    measure("each hears one other, 10% loss", 1, 0.1, false)?;
    measure("each hears three others", 3, 0.0, false)?;
    measure("each hears all nine others", NODES - 1, 0.0, false)?;
    measure("each hears one other, a thread for each", 1, 0.0, true)
}
