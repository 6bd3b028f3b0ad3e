"""Fuzzes the decoder of Python's values, which needs an interpreter and so has no libFuzzer target.

Run as a program, with a number of rounds and a seed, it goes on for longer.
"""

import argparse
import collections
import ctypes
import datetime as dt
import difflib
import random
import struct
import subprocess
import sys

import numpy as np

from vonk import _core
from vonk.resultiterable import ResultIterable

SEEDS = [
    (None, True, -7, 2**70, 1.5, "é", b"\0", [1, {"key": (2,)}]),
    ResultIterable([1, "a", (2, 3)]),
    argparse.Namespace(first=1, __second=[2]),
    (difflib.Match(1, 2, 3), {1}, int),
    collections.OrderedDict(a=collections.deque([1], 3)),
    dt.datetime(2020, 1, 2, tzinfo=dt.timezone.utc),
    np.arange(4, dtype="<i2").reshape(2, 2),
]
HEADER = struct.Struct("<4sIQ")
TAG_LIST, TAG_SHARED = 10, 14


def damaged(value, chance):
    value = bytearray(value)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(value) + 1)
        new = bytes(chance.choice([range(16), range(256)])[chance.randrange(-16, 16)] for _ in "ab")
        value[at : at + chance.choice([0, 1, 1, 1, 2, 99])] = new[: chance.randrange(3)]
    return bytes(value[:127])


def fuzz(rounds, seed):
    """Gives each damaged value a sound block, and counts how many still decode."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.argtypes, checksum.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64
    values = [_core.encode([value])[HEADER.size + 2 :] for value in SEEDS]
    # A list that has one shared object twice. Those that are really written are too long to use.
    shared = bytes([TAG_SHARED, 8 + len(values[0])]) + bytes(8) + values[0]
    values.append(bytes([TAG_LIST, 2]) + 2 * shared)
    chance, decoded = random.Random(seed), 0
    for _ in range(rounds):
        value = damaged(chance.choice(values), chance)
        record = bytes([0, len(value)]) + value
        try:
            _core.decode(HEADER.pack(b"VKB\1", len(record), checksum(record, len(record))) + record)
        except Exception:
            continue
        decoded += 1
    return decoded


def test_a_damaged_value_is_decoded_or_refused():
    command = [sys.executable, "-X", "dev", "-W", "ignore", __file__, "15000", "1"]
    decoded = int(subprocess.check_output(command, timeout=300))
    assert 300 < decoded < 7000


if __name__ == "__main__":
    print(fuzz(*map(int, sys.argv[1:])))
