//! RustDDS, with `serde_bytes` for byte arrays and, where a topic has no key, its leanest reader.
//!
//! `Tuned` gives a flood's reader room for a backlog, and its writer a window that the socket buffer can hold.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use rustdds::mio1::{Events, Interest, Poll, Token};
use rustdds::policy::{History, Reliability, ResourceLimits};
use rustdds::{CDRDeserializerAdapter, DomainParticipant, DomainParticipantStatusEvent as Event, Duration, Keyed};
use rustdds::{QosPolicies, QosPolicyBuilder, StatusEvented, Topic, TopicKind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spindle_compare_peers::contract::{JOINTS, Job, KEYS, PROBE_HEADER, Setup, Shape, play};

trait Numbered: Serialize + DeserializeOwned + 'static {
    fn number(&mut self) -> &mut u64;
}

#[derive(Serialize, Deserialize)]
struct Probe {
    number: u64,
    id: u32,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    stamp: u64,
    frame_id: String,
}

#[derive(Serialize, Deserialize)]
struct JointState {
    header: Header,
    name: Vec<String>,
    position_velocity_effort: [Vec<f64>; 3],
}

#[derive(Serialize, Deserialize)]
struct Image {
    header: Header,
    height_width: [u32; 2],
    encoding: String,
    is_bigendian: u8,
    step: u32,
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
}

impl Numbered for Probe {
    fn number(&mut self) -> &mut u64 {
        &mut self.number
    }
}

impl Numbered for JointState {
    fn number(&mut self) -> &mut u64 {
        &mut self.header.stamp
    }
}

impl Numbered for Image {
    fn number(&mut self) -> &mut u64 {
        &mut self.header.stamp
    }
}

impl Keyed for Probe {
    type K = u32;

    fn key(&self) -> u32 {
        self.id
    }
}

/// A write consumes its message, so it is given this in place of a clone.
#[derive(Serialize)]
struct Lent<'a, M>(&'a RefCell<M>);

impl Keyed for Lent<'_, Probe> {
    type K = u32;

    fn key(&self) -> u32 {
        self.0.borrow().id
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

struct Peer {
    job: Job,
    participant: DomainParticipant,
}

impl Peer {
    fn qos(&self, tuned_max_samples: usize) -> QosPolicies {
        let reliable = Reliability::Reliable { max_blocking_time: Duration::from_secs(10) };
        let qos = QosPolicyBuilder::new()
            .reliability(if self.job.best_effort { Reliability::BestEffort } else { reliable })
            .history(self.job.depth().map_or(History::KeepAll, |depth| History::KeepLast { depth: depth as i32 }));
        let max_samples = tuned_max_samples as i32;
        let limits = ResourceLimits { max_samples, max_instances: KEYS as i32, max_samples_per_instance: max_samples };
        if self.job.setup == Setup::Tuned { qos.resource_limits(limits).build() } else { qos.build() }
    }

    fn writer_qos(&self) -> QosPolicies {
        self.qos(((2 << 20) / self.job.size).clamp(2, 2048))
    }

    fn reader_qos(&self) -> QosPolicies {
        self.qos(((64 << 20) / self.job.size).clamp(16, 65_536))
    }

    fn topic(&self, name: &str, kind: TopicKind) -> Topic {
        self.participant.create_topic(name.into(), "Message".into(), &self.reader_qos(), kind).unwrap()
    }

    fn await_matches(&self) {
        let (events, mut counts) = (self.participant.status_listener(), (0, 0));
        self.job.await_matches(|| {
            while let Some(event) = events.try_recv_status() {
                match event {
                    Event::RemoteReaderMatched { local_writer: ours, .. } if is_users(ours) => counts.0 += 1,
                    Event::RemoteWriterMatched { local_reader: ours, .. } if is_users(ours) => counts.1 += 1,
                    _ => {}
                }
            }
            counts
        });
    }

    fn play<M: Numbered>(&self, message: M) {
        let (job, message) = (self.job, RefCell::new(message));
        let writer = job.outbound().map(|name| {
            let publisher = self.participant.create_publisher(&self.writer_qos()).unwrap();
            publisher
                .create_datawriter_no_key_cdr(&self.topic(name, TopicKind::NoKey), Some(self.writer_qos()))
                .unwrap()
        });
        let reader = job.inbound().map(|name| {
            let subscriber = self.participant.create_subscriber(&self.reader_qos()).unwrap();
            let topic = self.topic(name, TopicKind::NoKey);
            subscriber.create_simple_datareader_no_key::<M, CDRDeserializerAdapter<M>>(&topic, None).unwrap()
        });
        self.await_matches();
        let send = |number| {
            *message.borrow_mut().number() = number;
            assert!(writer.as_ref().unwrap().write(Lent(&message), None).is_ok());
        };
        play(job, send, |mut side| {
            let (reader, waker) = (reader.unwrap(), Waker::from(Arc::new(Unpark(thread::current()))));
            loop {
                reader.set_waker(Some(waker.clone()));
                while let Some(change) = reader.try_take_one().unwrap() {
                    side.hear(*change.into_value().number());
                }
                thread::park();
            }
        });
    }

    fn play_keyed(&self, message: Probe) {
        let (job, message) = (self.job, RefCell::new(message));
        let writer = job.outbound().map(|name| {
            let publisher = self.participant.create_publisher(&self.writer_qos()).unwrap();
            publisher.create_datawriter_cdr(&self.topic(name, TopicKind::WithKey), Some(self.writer_qos())).unwrap()
        });
        let reader = job.inbound().map(|name| {
            let subscriber = self.participant.create_subscriber(&self.reader_qos()).unwrap();
            subscriber.create_datareader_cdr::<Probe>(&self.topic(name, TopicKind::WithKey), None).unwrap()
        });
        self.await_matches();
        let send = |number| {
            message.borrow_mut().number = number;
            message.borrow_mut().id = (number % KEYS) as u32;
            assert!(writer.as_ref().unwrap().write(Lent(&message), None).is_ok());
        };
        play(job, send, |mut side| {
            let (mut reader, mut poll, mut events) = (reader.unwrap(), Poll::new().unwrap(), Events::with_capacity(1));
            poll.registry().register(&mut reader, Token(0), Interest::READABLE).unwrap();
            loop {
                let samples = reader.into_iterator().unwrap();
                samples.filter_map(|sample| sample.value()).for_each(|probe| side.hear(probe.number));
                poll.poll(&mut events, None).unwrap();
            }
        });
    }
}

fn is_users(endpoint: rustdds::GUID) -> bool {
    endpoint.entity_id.entity_kind.is_user_defined()
}

fn main() {
    let job = Job::from_arguments();
    let peer = Peer { job, participant: DomainParticipant::new(0).unwrap() };
    let header = Header { stamp: 0, frame_id: "base_link".into() };
    let probe = || Probe { number: 0, id: 0, bytes: vec![0x25; job.size - PROBE_HEADER] };
    match job.shape {
        Shape::Probe => peer.play(probe()),
        Shape::Keyed => peer.play_keyed(probe()),
        Shape::JointState => peer.play(JointState {
            header,
            name: vec!["shoulder_joint".into(); JOINTS],
            position_velocity_effort: [(); 3].map(|()| vec![0.5; JOINTS]),
        }),
        Shape::Image => peer.play(Image {
            header,
            height_width: [0; 2],
            encoding: "rgb8".into(),
            is_bigendian: 0,
            step: 0,
            data: vec![0x25; job.size],
        }),
    }
}
