"""`RDD.histogram`. Its arithmetic is PySpark's, so that a value near an edge lands alike."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from itertools import pairwise
from math import isinf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from vonk.rdd import RDD

_EVEN_WITHIN = 1e-10


def _is_countable(value: object) -> bool:
    return value is not None and not (isinstance(value, float) and value != value)


def _extremes(values: Iterator[Any]) -> list[Any]:
    values = filter(_is_countable, values)
    for low in values:
        high = low
        for value in values:
            if value < low:
                low = value
            elif value > high:
                high = value
        return [low, high]
    return []


def _tally(values: Iterator[Any], edges: Sequence[Any], width: Any) -> list[tuple[int, int]]:
    low, high = edges[0], edges[-1]
    inside = (value for value in values if value is not None and low <= value <= high)
    if width is None:
        return list(Counter(bisect_right(edges, value) - 1 for value in inside).items())
    return list(Counter(int((value - low) / width) for value in inside).items())


def _count(rdd: RDD[Any], edges: Sequence[Any], width: Any) -> list[int]:
    counts = [0] * (len(edges) - 1)
    for bucket, count in rdd._gather(lambda values: _tally(values, edges, width)):
        counts[min(bucket, len(counts) - 1)] += count
    return counts


def of_equal_buckets(rdd: RDD[Any], count: int) -> tuple[list[Any], list[int]]:
    if count < 1:
        raise ValueError(f"a histogram needs at least one bucket, not {count}")
    extremes = rdd._gather(_extremes)
    if not extremes:
        raise ValueError("cannot make buckets for an empty RDD")
    low, high = min(extremes), max(extremes)
    if low == high or count == 1:
        return [low, high], [rdd.filter(_is_countable).count()]
    try:
        span = high - low
        width = span / count
    except TypeError:
        raise TypeError("equal buckets need numbers; give the edges instead") from None
    if isinf(width):
        raise ValueError("cannot make equal buckets up to an infinite value")
    width = int(width) if int(width) * count == span else span * 1.0 / count
    edges = [*(index * width + low for index in range(count)), high]
    return edges, _count(rdd, edges, width)


def between_edges(rdd: RDD[Any], edges: Sequence[Any]) -> list[int]:
    if len(edges) < 2:
        raise ValueError("a histogram needs at least two edges")
    if not all(map(_is_countable, edges)):
        raise ValueError("an edge cannot be None or NaN")
    if not all(low < high for low, high in pairwise(edges)):
        raise ValueError("each edge must be above the one before it")
    try:
        steps = [high - low for low, high in pairwise(edges)]
        even = max(steps) - min(steps) < _EVEN_WITHIN
    except TypeError:
        even = False
    return _count(rdd, edges, (edges[-1] - edges[0]) / len(steps) if even else None)
