"""Either side of `set_bool`, framed and announced as rmw_cyclonedds does it."""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import int64
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration


@dataclass
class Request(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Request_"):
    client: int64
    number: int64
    data: bool


@dataclass
class Reply(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Response_"):
    client: int64
    number: int64
    success: bool
    message: str


def wait(condition: Callable[[], Any]) -> Any:
    while not (result := condition()):
        time.sleep(0.002)
    return result


def qos(key: str) -> Qos:
    user_data = f"{key}= 1.10.{participant.guid.hex[4:12]}.0.0.0.1;".encode()
    return Qos(Policy.Reliability.Reliable(duration(seconds=10)), Policy.History.KeepAll, Policy.Userdata(user_data))


def identifier(endpoint: Any, key: str) -> str:
    pairs = endpoint.qos[Policy.Userdata].data.decode().split(";")
    return dict(pair.split("=") for pair in pairs if pair)[key]


def server() -> None:
    reader, writer = (
        DataReader(participant, requests, qos("serviceid")),
        DataWriter(participant, replies, qos("serviceid")),
    )
    stdin = threading.Thread(target=sys.stdin.read, daemon=True)
    stdin.start()
    print("ready")
    while stdin.is_alive():
        time.sleep(0.002)
        for request in reader.take(10):
            if isinstance(request, Request):
                # rmw_cyclonedds would wait 100 ms for this reader. Our client has to be good enough without.
                asker = identifier(
                    reader.get_matched_publication_data(request.sample_info.publication_handle), "clientid"
                )
                readers = map(writer.get_matched_subscription_data, writer.get_matched_subscriptions())
                assert asker in [identifier(each, "clientid") for each in readers]
                # Every client's reader gets every reply, so ours has to tell another's from its own.
                writer.write(Reply(request.client ^ 1, request.number, False, "for another client"))
                writer.write(Reply(request.client, request.number, request.data, "on" if request.data else "off"))


def client() -> None:
    """Calls with each line of standard input."""
    reader, writer = (
        DataReader(participant, replies, qos("clientid")),
        DataWriter(participant, requests, qos("clientid")),
    )
    request_reader = writer.get_matched_subscription_data(wait(writer.get_matched_subscriptions)[0])
    reply_writer = reader.get_matched_publication_data(wait(reader.get_matched_publications)[0])
    assert identifier(request_reader, "serviceid") == identifier(reply_writer, "serviceid")
    for number, line in enumerate(sys.stdin, 1000):
        writer.write(Request(writer.instance_handle, number, line.strip() == "true"))
        (reply,) = wait(lambda: reader.take(10))
        assert (reply.client, reply.number) == (writer.instance_handle, number)
        print(reply.success, reply.message)


participant = DomainParticipant()
requests = Topic(participant, "rq/set_boolRequest", Request)
replies = Topic(participant, "rr/set_boolReply", Reply)
{"server": server, "client": client}[sys.argv[1]]()
