//! iceoryx2, which is no DDS: bytes are copied in and out, and an event wakes the receiver.
//!
//! `Tuned` gives a flood a deep queue in place of the default two samples.

use iceoryx2::prelude::*;
use spindle_compare_peers::contract::{Job, Setup, Via, play};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job = Job::from_arguments();
    set_log_level(LogLevel::Error);
    let node = NodeBuilder::new().create::<ipc::Service>()?;
    let open = |topic: &str| {
        let name = topic.try_into().unwrap();
        let mut data = node.service_builder(&name).publish_subscribe::<[u8]>();
        data = data.enable_safe_overflow(!job.is_flood() || job.best_effort).max_subscribers(job.subscribers.max(1));
        if job.setup == Setup::Tuned {
            data = data.subscriber_max_buffer_size(((4 << 20) / job.size).clamp(2, 1024));
        }
        (data.open_or_create().unwrap(), node.service_builder(&name).event().open_or_create().unwrap())
    };
    let (outbound, inbound) = (job.outbound().map(open), job.inbound().map(open));
    let sending = outbound.as_ref().map(|(data, event)| {
        let publisher = data.publisher_builder().initial_max_slice_len(job.size).create().unwrap();
        (publisher, event.notifier_builder().create().unwrap())
    });
    let receiving = inbound
        .as_ref()
        .map(|(data, event)| (event.listener_builder().create().unwrap(), data.subscriber_builder().create().unwrap()));
    job.await_matches(|| {
        let readers = outbound.as_ref().map_or(0, |(data, _)| data.dynamic_config().number_of_subscribers());
        (readers, inbound.as_ref().map_or(0, |(data, _)| data.dynamic_config().number_of_publishers()))
    });

    // Of a loan, only the number is written and read.
    let copied = if job.via == Via::Loan { size_of::<u64>() } else { job.size };
    let (mut outgoing, mut incoming) = (vec![0x25; copied], vec![0; copied]);
    let send = |number: u64| {
        let (publisher, notifier) = sending.as_ref().unwrap();
        outgoing[..8].copy_from_slice(&number.to_ne_bytes());
        let mut sample = publisher.loan_slice_uninit(job.size).unwrap();
        sample.payload_mut()[..copied].write_copy_of_slice(&outgoing);
        // SAFETY: the receiver reads only the bytes that were written.
        unsafe { sample.assume_init() }.send().unwrap();
        if job.via != Via::BusyPoll {
            notifier.notify().unwrap();
        }
    };
    play(job, send, |mut side| {
        let (listener, subscriber) = receiving.as_ref().unwrap();
        loop {
            while let Some(sample) = subscriber.receive().unwrap() {
                incoming.copy_from_slice(&sample.payload()[..copied]);
                drop(sample);
                side.hear(u64::from_ne_bytes(*std::hint::black_box(&incoming).first_chunk().unwrap()));
            }
            if job.is_flood() {
                // Under a flood, a wait without a timeout can miss its event and never end.
                listener.timed_wait(|_| (), std::time::Duration::from_millis(1)).unwrap();
            } else if job.via != Via::BusyPoll {
                listener.blocking_wait(|_| ()).unwrap();
            }
        }
    });
    Ok(())
}
