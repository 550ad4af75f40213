//! Whatever is read from a datagram reads the same once it has been written again.

use super::traffic;
use crate::rtps::wire::{ByteOrder, DataFrag, Emitter, Interpreter, NumberSet, Submessage};
use crate::rtps::{Change, EntityId, Extras, GuidPrefix};

pub(super) fn seeds() -> Vec<Vec<u8>> {
    traffic::captures().concat()
}

pub(super) fn run(datagram: &[u8]) {
    let Ok(mut message) = Interpreter::new(datagram) else { return };
    let order = if datagram.len() & 4 == 0 { ByteOrder::Little } else { ByteOrder::Big };
    let mut count = 0;
    while let Ok(Some(submessage)) = message.next(datagram) {
        count += 1;
        assert!(count <= datagram.len() / 4);
        let mut again = Vec::new();
        let out = &mut Emitter::new(&mut again, order);
        out.header(GuidPrefix::UNKNOWN);
        match submessage {
            Submessage::Heartbeat(heartbeat) => {
                assert!(heartbeat.first >= 1 && heartbeat.last >= heartbeat.first - 1);
                heartbeat.emit(out);
            }
            Submessage::AckNack(acknack) => {
                check_set(acknack.missing);
                acknack.emit(out);
            }
            Submessage::NackFrag(nack) => {
                check_set(nack.missing);
                nack.emit(out);
            }
            Submessage::Gap(gap) => {
                check_set(gap.further);
                gap.emit(out);
            }
            Submessage::HeartbeatFrag(sent) => {
                assert!(sent.sequence > 0 && sent.last_fragment > 0);
                continue;
            }
            Submessage::DataFrag(frag) => {
                check_fragments(&frag);
                continue;
            }
            Submessage::Data(data) => {
                let (mut in_a_run, mut one_by_one) = (message, message);
                if let Some((next, time)) = in_a_run.run_after(&data, datagram).next() {
                    assert_eq!(
                        (one_by_one.next(datagram), one_by_one.timestamp),
                        (Ok(Some(Submessage::Data(next))), time)
                    );
                }
                assert_eq!(in_a_run.next(datagram), one_by_one.next(datagram));
                data.to_change(message.timestamp).into_iter().for_each(|change| check_change(change, order));
                continue;
            }
        }
        assert_eq!(Interpreter::new(&again).unwrap().next(&again), Ok(Some(submessage)));
    }
}

fn check_set(set: NumberSet) {
    assert!(set.iter().all(|member| (set.base()..set.base() + NumberSet::SPAN).contains(&member)));
    assert!(NumberSet::new(set.base(), set.iter()).iter().eq(set.iter()));
}

fn check_fragments(&DataFrag { data, fragments, offset, .. }: &DataFrag<'_>) {
    let end = offset + data.payload.len();
    assert!(offset < end && end <= fragments.sample_size);
    assert_eq!(fragments.bytes_of(fragments.number_at(offset)).start, offset);
    assert_eq!(fragments.bytes_of(fragments.number_at(end - 1)).end, end);
    let _ = data.describe(None, &mut Change::default());
}

fn check_change(mut change: Change, order: ByteOrder) {
    change.extras.iter_mut().for_each(|extras| extras.directed_to.clear());
    change.extras.take_if(|extras| **extras == Extras::default());
    let (mut bytes, len) = (Vec::new(), change.payload.len());
    let out = &mut Emitter::new(&mut bytes, order);
    out.header(GuidPrefix::UNKNOWN);
    out.source_time(change.source_time);
    out.data_head(EntityId::UNKNOWN, EntityId::UNKNOWN, &change, len);
    out.bytes(&change.payload).pad_after(len);
    let mut message = Interpreter::new(&bytes).unwrap();
    let Ok(Some(Submessage::Data(data))) = message.next(&bytes) else { panic!("{change:?} is not read back") };
    let again = data.to_change(message.timestamp).unwrap();
    assert_eq!(again.payload[..len], *change.payload);
    let key_only = change.key_only || len == 0;
    assert_eq!(again, Change { payload: again.payload.clone(), key_only, ..change });
}
