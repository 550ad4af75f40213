use spindle::Error;
use spindle::msgs::std_msgs::Int32;
use spindle::qos::{Durability, Reliability};

use super::*;

#[test]
fn a_message_comes_with_its_publisher_number_and_times() {
    let world = World::new();
    let (talker, listener, seen) = (world.node("talker"), world.node("listener"), Seen::new());
    world.link("talker", "listener").delay(Duration::from_millis(30));
    let record = seen.recorder();
    listener.subscribe_with_info("count", move |count: Int32, info| record((count.data, info))).unwrap();
    let count = talker.publisher::<Int32>("count").unwrap();
    count.wait_for_subscriptions(1, LONG).unwrap();
    let sent = talker.now();
    count.publish(Int32 { data: 7 }).unwrap();
    world.run_for(SECOND);

    let [(7, info)] = seen.take()[..] else { panic!("expected one message") };
    assert_eq!((info.writer, info.sequence), (count.writer().guid(), 1));
    assert!(info.source_time.as_nanos().abs_diff(sent.as_nanos()) <= 1);
    assert_eq!((info.reception_time - sent).as_millis(), 30);
}

#[test]
fn a_bad_name_is_an_error_that_says_what_to_change() {
    let world = World::new();
    let node = world.node("base");
    assert_fails(node.publisher::<Int32>("cmd-vel"), "topic name \"cmd-vel\" in node /base: '-' is not allowed");
    assert_fails(node.context().node("2nd"), "must not begin with a digit");
    assert_fails(world.context("other", &["--ros-args", "-r", "a=b"]), "write it as from:=to");
}

#[test]
fn a_nodes_own_rules_win_over_the_contexts() {
    let world = World::new();
    let context = world.context("a", &["--ros-args", "-r", "x:=global", "-r", "y:=global", "-r", "__ns:=/r"]).unwrap();
    let node = context.node_builder("n").arguments(["--ros-args", "-r", "x:=own"]).build().unwrap();
    assert_eq!(node.publisher::<Int32>("x").unwrap().topic(), "/r/own");
    assert_eq!(node.subscription::<Int32>("y").unwrap().topic(), "/r/global");
    let aloof = context.node_builder("n").global_arguments(false).build().unwrap();
    assert_eq!(aloof.resolve_topic("y").unwrap(), "/y");
}

#[test]
fn best_available_qos_fits_every_known_publisher() {
    let world = World::new();
    let (talker, listener) = (world.node("talker"), world.node("listener"));
    let latched = talker.publisher::<Int32>("x".transient_local()).unwrap();
    latched.publish(Int32 { data: 1 }).unwrap();
    world.run_for(SECOND);
    assert_eq!(listener.subscription::<Int32>("x".best_available()).unwrap().receive(LONG).unwrap().data, 1);

    let _lossy = talker.publisher::<Int32>("x".best_effort()).unwrap();
    world.run_for(SECOND);
    let both = listener.subscription::<Int32>("x".best_available()).unwrap();
    let qos = &both.reader().info().qos;
    assert_eq!((qos.reliability, qos.durability), (Reliability::BestEffort, Durability::Volatile));
    assert_eq!(both.publisher_count(), 2);
}

#[test]
fn a_callback_lives_as_long_as_its_node_even_if_it_owns_a_publisher() {
    let world = World::new();
    let (node, token) = (world.node("relay"), Arc::new(()));
    let (held, out) = (token.clone(), node.publisher::<Int32>("out").unwrap());
    drop(node.subscribe("in", move |message: Int32| out.publish(message).map(|()| drop(held.clone()))).unwrap());
    assert_eq!(Arc::strong_count(&token), 2);
    drop(node);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn shutdown_lets_a_last_message_out_and_frees_callbacks_that_hold_their_node() {
    let world = World::new();
    let (base, motors, token) = (world.idle_node("base"), world.idle_node("motors"), Arc::new(()));
    let (speed, heard) = (base.publisher::<Int32>("speed").unwrap(), motors.subscription::<Int32>("speed").unwrap());
    speed.wait_for_subscriptions(1, LONG).unwrap();
    let (held, checked) = ((base.clone(), token.clone()), (base.clone(), token.clone()));
    base.timer(LONG, move || drop(held.clone()));
    base.validate_parameters(move |_| Err(checked.0.name().to_string() + &Arc::strong_count(&checked.1).to_string()));
    base.on_shutdown(move || speed.publish(Int32 { data: 0 }).unwrap());
    let context = base.context().clone();
    base.after(SECOND, move || context.shutdown());

    base.spin().unwrap();
    assert_eq!(Arc::strong_count(&token), 1);
    assert_eq!(heard.take(), Some(Int32 { data: 0 }));
    assert!(matches!(base.context().node("late"), Err(Error::Shutdown)));
    assert!(matches!(base.clock().sleep_blocking(LONG), Err(Error::Shutdown)));
}

#[test]
fn a_failing_callback_is_named_and_its_node_still_has_a_last_word() {
    let world = World::new();
    let node = world.idle_node("base");
    node.subscribe("x", |_: Int32| Err("no wheels")).unwrap();
    let (x, motors) = (node.publisher::<Int32>("x").unwrap(), world.idle_node("motors"));
    x.publish(Int32::default()).unwrap();
    assert_fails(node.spin(), "subscription /x of node /base failed: no wheels");

    // This is how `main` ends after such a failure.
    let heard = motors.subscription::<Int32>("x").unwrap();
    x.wait_for_subscriptions(2, LONG).unwrap();
    node.on_shutdown(move || x.publish(Int32 { data: -1 }).unwrap());
    drop(node);
    assert_eq!(heard.take(), Some(Int32 { data: -1 }));
    motors.wait_for_graph(SECOND, |graph| !graph.has_node("/base")).unwrap();
}
