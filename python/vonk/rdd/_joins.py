"""Transformations that match the keys, or the records, of several RDDs."""

from __future__ import annotations

from vonk import _core
from vonk._core import portable_hash
from vonk._lineage import check_partitions
from vonk._typing import K, T, T_co, U, V
from vonk.rdd._base import Base, Partitioner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from vonk._core import ResultIterable
    from vonk.rdd import RDD


def _partitions_of_union(rdds: Sequence[Base[Any]]) -> int:
    count, partitioner = rdds[0].getNumPartitions(), rdds[0]._merges_by()
    for rdd in rdds[1:]:
        if partitioner is None or rdd._merges_by() != partitioner:
            count, partitioner = count + rdd.getNumPartitions(), None
    return count


class Joins(Base[T_co]):
    """Unless told, these make spark.default.parallelism partitions, or as many as a union has."""

    def _match(self, others: Sequence[RDD[Any]], partitions: int | None, how: int) -> RDD[Any]:
        for other in others:
            self._check_sibling(other)
        sides: list[Base[Any]] = [self, *others]
        if partitions is None:
            partitions = self._default_partitions(lambda: _partitions_of_union(sides))
        is_empty = partitions == 0 and _partitions_of_union(sides) == 0
        partitioner = Partitioner(check_partitions(partitions, allow_none=is_empty), portable_hash)

        # PySpark moves every side unless all are in place, which hides a false claim by one.
        all_in_place = all(side.partitioner == partitioner for side in sides)
        parents = []
        for side in sides:
            pairs = side._step(_core.STEP_MAP_VALUES, keeps_keys=True)
            trusted = all_in_place or not side._partitioner_is_claimed
            in_place = side.partitioner == partitioner and trusted
            parents.append((pairs if in_place else pairs._placed_by(partitioner))._dataset.frozen())
        rdd = self._derive(
            "CoGroupedRDD",
            tuple(parents),
            partitioner.numPartitions,
            lambda *nodes: _core.group([*nodes], how),
            partitioner=partitioner,
        )
        claims = (side._partitioner_is_claimed for side in sides)
        rdd._partitioner_is_claimed = all_in_place and any(claims)
        return rdd

    def join(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, U]]]:
        """`(key, (left, right))` for every two values that have the same key."""
        return self._match([other], numPartitions, _core.JOIN_INNER)

    def leftOuterJoin(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, U | None]]]:
        """Like `join`, with None on the right for a key that only this RDD has."""
        return self._match([other], numPartitions, _core.JOIN_LEFT)

    def rightOuterJoin(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, U]]]:
        """Like `join`, with None on the left for a key that only the other RDD has."""
        return self._match([other], numPartitions, _core.JOIN_RIGHT)

    def fullOuterJoin(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, U | None]]]:
        """Like `join`, with None for the side that lacks a key."""
        return self._match([other], numPartitions, _core.JOIN_FULL)

    def cogroup(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[U]]]]:
        """Each key with its values from this RDD and its values from the other."""
        return self._match([other], numPartitions, _core.GROUP_SIDES)

    def groupWith(
        self: Joins[tuple[K, Any]], other: RDD[tuple[K, Any]], *others: RDD[tuple[K, Any]]
    ) -> RDD[tuple[K, tuple[ResultIterable[Any], ...]]]:
        """`cogroup` of any number of RDDs."""
        return self._match([other, *others], None, _core.GROUP_SIDES)

    def subtractByKey(
        self: Joins[tuple[K, V]], other: RDD[tuple[K, Any]], numPartitions: int | None = None
    ) -> RDD[tuple[K, V]]:
        """The pairs whose key the other RDD does not have."""
        return self._match([other], numPartitions, _core.JOIN_SUBTRACT)

    def subtract(self: Joins[T], other: RDD[T], numPartitions: int | None = None) -> RDD[T]:
        """The records that the other RDD does not have, duplicates included."""
        return self._match_records(other, numPartitions, _core.JOIN_SUBTRACT)

    def intersection(self: Joins[T], other: RDD[T]) -> RDD[T]:
        """The records that both have, once each."""
        return self._match_records(other, None, _core.JOIN_INTERSECT)

    def _match_records(self, other: RDD[Any], partitions: int | None, how: int) -> RDD[Any]:
        self._check_sibling(other)
        mine, theirs = self._step(_core.STEP_AS_KEY), other._step(_core.STEP_AS_KEY)
        return mine._match([theirs], partitions, how).keys()
