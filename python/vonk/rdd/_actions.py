"""Actions that bring records, or one value made from them, to the driver."""

from __future__ import annotations

import sys
from itertools import chain, islice

from vonk import _core
from vonk._closures import is_constant
from vonk._compat import misuse
from vonk._lineage import Step
from vonk._reductions import count_once, key_of, select, sum_partition
from vonk._stdlib import add, index, reduce
from vonk._typing import K, T, T_co, U, V
from vonk.rdd._base import Base, check_callable, concatenate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from vonk._lineage import Dataset

_MOST_RECORDS = 1 << 62


def on_driver(function: Callable[..., Any], *arguments: object) -> Any:
    """A StopIteration from a user's function must not end some loop of the caller's in silence."""
    try:
        return function(*arguments)
    except StopIteration as error:
        raise misuse(
            RuntimeError, "STOP_ITERATION_OCCURRED", "a function raised StopIteration"
        ) from error


def reduce_partition(f: Callable[[Any, Any], Any]) -> Callable[[Any], list[Any]]:
    check_callable(f)
    return lambda records: _core.fold(records, f)


def _not_empty(values: list[Any], message: str = "Can not reduce() empty RDD") -> list[Any]:
    if not values:
        raise ValueError(message)  # Worded as in PySpark, since programs test for it.
    return values


def _stream(dataset: Dataset, prefetch: bool) -> Iterator[Any]:
    engine, count = dataset.engine, dataset.count_partitions()
    ahead, version = None, 0
    try:
        for partition in range(count):
            job = ahead or engine.submit(dataset, _core.JOB_COLLECT, [partition])
            ahead = None
            if prefetch and partition + 1 < count:
                ahead = engine.submit(dataset, _core.JOB_COLLECT, [partition + 1])
            records = engine.finish(job)[0]
            version = job.check_inputs(version)
            yield from records
    finally:
        if ahead:
            ahead.cancel("its iterator was abandoned", 0)


class Actions(Base[T_co]):
    def collect(self) -> list[T_co]:
        """All records, in order."""
        return concatenate(self._run(self._dataset.frozen()))

    def collectWithJobGroup(
        self, groupId: str, description: str, interruptOnCancel: bool = False
    ) -> list[T_co]:
        """Sets the thread's job group and collects. Deprecated: call `setJobGroup` instead."""
        import warnings

        warnings.warn("use setJobGroup, and InheritableThread", FutureWarning, stacklevel=2)
        self.ctx.setJobGroup(groupId, description, interruptOnCancel)
        return self.collect()

    def collectAsMap(self: Actions[tuple[K, V]]) -> dict[K, V]:
        """The pairs as a dict. The last value of a key wins."""
        return dict(self.collect())

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T_co]:
        """All records, with a job for each partition, so that the driver holds only one or two."""
        return _stream(self._dataset.frozen(), prefetchPartitions)

    def count(self) -> int:
        return sum(self._counts())

    def take(self, num: int) -> list[T_co]:
        """The first `num` records. It tries one partition, and then more as needed."""
        num = index(num)
        taken: list[T_co] = []
        total, scanned, version = self.getNumPartitions(), 0, 0
        dataset = None
        while len(taken) < num and scanned < total:
            # Half as many again as the yield so far suggests, but at most five times the reach.
            estimate = int(1.5 * num * scanned / len(taken)) - scanned if taken else 4 * scanned
            end = min(scanned + max(1, min(estimate, 4 * scanned)), total)
            dataset = dataset or self._dataset.snapshot()
            limit = min(num - len(taken), _MOST_RECORDS)
            job = dataset.engine.submit(dataset, _core.JOB_COLLECT, [*range(scanned, end)], limit)
            taken += concatenate(dataset.engine.finish(job))
            earlier, version = version, job.input_version()
            if scanned and version != earlier:  # Nobody has seen the records of the old shuffle.
                taken, end = [], 0
            scanned = end
        return taken[:num]

    def first(self) -> T_co:
        first: T_co = _not_empty(self.take(1), "RDD is empty")[0]
        return first

    def isEmpty(self) -> bool:
        return not self.take(1)

    def foreach(self, f: Callable[[T_co], object]) -> None:
        """Calls `f` on each record, in the tasks."""
        check_callable(f)
        self._run(Step(self._dataset, _core.STEP_MAP, f).frozen(), _core.JOB_COUNT)

    def foreachPartition(self, f: Callable[[Iterator[T_co]], object]) -> None:
        """Calls `f` on an iterator over each partition. A generator is run to its end."""
        check_callable(f)

        def visit(records: Iterator[Any]) -> Iterable[Any]:
            result: Any = f(records)
            try:
                return iter(result)  # type: ignore[no-any-return]
            except TypeError:
                return ()

        self._run(Step(self._dataset, _core.STEP_PARTITION, visit).frozen(), _core.JOB_COUNT)

    def reduce(self: Actions[T], f: Callable[[T, T], T]) -> T:
        """Combines the records with `f`, which should be associative and commutative."""
        totals = _not_empty(self._gather(reduce_partition(f)))
        total: T = on_driver(reduce, f, totals)
        return total

    def fold(self: Actions[T], zeroValue: T, op: Callable[[T, T], T]) -> T:
        """Like `reduce`, starting from `zeroValue` in each partition and again on the driver."""
        return self.aggregate(zeroValue, op, op)

    def aggregate(
        self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U]
    ) -> U:
        """Folds each partition with `seqOp`, and their results with `combOp`.

        Each starts from a copy of `zeroValue`, so both may change their first argument.
        """
        check_callable(seqOp, combOp)
        totals = self._gather(lambda records: _core.fold(records, seqOp, zeroValue))
        total: U = on_driver(reduce, combOp, totals, copier(zeroValue)())
        return total

    def sum(self) -> Any:
        return reduce(add, self._gather(sum_partition), 0)

    def _extreme(self, choose: Callable[..., Any], key: Callable[[Any], Any] | None) -> Any:
        def best(records: Iterator[Any]) -> list[Any]:
            head = [*islice(records, 2)]
            if len(head) < 2:  # A record with no rival is never given to `key`.
                return head
            rivals = [(record if key is None else key(record), record) for record in head]
            rest = _core.contenders(records, key, 1, choose is max)
            return [choose(chain(rivals, rest), key=key_of)[1]]

        finalists = _not_empty(self._gather(best))
        return on_driver(lambda: choose(finalists, key=key)) if finalists[1:] else finalists[0]

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record, or the first of equals."""
        largest: T_co = self._extreme(max, key)
        return largest

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The smallest record, or the first of equals."""
        smallest: T_co = self._extreme(min, key)
        return smallest

    def top(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` largest records, largest first."""
        from heapq import nlargest

        return nlargest(num, self._gather(lambda records: select(records, num, key, True)), key)

    def takeOrdered(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` smallest records, smallest first."""
        from heapq import nsmallest

        if num < 0:
            raise ValueError(f"cannot take {num} records")
        if num == 0:
            return []
        return nsmallest(num, self._gather(lambda records: select(records, num, key, False)), key)

    def countByValue(self: Actions[K]) -> dict[K, int]:
        """How often each record occurs, as a defaultdict."""
        from collections import defaultdict

        counts: dict[K, int] = defaultdict(int)
        for record, count in (
            self._whole.map(count_once)._combine(None, add, add, partial=True).collect()
        ):
            counts[record] += count
        return counts

    def countByKey(self: Actions[tuple[K, Any]]) -> dict[K, int]:
        """How often each key occurs, as a defaultdict."""
        return self._whole.keys().countByValue()

    def lookup(self: Actions[tuple[K, V]], key: K) -> list[V]:
        """The values of one key. With a partitioner, only its partition is computed."""
        values = self._whole.filter(lambda pair: pair[0] == key).values()
        partitioner = self.partitioner
        if partitioner is None:
            return values.collect()
        if sys.flags.hash_randomization or self._dataset.engine.hash_seed != "0":
            home = self.ctx.parallelize([key], 1).map(partitioner).first()  # Only tasks hash alike.
        else:
            home = partitioner(key)
        return values._gather(iter, [home])


def copier(value: T) -> Callable[[], T]:
    """A function that gives fresh copies of `value`."""
    if is_constant(value):
        return lambda: value
    flat: Any = value
    if type(flat) in (list, set, dict) and (
        all(map(is_constant, flat)) if type(flat) is list else not flat
    ):
        return lambda: flat.copy()  # Many times quicker than deepcopy, for each key.
    from copy import deepcopy

    return lambda: deepcopy(value)
