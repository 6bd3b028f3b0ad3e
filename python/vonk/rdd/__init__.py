"""The RDD: a partitioned collection that is computed on demand, and again if a part is lost.

Its methods are in mixins, a file for each topic, over the state and helpers in _base.
"""

from __future__ import annotations

from vonk import _core
from vonk._core import portable_hash
from vonk._typing import Generic, T, T_co, U
from vonk.rdd._actions import Actions
from vonk.rdd._base import Partitioner
from vonk.rdd._joins import Joins
from vonk.rdd._keyed import Keyed
from vonk.rdd._narrow import Narrow
from vonk.rdd._numeric import BoundedFloat, Numeric
from vonk.rdd._sampling import Sampling
from vonk.rdd._saving import Saving
from vonk.rdd._sorting import Sorting
from vonk.rdd._storage import Storage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

__all__ = ["RDD", "BoundedFloat", "Partitioner", "RDDBarrier", "portable_hash"]


class RDD(
    Narrow[T_co],
    Keyed[T_co],
    Joins[T_co],
    Sorting[T_co],
    Sampling[T_co],
    Storage[T_co],
    Actions[T_co],
    Numeric[T_co],
    Saving[T_co],
):
    """Made by a SparkContext, or from other RDDs.

    Transformations return a new RDD and run nothing. Actions run a job and return its result.
    """

    def barrier(self) -> RDDBarrier[T_co]:
        """Prepares a stage whose tasks all start together, and are all rerun if one fails."""
        return RDDBarrier(self)

    def toDF(self, schema: object = None, sampleRatio: float | None = None) -> Any:
        """`SparkSession.createDataFrame` of this RDD. It needs the `sql` extra."""
        from vonk._compat.session import SparkSession

        return SparkSession.builder.getOrCreate().createDataFrame(self, schema, sampleRatio)

    @property
    def _jrdd(self) -> Any:
        from vonk._compat.scala import JavaRDD

        return JavaRDD(self._dataset.frozen(), self.ctx)

    @property
    def _jrdd_deserializer(self) -> object:
        return self.ctx.serializer

    def _reserialize(self, serializer: object = None) -> RDD[T_co]:
        return self


class RDDBarrier(Generic[T]):
    """Made by `RDD.barrier`. Its functions may use `BarrierTaskContext`."""

    def __init__(self, rdd: RDD[T]) -> None:
        self.rdd = rdd

    def mapPartitions(
        self, f: Callable[[Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        return self._stage(_core.STEP_PARTITION, f, preservesPartitioning)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        return self._stage(_core.STEP_INDEXED_PARTITION, f, preservesPartitioning)

    def _stage(self, step: int, function: object, preserves: bool) -> RDD[Any]:
        staged = self.rdd._user_step(step, function, preserves)
        staged._dataset.barrier = True
        return staged
