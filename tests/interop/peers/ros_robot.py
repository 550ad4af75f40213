"""What the command is tried on: a `robot` with some of everything, or `faulty` nodes whose topics do not meet."""

import sys
import time
from typing import Any

import rclpy
import ros_actions
import ros_peer
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.executors import MultiThreadedExecutor
from rclpy.lifecycle import LifecycleNode
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, Range
from std_msgs.msg import String
from std_srvs.srv import SetBool
from test_msgs.action import Fibonacci
from test_msgs.msg import Arrays, Defaults

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def execute(goal: Any) -> Fibonacci.Result:
    """Order 100 runs until it is cancelled."""
    while goal.request.order == 100 and not goal.is_cancel_requested:
        goal.publish_feedback(Fibonacci.Feedback(sequence=[0, 1]))
        time.sleep(0.05)
    if goal.is_cancel_requested:
        goal.canceled()
        print("canceled")
    else:
        goal.succeed()
    return Fibonacci.Result(sequence=[0, 1, 1])


def robot() -> None:
    rclpy.init()
    node = LifecycleNode("robot")
    bounds = FloatingPointRange(from_value=0.0, to_value=10.0, step=0.5)
    node.declare_parameter("pid.gain", 1.0, ParameterDescriptor(description="How hard", floating_point_range=[bounds]))
    node.declare_parameter("pid.ids", [1, 2])
    node.declare_parameter("frame", "base", ParameterDescriptor(read_only=True))
    node.declare_parameter("mode", "yes")
    node.declare_parameter("later", rclpy.Parameter.Type.DOUBLE)

    chatter = node.create_publisher(String, "chatter", 10)
    scan = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
    node.create_timer(0.05, lambda: chatter.publish(String(data="hi \x1b[2J")))
    node.create_timer(0.05, lambda: scan.publish(LaserScan(ranges=[1.5] * 360)))

    custom = Arrays(float64_values=[1e-300, float("inf"), -0.1], string_values=["yes", 'a "b"\n', "é: 1"])
    custom.uint64_values[1] = 2**64 - 1
    custom.basic_types_values[2].float32_value = 0.25
    node.create_publisher(Arrays, "custom", LATCHED).publish(custom)
    node.create_subscription(Arrays, "copy", lambda message: print("copy", message == custom), 10)
    node.create_subscription(Defaults, "defaults", lambda got: print("defaults", got == Defaults(int8_value=1)), 10)

    node.create_service(SetBool, "enable", lambda request, _: SetBool.Response(success=request.data, message="done"))
    ros_actions.offer(node, execute)
    ros_peer.serve(node, MultiThreadedExecutor(3))


def faulty() -> None:
    sensor, planner = ros_peer.start("sensor"), rclpy.create_node("planner")
    sensor.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
    planner.create_subscription(LaserScan, "scan", print, 10)
    sensor.create_publisher(String, "map", 10)
    planner.create_subscription(String, "map", print, LATCHED)
    sensor.create_publisher(String, "status", 10)
    planner.create_subscription(String, "stauts", print, 10)
    sensor.create_publisher(Range, "range", 10)
    ros_peer.serve(sensor)


{"robot": robot, "faulty": faulty}[sys.argv[1]]()
