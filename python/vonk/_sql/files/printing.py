"""Values as Spark writes them in CSV, in JSON and in the names of folders."""

from __future__ import annotations

import base64
import datetime
import decimal
import json
import math
import struct
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types
from pyspark.sql.types import DataType

from vonk._sql.files import times
from vonk._sql.files.options import Options

_quoted = json.JSONEncoder(ensure_ascii=False).encode
_DAY, _MOMENT = "yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss.SSS"


def double_text(number: float, digits: str | None = None) -> str:
    """As Java prints it."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    digits = digits or repr(number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return digits
    mantissa, _, exponent = f"{decimal.Decimal(digits).normalize():E}".partition("E")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}E{int(exponent)}"


def _float_text(number: float) -> str:
    """With the fewest digits that give the same 32 bits."""
    shortened = (float(f"{number:.{count}g}") for count in range(1, 10))
    same = (x for x in shortened if abs(x) < 3.4028236e38 and _bits(x) == _bits(number))
    return double_text(number, repr(next(same, number)))


def _bits(number: float) -> bytes:
    return struct.pack("f", number)


def joined(*parts: pa.Array | str) -> pa.Array:
    """Null where any part is."""
    return pc.binary_join_element_wise(*parts, "")


def _each(values: pa.Array, write: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if v is None else write(v) for v in values.to_pylist()], pa.string())


def _except(
    texts: pa.Array, is_odd: pa.Array, values: pa.Array, write: Callable[[Any], str]
) -> pa.Array:
    """The texts, but where a value is odd, what `write` makes of it."""
    if not is_odd.true_count:
        return texts
    return pc.replace_with_mask(texts, is_odd.fill_null(False), _each(values.filter(is_odd), write))


def _real_texts(numbers: pa.Array) -> pa.Array:
    digits, sizes = numbers.cast(pa.string()), pc.abs(numbers)  # Java too takes the fewest digits.
    texts = pc.if_else(pc.equal(pc.floor(sizes), sizes), joined(digits, ".0"), digits)
    is_plain = pc.or_(
        pc.and_(pc.greater_equal(sizes, 1e-3), pc.less(sizes, 1e7)), pc.equal(sizes, 0)
    )
    return _except(texts, pc.invert(is_plain), digits, lambda text: double_text(float(text), text))


def _clock_texts(moments: pa.Array) -> pa.Array:
    """In the pattern _MOMENT, for timestamps with no zone."""
    return pc.replace_substring(pc.utf8_slice_codeunits(moments.cast(pa.string()), 0, -3), " ", "T")


def _instant_texts(moments: pa.Array, zone: datetime.tzinfo) -> pa.Array:
    """The same with the offset. Clocks change only on a quarter of an hour."""
    quarters = pc.floor_temporal(moments, 15, "minute").dictionary_encode()
    starts = [start.astimezone(zone) for start in quarters.dictionary.to_pylist()]
    shifts = pa.array([start.utcoffset() for start in starts], pa.duration("us"))
    offsets = pa.array([*map(times.Pattern("XXX").print, starts)], pa.string())
    clocks = pc.add(moments.cast(pa.timestamp("us")), shifts.take(quarters.indices))
    return joined(_clock_texts(clocks), offsets.take(quarters.indices))


class Printer:
    """Arrow prints a column at once where it can. Otherwise each value goes through Python."""

    def __init__(self, options: Options) -> None:
        self._zone = options.text("timeZone", "UTC", "spark.sql.session.timeZone")
        times.zone_named(self._zone)
        self._day = times.Pattern(options.text("dateFormat", _DAY))
        self._instant = times.Pattern(options.text("timestampFormat", f"{_MOMENT}XXX"))
        self._local = times.Pattern(options.text("timestampNTZFormat", _MOMENT))

    def of(self, data_type: DataType) -> Callable[[Any], str] | None:
        """For what `to_pylist` gives, other than None. None for a type that has no text."""
        match data_type:
            case types.StringType() | types.IntegralType():
                return str
            case types.CharType() | types.VarcharType() | types.NullType():
                return str
            case types.BooleanType():
                return lambda value: "true" if value else "false"
            case types.DoubleType():
                return double_text
            case types.FloatType():
                return _float_text
            case types.DecimalType():
                return str
            case types.DateType():
                midnight = datetime.time()
                return lambda day: self._day.print(datetime.datetime.combine(day, midnight))
            case types.TimestampType():
                zone = times.zone_named(self._zone)
                return lambda moment: self._instant.print(moment.astimezone(zone))
            case types.TimestampNTZType():
                return self._local.print
        return None

    def column(self, values: pa.Array, data_type: DataType) -> pa.Array:
        match data_type:
            case types.StringType() | types.IntegralType() | types.BooleanType():
                return values.cast(pa.string())
            case types.DoubleType() | types.FloatType():
                return _real_texts(values)
            case types.DateType() if self._day.text == _DAY:
                return values.cast(pa.string())
            case types.TimestampType() if self._instant.text == f"{_MOMENT}XXX":
                return _instant_texts(values, times.zone_named(self._zone))
            case types.TimestampNTZType() if self._local.text == _MOMENT:
                return _clock_texts(values)
        write = self.of(data_type)
        assert write is not None
        return _each(values, write)

    def json_column(self, values: pa.Array, data_type: DataType, skips_nulls: bool) -> pa.Array:
        if self.of(data_type) is None:
            return _each(values, self.json_of(data_type, skips_nulls))
        texts = self.column(values, data_type)
        if isinstance(data_type, types.DoubleType | types.FloatType):
            return _except(texts, pc.invert(pc.is_finite(values)), texts, _quoted)
        if isinstance(data_type, types.NumericType | types.BooleanType):
            return texts
        needs_escapes = pc.match_substring_regex(texts, r'["\\\x00-\x1f]')
        return _except(joined('"', texts, '"'), needs_escapes, texts, _quoted)

    def json_of(self, data_type: DataType, skips_nulls: bool) -> Callable[[Any], str]:
        """A struct may be a dict or a tuple. Raises TypeError for a type that JSON cannot hold."""
        write = self._json_of(data_type, skips_nulls)
        return lambda value: "null" if value is None else write(value)

    def _json_of(self, data_type: DataType, skips_nulls: bool) -> Callable[[Any], str]:
        match data_type:
            case types.StructType():
                names = [f"{_quoted(name)}:" for name in data_type.names]
                parts = [self.json_of(field.dataType, skips_nulls) for field in data_type]

                def members(row: Any) -> str:
                    fields = zip(names, parts, row.values() if isinstance(row, dict) else row)
                    kept = (
                        n + part(v) for n, part, v in fields if v is not None or not skips_nulls
                    )
                    return f"{{{','.join(kept)}}}"

                return members
            case types.ArrayType():
                element = self.json_of(data_type.elementType, skips_nulls)
                return lambda items: f"[{','.join(map(element, items))}]"
            case types.MapType():
                key = self.of(data_type.keyType) or str
                item = self.json_of(data_type.valueType, skips_nulls)
                pair: Callable[[Any], str] = lambda p: f"{_quoted(key(p[0]))}:{item(p[1])}"
                return lambda pairs: f"{{{','.join(map(pair, pairs))}}}"
            case types.UserDefinedType():
                return self._json_of(data_type.sqlType(), skips_nulls)
            case types.BinaryType():
                return lambda data: f'"{base64.b64encode(data).decode()}"'
        write = self.of(data_type)
        if write is None:
            raise TypeError(data_type.simpleString())
        if isinstance(data_type, types.DoubleType | types.FloatType):
            return lambda number: write(number) if math.isfinite(number) else f'"{write(number)}"'
        if isinstance(data_type, types.NumericType | types.BooleanType):
            return write
        return lambda value: _quoted(write(value))
