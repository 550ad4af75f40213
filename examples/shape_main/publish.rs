//! Writes a shape that bounces around the suite's canvas.

use spindle::dds::{Participant, StatusMask};
use spindle::executor::Executor;

use crate::options::{Ending, Options};
use crate::{Result, Shape, listen, repeat};

const WIDTH: u64 = 240;
const HEIGHT: u64 = 270;

pub fn run(options: &Options, participant: &Participant, executor: &Executor) -> Result {
    let publisher = participant.publisher(options.qos())?;
    let mut writers = Vec::new();
    for topic in options.topics() {
        println!("Create writer for topic: {topic} color: {}", options.first_color());
        let writer = publisher.writer::<Shape>(&topic, options.qos())?;
        listen(executor, writer.status_condition(StatusMask::ALL), &topic, true);
        writers.push(writer);
    }
    let instances = || writers.iter().flat_map(|writer| options.colors().map(move |color| (writer, color)));

    let set_size = if options.coherent { options.coherent_sample_count } else { 0 };
    let mut open_set = None;
    let additional_payload_size = vec![255; options.additional_payload_size];
    let mut shape = Shape { shapesize: options.size, additional_payload_size, ..Shape::default() };
    repeat(executor, options, options.write_period, |iteration| {
        (shape.x, shape.y) = (bounce(3 * iteration, WIDTH), bounce(5 * iteration, HEIGHT));
        if options.size == 0 {
            shape.shapesize = shape.shapesize % options.size_modulo + 1;
        }
        if set_size > 0 && open_set.is_none() {
            println!("Started Coherent Set");
            open_set = Some(publisher.begin_coherent()?);
        }
        for (writer, color) in instances() {
            shape.color = color;
            writer.write(&shape)?;
            if options.print_written {
                println!("{:<10} {shape}", writer.info().topic);
            }
        }
        if let Some(set) = open_set.take_if(|_| (iteration + 1) % set_size == 0) {
            set.end()?;
            println!("Finished Coherent Set");
        }
        Ok(())
    })?;
    drop(open_set);

    for (writer, color) in instances() {
        let key = Shape { color, ..Shape::default() };
        match options.final_instance_state {
            Some(Ending::Unregister) => writer.unregister(&key)?,
            Some(Ending::Dispose) => writer.dispose(&key)?,
            None => {}
        }
    }
    Ok(())
}

/// Where a point is after it has travelled `distance` between two walls.
fn bounce(distance: u64, width: u64) -> i32 {
    (distance % (2 * width)).abs_diff(width) as i32
}
