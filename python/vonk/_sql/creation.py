"""`createDataFrame`: the schema of some rows, and a source of them."""

from __future__ import annotations

import datetime
import decimal
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkTypeError, PySparkValueError
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, StructType

from vonk._sql import private, rows
from vonk._sql.binding import Binder
from vonk._sql.settings import flag
from vonk._sql.sources import Records, Source
from vonk.rdd import RDD

_ROWS_TO_INFER_FROM = 100
_LARGEST_SLICE = 1024
_TABLE_BATCH_ROWS = 1 << 16
_ATOMS = {type(None), bool, int, float, str, bytes, decimal.Decimal, datetime.date}


def library_of(data: object) -> str | None:
    """For a table of pandas, Arrow or NumPy, which of them."""
    homes = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    found = homes & {"pandas", "pyarrow", "numpy"}
    return min(found) if found and type(data).__name__ != "Series" else None


def uses_arrow(settings: Mapping[str, str]) -> bool:
    old = flag(settings, "spark.sql.execution.arrow.enabled")
    return flag(settings, "spark.sql.execution.arrow.pyspark.enabled", old)


def _inferrer(names: Any, settings: Mapping[str, str]) -> Callable[[Any], StructType]:
    if names is not None and not isinstance(names, list | tuple):
        parameters = {"arg_name": "schema", "arg_type": type(names).__name__}
        raise PySparkTypeError(None, "NOT_LIST_OR_NONE_OR_STRUCT", parameters)
    relevant = {key: value for key, value in settings.items() if key.startswith("spark.sql.")}
    return lambda row: private.infer_row(row, names and [*names], relevant)


def _unlike(listed: Iterable[Any]) -> Iterator[Any]:
    """Without rows that plainly have the schema of an earlier one, since inferring is slow."""
    seen = set()
    for row in listed:
        kinds = (*map(type, row),) if type(row) in (tuple, list) else (object,)
        if kinds not in seen:
            yield row
            if _ATOMS.issuperset(kinds):
                seen.add(kinds)


def _checked(schema: StructType, names: Sequence[str] | None) -> StructType:
    if private.has_null_type(schema):
        raise PySparkValueError(None, "CANNOT_DETERMINE_TYPE", {})
    if len(names or ()) > len(schema):
        lengths = {"expected_length": str(len(names or ())), "actual_length": str(len(schema))}
        raise PySparkValueError(None, "AXIS_LENGTH_MISMATCH", lengths)
    return schema


def _names(schema: StructType, names: Sequence[str] | None) -> list[str]:
    return [*(names or ()), *schema.names[len(names or ()) :]]


def _checks(verifies: bool) -> rows.Checks:
    return rows.Checks.SPARKS if verifies else rows.Checks.NONE


def from_rdd(
    rdd: RDD[Any], schema: Any, ratio: float | None, verifies: bool, settings: Mapping[str, str]
) -> Source:
    if isinstance(schema, DataType):
        if not isinstance(schema, StructType):
            rdd, schema = rdd.map(lambda value: (value,)), StructType().add("value", schema)
        return Records(rdd, schema, schema.names, _checks(verifies))
    infer, first = _inferrer(schema, settings), rdd.first()
    if isinstance(first, Sized) and not len(first):
        raise PySparkValueError(None, "CANNOT_INFER_EMPTY_SCHEMA", {})
    if ratio is not None:
        sample = rdd.sample(False, float(ratio)) if ratio < 0.99 else rdd
        found = sample.map(infer).reduce(private.merge_types)
    elif private.has_null_type(found := infer(first)):
        for row in rdd.take(_ROWS_TO_INFER_FROM):
            if private.has_null_type(found):
                found = private.merge_types(found, infer(row))
    return Records(rdd, _checked(found, schema), _names(found, schema), rows.Checks.LOSSES)


def from_rows(
    binder: Binder, data: Iterable[Any], schema: Any, verifies: bool, settings: Mapping[str, str]
) -> Source:
    if isinstance(data, DataFrame):
        raise PySparkTypeError(None, "INVALID_TYPE", {"arg_name": "data", "arg_type": "DataFrame"})
    listed, names, checks = [*data], None, _checks(verifies)
    if not isinstance(schema, DataType):
        if not listed:
            raise PySparkValueError(None, "CANNOT_INFER_EMPTY_SCHEMA", {})
        names, checks = schema, rows.Checks.LOSSES
        found = map(_inferrer(names, settings), _unlike(listed))
        schema = _checked(functools.reduce(private.merge_types, found), names)
    elif not isinstance(schema, StructType):
        listed, schema = [(value,) for value in listed], StructType().add("value", schema)
    encode = rows.Encoder(schema, range(len(schema)), checks)
    slices = _slices(len(listed), binder.context.defaultParallelism)
    partitions = [[*encode(listed[each])] for each in slices]
    return binder.stored(rows.renamed(schema, _names(schema, names)), partitions)


def _slices(size: int, count: int) -> list[slice]:
    """Those of `parallelize`, which deals out batches."""
    batch = max(1, min(size // count, _LARGEST_SLICE))
    cuts = [-(-size // batch) * cut // count * batch for cut in range(count + 1)]
    return [*map(slice, cuts, cuts[1:])]


def from_table(binder: Binder, table: pa.Table | None, schema: StructType) -> Source:
    slices = _slices(len(table), binder.context.defaultParallelism) if table else []
    return binder.stored(schema, (table[each].to_batches(_TABLE_BATCH_ROWS) for each in slices))  # type: ignore[index]
