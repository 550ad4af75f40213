//! What goes wrong with links and hosts.

use std::time::Duration;

use fastrand::Rng;
use spindle::sim::{Host, Simulation};

pub fn strike(sim: &Simulation, hosts: &[Host], random: &mut Rng) {
    let [a, b] = [(); 2].map(|()| &hosts[random.usize(..hosts.len())]);
    let link = match random.u32(..3) {
        0 => sim.one_way(a, b),
        1 => sim.link(a, b),
        _ => sim.links(),
    };
    let (share, time) = (random.f64() * 0.6, Duration::from_micros(random.u64(..100_000)));
    match random.u32(..18) {
        0..4 => _ = link.loss(share),
        4 => _ = link.burst_loss(share, random.u32(2..30)),
        5 => _ = link.delay(time),
        6 => _ = link.jitter(time),
        7 => _ = link.duplication(share),
        8 => _ = link.reordering(share),
        9 => _ = link.bandwidth(random.u64(200_000..10_000_000)),
        10 => _ = link.mtu(random.usize(576..1500)).drop_fragments(random.bool()),
        11 => _ = link.multicast(false),
        12 => _ = link.partition(),
        13 => _ = sim.links().heal(),
        14 => _ = link.reset(),
        15 => a.pause(),
        16 => hosts.iter().for_each(Host::resume),
        _ if random.bool() => a.step_clock_forward(time * 100_000),
        _ => a.step_clock_back(time * 100_000),
    }
}

pub fn end_all(sim: &Simulation, hosts: &[Host]) {
    sim.links().reset();
    for host in hosts {
        sim.link(host, host).reset();
        host.resume();
    }
}
