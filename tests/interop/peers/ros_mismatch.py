"""Publishes the current Range on `range`, reliably and keeping all, and says whether every sample is acknowledged."""

import sys

import ros_peer
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile
from sensor_msgs.msg import Range

node = ros_peer.start("sonar")
publisher = node.create_publisher(
    Range, "range", QoSProfile(history=HistoryPolicy.KEEP_ALL, durability=DurabilityPolicy.TRANSIENT_LOCAL)
)
ros_peer.wait(node, lambda: publisher.get_subscription_count() == 2)
for count in range(50):
    publisher.publish(Range(range=float(count)))
print("acknowledged", publisher.wait_for_all_acked(Duration(seconds=30)))
sys.stdin.read()
