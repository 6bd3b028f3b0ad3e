"""Parquet files. A split has the row groups whose middle lies within it."""

from __future__ import annotations

import contextlib
import functools
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkTypeError
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

from vonk import _core
from vonk._sql import private, rows
from vonk._sql.errors import refusal
from vonk._sql.files.format import Split, Unreadable, refuse_type
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.errors import Unsupported
from vonk.rdd import RDD

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_JULIAN = b"org.apache.spark.legacyDateTime"
_FIRST_GREGORIAN_DAY = -141_427
_BATCH_BYTES = 4 << 20
_MOST_BATCH_ROWS = 1 << 16
_CODECS = {
    "none": "",
    "uncompressed": "",
    "snappy": ".snappy",
    "gzip": ".gz",
    "zstd": ".zstd",
    "brotli": ".br",
    "lz4": ".lz4hadoop",
    "lz4_raw": ".lz4raw",
}
_UNSIGNED = {8: types.ShortType(), 16: types.IntegerType(), 32: types.LongType()}


@contextlib.contextmanager
def _opened(storage: Storage, split: Split) -> Iterator[pq.ParquetFile]:
    with storage.seekable(split.file) as file:
        yield pq.ParquetFile(
            file,
            buffer_size=1 << 20,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )


def _spark_type(kind: pa.DataType, has_int96: bool) -> DataType:
    if pa.types.is_struct(kind):
        return StructType([StructField(f.name, _spark_type(f.type, has_int96)) for f in kind])
    if pa.types.is_map(kind):
        return MapType(
            _spark_type(kind.key_type, has_int96), _spark_type(kind.item_type, has_int96)
        )
    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type, has_int96)
    if pa.types.is_nested(kind):
        return ArrayType(_spark_type(kind.value_type, has_int96))
    if pa.types.is_unsigned_integer(kind):
        return _UNSIGNED.get(kind.bit_width, types.DecimalType(20, 0))
    if pa.types.is_string_view(kind):
        return types.StringType()
    if pa.types.is_null(kind):
        return types.IntegerType()
    return from_arrow_type(kind, prefer_timestamp_ntz=not has_int96)


def _schema_of(file: pq.ParquetFile, path: str) -> StructType:
    if written := (file.metadata.metadata or {}).get(_SPARK_SCHEMA):
        with contextlib.suppress(Exception):  # It may name a class that only a JVM has.
            return rows.nullable(StructType.fromJson(json.loads(written)))
    has_int96 = any(column.physical_type == "INT96" for column in file.schema)
    try:
        return _spark_type(pa.struct(file.schema_arrow), has_int96)
    except PySparkTypeError as error:
        raise refusal("PARQUET_TYPE_ILLEGAL", f"{path}: {error}") from None


def _merged(first: StructType, second: StructType) -> StructType:
    try:
        return private.merge_types(first, second)
    except PySparkTypeError as error:
        raise refusal("CANNOT_MERGE_SCHEMAS", f"{error}") from None


def _family(kind: pa.DataType) -> str:
    """Types of one family are converted into each other, if the values fit."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_duration(kind):  # It is stored as one.
        return "number"
    if pa.types.is_nested(kind):
        return "nested"
    return "time" if pa.types.is_temporal(kind) else "boolean" if kind == pa.bool_() else "bytes"


def _respelled(kind: pa.DataType, found: pa.DataType) -> pa.DataType:
    """With its fields in the letter case that they have in `found`, since Arrow casts by name."""
    if pa.types.is_struct(kind) and pa.types.is_struct(found):
        matches = _matches(kind.names, found.names)
        return pa.struct(
            field.with_name(name).with_type(_respelled(field.type, found[name].type))
            if name
            else field
            for field, name in zip(kind, matches)
        )
    if pa.types.is_list(kind) and pa.types.is_list(found):
        return pa.list_(kind.value_field.with_type(_respelled(kind.value_type, found.value_type)))
    return kind


def _matches(wanted: Iterable[str], present: Sequence[str]) -> list[str | None]:
    spellings = {name.lower(): name for name in present} | {name: name for name in present}
    return [spellings.get(name) or spellings.get(name.lower()) for name in wanted]


def _as_type(column: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    if column.type == kind:
        return column
    if _family(column.type) != _family(kind) and not pa.types.is_null(column.type):
        raise pa.ArrowTypeError(f"its column {name} is {column.type}, but the table's is {kind}")
    import pyarrow.compute as pc

    respelled = _respelled(kind, column.type)
    cast = pc.cast(column, options=pc.CastOptions(respelled, allow_time_truncate=True))
    return cast if respelled == kind else cast.view(kind)


def _is_julian(file: pq.ParquetFile) -> bool:
    facts = file.metadata.metadata or {}
    return _JULIAN in facts or facts.get(b"org.apache.spark.version", b"").startswith(b"2.")


def _refuse_ancient(batch: pa.RecordBatch, path: str) -> None:
    """Spark 2 counted days by the Julian calendar before 1582, so they would be some days off."""
    import pyarrow.compute as pc

    for name, column in zip(batch.schema.names, batch.columns):
        if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
            first = pc.min(column.cast(pa.date32(), safe=False).view(pa.int32())).as_py()
            if (first or 0) < _FIRST_GREGORIAN_DAY:
                raise Unsupported(f"{path} has dates of the Julian calendar in its column {name}")


def _middle(group: pq.RowGroupMetaData) -> int:
    first, last = group.column(0), group.column(group.num_columns - 1)
    starts = [c.dictionary_page_offset or c.data_page_offset for c in (first, last)]
    return int(starts[0] + starts[1] + last.total_compressed_size) // 2


def _batches(file: pq.ParquetFile, split: Split, names: list[str]) -> Iterator[pa.RecordBatch]:
    is_julian = _is_julian(file)
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        if group.num_rows and split.start <= _middle(group) < split.end:
            fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            count = max(1, min(fitting, _MOST_BATCH_ROWS))
            for batch in file.iter_batches(count, [number], names, use_threads=False):
                if is_julian:
                    _refuse_ancient(batch, split.path)
                yield batch


class Reader:
    def __init__(self, options: Options) -> None:
        self._merges = options.flag("mergeSchema", False, "spark.sql.parquet.mergeSchema")
        self._unreadable = Unreadable(options)
        options.only("datetimeRebaseMode", "CORRECTED")
        options.only("int96RebaseMode", "CORRECTED")

    def can_split(self, path: str) -> bool:
        return True

    def check(self, schema: StructType) -> None:
        pass

    def _schemas(self, storage: Storage, splits: Iterable[Split]) -> Iterator[tuple[str, str]]:
        """The path of each file, and its schema as JSON."""
        for split in (split for split in splits if split.start == 0):
            with self._unreadable.guard(split.path, "Parquet"), _opened(storage, split) as file:
                yield split.path, _schema_of(file, split.path).json()

    def infer(self, storage: Storage, splits: list[Split], tasks: RDD[Split]) -> StructType:
        if self._merges:
            found = sorted(tasks.mapPartitions(lambda run: self._schemas(storage, run)).collect())
        else:
            found = [*islice(self._schemas(storage, sorted(splits)), 1)]
        if not found:
            return StructType()
        distinct = dict.fromkeys(text for _, text in found)
        return functools.reduce(_merged, (StructType.fromJson(json.loads(t)) for t in distinct))

    def read(
        self, storage: Storage, split: Split, schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        kinds = [rows.arrow_type(schema[at].dataType) for at in columns]
        with self._unreadable.guard(split.path, "Parquet"), _opened(storage, split) as file:
            names = _matches((schema[at].name for at in columns), file.schema_arrow.names)
            for batch in _batches(file, split, [*filter(None, names)]):
                yield rows.batch_of(
                    [
                        _as_type(batch[name], kind, name) if name else pa.nulls(len(batch), kind)
                        for name, kind in zip(names, kinds)
                    ]
                )


class _Sink(io.RawIOBase):
    def __init__(self, part: _core.Part) -> None:
        self._part = part

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._part.write(bytes(data))
        return len(data)


class _File:
    """Each batch becomes a row group."""

    def __init__(self, part: _core.Part, layout: pa.Schema, compression: str) -> None:
        self._layout = layout
        self._writer = pq.ParquetWriter(
            pa.PythonFile(_Sink(part), "w"),
            layout,
            compression=compression,
            store_schema=False,
            write_page_checksum=True,
        )

    def write(self, batch: pa.RecordBatch) -> None:
        columns = rows.conformed(batch, self._layout.types)
        self._writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._layout))

    def close(self) -> None:
        self._writer.add_key_value_metadata(self._layout.metadata)
        self._writer.close()


class Writer:
    codec = "none"

    def __init__(self, options: Options, schema: StructType) -> None:
        chosen = options.choice(
            "compression", _CODECS, "snappy", "spark.sql.parquet.compression.codec"
        )
        chosen = {"uncompressed": "none", "lz4": "lz4_raw"}.get(chosen, chosen)
        self._compression, self.extension = (
            chosen.removesuffix("_raw"),
            f"{_CODECS[chosen]}.parquet",
        )
        self._schema = schema
        for field in schema:
            if private.has_null_type(field.dataType):
                refuse_type("Parquet", field)

    def open(self, part: _core.Part) -> _File:
        fields = [(f.name, rows.arrow_type(rows.nullable(f.dataType))) for f in self._schema]
        facts = {
            _SPARK_SCHEMA: self._schema.json(),
            "org.apache.spark.version": _core.SPARK_VERSION,
        }
        return _File(part, pa.schema(fields, facts), self._compression)
