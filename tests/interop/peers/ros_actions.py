"""Either side of `fibonacci`. A negative order is rejected, 13 is aborted, and 100 runs until it is cancelled."""

import sys
import time
from collections.abc import Callable
from typing import Any

import ros_peer
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse, get_action_names_and_types
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from rclpy.node import Node
from test_msgs.action import Fibonacci


def execute(goal: Any) -> Fibonacci.Result:
    sequence = [0, 1]
    if goal.request.order == 13:
        goal.abort()
    elif goal.request.order == 100:
        while not goal.is_cancel_requested:
            goal.publish_feedback(Fibonacci.Feedback(sequence=sequence))
            time.sleep(0.02)
        goal.canceled()
    else:
        while len(sequence) <= goal.request.order:
            sequence.append(sequence[-1] + sequence[-2])
        goal.succeed()
    return Fibonacci.Result(sequence=sequence)


def offer(node: Node, execute: Callable[[Any], Fibonacci.Result]) -> None:
    ActionServer(
        node,
        Fibonacci,
        "fibonacci",
        execute,
        callback_group=ReentrantCallbackGroup(),
        goal_callback=lambda goal: GoalResponse.REJECT if goal.order < 0 else GoalResponse.ACCEPT,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
    )


def server() -> None:
    node = ros_peer.start("server")
    offer(node, execute)
    ros_peer.serve(node, MultiThreadedExecutor(3))


def client() -> None:
    node = ros_peer.start("client")
    client = ActionClient(node, Fibonacci, "fibonacci")
    assert client.wait_for_server(ros_peer.PATIENCE)
    print(*get_action_names_and_types(node))
    for order in [5, 13, -1, 100]:
        feedback: list[Any] = []
        goal = ros_peer.finish(node, client.send_goal_async(Fibonacci.Goal(order=order), feedback.append))
        if not goal.accepted:
            print(order, "rejected")
            continue
        if order == 100:
            print("feedback", list(ros_peer.wait(node, feedback.copy)[0].feedback.sequence))
            cancel = ros_peer.finish(node, goal.cancel_goal_async())
            print("cancel", cancel.return_code, len(cancel.goals_canceling))
        result = ros_peer.finish(node, goal.get_result_async())
        print(order, result.status, list(result.result.sequence))


if __name__ == "__main__":
    {"server": server, "client": client}[sys.argv[1]]()
