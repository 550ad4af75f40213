//! A forklift and its dispatcher, which talk in the message, service and action under `interfaces/`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use spindle::prelude::*;
use warehouse::{Locate, LocateRequest, LocateResponse, Pallet, Store, StoreFeedback, StoreGoal, StoreResult};

spindle::include_interfaces!();

const TIMEOUT: Duration = Duration::from_secs(30);

fn start_forklift(node: &Node) -> spindle::Result<()> {
    let shelves = Arc::new(Mutex::new(HashMap::new()));
    let (known, stored) = (shelves.clone(), node.publisher::<Pallet>("stored")?);
    node.serve::<Locate>("locate", move |request| match known.lock().unwrap().get(&request.label) {
        Some(&shelf) => LocateResponse { found: true, shelf },
        None => LocateResponse::default(),
    })?;
    let store = move |request: GoalRequest<Store>| {
        let goal = request.accept();
        let StoreGoal { pallet, shelf } = goal.goal().clone();
        (0..shelf).try_for_each(|passing_shelf| goal.feedback(StoreFeedback { passing_shelf }))?;
        stored.publish(&pallet)?;
        shelves.lock().unwrap().insert(pallet.label, shelf);
        goal.succeed(StoreResult { travel_time: Duration::from_secs(shelf.into()).into() })
    };
    node.serve_action("store", move |request| std::future::ready(store(request)))?;
    Ok(())
}

/// Has a pallet stored, and reports on it.
fn run() -> spindle::Result<String> {
    let context = Context::builder().build()?;
    let (forklift, dispatcher) = (context.node("forklift")?, context.node("dispatcher")?);
    start_forklift(&forklift)?;

    let stored = dispatcher.subscription::<Pallet>("stored")?;
    let (store, locate) = (dispatcher.action_client::<Store>("store")?, dispatcher.client::<Locate>("locate")?);
    let work = async {
        let pallet = Pallet { label: "bolts".into(), r#type: Pallet::PLASTIC, ..Default::default() };
        let outcome = store.send_goal(StoreGoal { pallet, shelf: 3 }, TIMEOUT).await?.result(TIMEOUT).await?;
        let Pallet { label, weight, .. } = stored.receive(TIMEOUT)?;
        let place = locate.call(LocateRequest { label: label.clone() }, TIMEOUT).await?;
        Ok(format!("{weight} kg of {label} reached shelf {} in {} s", place.shelf, outcome.result.travel_time.sec))
    };
    forklift.spin_until(work, TIMEOUT)?
}

fn main() -> spindle::Result<()> {
    println!("{}", run()?);
    Ok(())
}

#[test]
fn the_message_service_and_action_all_work() {
    assert_eq!(run().unwrap(), "25 kg of bolts reached shelf 3 in 3 s");
}
