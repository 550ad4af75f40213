"""Echoes each named test_msgs type from `ROUTE/out/NAME` to `ROUTE/back/NAME`, and prints as JSON what it saw."""

import json
import sys
from typing import Any

import ros_peer
import test_msgs.msg
from rclpy.qos import DurabilityPolicy, QoSProfile


def plain(value: Any) -> Any:
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):
        return value[0]
    if isinstance(value, list):
        return [plain(element) for element in value]
    return value


def echo(route: str, name: str) -> None:
    kind = getattr(test_msgs.msg, name)
    qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = node.create_publisher(kind, f"{route}/back/{name}", qos)

    def on_message(message: Any) -> None:
        print(json.dumps(plain(message)))
        publisher.publish(message)

    node.create_subscription(kind, f"{route}/out/{name}", on_message, qos)


node = ros_peer.start("echo")
for name in sys.argv[1:]:
    echo("compiled", name)
    echo("dynamic", name)
ros_peer.serve(node)
