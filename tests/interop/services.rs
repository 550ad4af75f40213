//! Services in both roles and both framings.

use spindle::msgs::rcl_interfaces::{GetParameters, GetParametersRequest, GetParametersResponse};
use spindle::msgs::std_srvs::{SetBool, SetBoolRequest, SetBoolResponse};
use spindle::prelude::*;

use crate::harness::{PATIENCE, Peer, node, spin_in_background};

fn echo(request: GetParametersRequest) -> GetParametersResponse {
    let values = request.names.iter().map(|name| ParameterValue::from(name.to_uppercase()).into()).collect();
    GetParametersResponse { values }
}

/// Serves what `ros_services.py` does.
fn serve() {
    let node = node("spindle");
    let set_bool =
        |SetBoolRequest { data }| SetBoolResponse { success: data, message: if data { "on" } else { "off" }.into() };
    node.serve::<SetBool>("set_bool", set_bool).unwrap();
    node.serve::<GetParameters>("echo", echo).unwrap();
    spin_in_background(&node);
}

fn call(client: &Client<SetBool>, data: bool) -> String {
    client.call(SetBoolRequest { data }, PATIENCE).wait().unwrap().message
}

against!(we_call_rclpy_with_a_small_and_a_4_mib_request: jazzy, kilted);
fn we_call_rclpy_with_a_small_and_a_4_mib_request(peer: Peer) {
    let (node, _server) = (node("spindle"), peer.serve("ros_services.py", &["server"]));
    let client = node.client::<SetBool>("set_bool").unwrap();
    assert_eq!([call(&client, true), call(&client, false)], ["on", "off"]);
    let request = GetParametersRequest { names: vec![(0..1 << 19).map(|index| format!("{index:07x}.")).collect()] };
    let response = node.client::<GetParameters>("echo").unwrap().call(&request, PATIENCE).wait().unwrap();
    assert!(response == echo(request));
}

against!(rclpy_calls_us_with_a_4_mib_request: jazzy, kilted);
fn rclpy_calls_us_with_a_4_mib_request(peer: Peer) {
    serve();
    assert_eq!(peer.start("ros_services.py", &["large"]).finish(), ["4194304"]);
}

against!(one_server_answers_rclpy_and_cyclone_at_once: jazzy, kilted);
fn one_server_answers_rclpy_and_cyclone_at_once(peer: Peer) {
    serve();
    let mut clients =
        [peer.start("ros_services.py", &["client"]), Peer("cyclone").start("cyclone_services.py", &["client"])];
    for round in 0..20 {
        let cases = [("true", "True on"), ("false", "False off")];
        let case = |index: usize| cases[(round + index) % 2];
        clients.iter_mut().enumerate().for_each(|(index, client)| client.send(case(index).0));
        clients.iter_mut().enumerate().for_each(|(index, client)| assert_eq!(client.line(), case(index).1));
    }
}

against!(one_client_calls_cyclone_and_then_rclpy: jazzy, kilted);
fn one_client_calls_cyclone_and_then_rclpy(peer: Peer) {
    let client = node("spindle").client::<SetBool>("set_bool").unwrap();
    let cyclone = Peer("cyclone").serve("cyclone_services.py", &["server"]);
    assert_eq!([call(&client, true), call(&client, false)], ["on", "off"]);
    cyclone.finish();
    let _rclpy = peer.serve("ros_services.py", &["server"]);
    assert_eq!([call(&client, true), call(&client, false)], ["on", "off"]);
}

against!(the_first_calls_of_200_rclpy_clients_are_answered: jazzy, kilted);
fn the_first_calls_of_200_rclpy_clients_are_answered(peer: Peer) {
    serve();
    let mut clients = peer.start("ros_services.py", &["fresh"]);
    (0..200).for_each(|index| assert_eq!(clients.line(), "True", "client {index}"));
}

against!(the_first_calls_of_200_clients_of_ours_are_answered: jazzy, kilted);
fn the_first_calls_of_200_clients_of_ours_are_answered(peer: Peer) {
    let _server = peer.serve("ros_services.py", &["server"]);
    for index in 0..200 {
        assert_eq!(call(&node(&format!("c{index}")).client("set_bool").unwrap(), true), "on");
    }
}

against!(fifty_rclpy_requests_to_a_busy_server_are_all_answered: jazzy, kilted);
fn fifty_rclpy_requests_to_a_busy_server_are_all_answered(peer: Peer) {
    let node = node("spindle");
    let server = node.server::<GetParameters>("echo").unwrap();
    let mut client = peer.start("ros_services.py", &["burst"]);
    client.expect("sent");
    node.on(server, |(request, responder)| responder.send(echo(request)));
    spin_in_background(&node);
    assert_eq!(client.finish(), ["50"]);
}
