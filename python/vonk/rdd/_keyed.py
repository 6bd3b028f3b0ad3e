"""Shuffles: moving records between partitions, and combining or grouping them by key."""

from __future__ import annotations

from vonk import _core
from vonk._core import portable_hash
from vonk._lineage import check_partitions, ship
from vonk._reductions import keep_first
from vonk._typing import K, T, T_co, U, V
from vonk.rdd._actions import copier, on_driver, reduce_partition
from vonk.rdd._base import Base, Partitioner, check_callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from vonk._core import ResultIterable
    from vonk.rdd import RDD


class Keyed(Base[T_co]):
    """Unless told, a shuffle makes spark.default.parallelism partitions, or keeps the number."""

    def _combine(self, seed: object, add: object, merge: object, partial: bool) -> RDD[Any]:
        functions, shipment = ship(seed, add, merge)
        return self._within_partitions(
            "CombinedRDD", lambda node: node.combine(functions, partial), shipment
        )

    def _combine_by_key(
        self, seed: object, add: object, merge: object, partitioner: Partitioner
    ) -> RDD[Any]:
        check_callable(add, merge)
        if self.partitioner == partitioner:
            return self._combine(seed, add, merge, partial=False)
        shuffled = self._combine(seed, add, merge, partial=True)._placed_by(partitioner)
        return shuffled._combine(None, merge, merge, partial=False)

    def partitionBy(
        self: Keyed[tuple[K, V]],
        numPartitions: int | None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """Moves each pair to the partition `partitionFunc(key) % numPartitions`."""
        partitioner = self._partitioner(numPartitions, partitionFunc)
        unchanged: Any = self
        return unchanged if self.partitioner == partitioner else self._placed_by(partitioner)

    def repartition(self, numPartitions: int) -> RDD[T_co]:
        """Spreads the records evenly, by a shuffle."""
        return self._shuffle(check_partitions(numPartitions), _core.PLACE_EVENLY)

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> RDD[T_co]:
        """Joins neighbouring partitions until at most `numPartitions` are left."""
        if shuffle:
            return self.repartition(numPartitions)
        most = check_partitions(numPartitions)
        parent = self._dataset.frozen()
        count = None if parent.partitions is None else min(parent.partitions, most)
        return self._derive("CoalescedRDD", (parent,), count, lambda node: node.coalesce(most))

    def combineByKey(
        self: Keyed[tuple[K, V]],
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """One total for each key.

        In each partition a key's first value goes to `createCombiner` and the rest to
        `mergeValue`. After the shuffle, `mergeCombiners` joins the totals.
        """
        check_callable(createCombiner)
        partitioner = self._partitioner(numPartitions, partitionFunc)
        return self._combine_by_key(createCombiner, mergeValue, mergeCombiners, partitioner)

    def reduceByKey(
        self: Keyed[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """Combines each key's values with `func`, which should be associative and commutative."""
        partitioner = self._partitioner(numPartitions, partitionFunc)
        return self._combine_by_key(None, func, func, partitioner)

    def aggregateByKey(
        self: Keyed[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """`aggregate` for each key, from a copy of `zeroValue` in each partition that has it."""
        zero = copier(zeroValue)
        return self.combineByKey(
            lambda value: seqFunc(zero(), value), seqFunc, combFunc, numPartitions, partitionFunc
        )

    def foldByKey(
        self: Keyed[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """`aggregateByKey` with one function."""
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def reduceByKeyLocally(self: Keyed[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
        """Like `reduceByKey`, but an action that finishes on the driver."""
        check_callable(func)
        totals: dict[K, V] = {}
        for key, value in self._combine(None, func, func, partial=True).collect():
            totals[key] = on_driver(func, totals[key], value) if key in totals else value
        return totals

    def distinct(self, numPartitions: int | None = None) -> RDD[T_co]:
        """One of each set of equal records."""
        return self._step(_core.STEP_AS_KEY).reduceByKey(keep_first, numPartitions).keys()

    def groupByKey(
        self: Keyed[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, ResultIterable[V]]]:
        """Each key with all of its values. To sum them, `reduceByKey` moves less."""
        return self.partitionBy(numPartitions, partitionFunc)._within_partitions(
            "GroupedRDD", lambda node: _core.group([node], _core.GROUP_VALUES)
        )

    def groupBy(
        self: Keyed[T],
        f: Callable[[T], K],
        numPartitions: int | None = None,
        partitionFunc: Callable[[K], int] = portable_hash,
    ) -> RDD[tuple[K, ResultIterable[T]]]:
        """Each value of `f` with the records that give it."""
        return self._whole.keyBy(f).groupByKey(numPartitions, partitionFunc)

    def treeReduce(self: Keyed[T], f: Callable[[T, T], T], depth: int = 2) -> T:
        """Like `reduce`, in up to `depth` rounds, so that fewer totals reach the driver."""
        _check_depth(depth)
        totals: RDD[T] = self._whole.mapPartitions(reduce_partition(f))
        return _reduce_in_rounds(totals, f, depth)

    def treeAggregate(
        self,
        zeroValue: U,
        seqOp: Callable[[U, T_co], U],
        combOp: Callable[[U, U], U],
        depth: int = 2,
    ) -> U:
        """Like `aggregate`, in up to `depth` rounds, so that fewer totals reach the driver."""
        _check_depth(depth)
        check_callable(seqOp, combOp)
        if not self.getNumPartitions():
            return zeroValue
        totals = self._whole.mapPartitions(lambda records: _core.fold(records, seqOp, zeroValue))
        total: U = _reduce_in_rounds(totals, combOp, depth)
        return total


def _check_depth(depth: int) -> None:
    if depth < 1:
        raise ValueError(f"the depth must be at least 1, not {depth}")


def _reduce_in_rounds(totals: RDD[T], merge: Callable[[T, T], T], depth: int) -> T:
    width: float = totals.getNumPartitions()
    fan_in = max(-(-(width ** (1 / depth)) // 1), 2)
    while width > fan_in + width / fan_in:  # Another round must save more than it costs.
        width /= fan_in
        keyed: RDD[tuple[int, T]] = totals.mapPartitionsWithIndex(
            lambda index, found, groups=int(width): [(index % groups, total) for total in found]  # type: ignore[misc]
        )
        totals = keyed.reduceByKey(merge, int(width)).values()
    return totals.reduce(merge)
