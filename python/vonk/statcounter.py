"""Summary statistics that can be computed in parts and merged."""

from __future__ import annotations

import math

from vonk import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

__all__ = ["StatCounter"]


def _extreme(name: str, a: Any, b: Any) -> Any:
    """numpy's `minimum` or `maximum`, without importing it for plain numbers."""
    if hasattr(a, "dtype") or hasattr(b, "dtype"):
        import numpy

        return getattr(numpy, name)(a, b)
    chosen = b if b != b else min(a, b) if name == "minimum" else max(a, b)
    return float(chosen) if isinstance(chosen, int) else chosen


def _root(value: Any) -> Any:
    return math.sqrt(value) if isinstance(value, float) else value**0.5


class StatCounter:
    """The count, mean, variance and range of numbers, or of numpy arrays element by element."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        rest = iter(() if values is None else values)
        moments: Any = _core.moments(rest)
        self.n, self.mu, self.m2, self.minValue, self.maxValue, unusual = moments
        if unusual:
            self.merge(*unusual)
            for value in rest:
                self.merge(value)

    def merge(self, value: Any) -> StatCounter:
        """Adds one value."""
        self.n += 1
        delta = value - self.mu
        self.mu = self.mu + delta / self.n
        self.m2 = self.m2 + delta * (value - self.mu)
        self._widen(value, value)
        return self

    def mergeStats(self, other: StatCounter) -> StatCounter:
        """Adds all that another counter has seen."""
        if not isinstance(other, StatCounter):
            raise TypeError(f"cannot merge a {type(other).__name__} into a StatCounter")
        mine, theirs = self.n, other.n
        if not mine:
            vars(self).update(vars(other))
        elif theirs:
            total, delta = mine + theirs, other.mu - self.mu
            # With very unequal counts, a correction to the larger side's mean loses less.
            if theirs * 10 < mine:
                self.mu = self.mu + delta * theirs / total
            elif mine * 10 < theirs:
                self.mu = other.mu - delta * mine / total
            else:
                self.mu = (self.mu * mine + other.mu * theirs) / total
            self.m2 = self.m2 + (other.m2 + delta * delta * mine * theirs / total)
            self.n = total
            self._widen(other.minValue, other.maxValue)
        return self

    def _widen(self, low: Any, high: Any) -> None:
        self.minValue = _extreme("minimum", self.minValue, low)
        self.maxValue = _extreme("maximum", self.maxValue, high)

    def copy(self) -> StatCounter:
        return StatCounter().mergeStats(self)

    def count(self) -> int:
        return int(self.n)

    def mean(self) -> Any:
        return self.mu

    def sum(self) -> Any:
        return self.n * self.mu

    def min(self) -> Any:
        return self.minValue

    def max(self) -> Any:
        return self.maxValue

    def variance(self) -> Any:
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> Any:
        """The variance with n - 1 as its divisor."""
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> Any:
        return _root(self.variance())

    def sampleStdev(self) -> Any:
        return _root(self.sampleVariance())

    def asDict(self, sample: bool = False) -> dict[str, Any]:
        """As in PySpark, the default gives the sample's spread and `sample` the population's."""
        variance = self.variance() if sample else self.sampleVariance()
        summary = {name: getattr(self, name)() for name in ("count", "mean", "sum", "min", "max")}
        return {**summary, "stdev": _root(variance), "variance": variance}

    def __repr__(self) -> str:
        names = ("count", "mean", "stdev", "max", "min")
        return f"({', '.join(f'{name}: {getattr(self, name)()}' for name in names)})"
