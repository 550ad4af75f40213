//! Services and actions: groups of messages, with the types that ROS 2 derives from them.

use std::fmt::Debug;
use std::sync::Arc;

use super::types::{Primitive, StructType, Type};
use super::{Message, TypeDescription, TypeHash};

/// A ROS 2 service type: a request named `package/srv/Name_Request` and its response.
pub trait Service: Send + Sync + 'static {
    /// What a client sends.
    type Request: Message;
    /// What the server answers.
    type Response: Message;

    /// The ROS name, such as `std_srvs/srv/SetBool`.
    fn type_name() -> String {
        let request = Self::Request::type_name();
        request.strip_suffix("_Request").unwrap_or(&request).into()
    }

    /// ROS 2's description of the whole service.
    fn type_description() -> Option<TypeDescription> {
        let (request, response) = (Self::Request::struct_type().into(), Self::Response::struct_type().into());
        let [service, _] = service_types(&Self::type_name(), request, response);
        service.description()
    }

    /// The hash of the whole service. Its endpoints announce the hashes of the request and the response.
    fn type_hash() -> Option<TypeHash> {
        Self::type_description().map(|description| description.hash())
    }
}

/// A ROS 2 action type. It is implemented by a unit struct, on which the messages that carry goals, results and
/// feedback are generic.
pub trait Action: Clone + Debug + PartialEq + Send + Sync + 'static {
    /// The ROS name, such as `example_interfaces/action/Fibonacci`.
    const NAME: &'static str;

    /// What a client asks for.
    type Goal: Message + Debug + PartialEq;
    /// How the goal ended.
    type Result: Message + Debug + PartialEq;
    /// Progress on the way.
    type Feedback: Message + Debug + PartialEq;

    /// ROS 2's description of the whole action.
    fn type_description() -> Option<TypeDescription> {
        let parts = [Self::Goal::struct_type(), Self::Result::struct_type(), Self::Feedback::struct_type()];
        action_types(Self::NAME, parts.map(Arc::new))[0].description()
    }

    /// The hash of the whole action.
    fn type_hash() -> Option<TypeHash> {
        Self::type_description().map(|description| description.hash())
    }
}

fn time() -> Type {
    let members = [("sec", Type::Primitive(Primitive::I32)), ("nanosec", Type::Primitive(Primitive::U32))];
    Type::Struct(StructType::ros("builtin_interfaces/msg/Time", members))
}

fn sixteen_bytes() -> Type {
    Type::Array(Box::new(Type::Primitive(Primitive::U8)), 16)
}

/// The service as a whole, and its event message.
pub(crate) fn service_types(name: &str, request: Arc<StructType>, response: Arc<StructType>) -> [Arc<StructType>; 2] {
    let (request, response) = (Type::Struct(request), Type::Struct(response));
    let info = StructType::ros(
        "service_msgs/msg/ServiceEventInfo",
        [
            ("event_type", Type::Primitive(Primitive::U8)),
            ("stamp", time()),
            ("client_gid", sixteen_bytes()),
            ("sequence_number", Type::Primitive(Primitive::I64)),
        ],
    );
    let at_most_one = |ty: &Type| Type::Sequence(Box::new(ty.clone()), Some(1));
    let event = StructType::ros(
        format!("{name}_Event"),
        [("info", Type::Struct(info)), ("request", at_most_one(&request)), ("response", at_most_one(&response))],
    );
    let members =
        [("request_message", request), ("response_message", response), ("event_message", Type::Struct(event.clone()))];
    [StructType::ros(name, members), event]
}

/// The action as a whole, then every type derived from its goal, result and feedback.
pub(crate) fn action_types(name: &str, parts: [Arc<StructType>; 3]) -> Vec<Arc<StructType>> {
    let [goal, result, feedback] = parts.map(Type::Struct);
    let goal_id = Type::Struct(StructType::ros("unique_identifier_msgs/msg/UUID", [("uuid", sixteen_bytes())]));
    let goal_id = ("goal_id", goal_id);
    let mut derived = Vec::new();
    let mut service = |suffix: &str, request: Vec<(&str, Type)>, response: Vec<(&str, Type)>| {
        let request = StructType::ros(format!("{name}_{suffix}_Request"), request);
        let response = StructType::ros(format!("{name}_{suffix}_Response"), response);
        let [service, event] = service_types(&format!("{name}_{suffix}"), request.clone(), response.clone());
        derived.extend([service.clone(), request, response, event]);
        Type::Struct(service)
    };
    let send_goal = service(
        "SendGoal",
        vec![goal_id.clone(), ("goal", goal.clone())],
        vec![("accepted", Type::Primitive(Primitive::Bool)), ("stamp", time())],
    );
    let get_result = service(
        "GetResult",
        vec![goal_id.clone()],
        vec![("status", Type::Primitive(Primitive::I8)), ("result", result.clone())],
    );
    let message = StructType::ros(format!("{name}_FeedbackMessage"), [goal_id, ("feedback", feedback.clone())]);
    let members = [
        ("goal", goal),
        ("result", result),
        ("feedback", feedback),
        ("send_goal_service", send_goal),
        ("get_result_service", get_result),
        ("feedback_message", Type::Struct(message.clone())),
    ];
    [StructType::ros(name, members), message].into_iter().chain(derived).collect()
}
