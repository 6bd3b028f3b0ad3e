"""The leaves of plans: tables that Vonk's tasks produce, as RDDs of Arrow batches."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa
from pyspark.sql.types import LongType, StructField, StructType

from vonk._sql import rows
from vonk._sql.demand import Demand
from vonk.context import SparkContext
from vonk.rdd import RDD

_RANGE_BATCH_ROWS = 1 << 16


class Source:
    """Plans refer to one by its id, so whoever keeps a plan must keep its sources."""

    by_id: ClassVar[weakref.WeakValueDictionary[int, Source]] = weakref.WeakValueDictionary()
    _ids = itertools.count()

    def __init__(self, context: SparkContext, schema: StructType) -> None:
        self.context, self.schema = context, schema
        self.id = next(Source._ids)
        Source.by_id[self.id] = self

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        """Of the demanded columns, of which there is at least one. It may have further rows."""
        raise NotImplementedError

    def whole(self) -> RDD[pa.RecordBatch]:
        return self.batches(Demand(range(len(self.schema))))

    def cheapest_column(self) -> int:
        """For a query that only counts rows."""
        return 0

    def input_files(self) -> list[str]:
        return []


class Records(Source):
    """An RDD of rows that have `schema`, as a table whose columns have `names`."""

    def __init__(
        self, rdd: RDD[Any], schema: StructType, names: Sequence[str], checks: rows.Checks
    ) -> None:
        super().__init__(rdd.context, rows.renamed(schema, names))
        self._rdd, self._given, self._checks = rdd, schema, checks

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        if self._checks is not rows.Checks.SPARKS:
            return self._rdd.mapPartitions(rows.Encoder(self._given, demand.columns, self._checks))
        encoder = rows.Encoder(self._given, range(len(self.schema)), self._checks)
        return _picked(self._rdd.mapPartitions(encoder), demand.columns)


def _picked(batches: RDD[pa.RecordBatch], columns: Iterable[int]) -> RDD[pa.RecordBatch]:
    listed = [*columns]
    return batches.map(lambda batch: batch.select(listed))


class Range(Source):
    def __init__(self, context: SparkContext, numbers: range, partitions: int) -> None:
        super().__init__(context, StructType([StructField("id", LongType(), False)]))
        self._numbers, self._partitions = numbers, partitions

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        numbers, count = self._numbers, self._partitions

        def produce(index: int) -> Iterator[pa.RecordBatch]:
            share = numbers[index * len(numbers) // count : (index + 1) * len(numbers) // count]
            for start in range(0, len(share), _RANGE_BATCH_ROWS):
                run = share[start : start + _RANGE_BATCH_ROWS]
                yield rows.batch_of([pa.arange(run.start, run.stop, run.step)])

        return self.context.range(count, numSlices=count).flatMap(produce)


class Selected(Source):
    """Some columns of another source, perhaps under other names."""

    def __init__(self, source: Source, columns: Sequence[int], schema: StructType) -> None:
        super().__init__(source.context, schema)
        self._source, self._columns = source, columns

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        wanted = [self._columns[at] for at in demand.columns]
        distinct = sorted(set(wanted))
        return _picked(self._source.batches(Demand(distinct)), map(distinct.index, wanted))


class Coalesced(Source):
    def __init__(self, source: Source, partitions: int) -> None:
        super().__init__(source.context, source.schema)
        self._source, self._partitions = source, partitions

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        return self._source.batches(Demand(demand.columns)).coalesce(self._partitions)


class Shuffled(Source):
    """Rows are dealt out in turn or, if `keyed`, go where the source's last column says."""

    def __init__(self, source: Source, partitions: int, keyed: bool) -> None:
        super().__init__(source.context, source.schema[:-1] if keyed else source.schema)
        self._source, self._partitions, self._keyed = source, partitions, keyed

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        count, keyed = self._partitions, self._keyed
        width = len(demand.columns)

        def deal(turn: int, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
            import numpy

            for batch in batches:
                keys = batch[width].to_numpy() if keyed else numpy.arange(turn, turn + len(batch))
                turn += len(batch)
                for target, places in groups(keys % count):
                    yield target, batch.select(range(width)).take(places)

        columns = [*demand.columns, len(self.schema)] if keyed else demand.columns
        dealt = self._source.batches(Demand(columns)).mapPartitionsWithIndex(deal)
        return dealt.partitionBy(count).values()


def groups(keys: Any) -> Iterator[tuple[int, pa.Array]]:
    """Each value in a NumPy array of integers, with the places that have it."""
    import numpy

    order = keys.argsort(kind="stable").astype("int64", copy=False)
    for places in numpy.split(order, numpy.flatnonzero(numpy.diff(keys[order])) + 1):
        if len(places):
            buffers = [None, pa.py_buffer(places)]  # pyarrow.array would import pandas.
            yield int(keys[places[0]]), pa.Array.from_buffers(pa.int64(), len(places), buffers)
