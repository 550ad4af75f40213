"""Prints what it sees of the node `talker`, and then says when that node has gone."""

import ros_peer
from std_msgs.msg import String

node = ros_peer.start("observer")
node.create_subscription(String, "chatter", lambda message: heard.append(message.data), 10)
heard: list[str] = []


def listed() -> bool:
    return ("talker", "/") in node.get_node_names_and_namespaces()


ros_peer.wait(node, listed)
ros_peer.wait(node, lambda: len(node.get_publisher_names_and_types_by_node("talker", "/")) == 3)
ros_peer.wait(node, lambda: len(node.get_service_names_and_types_by_node("talker", "/")) == 7)
for topic, _ in sorted(node.get_publisher_names_and_types_by_node("talker", "/")):
    by_node = {info.node_name: info for info in node.get_publishers_info_by_topic(topic)}
    print("publisher", topic, by_node["talker"].topic_type, by_node["talker"].topic_type_hash)
for service, types in sorted(node.get_service_names_and_types_by_node("talker", "/")):
    print("service", service, *types)
print(
    "enclave", *(enclave for name, _, enclave in node.get_node_names_and_namespaces_with_enclaves() if name == "talker")
)
print("heard", ros_peer.wait(node, lambda: heard)[0])
ros_peer.wait(node, lambda: not listed() and node.count_publishers("/chatter") == 0)
print("gone")
