//! What the executor costs and how punctual it is. Run it with `cargo bench --bench executor`.

use std::hint::black_box;
use std::time::Instant;

use spindle::Result;
use spindle::dds::DiscoveryRange;
use spindle::msgs::std_msgs::UInt64;
use spindle::prelude::*;
use spindle::waitset::{GuardCondition, WaitSet};

const CALLS: u64 = 100_000;
const PERIOD: Duration = Duration::from_millis(1);
const TICKS: usize = 400;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median figure of each contender. They take turns, so that a drift in the machine's speed hits all alike.
fn compare<const N: usize>(rounds: usize, mut contenders: [&mut dyn FnMut() -> Result<f64>; N]) -> Result<[f64; N]> {
    let mut figures = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, figures) in contenders.iter_mut().zip(&mut figures) {
            figures.push(contender()?);
        }
    }
    Ok(figures.map(median))
}

fn nanos_per_call(run: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    run().map(|()| start.elapsed().as_nanos() as f64 / CALLS as f64)
}

/// Times the spin that `start` sets off and that a callback ends after [`CALLS`] calls.
fn time_chain(executor: &Executor, start: impl FnOnce() -> Result<()>) -> Result<f64> {
    executor.resume();
    start()?;
    nanos_per_call(|| executor.spin())
}

fn dispatch() -> Result<()> {
    let (executor, ping, pong) = (Executor::new(), GuardCondition::new(), GuardCondition::new());
    let group = executor.exclusive_group(0);
    for (own, other) in [(ping.clone(), pong.clone()), (pong, ping.clone())] {
        let stop = executor.canceller();
        group.on(own, move |calls, ()| {
            *calls += 1;
            if *calls % CALLS == 0 { stop.cancel() } else { other.trigger() }
        });
    }
    let (waitset, guard) = (WaitSet::new(), GuardCondition::new());
    waitset.attach(&guard)?;
    let mut callbacks = || {
        ping.trigger();
        time_chain(&executor, || Ok(()))
    };
    let mut waits = || {
        nanos_per_call(|| {
            for _ in 0..CALLS {
                guard.trigger();
                black_box(waitset.wait(Duration::MAX));
                guard.reset();
            }
            Ok(())
        })
    };
    let [callback, wait] = compare(9, [&mut callbacks, &mut waits])?;
    println!("trigger plus callback: {callback:.0} ns; trigger plus WaitSet wait: {wait:.0} ns");
    Ok(())
}

/// A node whose one busy subscription publishes to itself, beside `idle` others.
fn echo_among(domain: u32, idle: usize) -> Result<impl FnMut() -> Result<f64>> {
    let config = Config::from_env()?.domain(domain);
    let node = Context::builder().config(config).build()?.node("echo")?;
    for index in 0..idle {
        node.subscribe(format!("idle_{index}"), |_: UInt64| ())?;
    }
    let (executor, publisher) = (Executor::new(), node.publisher::<UInt64>("busy")?);
    let (again, stop) = (publisher.clone(), executor.canceller());
    node.subscribe("busy", move |UInt64 { data }| {
        if data < CALLS {
            return again.publish(UInt64 { data: data + 1 });
        }
        stop.cancel();
        Ok(())
    })?;
    Ok(move || {
        executor.add(&node)?;
        time_chain(&executor, || publisher.publish(UInt64 { data: 1 }))
    })
}

fn idle_subscriptions() -> Result<()> {
    let [few, many] = compare(9, [&mut echo_among(71, 1)?, &mut echo_among(72, 10_000)?])?;
    println!(
        "publish plus callback: {few:.0} ns beside 1 idle subscription, {many:.0} ns beside 10,000 ({:.2}x)",
        many / few
    );
    Ok(())
}

/// Spawning, ranking, removing and running cost the same for each of few tasks and many.
fn tasks() -> Result<()> {
    let nanos_each = |count: usize| {
        let (executor, start) = (Executor::new(), Instant::now());
        let group = executor.reentrant_group();
        let handles: Vec<_> = (0..count).map(|_| group.spawn(async {})).collect();
        group.set_priority(1);
        handles.iter().step_by(2).for_each(|handle| handle.remove());
        executor.spin_until(handles[count - 1].finished(), Duration::MAX)?;
        drop(handles);
        Ok(start.elapsed().as_nanos() as f64 / count as f64)
    };
    let [few, many] = compare(5, [&mut || nanos_each(1000), &mut || nanos_each(100_000)])?;
    println!("a task's whole life: {few:.0} ns among 1,000, {many:.0} ns among 100,000");
    Ok(())
}

fn parallel_speedup(node: &Node) -> Result<()> {
    const JOBS: u64 = 200;
    let seconds_on = |threads| {
        let (executor, group) = (Executor::with_threads(threads)?, node.reentrant_group());
        let stop = executor.canceller();
        group.subscribe("jobs".keep_all(), move |UInt64 { data }| {
            black_box((0..400_000).fold(data, |hash, step| black_box(hash).wrapping_mul(31) ^ step));
            if data == JOBS {
                stop.cancel();
            }
        })?;
        executor.add(&group)?;
        let jobs = node.publisher::<UInt64>("jobs".keep_all())?;
        (1..=JOBS).try_for_each(|data| jobs.publish(UInt64 { data }))?;
        let start = Instant::now();
        executor.spin()?;
        group.group().close();
        Ok(start.elapsed().as_secs_f64())
    };
    let [one, two] = compare(7, [&mut || seconds_on(1), &mut || seconds_on(2)])?;
    println!("reentrant callbacks of {:.0} µs: {:.2}x as fast on two threads", one / JOBS as f64 * 1e6, one / two);
    Ok(())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::num::NonZeroU64;
    use std::thread;

    use rustix::thread::{Pid, clock_nanosleep_absolute, gettid, set_current_timer_slack};
    use rustix::time::{ClockId, Timespec, clock_gettime};
    use spindle::waitset::Timer;

    use super::*;

    fn monotonic() -> Duration {
        clock_gettime(ClockId::Monotonic).try_into().expect("the monotonic clock is not negative")
    }

    /// The median lateness in µs of a `clock_nanosleep` loop with this timer slack.
    fn plain_loop(slack_nanos: u64) -> Result<f64> {
        let run = move || {
            set_current_timer_slack(NonZeroU64::new(slack_nanos)).expect("any thread may set its slack");
            let start = monotonic();
            let lateness = (1..=TICKS as u32).map(|tick| {
                let due = start + PERIOD * tick;
                let request = Timespec::try_from(due).expect("the time fits");
                while clock_nanosleep_absolute(ClockId::Monotonic, &request).is_err() {}
                (monotonic() - due).as_secs_f64() * 1e6
            });
            median(lateness.collect())
        };
        Ok(thread::spawn(run).join().expect("the loop ends"))
    }

    /// The median lateness in µs of a timer's callback, by the same clock.
    fn timer_callback(node: &Node, threads: usize) -> Result<f64> {
        let (executor, group) = (Executor::with_threads(threads)?, node.exclusive_group(Vec::with_capacity(TICKS)));
        let stop = executor.canceller();
        executor.add(&group)?;
        let (mut due, timer) = (monotonic(), Timer::periodic(PERIOD));
        group.on(timer, move |lateness, tick| {
            due += PERIOD;
            lateness.push((monotonic() - due).as_secs_f64() * 1e6);
            due += PERIOD * tick.missed as u32;
            if lateness.len() == TICKS {
                stop.cancel();
            }
        });
        executor.spin()?;
        group.group().close();
        Ok(median(group.with_state(std::mem::take).expect("the spin has ended")))
    }

    pub fn timer_lateness(node: &Node) -> Result<()> {
        let (mut on_one, mut on_two) = (|| timer_callback(node, 1), || timer_callback(node, 2));
        let [plain, tight, one, two] =
            compare(5, [&mut || plain_loop(50_000), &mut || plain_loop(1), &mut on_one, &mut on_two])?;
        println!("1 kHz lateness, p50: clock_nanosleep {plain:.1} µs, at minimum slack {tight:.1} µs");
        for (threads, late) in [(1, one), (2, two)] {
            println!("  a timer on {threads} thread(s): {late:.1} µs ({:.2}x and {:.2}x)", late / plain, late / tight);
        }
        Ok(())
    }

    /// How often a thread has gone to sleep.
    fn sleeps(thread: Pid) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/self/task/{thread}/status")).expect("procfs is mounted");
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.and_then(|count| count.trim().parse().ok()).expect("the status has the count")
    }

    /// A waiting thread also reads the sockets, so with discovery on it wakes for each announcement that it hears.
    pub fn idle_wakeups(range: DiscoveryRange) -> Result<()> {
        let node = Context::builder().config(Config::default().domain(73).range(range)).build()?.node("idle")?;
        node.subscribe("silent", |_: UInt64| ())?;
        let (context, spinner) = (node.context().clone(), gettid());
        let observer = thread::spawn(move || {
            thread::sleep(Duration::from_secs(1));
            let before = sleeps(spinner);
            thread::sleep(Duration::from_secs(3));
            println!("wake-ups of an idle executor in 3 s, discovery range {range:?}: {}", sleeps(spinner) - before);
            context.shutdown();
        });
        node.spin().inspect(|()| observer.join().expect("the observer ends"))
    }
}

fn main() -> Result<()> {
    dispatch()?;
    tasks()?;
    idle_subscriptions()?;
    let node = Context::from_env()?.node("executor_bench")?;
    parallel_speedup(&node)?;
    #[cfg(target_os = "linux")]
    {
        linux::timer_lateness(&node)?;
        drop(node);
        [DiscoveryRange::Off, DiscoveryRange::Localhost].into_iter().try_for_each(linux::idle_wakeups)?;
    }
    Ok(())
}
