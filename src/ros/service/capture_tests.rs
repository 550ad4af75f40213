//! The framings against recordings of rmw_cyclonedds and rmw_fastrtps.

use std::time::Duration;

use super::framing::{Header, pair_id, uses_header};
use crate::cdr::{Message, RawMessage, Service, raw_codec};
use crate::dds::Config;
use crate::msgs::action_msgs::{CancelGoal, CancelGoalResponse, GoalInfo};
use crate::msgs::rcl_interfaces::{GetParameters, GetParametersResponse};
use crate::ros::{Context, ParameterValue};
use crate::rtps::capture_tests::Capture;
use crate::sim::Simulation;

/// Plays a recorded client's requests to our server, which must give the recorded server's replies.
fn replay<S: Service>(capture: &str, service: &str, handler: impl Fn(S::Request) -> S::Response) {
    let (capture, sim) = (Capture::named(capture), Simulation::with_seed(1));
    let (requests, replies) = (format!("rq{service}Request"), format!("rr{service}Reply"));
    let (asker, hearer) = (capture.endpoint(&requests, false), capture.endpoint(&replies, true));
    assert!(uses_header(asker) && pair_id(asker).is_some() && pair_id(asker) == pair_id(hearer));

    let node = Context::builder().build_on(|config| sim.host("ours").participant(config)).unwrap().node("n").unwrap();
    let (server, patience) = (node.server::<S>(service).unwrap(), Duration::from_secs(60));
    let client = sim.host("theirs").participant(Config::default()).unwrap();
    let writer = client.writer_with_codec(&requests, asker.qos.clone(), raw_codec(&asker.type_name, None)).unwrap();
    let reader = client.reader_with_codec(&replies, hearer.qos.clone(), raw_codec(&hearer.type_name, None)).unwrap();
    writer.wait_for_readers(1, patience).unwrap();

    for (request, recorded) in capture.samples(&requests).into_iter().zip(capture.samples(&replies)) {
        writer.write(&RawMessage(request.payload.to_vec())).unwrap();
        writer.wait_for_acknowledgments(patience).unwrap();
        let (request, responder) = server.take().unwrap();
        responder.send(handler(request)).unwrap();
        sim.run_for(Duration::from_secs(1)).unwrap();
        // The two differ in how they mark and fill the padding, so the messages are written anew to compare them.
        let opened = |payload: &[u8]| {
            let (header, message) = Header::unframe(payload).unwrap();
            (header, payload.len(), S::Response::from_payload(&message).unwrap().to_payload().unwrap())
        };
        assert_eq!(opened(&reader.take_next().unwrap().data.0), opened(&recorded.payload));
    }
}

#[test]
#[cfg(feature = "std_srvs")]
fn recorded_cyclone_calls_get_the_recorded_replies() {
    use crate::msgs::std_srvs::{Empty, SetBool, SetBoolResponse};
    replay::<SetBool>("jazzy_on_cyclone_service", "/set_bool", |request| SetBoolResponse {
        success: request.data,
        message: if request.data { "on" } else { "off" }.into(),
    });
    replay::<Empty>("jazzy_on_cyclone_service", "/empty", |_| Default::default());
}

#[test]
fn a_recorded_cyclone_parameter_query_gets_the_recorded_reply() {
    replay::<GetParameters>("jazzy_on_cyclone_parameters", "/pserver/get_parameters", |request| {
        assert_eq!(request.names, ["gain"]);
        GetParametersResponse { values: vec![ParameterValue::from(2.5).into()] }
    });
}

#[test]
fn a_recorded_cyclone_cancel_request_gets_the_recorded_reply() {
    let capture = Capture::named("jazzy_on_cyclone_action");
    let (_, recorded) = Header::unframe(&capture.samples("rr/fibonacci/_action/cancel_goalReply")[0].payload).unwrap();
    let stamp = CancelGoalResponse::from_payload(&recorded).unwrap().goals_canceling[0].stamp;
    replay::<CancelGoal>("jazzy_on_cyclone_action", "/fibonacci/_action/cancel_goal", |request| {
        assert_eq!(request.goal_info.goal_id.uuid, [0x22; 16]);
        CancelGoalResponse { return_code: 0, goals_canceling: vec![GoalInfo { stamp, ..request.goal_info }] }
    });
}

#[test]
fn a_header_is_written_as_cyclone_writes_it() {
    let capture = Capture::named("jazzy_on_cyclone_service");
    let recorded = &capture.samples("rq/set_boolRequest")[0].payload;
    let (header, message) = Header::unframe(recorded).unwrap();
    assert_eq!((header, message[4]), (Header { client: 0xd4b4_e1a6_5276_9b4a, number: 1 }, 1));
    assert_eq!(&header.frame(&message), recorded);
    assert!(Header::unframe(&recorded[..19]).is_none());
    assert!(!uses_header(Capture::named("kilted_service").endpoint("rq/set_boolRequest", false)));
}
