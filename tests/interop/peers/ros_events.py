"""Prints the QoS events of its endpoints, and publishes or asserts its liveliness when standard input says so."""

import sys
import threading
from typing import Any

import rclpy
import ros_peer
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.qos import LivelinessPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String


def incompatible(event: Any) -> None:
    print("incompatible", event.last_policy_kind.name)


node = ros_peer.start("peer")
second = Duration(seconds=1)
timed = QoSProfile(
    depth=10, deadline=second, liveliness=LivelinessPolicy.MANUAL_BY_TOPIC, liveliness_lease_duration=second
)
events = SubscriptionEventCallbacks(
    incompatible_qos=incompatible,
    deadline=lambda _: print("deadline missed"),
    liveliness=lambda event: print("liveliness", event.alive_count, event.not_alive_count),
)
node.create_subscription(String, "ours", lambda message: print("heard", message.data), timed, event_callbacks=events)
publisher = node.create_publisher(String, "theirs", timed)
best_effort = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
node.create_publisher(
    String, "unfit", best_effort, event_callbacks=PublisherEventCallbacks(incompatible_qos=incompatible)
)


def obey() -> None:
    for line in sys.stdin:
        if line == "assert\n":
            publisher.assert_liveliness()
        else:
            publisher.publish(String(data=line.strip()))


stdin = threading.Thread(target=obey, daemon=True)
stdin.start()
while stdin.is_alive():
    rclpy.spin_once(node, timeout_sec=0.05)
