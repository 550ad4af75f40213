"""A node with parameters, or a client that prints what the parameter services of the node `tuned` answer."""

import sys
from typing import Any

import ros_peer
from rcl_interfaces import srv
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, ParameterEvent
from rclpy.parameter import Parameter, parameter_value_to_python
from type_description_interfaces.srv import GetTypeDescription


def server() -> None:
    node = ros_peer.start("tuned")
    bounds = FloatingPointRange(from_value=0.0, to_value=10.0, step=0.5)
    node.declare_parameter("pid.gain", 1.0, ParameterDescriptor(description="How hard", floating_point_range=[bounds]))
    node.declare_parameter("pid.limits.ids", [1, 2])
    node.declare_parameter("frame", "base", ParameterDescriptor(read_only=True))
    ros_peer.serve(node)


def client() -> None:
    node = ros_peer.start("client")
    events: list[ParameterEvent] = []
    node.create_subscription(ParameterEvent, "/parameter_events", events.append, 100)

    def call(service: Any, name: str, **fields: Any) -> Any:
        return ros_peer.call(node, service, f"/tuned/{name}", **fields)

    def assignments(*pairs: tuple[str, Any]) -> list[Any]:
        return [Parameter(name, value=value).to_parameter_msg() for name, value in pairs]

    def print_values() -> None:
        values = call(srv.GetParameters, "get_parameters", names=names).values
        print("values", [parameter_value_to_python(value) for value in values])

    names = ["pid.gain", "pid.limits.ids", "frame"]
    for prefixes, depth in [([], 0), ([], 1), (["pid"], 1)]:
        listed = call(srv.ListParameters, "list_parameters", prefixes=prefixes, depth=depth).result
        own = [name for name in listed.names if name != "start_type_description_service"]
        print("list", sorted(own), sorted(listed.prefixes))
    print("types", list(call(srv.GetParameterTypes, "get_parameter_types", names=names).types))
    for each in call(srv.DescribeParameters, "describe_parameters", names=names).descriptors:
        bounds = [(bound.from_value, bound.to_value, bound.step) for bound in each.floating_point_range]
        print("describe", each.name, each.type, repr(each.description), each.read_only, bounds)
    print_values()
    print("unknown", list(call(srv.GetParameters, "get_parameters", names=["frame", "none"]).values))

    tries = [("pid.gain", 2.5), ("pid.gain", 11.0), ("pid.gain", 2.2), ("pid.gain", 3), ("frame", "x"), ("none", 1)]
    results = call(srv.SetParameters, "set_parameters", parameters=assignments(*tries)).results
    print("set", [result.successful for result in results])
    for gain in [-1.0, 4.0]:
        both = assignments(("pid.limits.ids", [7]), ("pid.gain", gain))
        print(
            "atomic", call(srv.SetParametersAtomically, "set_parameters_atomically", parameters=both).result.successful
        )
        print_values()
    event = ros_peer.wait(node, lambda: [event for event in events if len(event.changed_parameters) == 2])[0]
    print("event", event.node, sorted(changed.name for changed in event.changed_parameters))

    (log,) = [info for info in node.get_publishers_info_by_topic("/rosout") if info.node_name == "tuned"]
    asked = {"type_name": log.topic_type, "type_hash": str(log.topic_type_hash)}
    described = call(GetTypeDescription, "get_type_description", **asked).type_description
    for each in [described.type_description, *described.referenced_type_descriptions]:
        print("type", each.type_name, [(f.name, f.type.type_id, f.type.nested_type_name) for f in each.fields])


{"server": server, "client": client}[sys.argv[1]]()
