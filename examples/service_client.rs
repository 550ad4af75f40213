//! Calls `add_two_ints` once and prints the sum. It needs no executor.

use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest};
use spindle::prelude::*;

fn main() -> spindle::Result<()> {
    let node = Context::from_env()?.node("add_two_ints_client")?;
    let add = node.client::<AddTwoInts>("add_two_ints")?;
    let response = add.call(AddTwoIntsRequest { a: 2, b: 3 }, Duration::from_secs(30)).wait()?;
    println!("2 + 3 = {}", response.sum);
    Ok(())
}
