"""The task's side of sampling. A seed draws the same lots as it does in PySpark."""

from __future__ import annotations

from bisect import bisect_right
from itertools import compress, repeat, starmap
from math import exp
from random import Random

from vonk import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

_DISCARDED_DRAWS = 10
_LARGE_MEAN = 20.0


def _generator(seed: int, partition: int) -> Random:
    generator = Random(seed ^ partition)
    for _ in range(_DISCARDED_DRAWS):
        generator.randint(0, 1)
    return generator


def _poisson(generator: Random, mean: float) -> int:
    events = 0
    if mean < _LARGE_MEAN:
        floor, product = exp(-mean), generator.random()
        while product > floor:
            product *= generator.random()
            events += 1
    else:  # The product would underflow, so add up waiting times instead.
        elapsed = generator.expovariate(mean)
        while elapsed < 1.0:
            elapsed += generator.expovariate(mean)
            events += 1
    return events


def between(
    records: Iterator[Any], partition: int, seed: int, low: float, high: float
) -> Iterator[Any]:
    """The records whose lot is at least `low` and below `high`."""
    lots = starmap(_generator(seed, partition).random, repeat(()))
    return compress(records, map((1).__eq__, map(bisect_right, repeat((low, high)), lots)))


def with_replacement(
    records: Iterator[Any], partition: int, seed: int, mean: float
) -> Iterator[Any]:
    generator = _generator(seed, partition)
    for record in records:
        yield from repeat(record, _poisson(generator, mean))


def by_key(
    pairs: Iterator[Any], partition: int, seed: int, fractions: Mapping[Any, float], replace: bool
) -> Iterator[Any]:
    generator = _generator(seed, partition)
    for key, value in pairs:
        if replace:
            yield from repeat((key, value), _poisson(generator, fractions[key]))
        elif generator.random() < fractions[key]:
            yield key, value


def sort_keys(pairs: Iterator[Any], partition: int, wanted: float, fraction: float) -> list[Any]:
    """The partition's size, then the lot and key of each pair that a sort's sample might hold."""
    count, drawn = _core.draw_keys(pairs, _generator(1, partition).random, wanted, fraction)
    return [count, *(entry for entry in drawn if entry[0] < wanted / count)]
