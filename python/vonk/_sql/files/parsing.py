"""Values from text, and the type that some text has, by Spark's rules for CSV.

Arrow converts a column at once where it agrees with Spark. Otherwise each distinct text goes
through Python.
"""

from __future__ import annotations

import contextlib
import datetime
import decimal
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types
from pyspark.sql.types import DataType, DecimalType, DoubleType, NullType, StringType

from vonk._sql import rows
from vonk._sql.files import times
from vonk._sql.files.options import Options

_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_REAL = re.compile(r"\s*([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|NaN|Infinity))\s*", re.ASCII)
_BITS = {types.ByteType: 8, types.ShortType: 16, types.IntegerType: 32, types.LongType: 64}
_MOST_DIGITS = 38
_LAST_KNOWN_TO_ARROW = 2**31 * 10**6  # After 2037 it has no daylight saving time.
_SPECIALS = ("NaN", "Inf", "-Inf")
# From narrow to wide.
_NUMBERS = (types.IntegerType, types.LongType, DecimalType, DoubleType)
_MOMENTS = (types.DateType, types.TimestampType)


def _as_decimal(data_type: DataType) -> DecimalType:
    digits = {types.IntegerType: 10, types.LongType: 20}.get(type(data_type))
    return DecimalType(digits, 0) if digits else data_type


def wider(first: DataType, second: DataType) -> DataType:
    """The scalar type that holds both."""
    if first == second or isinstance(second, NullType):
        return first
    if isinstance(first, NullType):
        return second
    for ladder in (_NUMBERS, _MOMENTS):
        if type(first) in ladder and type(second) in ladder:
            widest = max(first, second, key=lambda kind: ladder.index(type(kind)))
            if not isinstance(widest, DecimalType):
                return widest
            both = _as_decimal(first), _as_decimal(second)
            scale = max(kind.scale for kind in both)
            digits = scale + max(kind.precision - kind.scale for kind in both)
            return DecimalType(digits, scale) if digits <= _MOST_DIGITS else DoubleType()
    return StringType()


def whole_type(number: int) -> DataType:
    if -(1 << 63) <= number < 1 << 63:
        return types.IntegerType() if -(1 << 31) <= number < 1 << 31 else types.LongType()
    digits = len(str(abs(number)))
    return DecimalType(digits, 0) if digits <= _MOST_DIGITS else DoubleType()


def whole(number: int, data_type: DataType) -> int:
    if not -(limit := 1 << _BITS[type(data_type)] - 1) <= number < limit:
        raise ValueError(f"{number} is too large")
    return number


def fixed_point(text: str, data_type: DecimalType) -> decimal.Decimal:
    context = decimal.Context(data_type.precision, decimal.ROUND_HALF_UP)
    try:
        value = context.quantize(decimal.Decimal(text), decimal.Decimal(1).scaleb(-data_type.scale))
    except decimal.InvalidOperation:
        raise ValueError(f"{text!r} does not fit") from None
    if not value.is_finite():
        raise ValueError(f"{text!r} is no decimal")
    return value


def _matched(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(f"{text!r} is no number")
    return text


def _has_any(texts: pa.Array, letters: bytes) -> bool:
    characters = bytes(texts.buffers()[2] or b"")
    return any(letter in characters for letter in letters)


class Parser:
    def __init__(self, options: Options) -> None:
        self._zone = options.text("timeZone", "UTC", "spark.sql.session.timeZone")
        times.zone_named(self._zone)
        given = {
            types.DateType: options.get("dateFormat"),
            types.TimestampType: options.get("timestampFormat"),
            types.TimestampNTZType: options.get("timestampNTZFormat"),
        }
        is_legacy = (
            options.settings.get("spark.sql.legacy.timeParserPolicy", "").upper() == "LEGACY"
        )
        self._patterns = {k: times.Pattern(text, is_legacy) for k, text in given.items() if text}
        self._specials = {
            options.text("nanValue", "NaN"): "nan",
            options.text("positiveInf", "Inf"): "inf",
            options.text("negativeInf", "-Inf"): "-inf",
        }
        options.only("locale", "en-US")

    def _moment(self, text: str, data_type: DataType) -> Any:
        pattern = self._patterns.get(type(data_type))
        zone = times.zone_named(self._zone)
        if not pattern and isinstance(data_type, types.TimestampType):
            text = times.dated(text, zone)
        moment = pattern.parse(text) if pattern else times.parse_iso(text)
        if isinstance(data_type, types.DateType):
            return moment.date()
        if isinstance(data_type, types.TimestampNTZType):
            return moment.replace(tzinfo=None)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(datetime.timezone.utc)

    def of(self, data_type: DataType) -> Callable[[str], Any] | None:
        """A function that raises ValueError for bad text. None for a type that has no text."""
        match data_type:
            case types.IntegralType():
                return lambda text: whole(int(_matched(_INTEGER, text)), data_type)
            case DoubleType() | types.FloatType():
                return lambda text: float(self._specials.get(text) or _matched(_REAL, text))
            case DecimalType():
                return lambda text: fixed_point(text.replace(",", ""), data_type)
            case types.BooleanType():
                return lambda text: bool(("false", "true").index(text.lower()))
            case types.DateType() | types.TimestampType() | types.TimestampNTZType():
                return lambda text: self._moment(text, data_type)
            case StringType() | types.CharType() | types.VarcharType():
                return str
            case types.BinaryType():
                return str.encode
            case NullType():
                return lambda text: None
        return None

    def _reals(self, texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
        if (*self._specials,) != _SPECIALS:
            return None
        if _has_any(texts, b"nN"):  # Arrow reads "nan" and "inf" in any letter case.
            words = texts.filter(pc.match_substring(texts, "n", ignore_case=True)).unique()
            if not {*words.to_pylist()} <= {*_SPECIALS, "Infinity", "-Infinity"}:
                return None
        return (pc.ascii_trim(texts, " ") if _has_any(texts, b" ") else texts).cast(kind)

    def _moments(self, texts: pa.Array, data_type: DataType) -> pa.Array | None:
        kind, is_instant = rows.arrow_type(data_type), isinstance(data_type, types.TimestampType)
        if pattern := self._patterns.get(type(data_type)):
            if (texts := pattern.as_iso(texts)) is None:
                return None
        elif not is_instant:
            return texts.cast(kind)
        try:
            local = texts.cast("timestamp[us]")
        except pa.ArrowInvalid:
            return texts.cast(kind)  # If each names its offset.
        if not is_instant:
            return local.cast(kind)
        if (pc.max(local).value or 0) > _LAST_KNOWN_TO_ARROW:
            return None
        return pc.assume_timezone(local, self._zone).cast(kind)

    def _at_once(self, texts: pa.Array, data_type: DataType) -> pa.Array | None:
        kind = rows.arrow_type(data_type)
        with contextlib.suppress(pa.ArrowInvalid):
            match data_type:
                case StringType():
                    return texts
                case types.IntegralType() if not _has_any(texts, b"xX"):
                    return texts.cast(kind)
                case DoubleType() | types.FloatType():
                    return self._reals(texts, kind)
                case types.DateType() | types.TimestampType() | types.TimestampNTZType():
                    return self._moments(texts, data_type)
        return None

    def column(self, texts: pa.Array, data_type: DataType) -> tuple[pa.Array, pa.Array | None]:
        """The values, with nulls for bad text, and a mask of those if there are any."""
        if (values := self._at_once(texts, data_type)) is not None:
            return values, None
        parse, encoded = self.of(data_type), texts.dictionary_encode()
        assert parse is not None
        distinct, is_sound = [], True
        for text in encoded.dictionary.to_pylist():
            try:
                distinct.append(parse(text))
            except (ValueError, OverflowError):
                distinct.append(None)
                is_sound = False
        values = pa.array(distinct, rows.arrow_type(data_type)).take(encoded.indices)
        return values, None if is_sound else pc.and_(values.is_null(), texts.is_valid())

    def reads(self, text: str, data_type: DataType) -> bool:
        parse = self.of(data_type)
        assert parse is not None
        try:
            parse(text)
        except (ValueError, OverflowError):
            return False
        return True

    def type_of(self, text: str, prefers_date: bool = True) -> DataType:
        if _INTEGER.fullmatch(text) and len(text) <= 2 * _MOST_DIGITS:
            return whole_type(int(text))
        if self.reads(text, DoubleType()):
            return DoubleType()
        is_day = types.DateType in self._patterns or len(text) == len("yyyy-MM-dd")
        if prefers_date and is_day and self.reads(text, types.DateType()):
            return types.DateType()
        others = (types.TimestampType(), types.BooleanType())
        return next((kind for kind in others if self.reads(text, kind)), StringType())

    def widened(self, known: DataType, texts: pa.Array, prefers_date: bool) -> DataType:
        """The type that holds `known` and all the texts."""
        if texts.null_count == len(texts) or isinstance(known, StringType):
            return known
        known = wider(known, self.type_of(texts.drop_null()[0].as_py(), prefers_date))
        if self._at_once(texts, known) is not None:
            return known
        for text in texts.drop_null().unique().to_pylist():
            if (widest := wider(known, self.type_of(text, prefers_date))) != known:
                known = widest
                if self._at_once(texts, known) is not None:
                    break
        return known
