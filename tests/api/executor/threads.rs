use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use spindle::executor::{Builder, Executor, Kind};

use super::{Gate, Inbox, millis, relay, while_spinning};

/// What `probe` finds on each of the executor's threads, which are all inside one reentrant callback at once.
fn on_each_thread<T: Send + 'static>(builder: Builder, threads: u32, probe: fn() -> T) -> spindle::Result<Vec<T>> {
    let executor = builder.threads(threads as usize).build()?;
    let (barrier, stop, (send, next)) = (Barrier::new(threads as usize), executor.canceller(), relay());
    executor.reentrant_group().on(Inbox::holding(Kind::Subscription, threads), move |_| {
        barrier.wait();
        send(probe());
        stop.cancel();
    });
    executor.spin()?;
    Ok((0..threads).map(|_| next()).collect())
}

#[test]
fn a_reentrant_callback_runs_on_every_thread_at_once_and_the_threads_are_named() {
    let name = || thread::current().name().unwrap_or_default().to_owned();
    let mut names = on_each_thread(Executor::builder().thread_name("arm"), 4, name).unwrap();
    names.retain(|other| *other != name());
    names.sort();
    assert_eq!(names, ["arm-1", "arm-2", "arm-3"]);
}

#[test]
fn an_exclusive_group_s_callbacks_and_tasks_never_overlap() {
    let (executor, inside, (send, next)) = (Executor::with_threads(4).unwrap(), Arc::new(AtomicU32::new(0)), relay());
    let visit = move |_| {
        assert_eq!(inside.fetch_add(1, SeqCst), 0);
        thread::yield_now();
        inside.fetch_sub(1, SeqCst);
        send(());
    };
    for _ in 0..100 {
        executor.on(Inbox::holding(Kind::Subscription, 2), visit.clone());
        let visit = visit.clone();
        executor.spawn(async move { visit(0) });
    }
    while_spinning(&executor, || (0..300).for_each(|_| next()));
}

#[test]
fn timers_keep_firing_while_all_other_threads_are_blocked() {
    let (executor, (send, next)) = (Executor::with_threads(4).unwrap(), relay());
    let blocked = [(); 3].map(|()| {
        let (inbox, (gate, blocker)) = (Inbox::new(), Gate::new());
        executor.reentrant_group().on(inbox.clone(), blocker);
        (inbox, gate)
    });
    let ticks = executor.timer(millis(1), move || send(()));
    while_spinning(&executor, || {
        for (inbox, gate) in &blocked {
            inbox.post(0);
            gate.await_entry();
        }
        (0..ticks.statistics().calls + 5).for_each(|_| next());
        blocked.iter().for_each(|(_, gate)| gate.open());
    });
}

#[test]
fn bad_settings_say_what_to_change() {
    let refusal = |builder: Builder| builder.build().unwrap_err().to_string();
    assert_eq!(refusal(Executor::builder().threads(0)), "invalid thread count 0: use 1 to 4096");
    assert_eq!(refusal(Executor::builder().realtime_priority(100)), "invalid real-time priority 100: use 1 to 99");
    assert!(refusal(Executor::builder().cpus([])).contains("at least one CPU"));
    assert!(refusal(Executor::builder().thread_name("a\0")).contains("NUL"));
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    fn allowed_cpus() -> String {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().into()
    }

    /// Field 40 of proc_pid_stat(5). Field 3 is the first after the thread's name.
    fn realtime_priority() -> u8 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        stat.rsplit(')').next().unwrap().split_whitespace().nth(40 - 3).unwrap().parse().unwrap()
    }

    #[test]
    fn threads_are_pinned_while_they_spin() {
        let before = allowed_cpus();
        let cpu = before.split([',', '-']).next().unwrap();
        let seen = on_each_thread(Executor::builder().cpus([cpu.parse().unwrap()]), 2, allowed_cpus).unwrap();
        assert_eq!((seen, allowed_cpus()), (vec![cpu.to_owned(); 2], before.clone()));
    }

    #[test]
    fn a_cpu_that_does_not_exist_is_a_clear_error() {
        let before = allowed_cpus();
        let real = before.split([',', '-']).next().unwrap().parse().unwrap();
        for missing in [1023, usize::MAX] {
            let error = Executor::builder().cpus([real, missing]).build().unwrap().spin_for(millis(0)).unwrap_err();
            assert!(error.to_string().contains(&format!("on CPUs [{real}, {missing}]")), "{error}");
        }
        assert_eq!(allowed_cpus(), before);
    }

    #[test]
    fn a_real_time_priority_is_either_granted_or_a_clear_error() {
        let before = realtime_priority();
        match on_each_thread(Executor::builder().realtime_priority(7), 2, realtime_priority) {
            Ok(seen) => assert_eq!(seen, [7, 7]),
            Err(error) => assert!(error.to_string().contains("real-time priority 7 (it takes CAP_SYS_NICE"), "{error}"),
        }
        assert_eq!(realtime_priority(), before);
    }
}
