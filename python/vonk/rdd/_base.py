"""An RDD's identity, and the few ways in which its mixins derive RDDs and run jobs."""

from __future__ import annotations

from itertools import chain

from vonk import _core
from vonk._compat import misuse
from vonk._core import portable_hash
from vonk._lineage import Dataset, Step, check_partitions, ship
from vonk._typing import Generic, T_co

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, NoReturn

    from typing_extensions import Self

    from vonk._lineage import Maker
    from vonk._values import Shipment
    from vonk.context import SparkContext
    from vonk.rdd import RDD


class Partitioner:
    """Says which partition holds a key."""

    def __init__(self, numPartitions: int, partitionFunc: Callable[[Any], int]) -> None:
        self.numPartitions = numPartitions
        self.partitionFunc = partitionFunc

    def __call__(self, k: Any) -> int:
        return self.partitionFunc(k) % self.numPartitions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioner) and vars(self) == vars(other)


def check_callable(*functions: object) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"expected a function, not {type(function).__name__}")


def concatenate(parts: list[list[Any]]) -> list[Any]:
    return parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))


class Base(Generic[T_co]):
    # The partitioner rests on a user's `preservesPartitioning`, which nothing has checked.
    _partitioner_is_claimed = False
    # What placed the parents of a merged union. PySpark hides it, yet later unions merge by it.
    _hidden_partitioner: Partitioner | None = None

    def __init__(self, jrdd: Any, ctx: SparkContext, jrdd_deserializer: object = None) -> None:
        """A subclass wraps another RDD by passing its `_jrdd`, as in PySpark."""
        self._dataset: Dataset = jrdd if isinstance(jrdd, Dataset) else jrdd._dataset
        self.ctx = ctx
        self.partitioner: Partitioner | None = None

    @property
    def context(self) -> SparkContext:
        return self.ctx

    def id(self) -> int:
        """A number that no other RDD of the context has."""
        return self._dataset.id()

    def name(self) -> str | None:
        return self._dataset.name or None

    def setName(self, name: str) -> Self:
        """Names the RDD for the web UI and `toDebugString`."""
        if name is not None and not isinstance(name, str):
            raise TypeError(f"a name must be a str, not {type(name).__name__}")
        self._dataset.rename(name)
        return self

    def getNumPartitions(self) -> int:
        return self._dataset.count_partitions()

    def toDebugString(self) -> bytes:
        """The lineage, an RDD a line, indented at each shuffle."""
        from vonk.rdd._describe import lineage

        return lineage(self._dataset).encode(errors="backslashreplace")

    def __repr__(self) -> str:
        from vonk.rdd._describe import title

        return title(self._dataset)

    def __reduce__(self) -> NoReturn:
        raise misuse(
            RuntimeError,
            "RDD_TRANSFORM_ONLY_VALID_ON_DRIVER",
            "an RDD can be used only on the driver, not in a task or a broadcast: "
            "collect or join it instead of using it inside another RDD's function",
        )

    @property
    def _whole(self) -> RDD[T_co]:
        """`self` with all its methods, through which one mixin calls another's."""
        return self  # type: ignore[return-value]

    def _step(self, step: int, function: object = None, keeps_keys: bool = False) -> RDD[Any]:
        rdd = self.ctx._rdd(Step(self._dataset, step, function))
        if keeps_keys and self.partitioner:
            rdd.partitioner = self.partitioner
            rdd._partitioner_is_claimed = self._partitioner_is_claimed
        elif keeps_keys and self._hidden_partitioner:
            rdd._hidden_partitioner = self._hidden_partitioner
        return rdd

    def _merges_by(self) -> Partitioner | None:
        return self.partitioner or self._hidden_partitioner

    def _user_step(self, step: int, function: object, claims_keys: bool = False) -> RDD[Any]:
        check_callable(function)
        rdd = self._step(step, function, claims_keys)
        if claims_keys:
            rdd._partitioner_is_claimed = True
        return rdd

    def _derive(
        self,
        kind: str,
        parents: tuple[Dataset, ...],
        partitions: int | None,
        make: Maker,
        shipment: Shipment | None = None,
        partitioner: Partitioner | None = None,
    ) -> RDD[Any]:
        dataset = Dataset(self._dataset.engine, kind, parents, partitions, make, shipment)
        return self.ctx._rdd(dataset, partitioner)

    def _check_sibling(self, other: object) -> None:
        if not isinstance(other, Base):
            raise TypeError(f"expected an RDD, not {type(other).__name__}")
        if other._dataset.engine is not self._dataset.engine:
            raise ValueError("these RDDs belong to different SparkContexts")

    def _default_partitions(self, inherited: Callable[[], int]) -> int:
        if "spark.default.parallelism" in self._dataset.engine.conf:
            return self.ctx.defaultParallelism
        return inherited()

    def _partitioner(self, partitions: int | None, function: Callable[[Any], int]) -> Partitioner:
        check_callable(function)
        if partitions is None:
            return Partitioner(self._default_partitions(self.getNumPartitions), function)
        is_empty = partitions == 0 and self.getNumPartitions() == 0
        return Partitioner(check_partitions(partitions, allow_none=is_empty), function)

    def _shuffle(
        self,
        partitions: int,
        placement: int,
        function: bytes = b"",
        shipment: Shipment | None = None,
        bounds: bytes = b"",
        descending: bool = False,
    ) -> RDD[Any]:
        if not partitions:
            return self.ctx.emptyRDD()
        rdd = self._derive(
            "ShuffledRDD",
            (self._dataset.snapshot(),),
            partitions,
            lambda node: node.shuffle(partitions, placement, function, bounds, descending),
            shipment,
        )
        rdd._dataset.shuffles = True
        return rdd

    def _placed_by(self, partitioner: Partitioner) -> RDD[Any]:
        count, function = partitioner.numPartitions, partitioner.partitionFunc
        if function is portable_hash:
            rdd = self._shuffle(count, _core.PLACE_HASH)
        else:
            rdd = self._shuffle(count, _core.PLACE_FUNCTION, *ship(function))
        rdd.partitioner = partitioner
        return rdd

    def _within_partitions(
        self, kind: str, make: Callable[[_core.Node], _core.Node], shipment: Shipment | None = None
    ) -> RDD[Any]:
        """An operator that leaves each key in its partition."""
        parent = self._dataset.snapshot()
        rdd = self._derive(kind, (parent,), parent.partitions, make, shipment, self.partitioner)
        rdd._partitioner_is_claimed = self._partitioner_is_claimed
        return rdd

    @staticmethod
    def _run(
        dataset: Dataset,
        kind: int = _core.JOB_COLLECT,
        partitions: list[int] | None = None,
        limit: int = 0,
    ) -> list[Any]:
        """Each partition's result, for a frozen dataset."""
        return dataset.engine.finish(dataset.engine.submit(dataset, kind, partitions, limit))

    def _gather(
        self,
        function: Callable[[Iterator[Any]], Iterable[Any]],
        partitions: list[int] | None = None,
    ) -> list[Any]:
        """All that `function` gives for each partition, in order."""
        dataset = Step(self._dataset, _core.STEP_PARTITION, function).frozen()
        return concatenate(self._run(dataset, partitions=partitions))

    def _counts(self) -> list[int]:
        if self._dataset.engine.profiler:  # A profiled chain holds all that it gives.
            return self._gather(lambda records: [sum(1 for _ in records)])
        return self._run(self._dataset.snapshot(), _core.JOB_COUNT)
