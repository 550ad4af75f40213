//! Serves `add_two_ints`. Call it with the `service_client` example.

use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsResponse};
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("add_two_ints_server")?;
    let log = node.logger();
    node.serve::<AddTwoInts>("add_two_ints", move |request| {
        spindle::info!(log, "adding {} and {}", request.a, request.b);
        AddTwoIntsResponse { sum: request.a.saturating_add(request.b) }
    })?;
    node.spin()
}
