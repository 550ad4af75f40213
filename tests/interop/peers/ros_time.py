"""Logs a warning and publishes `/clock`; prints the first log of `robot.base` and the time on `/our_clock`."""

import rclpy
import ros_peer
from builtin_interfaces.msg import Time
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

node = ros_peer.start("peer")
node.get_logger().warning("from rclpy")
clock = node.create_publisher(Clock, "/clock", 1)
node.create_timer(0.02, lambda: clock.publish(Clock(clock=Time(sec=42, nanosec=7))))

logs: list[Log] = []
node.create_subscription(Log, "/rosout", logs.append, QoSProfile(depth=99, durability=DurabilityPolicy.TRANSIENT_LOCAL))
log = ros_peer.wait(node, lambda: [log for log in logs if log.name == "robot.base"])[0]
print(log.level, log.msg, log.file, log.line > 0)

follower = rclpy.create_node(
    "follower", cli_args=["--ros-args", "-p", "use_sim_time:=true", "-r", "/clock:=/our_clock"]
)
print(ros_peer.wait(follower, lambda: follower.get_clock().now().nanoseconds))
ros_peer.serve(node)
