"""Either side of `set_bool`, and of `echo`, which gives back each name as a value in capitals."""

import sys

import rclpy
import ros_peer
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from std_srvs.srv import SetBool


def server() -> None:
    def set_bool(request: SetBool.Request, _: SetBool.Response) -> SetBool.Response:
        return SetBool.Response(success=request.data, message="on" if request.data else "off")

    def echo(request: GetParameters.Request, _: GetParameters.Response) -> GetParameters.Response:
        return GetParameters.Response(
            values=[ParameterValue(type=4, string_value=name.upper()) for name in request.names]
        )

    node = ros_peer.start("server")
    node.create_service(SetBool, "set_bool", set_bool)
    node.create_service(GetParameters, "echo", echo)
    ros_peer.serve(node)


def client() -> None:
    """Calls `set_bool` with each line of standard input."""
    node = ros_peer.start("client")
    client = node.create_client(SetBool, "set_bool")
    assert client.wait_for_service(ros_peer.PATIENCE)
    for line in sys.stdin:
        response = ros_peer.finish(node, client.call_async(SetBool.Request(data=line.strip() == "true")))
        print(response.success, response.message)


def large() -> None:
    text = "".join(f"{index:07x}." for index in range(1 << 19))
    response = ros_peer.call(ros_peer.start("client"), GetParameters, "echo", names=[text])
    assert response.values[0].string_value == text.upper()
    print(len(text))


def burst() -> None:
    node = ros_peer.start("client")
    client = node.create_client(GetParameters, "echo", qos_profile=QoSProfile(depth=50))
    assert client.wait_for_service(ros_peer.PATIENCE)
    calls = [client.call_async(GetParameters.Request(names=[f"n{index}"])) for index in range(50)]
    print("sent")
    print(sum(ros_peer.finish(node, call).values[0].string_value == f"N{index}" for index, call in enumerate(calls)))


def fresh() -> None:
    """Says for each of 200 clients, each with a new participant, whether its first call was answered."""

    def first_call(index: int) -> bool:
        context = Context()
        context.init(initialize_logging=False)
        node = rclpy.create_node(f"c{index}", context=context, enable_rosout=False, start_parameter_services=False)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        client = node.create_client(SetBool, "set_bool")
        assert client.wait_for_service(ros_peer.PATIENCE)
        call = client.call_async(SetBool.Request(data=True))
        executor.spin_until_future_complete(call, timeout_sec=20)
        answered = call.done() and call.result().message == "on"
        executor.shutdown()
        node.destroy_node()
        context.destroy()
        return answered

    for index in range(200):
        print(first_call(index))


{role.__name__: role for role in [server, client, large, burst, fresh]}[sys.argv[1]]()
