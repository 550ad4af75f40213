"""Does what ros_topics.py does, as a plain Cyclone DDS program with ROS 2's topic and type names."""

import sys
import threading
import time
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


participant = DomainParticipant()
reliable = Policy.Reliability.Reliable(duration(seconds=10))
plain = Qos(reliable, Policy.History.KeepLast(100))
latched = Qos(reliable, Policy.Durability.TransientLocal, Policy.History.KeepLast(1))

latch = DataWriter(participant, Topic(participant, "rt/their_latch", String), latched)
for text in ["first", "second", "third"]:
    latch.write(String(text))
back = DataWriter(participant, Topic(participant, "rt/back", String), plain)
out = DataReader(participant, Topic(participant, "rt/out", String), plain)
our_latch = DataReader(participant, Topic(participant, "rt/our_latch", String), latched)
lossy = DataReader(participant, Topic(participant, "rt/lossy", String), Qos(Policy.Reliability.BestEffort))

stdin = threading.Thread(target=sys.stdin.read, daemon=True)
stdin.start()
print("ready")
while stdin.is_alive():
    time.sleep(0.005)
    for label, reader in [("latched", our_latch), ("lossy", lossy)]:
        for message in reader.take(10):
            if isinstance(message, String):
                print(label, message.data)
    if back.get_matched_subscriptions():
        for message in out.take(10):
            if isinstance(message, String):
                back.write(String(message.data.upper()))
