"""A lifecycle node whose first activation fails, or a client that prints how the node `managed` behaves."""

import sys
from typing import Any

import rclpy
import ros_peer
from lifecycle_msgs import srv
from lifecycle_msgs.msg import Transition, TransitionEvent
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn


class Managed(LifecycleNode):
    tried = False

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        tried, self.tried = self.tried, True
        return TransitionCallbackReturn.SUCCESS if tried else TransitionCallbackReturn.FAILURE

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return TransitionCallbackReturn.ERROR


def server() -> None:
    rclpy.init()
    ros_peer.serve(Managed("managed"))


def client() -> None:
    node = ros_peer.start("client")
    events: list[TransitionEvent] = []
    node.create_subscription(TransitionEvent, "/managed/transition_event", events.append, 100)

    def call(service: Any, name: str, **fields: Any) -> Any:
        return ros_peer.call(node, service, f"/managed/{name}", **fields)

    def transitions(name: str) -> list[tuple[int, str, int, int]]:
        found = call(srv.GetAvailableTransitions, name).available_transitions
        return [(each.transition.id, each.transition.label, each.start_state.id, each.goal_state.id) for each in found]

    print([(state.id, state.label) for state in call(srv.GetAvailableStates, "get_available_states").available_states])
    print(transitions("get_transition_graph"))
    steps = [Transition(id=id) for id in [1, 3, 3, 4, 2]] + [
        Transition(label="configure"),
        Transition(label="shutdown"),
    ]
    for step in steps:
        success = call(srv.ChangeState, "change_state", transition=step).success
        print(success, call(srv.GetState, "get_state").current_state.label, transitions("get_available_transitions"))
    ros_peer.wait(node, lambda: events and events[-1].goal_state.label == "finalized")
    print([(event.start_state.label, event.goal_state.label) for event in events[-7:]])


{"server": server, "client": client}[sys.argv[1]]()
