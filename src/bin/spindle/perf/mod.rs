//! `spindle perf`: round trips and throughput between two processes, through the API that any node uses.

mod latency;
mod throughput;

use std::error::Error;
use std::io::{self, Write};

use spindle::cdr::Loanable;
use spindle::executor::{Handle, Outcome};
use spindle::prelude::*;

spindle::message! {
    #[cdr(ros = "spindle_perf/msg/Probe")]
    struct Probe {
        number: u64,
        filler: Vec<u8>,
    }
}

impl Loanable for Probe {
    const BULK: &str = "filler";
}

/// The number and the filler's length.
const PROBE_OVERHEAD: usize = 12;
const MAX_SIZE: i64 = 255 << 20;
const DEFAULT_SECONDS: Duration = Duration::from_secs(10);
/// How long `ping` and `pub` wait for their peer.
const PEER_PATIENCE: Duration = Duration::from_secs(60);
/// How often a side checks that its peer is still there.
const CHECK_PERIOD: Duration = Duration::from_millis(100);

/// Measure round trips (ping with pong) or throughput (pub with sub)
#[derive(clap::Args)]
pub struct Arguments {
    /// Which side this process plays
    role: Role,

    /// The size of each message that ping or pub sends
    #[arg(long, value_name = "BYTES", default_value_t = 64, value_parser = clap::value_parser!(u32).range(..=MAX_SIZE))]
    size: u32,

    /// How long to run [default: 10 for ping and pub; pong until interrupted; sub until pub ends]
    #[arg(long, value_name = "N", value_parser = |text: &str| duration(text, |seconds| seconds))]
    seconds: Option<Duration>,

    /// Messages per second for ping or pub [default: as fast as possible]
    #[arg(long = "rate", value_name = "HZ", value_parser = |text: &str| duration(text, f64::recip))]
    period: Option<Duration>,

    /// How messages travel
    #[arg(long, default_value = "auto")]
    transport: Transport,

    /// Publish loaned buffers, without filling them, and view messages in place
    #[arg(long)]
    loan: bool,

    /// Spin in place of sleeping, which takes a core
    #[arg(long)]
    busy_poll: bool,

    /// End with one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    /// Send a message, wait for it to come back, and report the time
    Ping,
    /// Send each ping back
    Pong,
    /// Publish, reliably and keeping all
    Pub,
    /// Count what pub publishes
    Sub,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Transport {
    /// The fastest route to the peer
    Auto,
    /// UDP, even on one host
    Udp,
}

fn duration(text: &str, to_seconds: fn(f64) -> f64) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(to_seconds(number)).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number above zero")
}

/// The outcome of a run, for people and for programs.
struct Report {
    text: String,
    json: serde_json::Value,
}

impl Arguments {
    fn prober(&self, publisher: Publisher<Probe>) -> Prober {
        let filler_len = (self.size as usize).saturating_sub(PROBE_OVERHEAD);
        let filler = if self.loan { Vec::new() } else { vec![0xa5; filler_len] };
        Prober { publisher, probe: Probe { number: 0, filler }, loan: self.loan.then_some(filler_len) }
    }

    /// Calls `callback` with the number, the length of the filler and the info of each probe.
    fn on_probe<O: Outcome>(
        &self,
        node: &Node,
        probes: Subscription<Probe>,
        mut callback: impl FnMut(u64, usize, &SampleInfo) -> O + Send + 'static,
    ) -> Handle {
        if self.loan {
            node.on(probes.views(), move |view| callback(view.message().number, view.data().len(), view.info()))
        } else {
            node.on(probes.with_info(), move |(probe, info)| callback(probe.number, probe.filler.len(), &info))
        }
    }
}

/// Publishes the same probe again and again.
struct Prober {
    publisher: Publisher<Probe>,
    probe: Probe,
    /// The length to borrow, if the filler is a loan.
    loan: Option<usize>,
}

impl Prober {
    fn send(&self) -> spindle::Result<()> {
        match self.loan {
            Some(len) => self.publisher.publish_loan(&self.probe, self.publisher.loan(len)?),
            None => self.publisher.publish(&self.probe),
        }
    }
}

pub fn run(arguments: Arguments, options: &crate::options::Options) -> Result<(), Box<dyn Error>> {
    let mut config = options.config()?.busy_poll(arguments.busy_poll);
    config.shared_memory &= matches!(arguments.transport, Transport::Auto);
    let context = Context::builder().config(config).handle_signals(true).build()?;
    let node = |role| context.node(&format!("spindle_perf_{role}_{}", std::process::id()));
    let report = match arguments.role {
        Role::Ping => latency::ping(&node("ping")?, &arguments)?,
        Role::Pong => latency::pong(&node("pong")?, &arguments)?,
        Role::Pub => throughput::publish(&node("pub")?, &arguments)?,
        Role::Sub => throughput::subscribe(&node("sub")?, &arguments)?,
    };
    context.shutdown();
    Ok(writeln!(io::stdout(), "{}", if arguments.json { report.json.to_string() } else { report.text })?)
}

/// An executor for `node` that stops early once `peer_has_left` says so.
fn executor_for(node: &Node, mut peer_has_left: impl FnMut() -> bool + Send + 'static) -> spindle::Result<Executor> {
    let executor = Executor::new();
    executor.add(node)?;
    let stop = executor.canceller();
    executor.timer(CHECK_PERIOD, move || {
        if peer_has_left() {
            stop.cancel();
        }
    });
    Ok(executor)
}
