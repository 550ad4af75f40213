//! Peers that are killed, frozen, short of memory or run by another user.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::{env, fs, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};

use super::*;

const ROLE: &str = "SPINDLE_TEST_ROLE";
const DOMAIN: &str = "SPINDLE_TEST_DOMAIN";

/// Runs the current test again, in a role. It is killed when this is dropped.
struct Process(Child);

impl Process {
    fn start(test: &str, role: &str) -> Self {
        let mut command = crate::built_program(env::current_exe().unwrap());
        command
            .args(["--exact", test, "--include-ignored", "--nocapture"])
            .env(ROLE, role)
            .env(DOMAIN, own_config().domain.to_string());
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn expect(&mut self, text: &str) {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(text)), "it never printed {text:?}:\n{}", self.errors());
    }

    /// Waits for it to end.
    fn errors(&mut self) -> String {
        std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The name of the running test and, in a process that it started, the role. That process ends with its parent.
fn test_and_role() -> (String, Option<String>) {
    let role = env::var(ROLE).ok().inspect(|_| {
        thread::spawn(|| {
            let _end_of_input = std::io::stdin().read(&mut [0]);
            std::process::exit(1)
        });
    });
    (thread::current().name().unwrap().into(), role)
}

/// In a domain apart from other tests and, most likely, from other runs.
fn own_config() -> Config {
    config().domain(env::var(DOMAIN).map_or(215 + std::process::id() % 17, |domain| domain.parse().unwrap()))
}

/// Takes all that `reader` has, which must be whole, and says how much that was.
fn check_all(reader: &Reader<Image>) -> usize {
    let views = std::iter::from_fn(|| reader.take_view());
    let count = views.inspect(|view| assert!(view.data() == pattern(view.message().width, view.data().len()))).count();
    assert_eq!(reader.losses().undecodable, 0);
    count
}

/// Writes a small, a medium and a large sample.
fn write_some(writer: &Writer<Image>, number: &mut u32) {
    for len in [50, 20_000, 70_000] {
        *number += 1;
        write_by_loan(writer, *number, len);
    }
}

/// The open descriptors, and the mappings of shared memory.
fn resources() -> (usize, usize) {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    (fs::read_dir("/proc/self/fd").unwrap().count(), maps.matches("memfd:spindle-").count())
}

#[test]
fn peers_killed_at_any_instant_leave_nothing_behind_and_disturb_no_other() {
    kill_peers(15);
}

#[test]
#[ignore = "slow; CI runs it"]
fn five_hundred_killed_peers_leave_nothing_behind_and_disturb_no_other() {
    kill_peers(500);
}

fn kill_peers(rounds: usize) {
    let (test, role) = test_and_role();
    // Links to the participants of the other tests here would be counted.
    let own = |lease| participant(own_config().domain(215 + (own_config().domain + rounds as u32) % 17).lease(lease));
    let topic = |name: &str, survivor: &str| format!("{name}{survivor}");
    let qos = Qos::reliable().keep_last(6);
    match role.as_deref() {
        // The counts of descriptors need a process that runs nothing else.
        None => {
            let mut survivor = Process::start(&test, "survivor");
            survivor.expect("all is well");
        }
        Some("survivor") => {
            let (near, id) = (own(PATIENCE), std::process::id().to_string());
            let (descriptors_alone, _) = resources();
            let steady = own(PATIENCE).reader::<Image>(&topic("down", &id), qos.clone()).unwrap();
            let writer = near.writer(&topic("down", &id), qos.clone()).unwrap();
            let reader = near.reader::<Image>(&topic("up", &id), qos).unwrap();
            writer.wait_for_readers(1, PATIENCE).unwrap();
            let (mut random, mut number, mut received) = (fastrand::Rng::with_seed(9), 0, 0);
            let mut serve = || {
                write_some(&writer, &mut number);
                (0..3).for_each(|back| {
                    let view = ready(&steady).take_view().unwrap();
                    assert!(view.data() == pattern(number - 2 + back, view.data().len()));
                });
                check_all(&reader)
            };
            for round in 0..rounds {
                let mut victim = Process::start(&test, &id);
                // One in five dies during discovery or the handshake, and the rest in full traffic.
                victim.expect("joining");
                if round % 5 > 0 {
                    let mut got = 0;
                    until(|| (got += serve(), got > 0).1);
                    received += got;
                }
                let kill_at = Instant::now() + Duration::from_micros(random.u64(..4000));
                while Instant::now() < kill_at {
                    serve();
                }
                victim.signal(Signal::KILL);
                assert!(!victim.errors().contains("panicked"), "it got a corrupt sample");
                drop(victim);
                until(|| serve() == 0);
            }
            assert!(received >= rounds * 4 / 5 && near.statistics().malformed == 0);
            drop((writer, reader, steady));
            until(|| matches!(resources(), (descriptors, 0) if descriptors <= descriptors_alone));
            println!("all is well");
        }
        Some(survivor) => {
            println!("joining");
            let far = own(Duration::from_millis(500));
            let reader = far.reader::<Image>(&topic("down", survivor), qos.clone()).unwrap();
            let (writer, mut number) = (far.writer(&topic("up", survivor), qos).unwrap(), 0);
            loop {
                check_all(ready(&reader));
                write_some(&writer, &mut number);
            }
        }
    }
}

/// In a process of its own: answers each image with its number, having checked it.
fn acknowledge_each(far: &Participant, topic: &str, qos: Qos) -> ! {
    let reader = far.reader::<Image>(topic, qos).unwrap();
    let writer = far.writer::<Image>(&format!("{topic}back"), keep_all().transient_local()).unwrap();
    loop {
        let sample = ready(&reader).take_next().unwrap().data;
        assert!(sample == image(sample.width, sample.data.len()));
        write_by_loan(&writer, sample.width, sample.data.len().min(LARGE));
    }
}

/// The other side of [`acknowledge_each`], in a process started with `role` and the topic.
fn acknowledged(test: &str, role: &str, qos: Qos) -> (Participant, Process, Writer<Image>, Reader<Image>) {
    let near = participant(own_config());
    let topic = near.guid().to_string();
    let peer = Process::start(test, &format!("{role} {topic}"));
    let writer = near.writer(&topic, qos).unwrap();
    let reader = near.reader(&format!("{topic}back"), keep_all().transient_local()).unwrap();
    writer.wait_for_readers(1, PATIENCE).unwrap();
    (near, peer, writer, reader)
}

fn exchange(writer: &Writer<Image>, reader: &Reader<Image>, number: u32, len: usize) {
    write_by_loan(writer, number, len);
    assert!(ready(reader).take_next().unwrap().data == image(number, len.min(LARGE)));
}

#[test]
fn a_frozen_subscriber_never_blocks_a_keep_last_publisher_and_catches_up_when_thawed() {
    let (test, role) = test_and_role();
    let qos = Qos::reliable().keep_last(2).max_blocking_time(Duration::ZERO);
    if let Some((_, topic)) = role.as_deref().and_then(|role| role.split_once(' ')) {
        acknowledge_each(&participant(own_config().lease(10 * PATIENCE)), topic, qos);
    }
    let (near, peer, writer, reader) = acknowledged(&test, "frozen", qos);
    exchange(&writer, &reader, 0, LARGE);
    peer.signal(Signal::STOP);
    // Far more than the ring and the loans that one peer can pin.
    (1..=1000).for_each(|number| write_by_loan(&writer, number, if number % 2 == 0 { 40_000 } else { 20_000 }));
    peer.signal(Signal::CONT);
    while ready(&reader).take_next().unwrap().data.width < 1000 {}
    assert_eq!(near.route_to(writer.matched_readers()[0].guid), Some(Route::SharedMemory));
}

#[test]
fn a_peer_that_cannot_share_memory_still_gets_and_sends_everything_and_says_why_once() {
    let (test, role) = test_and_role();
    if let Some((role, topic)) = role.as_deref().and_then(|role| role.split_once(' ')) {
        let limit = |bytes| setrlimit(Resource::Fsize, Rlimit { current: Some(bytes), maximum: None }).unwrap();
        match role {
            "no-ring" => limit(4096),
            "no-descriptors" => setrlimit(Resource::Nofile, Rlimit { current: Some(40), maximum: Some(40) }).unwrap(),
            // Each thread has its own user, and the network thread inherits this one's.
            "other-user" => rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(12345)).unwrap(),
            _ => {}
        }
        let far = participant(own_config().busy_poll(role == "spinning"));
        acknowledge_each(&far, topic, keep_all());
    }
    let mut cases = vec![
        ("no-ring", "the limit on file size", "shared memory"),
        ("no-descriptors", "ulimit -n", "cannot use the ring"),
        ("spinning", "", "shared memory"),
    ];
    // Only root can become another user.
    cases.extend(rustix::process::geteuid().is_root().then_some(("other-user", "another user", "another user")));
    for (role, complaint, our_route) in cases {
        let (near, mut peer, writer, reader) = acknowledged(&test, role, keep_all());
        (0..).zip([10, LARGE, 3 << 20, LARGE]).for_each(|(number, len)| exchange(&writer, &reader, number, len));
        let route = || near.route_to(writer.matched_readers()[0].guid).unwrap().to_string();
        until(|| route().contains(our_route));
        peer.signal(Signal::KILL);
        let (errors, about_us) = (peer.errors(), near.guid().to_string());
        let complaints = errors.lines().filter(|line| line.contains(&about_us) && line.contains(complaint));
        assert_eq!(complaints.count(), usize::from(!complaint.is_empty()), "{errors}");
    }
}

/// Each side has a process with no waiting thread of ours, which would take the samples in for it.
#[test]
fn tokio_tasks_that_answer_each_other_share_their_thread_and_fall_asleep_afterwards() {
    use spindle::msgs::std_msgs::UInt32;
    use spindle::waitset::{Source, sleep};

    const ROUNDS: u32 = 3000;
    let (test, role) = test_and_role();
    let Some(role) = role else {
        for way in ["memory", "udp"] {
            let start = |side| Process::start(&test, &format!("{side} {way} {}", std::process::id()));
            let (mut ping, _pong) = (start("ping"), start("pong"));
            ping.expect("all is well");
        }
        return;
    };
    let (side, id) = role.split_once(' ').unwrap();
    let own = participant(own_config().shared_memory(id.starts_with("memory")));
    let (outbound, inbound) = if side == "ping" { ("there", "back") } else { ("back", "there") };
    let reader = own.reader::<UInt32>(&format!("{inbound} {id}"), keep_all()).unwrap();
    let writer = own.writer::<UInt32>(&format!("{outbound} {id}"), keep_all()).unwrap();
    writer.wait_for_readers(1, PATIENCE).unwrap();
    let answer = async || {
        while let Some(sample) = reader.next_item().await {
            let number = sample.data;
            if number.data == ROUNDS {
                sleep(Duration::from_millis(200)).await;
            }
            writer.write(&number).unwrap();
        }
    };
    let ask = async |data| {
        writer.write(&UInt32 { data }).unwrap();
        let (mut answer, mut polls) = (std::pin::pin!(reader.next_item()), 0);
        let counted = std::future::poll_fn(|context| (polls += 1, answer.as_mut().poll(context)).1);
        assert_eq!(counted.await.unwrap().data, UInt32 { data });
        polls
    };
    let play = async {
        if side == "pong" {
            return answer().await;
        }
        let bystander = tokio::spawn(async {});
        for number in 0..ROUNDS {
            ask(number).await;
        }
        assert!(bystander.is_finished());
        assert!(ask(ROUNDS).await < 1000, "it went on polling for a slow answer");
        println!("all is well");
    };
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        tokio::select! {
            () = play => {}
            () = sleep(PATIENCE) => panic!("an answer never came"),
        }
    });
}
