//! Spindle as a contender, through each of its interfaces. Only the choice of UDP and busy-polling are not defaults.

mod calls;
mod messages;
mod topics;

use std::time::Instant;

use spindle::Result;
use spindle::msgs::sensor_msgs::{Image, JointState};
use spindle::msgs::std_msgs::UInt64;
use spindle::prelude::*;

use crate::contract::{Job, Route, Shape, Via};
use messages::{Keyed, Probe};

pub fn play(job: Job) -> Result<()> {
    let config = Config::default().shared_memory(job.route != Route::Udp).busy_poll(job.via == Via::BusyPoll);
    let node = Context::builder().config(config).build()?.node(&format!("{:?}", job.role))?;
    match (job.via, job.shape) {
        (Via::Service | Via::ServiceAwaited, _) => calls::service(&node, job),
        (Via::Action, _) => calls::action(&node, job),
        (Via::GetParameter | Via::SetParameter, _) => calls::parameter(&node, job),
        (Via::Loan, _) => topics::loans(&node, job),
        (Via::WaitSet, _) => topics::waitset(&node, job),
        (Via::Task | Via::Tokio, _) => topics::futures(&node, job),
        (Via::RunTimeType, Shape::JointState) => topics::run_time_type::<JointState>(&node, job),
        (Via::RunTimeType, _) => topics::run_time_type::<Probe>(&node, job),
        (_, Shape::Probe) => topics::callbacks::<Probe>(&node, job),
        (_, Shape::Keyed) => topics::callbacks::<Keyed>(&node, job),
        (_, Shape::JointState) => topics::callbacks::<JointState>(&node, job),
        (_, Shape::Image) => topics::callbacks::<Image>(&node, job),
    }
}

/// The µs that a callback takes to publish its message to itself and be called with it.
pub fn in_one_context() -> Result<f64> {
    const CALLS: u64 = 200_000;
    let node = Context::builder().config(Config::default()).build()?.node("echo")?;
    let (executor, publisher) = (Executor::new(), node.publisher::<UInt64>("count")?);
    let (stop, again) = (executor.canceller(), publisher.clone());
    node.subscribe("count", move |UInt64 { data }| {
        if data == CALLS {
            stop.cancel();
        }
        again.publish(UInt64 { data: data + 1 })
    })?;
    executor.add(&node)?;
    publisher.publish(UInt64 { data: 1 })?;
    let start = Instant::now();
    executor.spin().map(|()| start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
}
