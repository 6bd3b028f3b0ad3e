"""Sorting. It is stable, and cuts the partitions where PySpark does."""

from __future__ import annotations

from vonk import _core
from vonk._closures import dump_functions
from vonk._core import portable_hash
from vonk._lineage import Step, ship
from vonk._typing import K, T, T_co, V
from vonk._values import Shipment
from vonk.rdd._base import Base, Partitioner, check_callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from vonk.rdd import RDD

_SAMPLES_PER_PARTITION = 20.0
_MOST_CANDIDATES = 200_000


def _itself(key: Any) -> Any:
    return key


class Sorting(Base[T_co]):
    def _sort_within_partitions(self, keyfunc: object, ascending: bool) -> RDD[Any]:
        function, shipment = ship(None if keyfunc is _itself else keyfunc)
        return self._within_partitions(
            "SortedRDD", lambda node: node.sort(function, not ascending), shipment
        )

    def _sample_keys(self, wanted: float) -> list[Any] | None:
        """The keys of `sample(False, wanted / count, seed=1)`, or None if there are no records.

        As a rule one pass does: each partition sends what would be in the sample if it were the
        only one, and its size. That is too much when there are very many partitions.
        """
        from vonk._samplers import sort_keys

        fraction = 1.0
        if wanted * self.getNumPartitions() > _MOST_CANDIDATES:
            fraction = wanted / max(self._whole.count(), 1)
        draw = lambda index, pairs: sort_keys(pairs, index, wanted, fraction)
        parts = self._run(Step(self._dataset, _core.STEP_INDEXED_PARTITION, draw).frozen())
        total = sum(part[0] for part in parts)
        if not total:
            return None
        return [key for part in parts for lot, key in part[1:] if lot < wanted / total]

    def _placed_in_ranges(
        self, count: int, bounds: list[Any], keyfunc: Callable[[Any], Any], ascending: bool
    ) -> RDD[Any]:
        from bisect import bisect_left

        with Shipment() as shipment:
            function = dump_functions((None if keyfunc is _itself else keyfunc,))
            encoded = _core.encode(bounds)
        rdd = self._shuffle(count, _core.PLACE_RANGE, function, shipment, encoded, not ascending)

        def place(key: Any) -> int:
            below = bisect_left(bounds, keyfunc(key))
            return below if ascending else count - 1 - below

        rdd.partitioner = Partitioner(count, place)
        return rdd

    def sortByKey(
        self: Sorting[tuple[K, V]],
        ascending: bool = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[Any], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """Sorts the pairs by `keyfunc(key)`. It runs a job at once, to choose the ranges."""
        check_callable(keyfunc)
        count = self._partitioner(numPartitions, keyfunc).numPartitions
        if count == 1:
            single = self._whole.coalesce(1) if self.getNumPartitions() > 1 else self
            return single._sort_within_partitions(keyfunc, ascending)
        keys = self._sample_keys(count * _SAMPLES_PER_PARTITION)
        if keys is None:
            return self._whole
        keys = sorted(map(keyfunc, keys))
        bounds = [keys[len(keys) * cut // count] for cut in range(1, count) if keys]
        placed = self._placed_in_ranges(count, bounds, keyfunc, ascending)
        return placed._sort_within_partitions(keyfunc, ascending)

    def sortBy(
        self: Sorting[T],
        keyfunc: Callable[[T], Any],
        ascending: bool = True,
        numPartitions: int | None = None,
    ) -> RDD[T]:
        """Sorts the records by `keyfunc(record)`."""
        return self._whole.keyBy(keyfunc).sortByKey(ascending, numPartitions).values()

    def repartitionAndSortWithinPartitions(
        self: Sorting[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: Callable[[Any], int] = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[Any], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """`partitionBy`, then a sort of each partition by `keyfunc(key)`."""
        check_callable(keyfunc)
        placed = self._whole.partitionBy(numPartitions, partitionFunc)
        return placed._sort_within_partitions(keyfunc, ascending)
