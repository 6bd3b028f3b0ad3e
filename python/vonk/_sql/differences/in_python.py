"""Functions that Sail calls in place of its own. A template names one with the prefix vonk_."""

from __future__ import annotations

import functools
import json
import math
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.connect import proto
from pyspark.sql.connect.types import pyspark_types_to_proto_types
from pyspark.sql.pandas.types import from_arrow_type

from vonk._sql import rows
from vonk._sql.differences import regexes
from vonk._sql.files import printing
from vonk._sql.files.options import Options

PREFIX = "vonk_"
_SCALAR_ARROW_UDF = 250
_STEP = re.compile(r"\.([^.\[]+)|\['([^']*)'\]|\[(\d+|\*)\]")
_WIDE = Context(prec=120, rounding=ROUND_HALF_UP)
# For 4 to 18 bits: up to what count HyperLogLog++ goes by its empty registers.
_LINEAR_LIMITS = (
    10,
    20,
    40,
    80,
    220,
    400,
    900,
    1800,
    3100,
    6500,
    15500,
    20000,
    50000,
    120000,
    350000,
)
_CAST_TIMES = dict.fromkeys(("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS")


def _printer(column: pa.Array, options: dict[str, str]) -> tuple[printing.Printer, types.DataType]:
    """A column's timestamps carry the session's time zone."""
    zone = re.search(r"tz=([^\]]+)\]", str(column.type))
    settings = {"spark.sql.session.timeZone": zone[1]} if zone else {}
    kind = from_arrow_type(column.type, prefer_timestamp_ntz=True)
    return printing.Printer(Options(options, settings)), kind


def _each(write: Callable[[Any], str], column: pa.Array) -> pa.Array:
    return pa.array([None if v is None else write(v) for v in column.to_pylist()], pa.string())


def _caster(printer: printing.Printer, kind: types.DataType) -> Callable[[Any], str]:
    write: Callable[[Any], str]
    match kind:
        case types.StructType():
            parts = [_caster(printer, field.dataType) for field in kind]
            write = lambda row: f"{{{', '.join(p(v) for p, v in zip(parts, row.values()))}}}"
        case types.ArrayType():
            element = _caster(printer, kind.elementType)
            write = lambda items: f"[{', '.join(map(element, items))}]"
        case types.MapType():
            key, item = _caster(printer, kind.keyType), _caster(printer, kind.valueType)
            write = lambda pairs: f"{{{', '.join(f'{key(k)} -> {item(v)}' for k, v in pairs)}}}"
        case types.TimestampType() | types.TimestampNTZType():
            moment = printer.of(kind) or str
            write = lambda value: moment(value).rstrip("0").removesuffix(".")
        case types.BinaryType():
            write = lambda data: data.decode(errors="replace")
        case _:
            write = printer.of(kind) or str
    return lambda value: "null" if value is None else write(value)


def text(column: pa.Array) -> pa.Array:
    return _each(_caster(*_printer(column, _CAST_TIMES)), column)


def texts(column: pa.Array) -> pa.Array:
    printer, kind = _printer(column, _CAST_TIMES)
    write = _caster(printer, kind.elementType)
    lists = (
        items and [item if item is None else write(item) for item in items]
        for items in column.to_pylist()
    )
    return pa.array(lists, pa.list_(pa.string()))


def to_json(column: pa.Array) -> pa.Array:
    printer, kind = _printer(column, {})
    return _each(printer.json_of(kind, skips_nulls=True), column)


def initcap(value: str) -> str:
    return " ".join(word[:1].title() + word[1:] for word in value.lower().split(" "))


def _matches(value: Any, steps: list[tuple[str, str, str]]) -> Iterator[Any]:
    if not steps:
        yield value
        return
    (name, quoted, index), rest = steps[0], steps[1:]
    if not index and isinstance(value, dict) and value.get(name or quoted) is not None:
        yield from _matches(value[name or quoted], rest)
    elif index and isinstance(value, list):
        for item in value if index == "*" else value[int(index) : int(index) + 1]:
            yield from _matches(item, rest)


@functools.cache
def _json_reader() -> Any:
    from vonk._sql.files.json import Reader

    return Reader(Options({"allowUnquotedControlChars": "true"}, {}))


def get_json_object(document: str, path: str) -> str | None:
    from vonk._sql.files.json import compact

    if _STEP.sub("", path) != "$":
        return None
    try:
        found = [*_matches(_json_reader().value_in(document), _STEP.findall(path))]
    except ValueError:
        return None
    if len(found) != 1:
        return compact(found) if found else None
    return found[0] if isinstance(found[0], str) and "[*]" not in path else compact(found[0])


def _refuse_constant(name: str) -> None:
    raise NotImplementedError(f"{name} in from_json or json_tuple is not supported")


def strict_json(document: str) -> str:
    """Spark reads strings in single quotes too."""
    from vonk._sql.files.json import compact

    try:
        strict = compact(_json_reader().value_in(document))
    except ValueError:
        return document
    json.loads(strict, parse_constant=_refuse_constant)
    return strict


def rlike(value: str, pattern: str) -> bool:
    return regexes.for_python(pattern).search(value) is not None


def regexp_replace(value: str, pattern: str, replacement: str) -> str:
    return regexes.for_python(pattern).sub(regexes.replacement_for_python(replacement), value)


def regexp_extract(value: str, pattern: str, group: int = 1) -> str:
    return next(iter(regexp_extract_all(value, pattern, group)), "")


def regexp_extract_all(value: str, pattern: str, group: int = 1) -> list[str]:
    return [match[group] or "" for match in regexes.for_python(pattern).finditer(value)]


def split(value: str, pattern: str, limit: int = -1) -> list[str]:
    pieces: list[str] = []
    start = 0
    for match in regexes.for_python(pattern).finditer(value):
        if len(pieces) == limit - 1 or (not pattern and match.start() == len(value)):
            break
        if match.end():
            pieces.append(value[start : match.start()])
            start = match.end()
    return [*pieces, value[start:]]


def decimal(left: Decimal | int, sign: str, right: Decimal | int, scale: int) -> str:
    if sign == "/" and not right:
        raise ZeroDivisionError("[DIVIDE_BY_ZERO] Division by zero.")
    exact = (_WIDE.multiply if sign == "*" else _WIDE.divide)(left, right)
    return f"{_WIDE.quantize(exact, Decimal(1).scaleb(-scale)):f}"


def without_exponent(number: str) -> str:
    is_number = re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d\d?\d?\s*", number)
    return f"{Decimal(number):f}" if is_number else number


def _distinct_count(marks: list[int | None], bits: int) -> int:
    """HyperLogLog++, but for the counts at which Spark corrects its estimate from a table."""
    size = 1 << bits
    ranks = dict(divmod(mark, 64) for mark in sorted(filter(None, marks)))
    empty = size - len(ranks)
    if empty and (counted := size * math.log(size / empty)) <= _LINEAR_LIMITS[min(bits, 18) - 4]:
        return round(counted)
    alpha = {4: 0.673, 5: 0.697, 6: 0.709}.get(bits, 0.7213 / (1 + 1.079 / size))
    estimate = alpha * size * size / (empty + sum(2.0**-rank for rank in ranks.values()))
    if estimate < 5 * size:
        raise NotImplementedError(
            f"approx_count_distinct of about {estimate:.0f} values is not supported: "
            "use count_distinct"
        )
    return round(estimate)


def distinct_count(marks: pa.Array, bits: pa.Array) -> pa.Array:
    given = zip(marks.to_pylist(), bits.to_pylist())
    return pa.array([_distinct_count(each or [], count) for each, count in given], pa.int64())


def _by_value(function: Callable[..., Any], kind: types.DataType, *columns: pa.Array) -> pa.Array:
    given = zip(*(column.to_pylist() for column in columns))
    results = [None if None in values else function(*values) for values in given]
    return pa.array(results, rows.arrow_type(kind))


def _drawn(name: str, kind: types.DataType, places: pa.Array, *constants: pa.Array) -> pa.Array:
    from vonk._sql.differences import generators

    if not len(places):
        return pa.array([], rows.arrow_type(kind))
    seed, *rest = (column[0].as_py() for column in constants)
    generator = getattr(generators, name)
    drawn = generators.drawn(generator, places.to_numpy(), int(seed or 0), *rest)
    return pa.array(drawn, rows.arrow_type(kind))


_Function = tuple[Callable[..., pa.Array], types.DataType]
_TEXT, _TEXTS = types.StringType(), types.ArrayType(types.StringType())


def _of_values(kind: types.DataType, *functions: Callable[..., Any]) -> dict[str, _Function]:
    return {each.__name__: (functools.partial(_by_value, each, kind), kind) for each in functions}


def _of_places(kind: types.DataType, *names: str) -> dict[str, _Function]:
    return {name: (functools.partial(_drawn, name, kind), kind) for name in names}


_FUNCTIONS: dict[str, _Function] = {
    "text": (text, _TEXT),
    "texts": (texts, _TEXTS),
    "to_json": (to_json, _TEXT),
    "distinct_count": (distinct_count, types.LongType()),
    **_of_values(
        _TEXT, decimal, get_json_object, initcap, regexp_extract, regexp_replace, strict_json
    ),
    **_of_values(_TEXT, without_exponent),
    **_of_values(_TEXTS, regexp_extract_all, split),
    **_of_values(types.BooleanType(), rlike),
    **_of_places(types.DoubleType(), "rand", "randn"),
    **_of_places(_TEXT, "randstr", "uuids"),
    **_of_places(types.IntegerType(), "poisson"),
}
_NAMES = re.compile(f"{PREFIX}({'|'.join(sorted(_FUNCTIONS, reverse=True))})".encode())


def registrations(plan: proto.Relation, known: set[str]) -> Iterator[proto.Command]:
    """The commands that tell Sail of those that a plan calls. Each is then added to `known`."""
    for name in {*map(bytes.decode, _NAMES.findall(plan.SerializeToString()))} - known:
        function, kind = _FUNCTIONS[name]
        udf = {
            "output_type": pyspark_types_to_proto_types(kind),
            "eval_type": _SCALAR_ARROW_UDF,
            "command": pickle.dumps((function, kind)),
            "python_ver": "{}.{}".format(*sys.version_info),
        }
        fields = {"function_name": PREFIX + name, "deterministic": True, "python_udf": udf}
        yield proto.Command(register_function=fields)
        known.add(name)
