//! The ways to use a topic.

use std::sync::Arc;

use spindle::Result;
use spindle::cdr::{Codec, codec_of};
use spindle::interface::DynamicType;
use spindle::prelude::*;
use spindle::qos::Reliability;
use spindle::waitset::WaitSet;

use super::messages::{Numbered, Probe};
use crate::contract::{Job, PROBE_HEADER, Via, play};

fn qos(job: &Job) -> Qos {
    let qos = job.depth().map_or(Qos::default().keep_all(), |depth| Qos::default().keep_last(depth));
    if job.best_effort { qos.reliability(Reliability::BestEffort) } else { qos }
}

type Endpoints<T> = (Option<Publisher<T>>, Option<Subscription<T>>);

/// The job's endpoints, once they are matched.
fn endpoints<T: 'static>(node: &Node, job: &Job, codec: Arc<dyn Codec<T>>) -> Result<Endpoints<T>> {
    let publisher = job.outbound().map(|name| node.publisher_with_codec(name.qos(qos(job)), codec.clone()));
    let subscription = job.inbound().map(|name| node.subscription_with_codec(name.qos(qos(job)), codec));
    let (publisher, subscription) = (publisher.transpose()?, subscription.transpose()?);
    job.await_matches(|| {
        let readers = publisher.as_ref().map_or(0, Publisher::subscription_count);
        (readers, subscription.as_ref().map_or(0, Subscription::publisher_count))
    });
    Ok((publisher, subscription))
}

fn sender<M: Numbered>(publisher: Option<Publisher<M>>, job: &Job) -> impl FnMut(u64) + Send + use<M> {
    let mut message = M::of_size(job.size);
    move |number| {
        message.set_number(number);
        publisher.as_ref().unwrap().publish(&message).unwrap();
    }
}

pub fn callbacks<M: Numbered>(node: &Node, job: Job) -> Result<()> {
    let (publisher, subscription) = endpoints::<M>(node, &job, codec_of())?;
    let executor = Executor::with_threads(if job.via == Via::TwoThreads { 2 } else { 1 })?;
    executor.add(node)?;
    play(job, sender(publisher, &job), |mut side| {
        node.on(subscription.unwrap(), move |message| side.hear(message.number()));
        executor.spin().unwrap();
    });
    Ok(())
}

/// A plain DDS reader under a WaitSet, decoding over one value.
pub fn waitset(node: &Node, job: Job) -> Result<()> {
    let (publisher, subscription) = endpoints::<Probe>(node, &job, codec_of())?;
    play(job, sender(publisher, &job), |mut side| {
        let (reader, waitset, mut probe) = (subscription.as_ref().unwrap().reader(), WaitSet::new(), Probe::default());
        waitset.attach(reader).unwrap();
        loop {
            _ = waitset.wait(Duration::MAX);
            while reader.take_into(&mut probe).is_some() {
                side.hear(probe.number);
            }
        }
    });
    Ok(())
}

pub fn futures(node: &Node, job: Job) -> Result<()> {
    let (publisher, subscription) = endpoints::<Probe>(node, &job, codec_of())?;
    play(job, sender(publisher, &job), |mut side| {
        let listening = async move {
            while let Some(probe) = subscription.as_ref().unwrap().next_item().await {
                side.hear(probe.number);
            }
        };
        if job.via == Via::Tokio {
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(listening);
        } else {
            node.spawn(listening);
            node.spin().unwrap();
        }
    });
    Ok(())
}

pub fn loans(node: &Node, job: Job) -> Result<()> {
    let (publisher, subscription) = endpoints::<Probe>(node, &job, codec_of())?;
    let send = move |number| {
        let publisher = publisher.as_ref().unwrap();
        let loan = publisher.loan(job.size - PROBE_HEADER).unwrap();
        publisher.publish_loan(&Probe { number, ..Probe::default() }, loan).unwrap();
    };
    play(job, send, |mut side| {
        node.on(subscription.unwrap().views(), move |view| side.hear(view.message().number));
        node.spin().unwrap();
    });
    Ok(())
}

pub fn run_time_type<M: Numbered>(node: &Node, job: Job) -> Result<()> {
    let of_type = DynamicType::of::<M>();
    let mut message = of_type.parse_payload(&M::of_size(job.size).to_payload()?)?;
    let (publisher, subscription) = endpoints(node, &job, of_type.codec())?;
    let send = move |number: u64| {
        message.set(M::PATH, number).unwrap();
        publisher.as_ref().unwrap().publish(&message).unwrap();
    };
    play(job, send, |mut side| {
        node.on(subscription.unwrap(), move |it| side.hear(it.get(M::PATH).unwrap().as_i64().unwrap() as u64));
        node.spin().unwrap();
    });
    Ok(())
}
