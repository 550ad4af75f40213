//! Slow images are processed side by side in a reentrant group, while an exclusive group keeps its state and its beat.

use std::thread;

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;

const IMAGES: i32 = 6;

#[derive(Default)]
struct Progress {
    beats: u32,
    processed: i32,
}

fn main() -> spindle::Result<()> {
    let context = Context::from_env()?;
    let node = context.node("callback_groups")?;

    let results = node.publisher::<Int32>("~/result")?;
    node.reentrant_group().subscribe("~/image", move |image: Int32| {
        println!("image {} is on thread {}", image.data, thread::current().name().unwrap_or("?"));
        thread::sleep(Duration::from_millis(100));
        results.publish(image)
    })?;

    // These two take turns, so they share the state without a lock.
    let progress = node.exclusive_group(Progress::default());
    progress.timer(Duration::from_millis(10), |progress| progress.beats += 1);
    progress.subscribe("~/result", move |progress, image: Int32| {
        println!("image {} was done after {} beats", image.data, progress.beats);
        progress.processed += 1;
        if progress.processed == IMAGES {
            context.shutdown();
        }
    })?;

    let camera = node.publisher::<Int32>("~/image")?;
    (1..=IMAGES).try_for_each(|data| camera.publish(Int32 { data }))?;

    let executor = Executor::with_threads(IMAGES as usize + 1)?;
    executor.add(&node)?;
    executor.spin()
}
