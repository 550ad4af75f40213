//! How the cost of discovery grows with the number of participants, in the simulator.

use std::time::{Duration, Instant};

use spindle::Result;
use spindle::dds::Config;
use spindle::sim::Simulation;

use crate::{kib_in, member, this_program};

pub const ROW: &str = "simulated-row";
const PARTICIPANTS_PER_HOST: usize = 10;

/// Each row has a process of its own, so that none finds memory that another has freed.
pub fn table(largest: usize) {
    println!(
        "\n| Simulated participants | Topics | Time | Time for each pair | Memory for each pair | Datagrams for each pair |"
    );
    println!("|---|---|---|---|---|---|");
    for shares in [0, 1] {
        for size in [50, 100, 200, 500].into_iter().filter(|&size| size <= largest) {
            assert!(this_program(ROW).args([size, shares].map(|it| it.to_string())).status().unwrap().success());
        }
    }
}

/// Each participant has two writers and two readers. If they `share` a topic, one of each matches everybody's.
pub fn row(size: usize, share: bool) -> Result<()> {
    let (memory_before, start) = (kib_in("/proc/self/status", "VmRSS:"), Instant::now());
    let sim = Simulation::with_seed(1);
    let join = |index| {
        let participant = sim.host(&format!("host_{}", index / PARTICIPANTS_PER_HOST)).participant(Config::default())?;
        let own = |number| member::own_endpoints(&participant, index, size, number);
        let endpoints = [own(0)?, if share { member::shared_endpoints(&participant, size)? } else { own(1)? }];
        Ok((participant, endpoints))
    };
    let members = (0..size).map(join).collect::<Result<Vec<_>>>()?;
    // Past 128 newcomers, greetings take turns.
    sim.run_for(Duration::from_millis(300))?;
    let (seconds, memory) = (start.elapsed().as_secs_f64(), kib_in("/proc/self/status", "VmHWM:") - memory_before);
    for (participant, endpoints) in &members {
        assert_eq!(participant.endpoints().len(), 4 * size);
        assert!(endpoints.iter().all(|(writer, _, count)| writer.matched_readers().len() == *count));
    }
    let (pairs, topics) =
        ((size * (size - 1) / 2) as f64, if share { "one is shared by all" } else { "one reader each" });
    let [time, memory, datagrams] = [seconds * 1e6, memory, sim.traffic().packets as f64].map(|total| total / pairs);
    println!("| {size} | {topics} | {seconds:.2} s | {time:.0} µs | {memory:.1} KiB | {datagrams:.1} |");
    // Nobody is waiting for the goodbyes.
    std::process::exit(0)
}
