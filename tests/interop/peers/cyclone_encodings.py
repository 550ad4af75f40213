"""For each line, an encoding version and a hexadecimal payload, prints the value that Cyclone DDS reads from it, and
then the payloads that it writes for that value in both byte orders."""

# Cyclone does not understand `X | None`.
# ruff: noqa: UP045

import sys
from dataclasses import dataclass
from typing import Optional

from cyclonedds.idl import Endianness, IdlEnum, IdlStruct, IdlUnion, annotations, types


class Color(IdlEnum):
    Red = 0
    Green = 5


class Choice(IdlUnion, discriminator=types.int16):
    number: types.case[1, types.float64]
    text: types.case[2, str]


@dataclass
@annotations.appendable
class Part(IdlStruct):
    small: types.uint8
    large: types.int64


@dataclass
@annotations.mutable
class Extras(IdlStruct):
    present: Optional[types.float64]
    absent: Optional[str]
    numbers: types.sequence[types.int64]
    names: types.sequence[str]


@dataclass
class Whole(IdlStruct):
    color: Color
    colors: types.sequence[Color]
    choices: types.sequence[Choice]
    parts: types.array[Part, 2]
    grid: types.array[types.array[types.int16, 2], 2]
    present: Optional[types.int64]
    absent: Optional[types.int32]
    extras: Extras
    last: types.float64


for line in sys.stdin:
    version, payload = line.split()
    value = Whole.deserialize(bytes.fromhex(payload))
    print(value)
    for order in [Endianness.Little, Endianness.Big]:
        print(*value.serialize(endianness=order, use_version_2=version == "2"))
