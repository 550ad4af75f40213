//! The shared-memory ring, on memory in which loom notices any access that the protocol does not order.

#[path = "../../src/transport/shm/ring.rs"]
mod shared;

use std::io::IoSlice;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use shared::{Consumer, Control, Memory, Producer};

struct Cells(Control, Vec<UnsafeCell<u8>>);

impl Memory for Cells {
    const CAPACITY: usize = 64;

    fn control(&self) -> &Control {
        &self.0
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: loom panics first if another thread's access is not ordered with this one.
        bytes.iter().zip(&self.1[at..]).for_each(|(&byte, cell)| cell.with_mut(|place| unsafe { *place = byte }));
    }

    fn read(&self, at: usize, bytes: &mut [u8]) {
        // SAFETY: as above.
        bytes.iter_mut().zip(&self.1[at..]).for_each(|(byte, cell)| *byte = cell.with(|place| unsafe { *place }));
    }
}

/// The third record has to wait for room and wraps around. A lost wake-up is a deadlock.
#[test]
fn records_arrive_whole_and_in_order_and_no_wake_up_is_lost() {
    const RECORDS: u8 = 3;
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(3));
    builder.check(|| {
        let memory = Arc::new(Cells(Control::default(), (0..Cells::CAPACITY).map(|_| UnsafeCell::new(0)).collect()));
        let (mut producer, mut consumer) = (Producer::new(memory.clone()), Consumer::new(memory));
        let (doorbell, rung) = loom::sync::mpsc::channel();
        let producing = loom::thread::spawn(move || {
            for number in 1..=RECORDS {
                while !producer.has_room(3).unwrap() {
                    loom::thread::yield_now();
                }
                if producer.push([number.into(); 5], &[IoSlice::new(&[number; 3])], 3) {
                    doorbell.send(()).unwrap();
                }
            }
        });
        for number in 1..=RECORDS {
            let mut buffer = [0; 3];
            while consumer.ask_for_wake_up() {
                rung.recv().unwrap();
            }
            assert_eq!((consumer.pop(&mut buffer), buffer), (Ok(Some(([number.into(); 5], 3))), [number; 3]));
        }
        producing.join().unwrap();
    });
}
