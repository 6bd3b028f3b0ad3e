"""Transformations in which each partition reads a few whole partitions of its parents."""

from __future__ import annotations

from itertools import accumulate, chain, count

from vonk import _core
from vonk._lineage import Union
from vonk._typing import K, T, T_co, U, V
from vonk.rdd._base import Base, check_callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from vonk.rdd import RDD


def _numbered(records: Iterator[T], index: int, starts: Sequence[int]) -> Iterator[tuple[T, int]]:
    """`starts` comes from an earlier job, whose records a recomputation need not repeat."""
    positions = count(starts[index])

    def check_size() -> Iterator[Any]:
        end = next(positions)
        if index + 1 < len(starts) and end != starts[index + 1]:
            raise RuntimeError(
                f"zipWithIndex counted {starts[index + 1] - starts[index]} records in partition "
                f"{index}, which now has {end - starts[index]}, so positions would be repeated or "
                "skipped. Make the RDD deterministic or checkpoint it, or use zipWithUniqueId"
            )
        yield from ()

    return chain(zip(records, positions), check_size())


def unite(rdds: Sequence[Base[Any]]) -> RDD[Any]:
    first = rdds[0]
    for rdd in rdds:
        Base._check_sibling(first, rdd)
    filled = [rdd for rdd in rdds if rdd._dataset.partitions != 0] or [first]
    partitioner = filled[0]._merges_by()
    merged = partitioner is not None and all(
        rdd._merges_by() == partitioner and rdd.getNumPartitions() == partitioner.numPartitions
        for rdd in filled
    )
    parents = tuple(rdd._dataset.frozen() for rdd in filled)
    union = first.ctx._rdd(Union(first._dataset.engine, parents, merged))
    if merged:
        union._hidden_partitioner = partitioner
    return union


class Narrow(Base[T_co]):
    def map(self, f: Callable[[T_co], U], preservesPartitioning: bool = False) -> RDD[U]:
        """`f` of each record. Pass `preservesPartitioning` only if `f` changes no key."""
        return self._user_step(_core.STEP_MAP, f, preservesPartitioning)

    def flatMap(
        self, f: Callable[[T_co], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """Every item of `f` of each record."""
        return self._user_step(_core.STEP_FLAT_MAP, f, preservesPartitioning)

    def filter(self, f: Callable[[T_co], object]) -> RDD[T_co]:
        """The records for which `f` is true."""
        check_callable(f)
        return self._step(_core.STEP_FILTER, f, keeps_keys=True)

    def mapPartitions(
        self, f: Callable[[Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """Every item of `f` of an iterator over each partition."""
        return self._user_step(_core.STEP_PARTITION, f, preservesPartitioning)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """Like `mapPartitions`, with the partition's number as the first argument."""
        return self._user_step(_core.STEP_INDEXED_PARTITION, f, preservesPartitioning)

    def mapPartitionsWithSplit(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """The old name of `mapPartitionsWithIndex`."""
        import warnings

        warnings.warn("use mapPartitionsWithIndex", FutureWarning, stacklevel=2)
        return self.mapPartitionsWithIndex(f, preservesPartitioning)

    def glom(self) -> RDD[list[T_co]]:
        """One list for each partition."""
        return self._step(_core.STEP_PARTITION, lambda records: [list(records)])

    def keyBy(self, f: Callable[[T_co], K]) -> RDD[tuple[K, T_co]]:
        """`(f(record), record)` for each record."""
        return self._user_step(_core.STEP_KEY_BY, f)

    def keys(self: Narrow[tuple[K, Any]]) -> RDD[K]:
        return self._step(_core.STEP_KEYS)

    def values(self: Narrow[tuple[Any, V]]) -> RDD[V]:
        return self._step(_core.STEP_VALUES)

    def mapValues(self: Narrow[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        """`(key, f(value))` for each pair. The partitioner is kept."""
        check_callable(f)
        return self._step(_core.STEP_MAP_VALUES, f, keeps_keys=True)

    def flatMapValues(self: Narrow[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        """`(key, item)` for every item of `f(value)`. The partitioner is kept."""
        check_callable(f)
        return self._step(_core.STEP_FLAT_MAP_VALUES, f, keeps_keys=True)

    def pipe(
        self, command: str, env: dict[str, str] | None = None, checkCode: bool = False
    ) -> RDD[str]:
        """The output lines of a command that is run for each partition and fed its records.

        The command sees only the variables in `env`. With `checkCode`, its failure fails the task.
        """
        from vonk._pipe import through_command

        return self._step(
            _core.STEP_PARTITION, lambda records: through_command(records, command, env, checkCode)
        )

    def withPreferredLocations(self, locations: Iterable[str | Iterable[str] | None]) -> RDD[T_co]:
        """The same records, in tasks that the scheduler tries to run at the given places.

        Each partition has an item: a host, "executor_HOST_ID", a list of those, or None.
        """
        lists = [[item] if isinstance(item, str) else list(item or ()) for item in locations]
        if isinstance(locations, str) or not all(isinstance(x, str) for xs in lists for x in xs):
            raise TypeError("expected a host, a list of hosts or None for each partition")
        parent = self._dataset.frozen()
        partitions = parent.count_partitions()
        if len(lists) != partitions:
            raise ValueError(f"there are {len(lists)} locations for {partitions} partitions")
        rdd = self._derive("LocatedRDD", (parent,), partitions, lambda node: node.prefer(lists))
        rdd.partitioner, rdd._partitioner_is_claimed = (
            self.partitioner,
            self._partitioner_is_claimed,
        )
        return rdd

    def union(self, other: RDD[U]) -> RDD[T_co | U]:
        """The records of both, duplicates included."""
        rdd = unite((self, other))
        if self.partitioner and self.partitioner == other.partitioner:
            rdd.partitioner = self.partitioner
            rdd._partitioner_is_claimed = (
                self._partitioner_is_claimed or other._partitioner_is_claimed
            )
            if rdd.getNumPartitions() != self.getNumPartitions():
                rdd.partitioner = None
        return rdd

    def __add__(self, other: RDD[U]) -> RDD[T_co | U]:
        return self.union(other)

    def cartesian(self, other: RDD[U]) -> RDD[tuple[T_co, U]]:
        """Every pair of one record from this RDD and one from the other."""
        self._check_sibling(other)
        left, right = self._dataset.frozen(), other._dataset.frozen()
        return self._derive("CartesianRDD", (left, right), None, _core.Node.cartesian)

    def zip(self, other: RDD[U]) -> RDD[tuple[T_co, U]]:
        """Pairs the records by position. Both need as many partitions, with as many records."""
        self._check_sibling(other)
        mine, theirs = self.getNumPartitions(), other.getNumPartitions()
        if mine != theirs:
            raise ValueError(f"cannot zip RDDs of {mine} and {theirs} partitions")
        parents = self._dataset.frozen(), other._dataset.frozen()
        return self._derive("ZippedPartitionsRDD", parents, mine, _core.Node.zip)

    def zipWithIndex(self: Narrow[T]) -> RDD[tuple[T, int]]:
        """`(record, position)`. With several partitions this runs a job to count them."""
        starts = (0, *accumulate(self._counts()[:-1])) if self.getNumPartitions() > 1 else (0,)
        if len(starts) > 1000:  # Every task loads its closure, which would take quadratic time.
            shared = self.context.broadcast(starts)
            return self._step(
                _core.STEP_INDEXED_PARTITION,
                lambda index, records: _numbered(records, index, shared.value),
            )
        return self._step(
            _core.STEP_INDEXED_PARTITION, lambda index, records: _numbered(records, index, starts)
        )

    def zipWithUniqueId(self: Narrow[T]) -> RDD[tuple[T, int]]:
        """`(record, id)` with no job: of n partitions, the kth has the ids k, k + n and so on."""
        stride = self.getNumPartitions()
        return self._step(
            _core.STEP_INDEXED_PARTITION, lambda index, records: zip(records, count(index, stride))
        )
