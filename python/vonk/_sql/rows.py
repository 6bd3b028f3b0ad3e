"""Python's rows to Arrow's batches, and back. The usual types go through python/ext/columns.c.

Within the bridge, a batch's columns have PySpark's own Arrow types and are known by position.
"""

from __future__ import annotations

import decimal
import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import DataType, StructField, StructType

from vonk import _core
from vonk._compat.row import Row
from vonk._sql import private

Converter = Callable[[Any], Any]

_LETTERS = {
    types.BooleanType: "b",
    types.IntegerType: "i",
    types.LongType: "l",
    types.FloatType: "f",
    types.DoubleType: "g",
    types.StringType: "u",
    types.DateType: "D",
    types.TimestampType: "T",
}
_FIRST_BATCH_ROWS = 64
_MOST_BATCH_ROWS = 8192
_BATCH_BYTES = 4 << 20
_ROWS_AT_ONCE = 512  # Few enough to be freed before the garbage collector looks at them.


class Checks(enum.Enum):
    """What happens to a value that is not of its column's type."""

    SPARKS = enum.auto()  # Spark's own verifier refuses it.
    LOSSES = enum.auto()  # It is converted if nothing is lost, and otherwise refused.
    NONE = enum.auto()  # It is converted, or becomes null.


def arrow_type(data_type: DataType) -> pa.DataType:
    if isinstance(data_type, types.CharType | types.VarcharType):
        return pa.string()
    return to_arrow_type(data_type)


def batch_of(columns: Sequence[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, [f"c{at}" for at in range(len(columns))])


def conformed(batch: pa.RecordBatch, wanted: Iterable[pa.DataType]) -> list[pa.Array]:
    """The columns in types that differ only in width, time zone or the names of their parts."""
    return [
        column if column.type == kind else column.cast(kind)
        for column, kind in zip(batch.columns, wanted)
    ]


def renamed(schema: StructType, names: Iterable[str]) -> StructType:
    fields = zip(names, schema)
    return StructType([StructField(n, f.dataType, f.nullable, f.metadata) for n, f in fields])


def with_true_numbers(schema: StructType, found: pa.Schema) -> StructType:
    """Sail's analysis may give a column a narrower type of number than its values have."""

    def true(field: StructField, kind: pa.DataType) -> StructField:
        is_number = pa.types.is_signed_integer(kind) or pa.types.is_floating(kind)
        if isinstance(field.dataType, types.NumericType) and (
            is_number or pa.types.is_decimal(kind)
        ):
            return StructField(field.name, from_arrow_type(kind), field.nullable, field.metadata)
        return field

    return StructType([*map(true, schema, found.types)])


def nullable(data_type: DataType) -> Any:
    """The type with nulls allowed everywhere, as a file's is."""
    match data_type:
        case StructType():
            return StructType(
                [StructField(f.name, nullable(f.dataType), True, f.metadata) for f in data_type]
            )
        case types.ArrayType():
            return types.ArrayType(nullable(data_type.elementType))
        case types.MapType():
            return types.MapType(nullable(data_type.keyType), nullable(data_type.valueType))
    return data_type


# Arrow to Python


def python_values(column: pa.Array, data_type: DataType) -> list[Any]:
    values: list[Any] = column.to_pylist()
    convert = private.python_converter(data_type)
    return [*map(convert, values)] if convert else values


def rows_of(schema: StructType, batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    attributes = {"__fields__": schema.names}

    def readable(column: pa.Array, data_type: DataType) -> Any:
        letter = _LETTERS.get(type(data_type))
        if letter is None:
            return python_values(column, data_type)
        return letter, column.__arrow_c_array__()[1]

    def runs() -> Iterator[list[Row]]:
        kinds = [field.dataType for field in schema]
        arrow_kinds = [*map(arrow_type, kinds)]
        for batch in batches:
            columns = conformed(batch, arrow_kinds)
            for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
                count = min(_ROWS_AT_ONCE, batch.num_rows - start)
                run = [*map(readable, (column.slice(start, count) for column in columns), kinds)]
                yield _core.rows_of_columns(Row, attributes, run, count)

    return chain.from_iterable(runs())


# Python to Arrow


def _as_text(value: Any) -> str:
    """What Spark makes of any value in a string column."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.encode(errors="replace").decode()


def _values_in(row: Any, names: list[str]) -> Sequence[Any]:
    if isinstance(row, tuple | list):
        if len(row) != len(names):
            raise ValueError(f"a row has {len(row)} values for the {len(names)} fields {names}")
        return row
    if isinstance(row, _core.ResultIterable):
        return [getattr(row, name, None) for name in names]
    if not isinstance(row, dict) and not hasattr(row, "__dict__"):
        raise TypeError(f"a row with the fields {names} cannot be the {type(row).__name__} {row!r}")
    return [*map((row if isinstance(row, dict) else vars(row)).get, names)]


def _scalar_converter(data_type: DataType) -> Converter:
    def checked(accepted: Any, convert: Converter) -> Converter:
        def check(value: Any) -> Any:
            value = value.item() if type(value).__module__ == "numpy" else value
            if not isinstance(value, accepted):
                raise TypeError
            return convert(value)

        return check

    match data_type:
        case types.StringType() | types.CharType() | types.VarcharType():
            return _as_text
        case types.BooleanType():
            return checked(bool, bool)
        case types.IntegralType():
            return checked(int, int)
        case types.DoubleType() | types.FloatType():
            return checked(float | int, float)
        case types.BinaryType():
            return checked(bytes | bytearray, bytes)
        case types.DecimalType():
            context = decimal.Context(data_type.precision, decimal.ROUND_HALF_UP)
            unit = decimal.Decimal(1).scaleb(-data_type.scale)
            return checked(
                decimal.Decimal | int,
                lambda value: None if value != value else context.quantize(value, unit),
            )
        case types.TimeType() | types.NullType():
            return lambda value: value
    return data_type.toInternal  # type: ignore[no-any-return]


def _converter(data_type: DataType, name: str, lenient: bool) -> Converter:
    """To what `pyarrow.array` takes."""
    convert: Converter
    match data_type:
        case StructType():
            parts = [_converter(f.dataType, f"{name}.{f.name}", lenient) for f in data_type]
            names = data_type.names
            convert = lambda row: (*(part(v) for part, v in zip(parts, _values_in(row, names))),)
        case types.ArrayType():
            element = _converter(data_type.elementType, name, lenient)
            convert = lambda items: [*map(element, None if isinstance(items, str) else items)]  # type: ignore[arg-type]
        case types.MapType():
            key = _converter(data_type.keyType, name, lenient)
            item = _converter(data_type.valueType, name, lenient)
            convert = lambda pairs: [(key(k), item(v)) for k, v in pairs.items()]
        case types.UserDefinedType():
            stored = _converter(data_type.sqlType(), name, lenient)
            convert = lambda value: stored(data_type.serialize(value))
        case _:
            convert = _scalar_converter(data_type)

    def convert_or_refuse(value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except (ArithmeticError, AttributeError, TypeError):
            if lenient:
                return None
            from pyspark.errors import PySparkTypeError

            raise PySparkTypeError(
                f"the field {name} is of type {data_type.simpleString()}, "
                f"and cannot hold the {type(value).__name__} {value!r:.200}"
            ) from None

    return convert_or_refuse


class Encoder:
    """Makes batches of some of a schema's columns. It can be pickled."""

    def __init__(self, schema: StructType, columns: Sequence[int], checks: Checks) -> None:
        self.schema, self.columns, self.checks = schema, columns, checks

    def _plain_column(self, rows: list[Any], at: int) -> pa.Array | None:
        field = self.schema[at]
        letter = _LETTERS.get(type(field.dataType))
        buffers = letter and _core.column_of_rows(rows, len(self.schema), at, letter)
        if not buffers:
            return None
        kind = arrow_type(field.dataType)
        column = pa.Array.from_buffers(kind, len(rows), [*map(pa.py_buffer, buffers)])
        return column if field.nullable or not column.null_count else None

    def _any_column(self, rows: list[Sequence[Any]], at: int) -> pa.Array:
        field = self.schema[at]
        values = [row[at] for row in rows]
        if self.checks is Checks.SPARKS or not field.nullable:
            verify = private.verifier(field.dataType, field.nullable, f"field {field.name}")
            for value in values:
                if value is None or self.checks is Checks.SPARKS:
                    verify(value)
        convert = _converter(field.dataType, field.name, self.checks is Checks.NONE)
        try:
            return pa.array([*map(convert, values)], arrow_type(field.dataType))
        except (OverflowError, pa.ArrowInvalid) as error:
            raise ValueError(f"a value does not fit the field {field.name}: {error}") from None

    def batch(self, rows: list[Any]) -> pa.RecordBatch:
        columns = [self._plain_column(rows, at) for at in self.columns]
        if any(column is None for column in columns):
            names = self.schema.names
            if not all(type(row) in (tuple, Row) and len(row) == len(names) for row in rows):
                rows = [[None] * len(names) if r is None else _values_in(r, names) for r in rows]
            for place, at in enumerate(self.columns):
                if columns[place] is None:
                    plain = self._plain_column(rows, at)
                    columns[place] = self._any_column(rows, at) if plain is None else plain
        return batch_of(columns)

    def __call__(self, rows: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        remaining, count = iter(rows), _FIRST_BATCH_ROWS
        while run := [*islice(remaining, count)]:
            yield (batch := self.batch(run))
            fitting = len(run) * _BATCH_BYTES // max(batch.get_total_buffer_size(), 1)
            count = max(1, min(fitting, count * 8, _MOST_BATCH_ROWS))
