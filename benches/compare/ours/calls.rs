//! Round trips that are calls: to a service, an action and a parameter.

use spindle::Result;
use spindle::prelude::*;

use super::messages::{Echo, Numbered, Probe};
use crate::contract::{Job, Role, Via, play};

const PATIENCE: Duration = Duration::from_secs(10);

fn serve(node: &Node, job: Job) -> Result<()> {
    play(job, drop, |_| node.spin().unwrap());
    Ok(())
}

/// Makes one call after another in a task. A call is given a number, and gives back that of its answer.
fn call_forever(node: &Node, job: Job, mut call: impl AsyncFnMut(u64) -> Result<u64>) -> Result<()> {
    play(job, drop, |mut side| {
        let calling = async {
            for number in 0.. {
                side.hear(call(number).await.unwrap());
            }
        };
        node.spin_until(calling, Duration::MAX).unwrap();
    });
    Ok(())
}

pub fn service(node: &Node, job: Job) -> Result<()> {
    if job.role == Role::Pong {
        node.serve::<Echo>("echo", |probe| probe)?;
        return serve(node, job);
    }
    let (client, mut probe) = (node.client::<Echo>("echo")?, Probe::of_size(job.size));
    client.wait_for_server(PATIENCE)?;
    call_forever(node, job, async |number| {
        probe.number = number;
        let call = client.call(&probe, PATIENCE);
        Ok(if job.via == Via::ServiceAwaited { call.await } else { call.wait() }?.number)
    })
}

/// The goal and the result both have the job's size.
pub fn action(node: &Node, job: Job) -> Result<()> {
    if job.role == Role::Pong {
        node.serve_action::<Echo>("echo", |request| async move {
            let mut goal = request.accept();
            let result = std::mem::take(goal.goal_mut());
            goal.succeed(result)
        })?;
        return serve(node, job);
    }
    let (client, mut probe) = (node.action_client::<Echo>("echo")?, Probe::of_size(job.size));
    client.wait_for_server(PATIENCE)?;
    call_forever(node, job, async |number| {
        probe.number = number;
        let goal = client.send_goal(std::mem::take(&mut probe), PATIENCE).await?;
        probe = goal.result(PATIENCE).await?.result;
        Ok(probe.number)
    })
}

pub fn parameter(node: &Node, job: Job) -> Result<()> {
    if job.role == Role::Pong {
        node.parameter("gain", 0.0)?;
        return serve(node, job);
    }
    let theirs = node.parameter_client("Pong")?;
    call_forever(node, job, async |number| match job.via {
        Via::SetParameter => theirs.set("gain", number as f64, PATIENCE).await.map(|()| number),
        _ => theirs.get::<f64>("gain", PATIENCE).await.map(|_| number),
    })
}
