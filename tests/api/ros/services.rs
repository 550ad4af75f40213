use spindle::Error;
use spindle::cdr::{RawMessage, raw_codec};
use spindle::dds::{Reader, Writer};
use spindle::interface::DynamicType;
use spindle::msgs::example_interfaces::{AddTwoInts as Add, AddTwoIntsRequest, AddTwoIntsResponse};
use spindle::waitset::sleep;

use super::*;

fn request(a: i64) -> AddTwoIntsRequest {
    AddTwoIntsRequest { a, b: 1000 }
}

fn add(request: AddTwoIntsRequest) -> AddTwoIntsResponse {
    AddTwoIntsResponse { sum: request.a + request.b }
}

#[test]
fn a_first_call_is_answered_whatever_the_start_order_and_however_discovery_is_delayed() {
    for seed in 0..40 {
        let world = World::with_seed(seed);
        world.link("client", "server").loss(0.3).jitter(Duration::from_millis(300));
        let serve = || {
            let node = world.node("server");
            node.serve::<Add>("add", add).map(|_| node).unwrap()
        };
        let early = seed.is_multiple_of(2).then(serve);
        world.sim.run_for(SECOND).unwrap();
        let call = world.idle_node("client").client::<Add>("add").unwrap().call(request(1), LONG);
        let _server = early.unwrap_or_else(serve);
        assert_eq!(world.finish(call).unwrap().sum, 1001, "seed {seed}");
    }
}

/// One half of a client or server that frames its samples as rmw_cyclonedds does.
struct Cyclone(Participant, Qos);

impl Cyclone {
    fn new(world: &World, user_data: &str) -> Self {
        Self(world.sim.host("cyclone").participant(Config::default()).unwrap(), Qos::services().user_data(user_data))
    }

    fn names(side: &str) -> (&str, Arc<dyn spindle::cdr::Codec<RawMessage>>) {
        let topic = if side == "Request" { "rq/addRequest" } else { "rr/addReply" };
        (topic, raw_codec(&format!("example_interfaces::srv::dds_::AddTwoInts_{side}_"), None))
    }

    fn writer(&self, side: &str) -> Writer<RawMessage> {
        let (topic, codec) = Self::names(side);
        self.0.writer_with_codec(topic, self.1.clone(), codec).unwrap()
    }

    fn reader(&self, side: &str) -> Reader<RawMessage> {
        let (topic, codec) = Self::names(side);
        self.0.reader_with_codec(topic, self.1.clone(), codec).unwrap()
    }
}

fn words(words: &[i64]) -> RawMessage {
    RawMessage([0, 1, 0, 0].into_iter().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect())
}

#[test]
fn a_reply_is_held_until_its_reader_matches_while_other_clients_are_served() {
    let world = World::new();
    let server = world.node("server");
    server.serve::<Add>("add", add).unwrap();
    let slow = Cyclone::new(&world, "clientid=1.2;");
    let requests = slow.writer("Request");
    requests.wait_for_readers(1, LONG).unwrap();
    requests.write(&words(&[77, 5, 2, 3])).unwrap();
    // A reader of the same participant, but of another client, must neither get the reply nor release it.
    let neighbour = Cyclone(slow.0.clone(), Qos::services().user_data("clientid=1.3;")).reader("Response");
    world.run_for(10 * SECOND);

    let client = world.idle_node("client").client::<Add>("add").unwrap();
    assert_eq!(world.finish(client.call(request(1), LONG)).unwrap().sum, 1001);
    let replies = slow.reader("Response");
    assert_eq!(world.finish(replies.next_item()).unwrap().data, words(&[77, 5, 5]));
    world.run_for(SECOND);
    assert_eq!((replies.take().count(), neighbour.take().count()), (0, 0));
}

#[test]
fn one_client_calls_servers_of_either_framing() {
    let world = World::new();
    let client = world.idle_node("client").client::<Add>("add").unwrap();
    let cyclone = Cyclone::new(&world, "serviceid=9;");
    let requests = cyclone.reader("Request");
    world.sim.run_for(SECOND).unwrap();
    assert!(!client.is_available(), "a server is available only with both its endpoints");
    let replies = cyclone.writer("Response");

    let call = client.call(request(1), LONG);
    let RawMessage(framed) = world.finish(requests.next_item()).unwrap().data;
    assert_eq!(framed[12..], words(&[1, 1, 1000]).0[4..]);
    let id = i64::from_le_bytes(framed[4..12].try_into().unwrap());
    replies.write(&words(&[id + 1, 1, -1])).unwrap();
    replies.write(&words(&[id, 1, 42])).unwrap();
    assert_eq!(call.wait().unwrap().sum, 42);

    let server = world.node("server");
    server.serve::<Add>("add", add).unwrap();
    world.run_for(SECOND);
    assert_eq!(world.finish(client.call(request(2), LONG)).unwrap().sum, 1002);
}

#[test]
fn a_request_in_an_unknown_framing_is_counted_and_never_decoded() {
    let world = World::new();
    let server = world.idle_node("server").server::<Add>("add").unwrap();
    let requests = Cyclone::new(&world, "").writer("Request");
    requests.wait_for_readers(1, LONG).unwrap();
    requests.write(&words(&[1, 2, 3, 4, 5])).unwrap();
    requests.wait_for_acknowledgments(LONG).unwrap();
    assert!(server.take().is_none());
    assert_eq!(server.refused_requests(), 1);
}

#[test]
fn a_callback_can_block_on_a_call_with_one_thread() {
    let world = World::new();
    let (remote, node, seen) = (world.idle_node("remote"), world.node("caller"), Seen::new());
    // The remote node's receiving thread answers this service, so it stands in for another process.
    use spindle::msgs::type_description_interfaces::{GetTypeDescription, GetTypeDescriptionRequest};
    let client = node.client::<GetTypeDescription>(&format!("{}/get_type_description", remote.name())).unwrap();
    let record = seen.recorder();
    node.after(SECOND, move || client.call(GetTypeDescriptionRequest::default(), LONG).wait().map(|_| record(())));
    world.run_for(2 * SECOND);
    assert_eq!(seen.take().len(), 1);
}

#[test]
fn a_wait_that_could_never_end_fails_at_once() {
    let world = World::new();
    let (node, seen) = (world.node("both"), Seen::new());
    node.reentrant_group().serve::<Add>("add", add).unwrap();
    let (client, record, inner) = (node.client::<Add>("add").unwrap(), seen.recorder(), node.clone());
    node.after(SECOND, move || {
        record(client.call(request(1), LONG).wait().unwrap_err().to_string());
        record(inner.spin().unwrap_err().to_string());
    });
    world.run_for(2 * SECOND);
    let errors = seen.take();
    assert!(errors[0].contains("its server cannot run until this callback returns"), "{errors:?}");
    assert!(errors[1].contains("already belongs to another executor"), "{errors:?}");
    assert!(world.sim.elapsed() < 3 * SECOND);
}

#[test]
fn on_two_threads_a_callback_can_block_on_another_group_but_not_on_its_own() {
    let config = Config::default().range(spindle::dds::DiscoveryRange::Off);
    let (node, seen) = (Context::builder().config(config).build().unwrap().node("both").unwrap(), Seen::new());
    node.serve::<Add>("own", add).unwrap();
    node.reentrant_group().serve::<Add>("other", add).unwrap();
    let (clients, record) = (["own", "other"].map(|name| node.client::<Add>(name).unwrap()), seen.recorder());
    let caller = node.after(Duration::ZERO, move || {
        clients.iter().for_each(|client| record(client.call(request(1), LONG).wait().map(|reply| reply.sum)));
    });
    let executor = Executor::with_threads(2).unwrap();
    executor.add(&node).unwrap();
    executor.spin_until(caller.finished(), LONG).unwrap();
    assert!(matches!(seen.take()[..], [Err(Error::Invalid { .. }), Ok(1001)]));
}

#[test]
fn calls_complete_under_tokio_with_no_executor_spinning() {
    let config = Config::default().range(spindle::dds::DiscoveryRange::Off);
    let node = Context::builder().config(config).build().unwrap().node("both").unwrap();
    let (server, client) = (node.server::<Add>("add").unwrap(), node.client::<Add>("add").unwrap());
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let serving = tokio::spawn(async move {
            let (request, responder) = server.next_item().await.unwrap();
            responder.send(add(request)).map(|()| server)
        });
        assert_eq!(client.call(request(1), LONG).await.unwrap().sum, 1001);
        let _idle_server = serving.await.unwrap().unwrap();
        assert!(matches!(client.call(request(2), SECOND / 1000).await, Err(Error::Timeout { .. })));
    });
}

#[test]
fn a_handler_can_await_another_service_of_its_own_group_or_answer_later() {
    let world = World::new();
    let (node, seen) = (world.node("server"), Seen::new());
    let later = node.exclusive_group(Vec::new());
    later.serve_deferred::<Add, _>("later", |waiting, request, responder| waiting.push((request, responder))).unwrap();
    later.timer(SECOND, |waiting| waiting.drain(..).try_for_each(|(request, responder)| responder.send(add(request))));
    let inner = node.client::<Add>("later").unwrap();
    let twice = move |request| {
        let call = inner.call(request, LONG);
        async move { AddTwoIntsResponse { sum: 2 * call.await.unwrap().sum } }
    };
    later.serve_async::<Add>("twice", twice).unwrap();

    let (caller, record) = (world.node("caller"), seen.recorder());
    let call = caller.client::<Add>("twice").unwrap().call(request(1), LONG);
    let callback = caller.on_reply(call, move |reply| record(reply.unwrap().sum));
    world.finish(callback.finished());
    assert_eq!(seen.take(), [2002]);
}

#[test]
fn a_call_ends_when_its_server_goes_and_the_client_works_with_the_next() {
    let world = World::new();
    let client = world.idle_node("client").client::<Add>("add").unwrap();
    for goodbye in [true, false] {
        let server = world.idle_node("doomed").server::<Add>("add").unwrap();
        let call = client.call(request(1), LONG);
        let taken = world.finish(server.next_item());
        world.link("client", "doomed").loss(if goodbye { 0.0 } else { 1.0 });
        drop((taken, server));
        assert!(matches!(call.wait(), Err(Error::ServerGone(name)) if name == "/add"));
    }
    let server = world.node("server");
    server.serve::<Add>("add", add).unwrap();
    assert_eq!(world.finish(client.call(request(2), LONG)).unwrap().sum, 1002);
}

#[test]
fn a_call_that_timed_out_has_no_later_effect() {
    let world = World::new();
    let client = world.idle_node("client").client::<Add>("add").unwrap();
    assert_fails(client.call(request(1), SECOND).wait(), "timed out after 1s waiting for a server of /add");
    let unwatched = client.call(request(2), SECOND);
    world.sim.run_for(2 * SECOND).unwrap();

    let server = world.node("server");
    let slow = |request: AddTwoIntsRequest| async move {
        assert!(request.a > 2, "a request was sent after its timeout");
        sleep(5 * SECOND).await;
        add(request)
    };
    server.serve_async::<Add>("add", slow).unwrap();
    assert_fails(world.finish(client.call(request(3), 2 * SECOND)), "waiting for a reply from /add");
    assert_eq!(world.finish(client.call(request(4), LONG)).unwrap().sum, 1004);
    assert!(matches!(unwatched.wait(), Err(Error::Timeout { .. })));
}

#[test]
fn a_client_that_leaves_has_its_request_carried_out_and_its_reply_counted() {
    let world = World::new();
    let server = world.idle_node("server").server::<Add>("add").unwrap();
    let client = world.idle_node("client").client::<Add>("add").unwrap();
    client.wait_for_server(LONG).unwrap();
    drop((client.call(request(1), LONG), client));
    world.sim.run_for(SECOND).unwrap();
    let (request, responder) = server.take().unwrap();
    responder.send(add(request)).unwrap();
    assert_eq!((request.a, server.undelivered_replies()), (1, 1));
}

#[test]
fn a_server_with_a_backlog_remembers_4096_departed_clients_and_then_refuses_their_requests() {
    let world = World::new();
    let node = world.idle_node("server");
    let server = node.server::<Add>("add").unwrap();
    let client = world.idle_node("client").client::<Add>("add").unwrap();
    client.wait_for_server(LONG).unwrap();
    drop((client.call(request(1), LONG), client.call(request(2), LONG), client));
    world.sim.run_for(SECOND).unwrap();

    let (topic, codec) = Cyclone::names("Request");
    let come_and_go =
        || drop(node.context().participant().writer_with_codec(topic, Qos::services(), codec.clone()).unwrap());
    (1..4096).for_each(|_| come_and_go());
    assert_eq!(server.take().unwrap().0, request(1));
    come_and_go();
    assert!(server.take().is_none());
    assert_eq!(server.refused_requests(), 1);
}

#[test]
fn shutdown_ends_pending_calls() {
    let world = World::new();
    let (node, _server) = (world.idle_node("client"), world.idle_node("server").server::<Add>("add").unwrap());
    let (served, unserved) = (node.client::<Add>("add").unwrap(), node.client::<Add>("none").unwrap());
    served.wait_for_server(LONG).unwrap();
    let pending = [served.call(request(1), Duration::MAX), unserved.call(request(1), Duration::MAX)];
    node.context().shutdown();
    for call in pending.into_iter().chain([served.call(request(1), Duration::MAX)]) {
        assert!(matches!(call.wait(), Err(Error::Shutdown)));
    }
}

#[test]
fn fifty_requests_to_a_busy_server_are_all_answered() {
    let world = World::new();
    let server = world.idle_node("server");
    server.serve::<Add>("add", add).unwrap();
    let clients = ["a", "b", "c", "d", "e"].map(|name| world.idle_node(name).client::<Add>("add").unwrap());
    let calls: Vec<_> = (0..50).map(|a| clients[a as usize % 5].call(request(a), LONG)).collect();
    world.sim.run_for(10 * SECOND).unwrap();
    world.executor.add(&server).unwrap();
    let sums: Vec<_> = calls.into_iter().map(|call| world.finish(call).unwrap().sum).collect();
    assert_eq!(sums, Vec::from_iter(1000..1050));
}

#[test]
fn a_flood_of_requests_ends_in_visible_errors_and_overwrites_none() {
    use spindle::msgs::rcl_interfaces::{GetParameters, GetParametersRequest};
    let world = World::new();
    let node = world.idle_node("both");
    let (server, client) = (node.server::<GetParameters>("big").unwrap(), node.client::<GetParameters>("big").unwrap());
    let big = GetParametersRequest { names: vec!["x".repeat(8 << 20)] };
    let calls: Vec<_> = (0..24).map(|_| client.call(&big, LONG)).collect();
    let refused: Vec<_> = calls.iter().filter_map(|call| call.take_one()).collect();
    assert!(!refused.is_empty() && refused.iter().all(|ended| matches!(ended, Err(Error::Limit(_)))));
    assert_eq!(std::iter::from_fn(|| server.take()).count() + refused.len(), calls.len());
}

#[test]
fn a_client_that_dies_does_not_hold_up_replies_to_the_others() {
    use spindle::msgs::rcl_interfaces::{GetParameters, GetParametersRequest, GetParametersResponse};
    let world = World::new();
    let (server, dead) = (world.node("server"), world.idle_node("dead").client::<GetParameters>("big").unwrap());
    let big = GetParametersResponse { values: vec![ParameterValue::from(vec![0u8; 4 << 20]).into()] };
    server.serve::<GetParameters>("big", move |_| big.clone()).unwrap();
    let client = world.idle_node("server").client::<GetParameters>("/big").unwrap();
    dead.wait_for_server(LONG).unwrap();
    world.link("server", "dead").loss(1.0);
    for _ in 0..20 {
        world.finish(client.call(GetParametersRequest::default(), SECOND / 4)).unwrap();
    }
}

#[test]
fn types_known_only_at_run_time_can_call_and_serve() {
    let world = World::new();
    let (server, caller) = (world.node("server"), world.node("caller"));
    let (asks, answers) = (DynamicType::of::<AddTwoIntsRequest>(), DynamicType::of::<AddTwoIntsResponse>());
    let client = caller.client_with_codecs("add", asks.codec(), answers.codec()).unwrap();
    server.on(server.server_with_codecs("add", asks.codec(), answers.codec()).unwrap(), move |(request, responder)| {
        responder.send(answers.parse_yaml(&format!("sum: {}", request.get("a")?.to_yaml()))?)
    });
    let reply = world.finish(client.call(asks.parse_yaml("a: 7").unwrap(), LONG)).unwrap();
    assert_eq!(reply.get("sum").unwrap().as_i64(), Some(7));
}
