//! Round trips of a topic, a service and an action between two processes on default settings, and what a node costs.

use std::process::{Command, Stdio};
use std::time::Instant;

use spindle::Result;
use spindle::cdr::{Action, Service};
use spindle::dds::DiscoveryRange;
use spindle::prelude::*;

const PATIENCE: Duration = Duration::from_secs(10);
/// The contenders take turns this often, so that a drift in the machine's speed falls on all alike.
const ROUNDS: usize = 20;
const TURN: Duration = Duration::from_millis(25);

spindle::message! {
    #[cdr(ros = "bench/msg/Blob")]
    struct Blob {
        data: Vec<u8>,
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Echo;

impl Service for Echo {
    type Request = Blob;
    type Response = Blob;
}

impl Action for Echo {
    const NAME: &str = "bench/action/Echo";
    type Goal = Blob;
    type Result = Blob;
    type Feedback = Blob;
}

fn node(name: &str) -> Result<Node> {
    Context::builder().config(Config::default().range(DiscoveryRange::Localhost).domain(101)).build()?.node(name)
}

/// Answers until its standard input closes.
fn serve() -> Result<()> {
    let node = node("server")?;
    let pong = node.publisher::<Blob>("pong")?;
    node.subscribe("ping", move |blob: Blob| pong.publish(blob))?;
    node.serve::<Echo>("echo", |blob| blob)?;
    node.serve_action::<Echo>("work", |request| async move {
        let goal = request.accept();
        let result = goal.goal().clone();
        goal.succeed(result)
    })?;
    let _greeting =
        node.publisher::<Blob>("greeting".transient_local()).inspect(|it| drop(it.publish(Blob::default())))?;
    let context = node.context().clone();
    std::thread::spawn(move || {
        _ = std::io::stdin().read_line(&mut String::new());
        context.shutdown();
    });
    node.spin()
}

/// Prints what a new process with one subscription takes to get its first message.
fn start_up() -> Result<()> {
    let start = Instant::now();
    let node = node("newcomer")?;
    let greeting = node.subscription::<Blob>("greeting".transient_local())?;
    node.spin_until(greeting.next_item(), PATIENCE)?;
    let (elapsed, status) = (start.elapsed(), std::fs::read_to_string("/proc/self/status").unwrap_or_default());
    let usage = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("Threads"));
    println!(
        "first message after {elapsed:.1?}, {}",
        usage.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    );
    Ok(())
}

async fn take_turn(times: &mut Vec<Duration>, round_trip: impl AsyncFn() -> Result<()>) -> Result<()> {
    let end = Instant::now() + TURN;
    while let start = Instant::now()
        && start < end
    {
        round_trip().await?;
        times.push(start.elapsed());
    }
    Ok(())
}

async fn compare(node: &Node) -> Result<()> {
    let (ping, pong) = (node.publisher::<Blob>("ping")?, node.subscription::<Blob>("pong")?);
    let (echo, work) = (node.client::<Echo>("echo")?, node.action_client::<Echo>("work")?);
    work.wait_for_server(PATIENCE)?;
    echo.wait_for_server(PATIENCE)?;
    ping.wait_for_subscriptions(1, PATIENCE)?;
    pong.wait_for_publishers(1, PATIENCE)?;

    println!("median round trip in µs, and as a multiple of the topic's");
    println!(
        "{:>8} {:>17} {:>17} {:>17} {:>17}",
        "bytes", "topic", "service, awaited", "service, blocking", "goal to result"
    );
    for size in [64, 64 << 10, 1 << 20] {
        let (blob, mut times) = (Blob { data: vec![7; size] }, [const { Vec::new() }; 4]);
        for _ in 0..ROUNDS {
            take_turn(&mut times[0], async || {
                ping.publish(&blob)?;
                pong.next_item().await.map(drop).ok_or(spindle::Error::Shutdown)
            })
            .await?;
            take_turn(&mut times[1], async || echo.call(&blob, PATIENCE).await.map(drop)).await?;
            take_turn(&mut times[2], async || echo.call(&blob, PATIENCE).wait().map(drop)).await?;
            take_turn(&mut times[3], async || {
                work.send_goal(blob.clone(), PATIENCE).await?.result(PATIENCE).await.map(drop)
            })
            .await?;
        }
        let medians = times.map(|mut times| {
            times.sort();
            times[times.len() / 2].as_secs_f64() * 1e6
        });
        let cells = medians.map(|median| format!("{median:>10.1} ({:.2})", median / medians[0]));
        println!("{size:>8} {}", cells.join(" "));
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let role =
        |role| std::env::current_exe().map(Command::new).and_then(|mut it| it.arg(role).stdin(Stdio::piped()).spawn());
    match std::env::args().nth(1).as_deref() {
        Some("serve") => return Ok(serve()?),
        Some("start-up") => return Ok(start_up()?),
        _ => {}
    }
    let mut server = role("serve")?;
    let client = node("client")?;
    client.spin_until(compare(&client), Duration::MAX)??;
    drop(client);
    for _ in 0..5 {
        role("start-up")?.wait()?;
    }
    server.wait()?;
    Ok(())
}
