"""For each line, a JSON list of arguments, prints as JSON what they make of the node `/a/b/n`, or null on an error."""

import json
import struct
import sys
from typing import Any

import rclpy
from rclpy.context import Context

NAMES = ["x", "y", "/x", "~/x", "/a/b/x/y"]


def exact(value: Any) -> Any:
    if isinstance(value, float):
        return "nan" if value != value else {"bits": struct.unpack("<Q", struct.pack("<d", value))[0]}
    return [exact(item) for item in value] if isinstance(value, list) else value


for line in sys.stdin:
    context = Context()
    try:
        context.init(["program", *json.loads(line)], initialize_logging=False)
        node = rclpy.create_node("n", namespace="/a/b", context=context, enable_rosout=False)
    except Exception as error:
        print(error, file=sys.stderr)
        print("null")
        continue
    result = {
        "node": node.get_fully_qualified_name(),
        "topics": [node.resolve_topic_name(name) for name in NAMES],
        "services": [node.resolve_service_name(name) for name in NAMES],
        "parameters": {name: exact(given.value) for name, given in node._parameter_overrides.items()},
    }
    print(json.dumps(result))
    node.destroy_node()
    context.destroy()
