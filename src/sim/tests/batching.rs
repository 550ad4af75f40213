use super::*;
use crate::executor::Executor;

#[test]
fn a_lone_sample_leaves_at_once_and_reliability_adds_few_packets() {
    let pair = Pair::new(1);
    let (writer, _reader) = pair.matched(Qos::reliable(), Qos::reliable());
    pass(&pair.sim, MILLISECOND);
    let traffic = count_traffic(&pair.sim);
    for number in 1..=1000 {
        writer.write(&blob(number, 64)).unwrap();
        assert_eq!(traffic().data, number as usize);
        pass(&pair.sim, MILLISECOND);
    }
    assert!(traffic().datagrams <= 1025, "{:?}", traffic());
}

#[test]
fn a_burst_fills_datagrams_and_its_tail_leaves_when_the_thread_waits() {
    let pair = Pair::new(2);
    let (writer, reader) = pair.matched(Qos::reliable().keep_all(), Qos::reliable().keep_all());
    let traffic = count_traffic(&pair.sim);
    (0..1000).for_each(|number| writer.write(&blob(number, 64)).unwrap());
    assert!(traffic().data < 1000);
    pass(&pair.sim, Duration::from_micros(51));
    assert_eq!(numbers(&reader), Vec::from_iter(0..1000));
    assert!(traffic().datagrams < 90, "{:?}", traffic());
}

#[test]
fn a_batch_does_not_overrun_a_keep_last_callback() {
    let pair = Pair::new(3);
    let (writer, reader) = pair.matched(Qos::reliable().keep_all(), Qos::reliable().keep_last(1));
    let (executor, reader, received) = (Executor::new(), Arc::new(reader), Arc::new(Mutex::new(Vec::new())));
    let shared = received.clone();
    executor.on(reader.clone(), move |sample| shared.lock().unwrap().push(sample.data.number));
    (0..200).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    executor.spin_for(MILLISECOND).unwrap();
    assert_eq!(*received.lock().unwrap(), Vec::from_iter(0..200));

    (0..200).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    drop(executor);
    pass(&pair.sim, MILLISECOND);
    assert_eq!((numbers(&reader), reader.losses().evicted), (vec![199], 199));
}

#[test]
fn an_acknowledged_sample_leaves_no_alarm_behind() {
    let sim = Simulation::with_seed(4);
    let host = sim.host("robot");
    let [near, far] = [(); 2].map(|()| host.participant(Config::default()).unwrap());
    let (writer, _reader) =
        (near.writer("topic", Qos::reliable()).unwrap(), far.reader::<Blob>("topic", Qos::reliable()));
    pass(&sim, 10_100 * MILLISECOND);
    let next_alarm = || sim.world.state.lock().hosts[0].next_alarm;
    let announcement = next_alarm();
    writer.write(&blob(0, 64)).unwrap();
    assert!(next_alarm() < announcement);
    pass(&sim, MILLISECOND);
    assert_eq!(next_alarm(), announcement);
}
