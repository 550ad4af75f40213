//! Spindle's futures under tokio, with no executor spinning.

use spindle::executor::sleep;
use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (talker, listener) = (Context::from_env()?.node("ticker")?, Context::from_env()?.node("with_tokio")?);
    let publisher = talker.publisher::<Int32>("ticks".transient_local())?;
    // `into_stream` makes a `Stream` of it, for the combinators of `futures` and `tokio-stream`.
    let ticks = listener.subscription::<Int32>("ticks".transient_local())?;

    let ticker = publisher.clone();
    let sending = tokio::spawn(async move {
        for data in 1..=5 {
            sleep(Duration::from_millis(50)).await;
            ticker.publish(Int32 { data })?;
        }
        Ok::<_, spindle::Error>(())
    });

    while let Some(tick) = ticks.next_item().await {
        println!("tick {}", tick.data);
        if tick.data == 5 {
            break;
        }
    }
    Ok(sending.await??)
}
