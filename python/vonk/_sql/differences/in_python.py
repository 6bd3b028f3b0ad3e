"""Functions that Sail calls in place of its own. A template names one with the prefix vonk_."""

from __future__ import annotations

import functools
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type

from vonk._sql import rows
from vonk._sql.differences import regexes
from vonk._sql.files import printing
from vonk._sql.files.options import Options

PREFIX = "vonk_"
_SCALAR_ARROW_UDF = 250
_STEP = re.compile(r"\.([^.\[]+)|\['([^']*)'\]|\[(\d+|\*)\]")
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
    from vonk._sql.files import json

    return json.Reader(Options({"allowUnquotedControlChars": "true"}, {}))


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


_TEXT, _TEXTS = types.StringType(), types.ArrayType(types.StringType())
_OF_COLUMNS = {"text": _TEXT, "to_json": _TEXT}
_OF_VALUES = {
    **dict.fromkeys(("initcap", "get_json_object", "regexp_replace", "regexp_extract"), _TEXT),
    **dict.fromkeys(("regexp_extract_all", "split"), _TEXTS),
    "rlike": types.BooleanType(),
}


def _by_value(name: str, *columns: pa.Array) -> pa.Array:
    function, given = globals()[name], zip(*(column.to_pylist() for column in columns))
    results = [None if None in values else function(*values) for values in given]
    return pa.array(results, rows.arrow_type(_OF_VALUES[name]))


def registration(name: str) -> dict[str, object]:
    """The fields of the command that makes one known to Sail."""
    from pyspark.sql.connect.types import pyspark_types_to_proto_types

    kind = (_OF_COLUMNS | _OF_VALUES)[name]
    function = globals()[name] if name in _OF_COLUMNS else functools.partial(_by_value, name)
    udf = {
        "output_type": pyspark_types_to_proto_types(kind),
        "eval_type": _SCALAR_ARROW_UDF,
        "command": pickle.dumps((function, kind)),
        "python_ver": "{}.{}".format(*sys.version_info),
    }
    return {"function_name": PREFIX + name, "deterministic": True, "python_udf": udf}
