"""What the rclpy peers share."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node

PATIENCE = 50.0


def start(name: str) -> Node:
    rclpy.init()
    return rclpy.create_node(name)


def wait(node: Node, condition: Callable[[], Any]) -> Any:
    """Spins until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        rclpy.spin_once(node, timeout_sec=0.01)
    return result


def finish(node: Node, future: Any) -> Any:
    wait(node, future.done)
    return future.result()


def call(node: Node, service: Any, name: str, **fields: Any) -> Any:
    client = node.create_client(service, name)
    assert client.wait_for_service(PATIENCE), f"{name} never became available"
    response = finish(node, client.call_async(service.Request(**fields)))
    node.destroy_client(client)
    return response


def serve(node: Node, executor: Executor | None = None) -> None:
    """Says "ready", and spins until standard input ends."""
    executor = executor or SingleThreadedExecutor()
    executor.add_node(node)
    reader = threading.Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    print("ready")
    while reader.is_alive():
        executor.spin_once(timeout_sec=0.05)
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()
