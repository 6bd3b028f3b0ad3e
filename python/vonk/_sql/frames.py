"""The methods that PySpark's DataFrame has only beside a SparkContext."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from vonk._compat.absent import refuse
from vonk._compat.row import Row
from vonk._sql import private, rows
from vonk.rdd import RDD

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from vonk._compat.session import SparkSession
    from vonk._sql.sources import Source


def _source(frame: DataFrame) -> Source:
    source: Source = private.session_of(frame).service.queries.source(private.relation_of(frame))
    return source


def _rdd(frame: DataFrame) -> RDD[Row]:
    """An RDD of its Rows. A query runs now; files and RDDs are read when the RDD is."""
    if "rdd" not in vars(frame):
        source = _source(frame)
        schema = source.schema
        vars(frame)["rdd"] = source.whole().mapPartitions(lambda run: rows.rows_of(schema, run))
    made: RDD[Row] = vars(frame)["rdd"]
    return made


def _to_json(frame: DataFrame, use_unicode: bool = True) -> RDD[Any]:
    """An RDD with a JSON document for each row."""
    from vonk._sql.files import json

    options = private.session_of(frame).service.catalog.options({})
    source = _source(frame)
    writer = json.Writer(options, source.schema)
    texts = source.whole().flatMap(lambda batch: writer.lines(batch).to_pylist())
    return texts if use_unicode else texts.map(str.encode)


def _foreach(frame: DataFrame, f: Callable[[Row], None]) -> None:
    """Calls `f` on each Row, in tasks."""
    _rdd(frame).foreach(f)


def _foreach_partition(frame: DataFrame, f: Callable[[Iterator[Row]], None]) -> None:
    """Calls `f` on each partition's Rows, in tasks."""
    _rdd(frame).foreachPartition(f)


def _checkpoint(frame: DataFrame, eager: bool = True, storageLevel: object = None) -> DataFrame:
    """The same rows with no plan behind them, computed now and kept in the driver's scratch."""
    bridge = private.session_of(frame)
    return bridge.frame_of(bridge.service.queries.store(private.relation_of(frame)))


def _session(frame: DataFrame) -> SparkSession:
    """The session that made it."""
    face: SparkSession = private.session_of(frame).face
    return face


def extend(cls: Any) -> None:
    """The client makes its own class everywhere, so a subclass would not do."""
    construct = cls.__init__

    def construct_on_bridge(frame: DataFrame, plan: object, session: Any) -> None:
        construct(frame, plan, getattr(session, "_bridge", session))  # Some pass `sparkSession`.

    cls.__init__ = construct_on_bridge
    cls.rdd = property(_rdd)
    cls.sparkSession = cls.sql_ctx = property(_session)
    cls._sc = property(lambda frame: _session(frame).sparkContext)
    cls.toJSON = _to_json
    cls.foreach, cls.foreachPartition = _foreach, _foreach_partition
    cls.checkpoint = cls.localCheckpoint = _checkpoint
    cls.writeStream = property(lambda frame: refuse("Streaming"))
    cls.pandas_api = lambda frame, index_col=None: refuse("The pandas API on Spark")
