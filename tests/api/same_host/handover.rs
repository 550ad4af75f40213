//! Values within one context.

use std::sync::{Arc, mpsc};

use spindle::cdr::raw_codec;
use spindle::prelude::*;

use super::*;

fn node() -> Node {
    Context::builder().config(config().range(DiscoveryRange::Off)).build().unwrap().node("node").unwrap()
}

#[test]
fn an_owned_message_is_moved_to_the_last_subscription_and_cloned_for_the_others() {
    let node = node();
    let [first, last] = [(); 2].map(|()| node.subscription::<Image>("x").unwrap());
    let publisher = node.publisher("x").unwrap();
    for len in [10, LARGE] {
        let message = image(1, len);
        let address = message.data.as_ptr();
        publisher.publish(message).unwrap();
        let (clone, moved): (Image, Image) = (first.take().unwrap(), last.take().unwrap());
        assert!(clone == image(1, len) && moved == clone);
        assert_eq!((moved.data.as_ptr(), clone.data.as_ptr() == address), (address, false));
    }
}

#[test]
fn an_owned_message_is_moved_to_a_thread_that_wakes_during_the_write() {
    let (writer, reader) = Pair::new(Way::InProcess).matched::<Image>(keep_all());
    std::thread::scope(|scope| {
        let taken = scope.spawn(|| (0..200).map(|_| ready(&reader).take_view().unwrap()).collect::<Vec<_>>());
        let write = |message: Image| (message.data.as_ptr(), writer.write_owned(message).unwrap()).0;
        let written: Vec<_> = (0..200).map(|number| write(image(number, 2000))).collect();
        assert!(taken.join().unwrap().iter().map(|view| view.data().as_ptr()).eq(written));
    });
}

#[test]
fn a_shared_message_reaches_each_callback_as_the_same_arc_and_is_then_let_go() {
    let (node, (sender, received)) = (node(), mpsc::channel());
    for sender in [sender.clone(), sender] {
        node.subscribe_shared("x", move |image: Arc<Image>| sender.send(image).unwrap()).unwrap();
    }
    let message = Arc::new(image(1, 10));
    node.publisher::<Image>("x").unwrap().publish(message.clone()).unwrap();
    let executor = Executor::new();
    executor.add(&node).unwrap();
    executor.spin_ready().unwrap();
    assert_eq!(received.try_iter().filter(|shared| Arc::ptr_eq(shared, &message)).count(), 2);
    assert_eq!(Arc::strong_count(&message), 1);
}

#[test]
fn a_reader_that_needs_bytes_gets_those_of_an_ordinary_write() {
    let node = node();
    let raw = node.subscription_with_codec("x", raw_codec(&Image::type_name(), Image::type_hash())).unwrap();
    node.publisher::<Image>("x").unwrap().publish(image(1, 11)).unwrap();
    assert_eq!(raw.reader().take_loan().unwrap().bytes(), image(1, 11).to_payload().unwrap());
}

#[test]
fn a_value_past_its_bound_is_refused_although_nothing_would_serialize_it() {
    spindle::message! {
        struct Names {
            #[cdr(bound = 2, element_bound = 3)]
            names: Vec<String>,
        }
    }
    let (writer, reader) = Pair::new(Way::InProcess).matched::<Names>(keep_all());
    let names = |names: &[&str]| Names { names: names.iter().map(|&name| name.into()).collect() };
    for too_long in [names(&["a", "b", "c"]), names(&["long"])] {
        assert!(writer.write_owned(too_long).unwrap_err().to_string().contains("bound"));
    }
    writer.write_owned(names(&["abc", ""])).unwrap();
    assert!(reader.take().map(|sample| sample.data).eq([names(&["abc", ""])]));
}
