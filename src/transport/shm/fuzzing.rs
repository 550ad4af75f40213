//! A ring delivers what was put in until its memory is scribbled on, and after that stays within its bounds.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::os::fd::AsFd;
use std::sync::Arc;

use super::control::{Connection, Message, VERSION};
use super::ring::{Consumer, Control, Memory, Producer};
use super::segment::{OwnBuffer, RingSegment};
use super::{Arrival, Receiver};
use crate::fuzzing::{selected, silence};
use crate::rtps::GuidPrefix;
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::Relaxed;

/// An action and its five operands.
type Step = [u32; 6];

const PUSH: u32 = 0;
const POP: u32 = 1;
const SCRIBBLE_ON_POSITION: u32 = 2;
const SCRIBBLE_ON_RECORDS: u32 = 3;
const SEND_CONTROL: u32 = 4;
const ACTIONS: u32 = 5;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let steps: [Step; 7] = [
        [SEND_CONTROL, 3, 1, 7, 0, 0],
        [PUSH, 40, 0, 0, 0, 0],
        [PUSH, 100, 1, 7, 4, 900],
        [POP, 200, 0, 0, 0, 0],
        [SEND_CONTROL, 4, 1, 0, 0, 0],
        [SCRIBBLE_ON_RECORDS, 64, 9, 0, 0, 0],
        [SCRIBBLE_ON_POSITION, 0, 300, 0, 0, 0],
    ];
    let seed = |index: usize| selected(index, bytemuck::cast_slice::<_, u8>(&steps[..5 + index / 2].repeat(3)));
    (0..6).map(seed).collect()
}

pub(crate) fn run(input: &[u8]) {
    let [selector, steps @ ..] = input else { return };
    let steps = steps.chunks_exact(size_of::<Step>()).map(bytemuck::pod_read_unaligned::<Step>);
    if selector % 2 == 0 { against_a_queue(steps) } else { against_a_receiver(steps) }
}

/// Small, so that it soon wraps and fills.
struct Small(Control, Mutex<[u8; Self::CAPACITY]>);

impl Memory for Small {
    const CAPACITY: usize = 256;

    fn control(&self) -> &Control {
        &self.0
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.1.lock()[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn read(&self, at: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.1.lock()[at..][..bytes.len()]);
    }
}

fn scribble<M: Memory>(memory: &M, [action, place, word, ..]: Step) {
    match action % ACTIONS {
        SCRIBBLE_ON_POSITION => memory.control().words()[place as usize % 2].store(word, Relaxed),
        _ => memory.write(place as usize % (M::CAPACITY - 3), &word.to_ne_bytes()),
    }
}

fn against_a_queue(steps: impl Iterator<Item = Step>) {
    let memory = Arc::new(Small(Control::default(), Mutex::new([0; Small::CAPACITY])));
    let (mut producer, mut consumer) = (Producer::new(memory.clone()), Consumer::new(memory.clone()));
    let (mut expected, mut intact) = (VecDeque::new(), true);
    for step @ [action, label @ ..] in steps {
        match action % ACTIONS {
            PUSH => {
                let bytes: Vec<u8> = (0..label[0] % 300).map(|index| (index ^ label[1]) as u8).collect();
                let has_room = producer.has_room(bytes.len());
                assert!(!intact || has_room.is_ok());
                if has_room == Ok(true) {
                    let (front, back) = bytes.split_at(bytes.len() / 3);
                    producer.push(label, &[IoSlice::new(front), IoSlice::new(back)], bytes.len());
                    expected.push_back((label, bytes));
                }
            }
            POP => {
                let mut buffer = [0; 2 * Small::CAPACITY];
                let record = consumer.pop(&mut buffer).map(|it| it.map(|(label, len)| (label, buffer[..len].to_vec())));
                assert!(!intact || record == Ok(expected.pop_front()));
            }
            SEND_CONTROL => assert!(consumer.ask_for_wake_up() == expected.is_empty() || !intact),
            _ => {
                scribble(&*memory, step);
                intact = false;
            }
        }
    }
}

/// Plays the sending process, over a real socket and real segments.
fn against_a_receiver(steps: impl Iterator<Item = Step>) {
    const BUFFER_LEN: usize = 4096;
    let (_silence, prefix) = (silence(), GuidPrefix(std::array::from_fn(|_| fastrand::u8(..))));
    let (mut receiver, buffer) =
        (Receiver::open(prefix, Arc::default()).unwrap(), OwnBuffer::create(BUFFER_LEN).unwrap());
    let (connection, (segment, file)) = (Connection::to(prefix).unwrap(), RingSegment::create().unwrap());
    connection.send(Message::Offer { ring: file.as_fd() }).unwrap();
    receiver.attend();
    let (segment, mut held, mut room) = (Arc::new(segment), Vec::new(), [0; 512]);
    let mut producer = Producer::new(segment.clone());
    for step @ [action, label @ ..] in steps {
        match action % ACTIONS {
            PUSH => {
                let bytes = &[7; 600][..(action / ACTIONS) as usize % 600];
                if producer.has_room(bytes.len()) == Ok(true) {
                    producer.push(label, &[IoSlice::new(bytes)], bytes.len());
                }
            }
            POP => {
                receiver.attend();
                if let Some(Arrival::Record(record)) = receiver.receive(&mut room) {
                    assert!(record.len <= room.len() && (1..=record.len.max(1)).contains(&record.segment));
                    held.extend(record.attachment.filter(|sample| sample.len() <= BUFFER_LEN));
                }
            }
            SEND_CONTROL => {
                let [kind, a, b, which, version] = label;
                let file = [Some(buffer.file.as_fd()), Some(file.as_fd()), Some(connection.as_fd()), None];
                // The receiver may have hung up by now.
                let _ = connection.send_words([VERSION ^ version, kind, a, b], file[which as usize % file.len()]);
            }
            _ => scribble(&*segment, step),
        }
    }
    // A sample stays readable after its link has gone.
    drop((receiver, connection, buffer));
    held.iter().for_each(|sample| _ = std::hint::black_box((sample.first().copied(), sample.last().copied())));
}
