"""Reads `ours` and writes `theirs` as standard input tells it, and prints the samples and statuses that it sees.

Arguments: the type's extensibility, the version of XCDR, and names from POLICIES.
"""

import queue
import sys
import threading
from dataclasses import dataclass
from typing import Any, Optional

from cyclonedds.core import InstanceState, Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, annotations
from cyclonedds.idl.types import float64, int16, sequence, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration

PERIOD = duration(seconds=1)
POLICIES = {
    "exclusive": Policy.Ownership.Exclusive,
    "deadline": Policy.Deadline(PERIOD),
    "Automatic": Policy.Liveliness.Automatic(PERIOD),
    "ManualByParticipant": Policy.Liveliness.ManualByParticipant(PERIOD),
    "ManualByTopic": Policy.Liveliness.ManualByTopic(PERIOD),
}
STATES = {
    InstanceState.Alive: "Alive",
    InstanceState.NotAliveDisposed: "Disposed",
    InstanceState.NotAliveNoWriters: "NoWriters",
}
extensibility, version, *policies = sys.argv[1:]


@dataclass
@annotations.extensibility(extensibility)
class Probe(IdlStruct, typename="Probe"):
    trace: sequence[int16]
    site: str
    annotations.key("site")
    value: float64
    id: uint32
    annotations.key("id")
    note: Optional[str]  # noqa: UP045 (Cyclone does not understand `str | None`)


def probe(id: str, value: str = "0") -> Probe:
    return Probe([1, -2, 3], "north", float(value), int(id), "odd" if int(value) % 2 else None)


def qos(*more: Any) -> Qos:
    return Qos(
        Policy.Reliability.Reliable(duration(seconds=10)),
        Policy.History.KeepAll,
        Policy.DataRepresentation(use_cdrv0_representation=version == "1", use_xcdrv2_representation=version == "2"),
        *(POLICIES[name] for name in policies),
        *more,
    )


participant = DomainParticipant()
reader = DataReader(participant, Topic(participant, "ours", Probe), qos())
writer = DataWriter(
    participant,
    Topic(participant, "theirs", Probe),
    qos(Policy.OwnershipStrength(5), Policy.WriterDataLifecycle(autodispose=False)),
)
actions = {"write": writer.write, "dispose": writer.dispose, "unregister": writer.unregister_instance}

commands: queue.Queue[list[str]] = queue.Queue()
stdin = threading.Thread(target=lambda: [commands.put(line.split()) for line in sys.stdin], daemon=True)
stdin.start()
liveliness = (0, 0)
while stdin.is_alive():
    stdin.join(0.005)
    # Cyclone keeps nothing for a reader that it has not matched yet.
    while writer.get_matched_subscriptions() and not commands.empty():
        action, *arguments = commands.get()
        actions[action](probe(*arguments))
    for sample in reader.take(100):
        if isinstance(sample, Probe):
            assert sample == probe(str(sample.id), str(int(sample.value))), sample
            print("sample", sample.id, int(sample.value))
        else:
            print("notice", sample.key_sample.site, sample.key_sample.id, STATES[sample.sample_info.instance_state])
    status = reader.get_liveliness_changed_status()
    if liveliness != (liveliness := (status.alive_count, status.not_alive_count)):
        print("liveliness", *liveliness)
    if reader.get_requested_deadline_missed_status().total_count_change:
        print("deadline missed")
