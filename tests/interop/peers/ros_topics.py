"""Latches three samples, prints what comes on `our_latch` and `lossy`, and answers `out` on `back` in capitals."""

import time

import ros_peer
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import String

node = ros_peer.start("peer")
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
latch = node.create_publisher(String, "their_latch", latched)
for text in ["first", "second", "third"]:
    latch.publish(String(data=text))
back = node.create_publisher(String, "back", 100)


def answer(message: String) -> None:
    while back.get_subscription_count() == 0:
        time.sleep(0.01)
    back.publish(String(data=message.data.upper()))


node.create_subscription(String, "out", answer, 100)
node.create_subscription(String, "our_latch", lambda message: print("latched", message.data), latched)
node.create_subscription(String, "lossy", lambda message: print("lossy", message.data), qos_profile_sensor_data)
ros_peer.serve(node)
