//! Buffers filled in place, and views of them.

use spindle::cdr::Loanable;
use spindle::msgs::sensor_msgs::{PointCloud2, PointField};

use super::*;

#[test]
fn a_loan_of_any_size_is_the_same_sample_as_a_write() {
    let (writer, reader) = Pair::new(Way::SharedMemory).matched::<PointCloud2>(keep_all());
    let field = PointField { name: "intensity".into(), count: 1, ..PointField::default() };
    // The last has more before its data than there is room for.
    for (len, fields) in [(0, 0), (1, 1), (5000, 3), (LARGE, 3), (LARGE + 1, 2), (LARGE + 6, 1), (LARGE, 300)] {
        let mut cloud = PointCloud2 { fields: vec![field.clone(); fields], is_dense: true, ..PointCloud2::default() };
        for _ in 0..2 {
            let mut points = writer.loan(len + 100).unwrap();
            points.truncate(len);
            points.copy_from_slice(&pattern(3, len));
            writer.write_loan(&cloud, points).unwrap();
        }
        let view = ready(&reader).take_view().unwrap();
        assert_eq!((view.message(), view.info().writer), (&cloud, writer.guid()));
        cloud.data = pattern(3, len);
        assert!(view.data() == cloud.data);
        assert!(ready(&reader).take_loan().unwrap().bytes() == cloud.to_payload().unwrap());
    }
}

#[test]
fn a_held_view_is_never_overwritten_and_outlives_both_participants() {
    let (writer, reader) = Pair::new(Way::SharedMemory).matched::<Image>(Qos::reliable().keep_last(1));
    write_by_loan(&writer, 0, LARGE);
    let held = ready(&reader).take_view().unwrap();
    assert!(is_in_shared_memory(held.data()));
    let cycle = |writer: &Writer<Image>, reader: &Reader<Image>| {
        for number in 1..20 {
            write_by_loan(writer, number, LARGE);
            assert!(ready(reader).take_view().unwrap().data() == pattern(number, LARGE));
        }
    };
    cycle(&writer, &reader);
    drop((writer, reader));
    let (writer, reader) = Pair::new(Way::SharedMemory).matched::<Image>(Qos::reliable().keep_last(1));
    cycle(&writer, &reader);
    assert!(held.data() == pattern(0, LARGE));
}

#[test]
fn a_hoarder_gets_copies_past_its_quota_and_others_still_view_in_place() {
    const LEN: usize = 40_000;
    let pair = Pair::new(Way::SharedMemory);
    let (writer, hoarder) = pair.matched::<Image>(keep_all());
    let modest = participant(config()).reader::<Image>(&pair.topic, keep_all()).unwrap();
    writer.wait_for_readers(2, PATIENCE).unwrap();
    until(|| pair.near.route_to(modest.guid()) == Some(Route::SharedMemory));
    let next = |number| {
        write_by_loan(&writer, number, LEN);
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert!(is_in_shared_memory(modest.take_view().unwrap().data()));
        hoarder.take_view().unwrap()
    };
    let hoard: Vec<_> = (0..40).map(next).collect();
    for (number, view) in (0..).zip(hoard) {
        assert!(view.data() == pattern(number, LEN));
        assert_eq!(is_in_shared_memory(view.data()), number < 32);
    }
    assert!(is_in_shared_memory(next(40).data()));
}

#[test]
fn a_loan_that_cannot_be_written_says_why() {
    spindle::message! {
        struct Clip {
            #[cdr(bound = 8)]
            bytes: Vec<u8>,
        }

        struct Mistaken {
            bytes: Vec<u16>,
        }
    }
    impl Loanable for Clip {
        const BULK: &str = "bytes";
    }
    impl Loanable for Mistaken {
        const BULK: &str = "bytes";
    }
    fn refusal<T: Loanable>(message: T, len: usize) -> String {
        let (writer, _) = Pair::new(Way::InProcess).matched(keep_all());
        writer.loan(len).and_then(|loan| writer.write_loan(&message, loan)).unwrap_err().to_string()
    }
    assert!(refusal(Clip::default(), usize::MAX).contains("over the limit"));
    assert!(refusal(Clip::default(), 9).contains("bound"));
    assert!(refusal(Clip { bytes: vec![1] }, 1).contains("must be empty"));
    assert!(refusal(Mistaken::default(), 1).contains("no `Vec<u8>` named `bytes`"));
}
