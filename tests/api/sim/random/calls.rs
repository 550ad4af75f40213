//! One member's servers and clients, and the calls that it has made.

use std::collections::BTreeSet;

use fastrand::Rng;
use spindle::Error;
use spindle::executor::Handle;
use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest, AddTwoIntsResponse};
use spindle::msgs::example_interfaces::{Fibonacci, FibonacciFeedback, FibonacciGoal, FibonacciResult};
use spindle::prelude::*;
use spindle::ros::Call;
use spindle::waitset::Waitable;

const LONGEST_TIMEOUT_MS: u64 = 5000;

#[derive(Default)]
pub struct Calls {
    service: Option<Handle>,
    action: Option<Handle>,
    client: Option<Client<AddTwoInts>>,
    action_client: Option<ActionClient<Fibonacci>>,
    calls: Vec<(AddTwoIntsRequest, Call<AddTwoIntsResponse>)>,
    goals: Vec<Handle>,
}

async fn pursue(request: GoalRequest<Fibonacci>, clock: Clock) -> spindle::Result<()> {
    let goal = request.accept();
    let sequence = vec![goal.goal().order];
    goal.feedback(FibonacciFeedback { sequence: sequence.clone() })?;
    clock.sleep(Duration::from_millis(300)).await;
    goal.succeed(FibonacciResult { sequence })
}

impl Calls {
    pub fn toggle_server(&mut self, node: &Node, random: &mut Rng) -> spindle::Result<()> {
        let is_action = random.u32(..4) == 0;
        let server = if is_action { &mut self.action } else { &mut self.service };
        if let Some(server) = server.take() {
            server.remove();
        } else if is_action {
            let clock = node.clock();
            *server = Some(node.serve_action("pursue", move |request| pursue(request, clock.clone()))?);
        } else {
            let mut served = BTreeSet::new();
            *server = Some(node.serve::<AddTwoInts>("add", move |request| {
                assert!(served.insert(request.a), "served twice: request {}", request.a);
                AddTwoIntsResponse { sum: request.a + request.b }
            })?);
        }
        Ok(())
    }

    pub fn call(&mut self, node: &Node, serial: u32, random: &mut Rng) -> spindle::Result<()> {
        let timeout = Duration::from_millis(random.u64(..LONGEST_TIMEOUT_MS));
        if random.u32(..8) == 0 {
            return self.send_goal(node, serial as i32, timeout);
        }
        let client = self.client.take().map_or_else(|| node.client("add"), Ok)?;
        let request = AddTwoIntsRequest { a: serial.into(), b: random.i64(0..1 << 40) };
        let call = self.client.insert(client).call(request, timeout);
        self.calls.push((request, call));
        Ok(())
    }

    fn send_goal(&mut self, node: &Node, order: i32, timeout: Duration) -> spindle::Result<()> {
        let client = self.action_client.take().map_or_else(|| node.action_client("pursue"), Ok)?;
        let sent = self.action_client.insert(client).send_goal(FibonacciGoal { order }, timeout);
        self.goals.push(node.spawn(async move {
            let Ok(goal) = sent.await else { return };
            if let Ok(outcome) = goal.result(timeout).await
                && outcome.status == GoalStatus::Succeeded
            {
                assert_eq!(outcome.result.sequence, [order], "another goal's result");
            }
        }));
        Ok(())
    }

    /// Tells of a call that has not ended.
    pub fn flaw(&self) -> Option<String> {
        if self.calls.iter().any(|(_, call)| !call.signal().is_raised()) {
            return Some("a call never ends".into());
        }
        if self.goals.iter().any(|goal| !goal.is_finished()) {
            return Some("a goal never ends".into());
        }
        None
    }

    pub fn assert_all_ended(&self) {
        self.calls.iter().for_each(|(request, call)| check(request, call));
    }
}

fn check(request: &AddTwoIntsRequest, call: &Call<AddTwoIntsResponse>) {
    match call.take_one().expect("a call outlives its context") {
        Ok(reply) => assert_eq!(reply.sum, request.a + request.b, "another call's reply"),
        Err(Error::Timeout { .. } | Error::ServerGone(_) | Error::Shutdown) => {}
        Err(error) => panic!("a call failed: {error}"),
    }
}

/// Checks that each client is answered now, if there is a server, and else knows that there is none.
pub fn assert_calls_succeed(all: &[&Calls]) -> spindle::Result<()> {
    let patience = super::RECOVERY;
    for (number, calls) in (1..).zip(all) {
        match &calls.client {
            Some(client) if all.iter().any(|calls| calls.service.is_some()) => {
                assert_eq!(client.call(AddTwoIntsRequest { a: -number, b: number }, patience).wait()?.sum, 0);
            }
            client => assert!(!client.as_ref().is_some_and(Client::is_available), "a server that has gone is listed"),
        }
        if let (Some(client), 1) = (&calls.action_client, all.iter().filter(|calls| calls.action.is_some()).count()) {
            let goal = client.send_goal(FibonacciGoal { order: -1 }, patience).wait()?;
            assert_eq!(goal.result(patience).wait()?.result.sequence, [-1]);
        }
    }
    Ok(())
}
