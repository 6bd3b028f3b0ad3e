"""Random samples. With a seed, each takes the very records that PySpark takes."""

from __future__ import annotations

import sys
from itertools import accumulate, pairwise

from vonk import _core
from vonk._typing import K, T_co, V
from vonk.rdd._base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from vonk.rdd import RDD

_LARGEST_SAMPLE = sys.maxsize - int(10 * sys.maxsize**0.5)
_SHORTFALL_RISK = 5e-5


def _fraction_for(size: int, total: int, replace: bool) -> float:
    """A fraction that nearly always yields `size` records or more."""
    from math import log, sqrt

    fraction = size / total
    if replace:
        return fraction + (9 if size < 12 else 5) * sqrt(fraction / total)
    margin = -log(_SHORTFALL_RISK) / total
    return min(1, fraction + margin + sqrt(margin * margin + 2 * margin * fraction))


def _seed_or_random(seed: int | None, largest: int = sys.maxsize) -> int:
    from random import randint

    return randint(0, largest) if seed is None else seed


class Sampling(Base[T_co]):
    def _sampled(self, sampler: Callable[..., Any], *arguments: object) -> RDD[Any]:
        return self._step(
            _core.STEP_INDEXED_PARTITION,
            lambda index, records: sampler(records, index, *arguments),
            keeps_keys=True,
        )

    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T_co]:
        """Each record with the chance `fraction` or, with replacement, that often on average."""
        from vonk import _samplers

        if not fraction >= 0:
            raise ValueError(f"the fraction must not be negative, but is {fraction}")
        if withReplacement:
            return self._sampled(_samplers.with_replacement, _seed_or_random(seed), fraction)
        return self._sampled(_samplers.between, _seed_or_random(seed), 0.0, fraction)

    def sampleByKey(
        self: Sampling[tuple[K, V]],
        withReplacement: bool,
        fractions: Mapping[K, float],
        seed: int | None = None,
    ) -> RDD[tuple[K, V]]:
        """Like `sample`, with a fraction for each key."""
        from vonk import _samplers

        for key, fraction in fractions.items():
            if not fraction >= 0:  # PySpark asserts this.
                raise AssertionError(f"the fraction for {key!r} is negative: {fraction}")
        return self._sampled(_samplers.by_key, _seed_or_random(seed), fractions, withReplacement)

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> list[RDD[T_co]]:
        """One RDD for each weight. Every record is in exactly one of them."""
        from vonk import _samplers

        total = float(sum(weights))
        if not all(weight >= 0 for weight in weights) or not total > 0:
            raise ValueError(f"the weights must not be negative, nor all zero: {weights}")
        seed = _seed_or_random(seed, 2**32 - 1)
        edges = accumulate((weight / total for weight in weights), initial=0.0)
        return [self._sampled(_samplers.between, seed, low, high) for low, high in pairwise(edges)]

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T_co]:
        """A list of `num` random records, in random order."""
        from random import Random

        if not 0 <= num <= _LARGEST_SAMPLE:
            fault = "negative" if num < 0 else f"greater than {_LARGEST_SAMPLE}"
            raise ValueError(f"Sample size cannot be {fault}.")
        total = self._whole.count() if num else 0
        if not total:
            return []
        generator = Random(seed)
        if num >= total and not withReplacement:
            records = self._whole.collect()
        else:
            fraction = _fraction_for(num, total, withReplacement)
            while len(records := self.sample(withReplacement, fraction, seed).collect()) < num:
                seed = generator.randint(0, sys.maxsize)
        generator.shuffle(records)
        return records[:num]
