"""Profiling the functions in tasks. Set spark.python.profile to true to turn it on."""

from __future__ import annotations

import atexit
import cProfile
import os
import pstats
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from vonk import _core
from vonk.accumulators import AccumulatorParam

if TYPE_CHECKING:
    from vonk.context import SparkContext

__all__ = ["BasicProfiler", "Profiler", "ProfilerCollector"]


class Profiler:
    """Subclass it, and pass the class to SparkContext as `profiler_cls`.

    One is made for each RDD that is computed, and a copy goes to each of its tasks.
    """

    def __init__(self, ctx: SparkContext) -> None:
        pass

    def profile(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs in a task. It must call `func`."""
        raise NotImplementedError

    def stats(self) -> Any:
        raise NotImplementedError

    def show(self, id: int) -> None:
        raise NotImplementedError

    def dump(self, id: int, path: str) -> None:
        raise NotImplementedError


class PStatsParam(AccumulatorParam[Any]):
    @staticmethod
    def zero(value: Any) -> None:
        return None

    @staticmethod
    def addInPlace(value1: Any, value2: Any) -> Any:
        return value1.add(value2) if value1 and value2 else value1 or value2


class BasicProfiler(Profiler):
    """Sums cProfile's figures over the tasks."""

    def __init__(self, ctx: SparkContext) -> None:
        self._accumulator = ctx.accumulator(None, PStatsParam())

    def profile(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        session = cProfile.Profile()
        result = session.runcall(func, *args, **kwargs)
        figures: Any = pstats.Stats(session).strip_dirs()
        figures.stream = None  # A file cannot be pickled, and None prints to sys.stdout.
        self._accumulator.add(figures)
        return result

    def stats(self) -> Any:
        """A `pstats.Stats`, or None before any task has ended."""
        return self._accumulator.value

    def show(self, id: int) -> None:
        if figures := self.stats():
            rule = "=" * 60
            print(rule, f"Profile of RDD<id={id}>", rule, sep="\n")
            figures.sort_stats("time", "cumulative").print_stats()

    def dump(self, id: int, path: str) -> None:
        os.makedirs(path, exist_ok=True)
        if figures := self.stats():
            figures.dump_stats(os.path.join(path, f"rdd_{id}.pstats"))


class ProfilerCollector:
    """A context's profilers. What is left of them is shown, or dumped, when the program ends."""

    def __init__(self, ctx: SparkContext, profiler_cls: type[Profiler], dump_path: str | None):
        self._context = ctx
        self.profiler_cls = profiler_cls
        self.profilers: list[list[Any]] = []  # [RDD id, profiler, whether it has been shown]
        atexit.register(
            lambda: self.dump_profiles(dump_path) if dump_path else self.show_profiles()
        )

    def show_profiles(self) -> None:
        for entry in self.profilers:
            if not entry[2]:
                entry[1].show(entry[0])
                entry[2] = True

    def dump_profiles(self, path: str) -> None:
        for number, profiler, _ in self.profilers:
            profiler.dump(number, path)
        self.profilers = []

    def _instrument(self, number: int, steps: list[tuple[int, Any]]) -> list[tuple[int, Any]]:
        """A chain's steps as one, since a profiler needs a Python call to wrap."""
        profiler = self.profiler_cls(self._context)
        self.profilers.append([number, profiler, False])
        run = lambda index, records: _run_profiled(profiler, steps, index, records)
        return [(_core.STEP_INDEXED_PARTITION, run)]


def _apply(step: int, f: Any, index: int, records: Iterator[Any]) -> Iterable[Any]:
    # Generators, unlike map(), turn a function's StopIteration into an error.
    forms: dict[int, Callable[[], Iterable[Any]]] = {
        _core.STEP_MAP: lambda: (f(x) for x in records),
        _core.STEP_FILTER: lambda: (x for x in records if f(x)),
        _core.STEP_FLAT_MAP: lambda: chain.from_iterable(f(x) for x in records),
        _core.STEP_MAP_VALUES: lambda: ((x[0], f(x[1]) if f else x[1]) for x in records),
        _core.STEP_FLAT_MAP_VALUES: lambda: ((x[0], y) for x in records for y in f(x[1])),
        _core.STEP_KEY_BY: lambda: ((f(x), x) for x in records),
        _core.STEP_AS_KEY: lambda: ((x, None) for x in records),
        _core.STEP_KEYS: lambda: (x[0] for x in records),
        _core.STEP_VALUES: lambda: (x[1] for x in records),
        _core.STEP_PARTITION: lambda: f(records),
        _core.STEP_INDEXED_PARTITION: lambda: f(index, records),
    }
    return forms[step]()


_profiling = False


def _run_profiled(
    profiler: Profiler, steps: list[tuple[int, Any]], index: int, records: Iterator[Any]
) -> list[Any]:
    global _profiling
    results: list[Any] = []

    def process() -> None:
        flow = records
        for step, function in steps:
            flow = iter(_apply(step, function, index, flow))
        results.extend(flow)

    if _profiling:  # A later chain of the same task is being profiled, and that covers this one.
        process()
        return results
    _profiling = True
    try:
        profiler.profile(process)
    finally:
        _profiling = False
    return results
