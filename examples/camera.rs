//! A camera that renders each frame straight into the buffer which its subscribers read.
//!
//! Run `cargo run --release --example camera`, and beside it `cargo run --release --example camera -- view`.

use spindle::msgs::sensor_msgs::Image;
use spindle::prelude::*;

const WIDTH: u32 = 1920;
const HEIGHT: u32 = 1080;

fn main() -> spindle::Result<()> {
    let (context, topic) = (Context::from_env()?, "image".qos(Qos::sensor_data()));
    if std::env::args().any(|argument| argument == "view") {
        let node = context.node("viewer")?;
        node.subscribe_view(topic, |frame: View<Image>| {
            let (Image { width, height, .. }, delay) =
                (frame.message(), frame.info().reception_time - frame.info().source_time);
            println!("{width}x{height}, first pixel {:?}, {delay:?} after it was published", frame.data().first());
        })?;
        return node.spin();
    }

    let node = context.node("camera")?;
    let (publisher, clock, mut shade) = (node.publisher::<Image>(topic)?, node.clock(), 0_u8);
    let mut image =
        Image { width: WIDTH, height: HEIGHT, step: 3 * WIDTH, encoding: "rgb8".into(), ..Image::default() };
    node.timer(Duration::from_millis(33), move || {
        let mut pixels = publisher.loan((image.step * HEIGHT) as usize)?;
        shade = shade.wrapping_add(1);
        pixels.fill(shade);
        image.header.stamp = clock.now().into();
        publisher.publish_loan(&image, pixels)
    });
    node.spin()
}
