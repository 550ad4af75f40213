//! Five samples wait, and each wake-up takes one. A read condition is ready for as long as samples are there, so it
//! works the backlog off. A status condition tells of the change, once, and leaves the rest behind.

use spindle::dds::{Reader, SampleState, Status};
use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;
use spindle::waitset::{WaitResult, WaitSet, Waitable};

fn take_one_at_each_wake_up(title: &str, reader: &Reader<Int32>, condition: &impl Waitable) -> spindle::Result<()> {
    let waitset = WaitSet::new();
    waitset.attach(condition)?;
    let mut taken = Vec::new();
    while let WaitResult::Ready(_) = waitset.wait(Duration::from_millis(100)) {
        taken.extend(reader.take_next().map(|sample| sample.data.data));
    }
    println!("{title}: took {taken:?} and left {}", reader.read().count());
    Ok(())
}

fn main() -> spindle::Result<()> {
    let participant = Participant::with_config(Config::from_env()?)?;
    let qos = Qos::reliable().keep_all();
    let first = participant.reader::<Int32>("backlog", qos.clone())?;
    let second = participant.reader::<Int32>("backlog", qos.clone())?;
    let unread = first.read_condition(SampleState::NotRead);
    let data_available = second.status_condition(Status::DataAvailable);

    let writer = participant.writer::<Int32>("backlog", qos)?;
    (1..=5).try_for_each(|data| writer.write(&Int32 { data }))?;

    take_one_at_each_wake_up("read condition", &first, &unread)?;
    take_one_at_each_wake_up("status condition", &second, &data_available)
}
