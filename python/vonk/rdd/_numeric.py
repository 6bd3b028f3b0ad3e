"""Statistics, histograms and estimates."""

from __future__ import annotations

from vonk._typing import T_co
from vonk.rdd._base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from vonk.statcounter import StatCounter

_SMALLEST_DEVIATION = 0.000017


class BoundedFloat(float):
    """An estimate, with the interval from `low` to `high` that has the given `confidence`."""

    confidence: float
    low: float
    high: float

    def __new__(cls, mean: float, confidence: float, low: float, high: float) -> BoundedFloat:
        estimate = super().__new__(cls, mean)
        estimate.confidence, estimate.low, estimate.high = confidence, low, high
        return estimate

    def __getnewargs__(self) -> tuple[Any, ...]:  # type: ignore[override, unused-ignore]
        return float(self), self.confidence, self.low, self.high


def _check_confidence(confidence: float) -> None:
    if not 0 <= confidence <= 1:
        raise ValueError(f"the confidence must be from 0 to 1, not {confidence}")


def _exactly(value: float) -> BoundedFloat:
    return BoundedFloat(value, 1.0, value, value)


class Numeric(Base[T_co]):
    def stats(self) -> StatCounter:
        """The count, mean, variance, minimum and maximum, from one pass."""
        from vonk.statcounter import StatCounter

        counters = self._gather(lambda values: [StatCounter(values)])
        if not counters:
            raise ValueError("an RDD with no partitions has no statistics")
        total = StatCounter()
        for counter in counters:
            total.mergeStats(counter)
        return total

    def mean(self) -> Any:
        return self.stats().mean()

    def variance(self) -> Any:
        return self.stats().variance()

    def stdev(self) -> Any:
        return self.stats().stdev()

    def sampleVariance(self) -> Any:
        """The variance with n - 1 as its divisor."""
        return self.stats().sampleVariance()

    def sampleStdev(self) -> Any:
        """The root of `sampleVariance`."""
        return self.stats().sampleStdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """The edges of some buckets, and how many records are in each.

        `buckets` is the rising edges, or how many equal buckets to make between the extremes.
        A bucket includes its lower edge, and the last one its upper edge too. None, NaN and
        records outside the edges are not counted.
        """
        from vonk import _histogram

        if isinstance(buckets, int):
            return _histogram.of_equal_buckets(self._whole, buckets)
        if isinstance(buckets, (list, tuple)):
            return buckets, _histogram.between_edges(self._whole, buckets)
        raise TypeError(f"buckets must be an int, list or tuple, not {type(buckets).__name__}")

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """`count`. As in PySpark, it waits for every task whatever the timeout."""
        _check_confidence(confidence)
        return self._whole.count()

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The sum as a float. As in PySpark, it waits for every task whatever the timeout."""
        _check_confidence(confidence)
        total = 0.0
        for part in self._gather(lambda values: [float(sum(values))]):
            total += part
        return _exactly(total)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The mean as a float. As in PySpark, it waits for every task whatever the timeout."""
        _check_confidence(confidence)
        numbers: Any = self
        return _exactly(numbers.map(float).mean() if self.getNumPartitions() else 0.0)

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """About how many different records there are, with the given relative deviation."""
        from vonk import _cardinality

        if not relativeSD >= _SMALLEST_DEVIATION:
            raise ValueError(f"relativeSD must be at least {_SMALLEST_DEVIATION:f}")
        return _cardinality.estimate(self._whole, relativeSD)
