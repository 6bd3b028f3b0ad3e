"""`RDD.countApproxDistinct`, by HyperLogLog."""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from vonk._core import portable_hash, sketch

if TYPE_CHECKING:
    from vonk.rdd import RDD

_FEWEST_BITS = 4
_MOST_BITS = 22  # Beyond this, counting exactly costs less than the registers do.


def estimate(rdd: RDD[Any], deviation: float) -> int:
    bits = max(math.ceil(2 * math.log2(1.054 / deviation)), _FEWEST_BITS)
    hashes = rdd.map(portable_hash)
    if bits > _MOST_BITS:
        return hashes.distinct().count()
    if not rdd.getNumPartitions():
        return 0
    sketches = hashes.mapPartitions(lambda numbers: [sketch(numbers, bits)])
    registers = sketches.treeReduce(lambda a, b: bytes(map(max, a, b)))
    return round(_cardinality(Counter(registers), len(registers)))


def _cardinality(ranks: Counter[int], size: int) -> float:
    empty = ranks[0] / size
    if empty > 0.5:
        return -size * math.log(empty)  # Linear counting.
    # Ertl's estimator, which needs no table of biases: empty registers weigh sigma(empty).
    sigma = empty + sum(empty ** (2**power) * 2 ** (power - 1) for power in range(1, 8))
    weight = size * sigma + sum(count / 2**rank for rank, count in ranks.items() if rank)
    return 0.7213 / (1 + 1.079 / size) * size * size / weight
