//! Samples that go once to all the readers that listen on the group.

use std::collections::BTreeSet;

use super::*;

fn keep_all() -> Qos {
    Qos::reliable().keep_all().max_blocking_time(PATIENCE)
}

/// A writer, and a reader on each of several hosts.
struct Audience {
    writer: Writer<Blob>,
    readers: Vec<Reader<Blob>>,
    speaker: Participant,
    links: Vec<Link>,
    sim: Simulation,
}

impl Audience {
    fn new(seed: u64, (writer_qos, reader_qos): (Qos, Qos), listening: &[bool]) -> Self {
        let (sim, config) = (Simulation::with_seed(seed), |listens| Config::default().multicast_data(listens));
        let stage = sim.host("stage");
        let speaker = stage.participant(config(true)).unwrap();
        let writer = speaker.writer("topic", writer_qos).unwrap();
        let join = |(seat, &listens): (usize, &bool)| {
            let host = sim.host(&format!("seat{seat}"));
            let reader = host.participant(config(listens)).unwrap().reader("topic", reader_qos.clone()).unwrap();
            (reader, sim.link(&stage, &host))
        };
        let (readers, links) = listening.iter().enumerate().map(join).unzip();
        writer.wait_for_readers(listening.len(), PATIENCE).unwrap();
        Self { writer, readers, speaker, links, sim }
    }
}

/// Starts counting the datagrams with samples that are sent, each once however many sockets get it.
fn count_sends(sim: &Simulation) -> impl Fn() -> usize + use<> {
    let sent = Arc::new(Mutex::new(Vec::new()));
    let seen = sent.clone();
    filter(sim, move |packet| {
        let has_sample = user_submessages(packet).any(|it| matches!(it, Submessage::Data(_) | Submessage::DataFrag(_)));
        seen.lock().unwrap().extend(has_sample.then(|| packet.bytes.clone()));
        true
    });
    move || sent.lock().unwrap().iter().map(|bytes| bytes.as_ptr()).collect::<BTreeSet<_>>().len()
}

#[test]
fn listeners_share_one_send_and_the_others_get_their_own() {
    for qos in [keep_all(), Qos::best_effort().keep_all()] {
        let audience = Audience::new(1, (qos.clone(), qos), &[true, true, false, true, true]);
        let sends = count_sends(&audience.sim);
        for number in 0..50 {
            audience.writer.write(&blob(number, if number % 2 == 0 { 100 } else { 4000 })).unwrap();
            pass(&audience.sim, MILLISECOND);
        }
        audience.writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert!(audience.readers.iter().all(|reader| numbers(reader).into_iter().eq(0..50)));
        assert_eq!(sends(), 2 * (25 + 25 * 3));
    }
}

#[test]
fn what_one_listener_loses_is_repaired_for_it_alone() {
    for seed in 0..4 {
        let audience = Audience::new(seed, (keep_all(), keep_all()), &[true; 3]);
        audience.links[0].loss(0.1);
        let written: Vec<_> = (0..40).map(|number| blob(number, 500 * number as usize)).collect();
        let before = audience.links[1].traffic().bytes;
        written.iter().for_each(|sample| audience.writer.write(sample).unwrap());
        audience.writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert!(audience.readers.iter().all(|reader| reader.take().map(|it| it.data).eq(written.iter().cloned())));
        let bytes: usize = written.iter().map(|sample| sample.bytes.len()).sum();
        assert!(audience.links[1].traffic().bytes - before < bytes as u64 * 115 / 100);
        assert!((1..80).contains(&audience.speaker.statistics().resent));
    }
}

#[test]
fn a_silent_listener_holds_up_nobody_and_one_that_multicast_misses_is_still_served() {
    let audience = Audience::new(5, (Qos::reliable(), keep_all()), &[true; 4]);
    audience.links[0].partition();
    audience.links[1].multicast(false);
    for number in 0..100 {
        audience.writer.write(&blob(number, 20_000)).unwrap();
        pass(&audience.sim, 20 * MILLISECOND);
        assert!(audience.readers[2..].iter().all(|reader| numbers(reader) == [number]));
    }
    pass(&audience.sim, Duration::from_secs(2));
    let received = numbers(&audience.readers[1]);
    assert!(received.len() > 50 && received.last() == Some(&99), "{received:?}");
}
