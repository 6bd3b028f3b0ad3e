"""The type that Spark gives to values of several types, by the names of the types."""

from __future__ import annotations

import re
from collections.abc import Iterable

MOST_DIGITS = 38
_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
_MOMENTS = ("date", "timestamp_ntz", "timestamp")


def decimal_parts(kind: str) -> tuple[int, int] | None:
    match = re.fullmatch(r"decimal\((\d+), ?(\d+)\)", kind)
    return (int(match[1]), int(match[2])) if match else None


def as_decimal(kind: str) -> tuple[int, int] | None:
    """The same for an integer too."""
    return (_DIGITS[kind], 0) if kind in _DIGITS else decimal_parts(kind)


def fields(kind: str) -> list[tuple[str, str]]:
    """A struct's names and types. Any other type has none."""
    if not kind.startswith("struct<"):
        return []
    found, depth = [""], 0
    for letter in kind.removeprefix("struct<")[:-1]:
        depth += (letter in "<(") - (letter in ">)")
        if letter == "," and depth == 0:
            found.append("")
        else:
            found[-1] += letter
    return [
        (name.strip("` "), inner.strip()) for name, _, inner in (f.partition(":") for f in found)
    ]


def is_number(kind: str) -> bool:
    return kind in (*_DIGITS, "float", "double") or decimal_parts(kind) is not None


def of(kinds: Iterable[str]) -> str | None:
    """None if there is none, or if it is nested."""
    distinct = {*kinds} - {"void"}
    others = distinct - {"string"}
    if len(distinct) <= 1:
        return next((kind for kind in distinct if "<" not in kind), None)
    if others <= {*_MOMENTS}:
        return max(others, key=_MOMENTS.index)
    if not all(map(is_number, others)):
        return "boolean" if others == {"boolean"} else None
    if others <= _DIGITS.keys():
        return "bigint" if "string" in distinct else max(others, key=_DIGITS.__getitem__)
    if distinct & {"string", "float", "double"}:
        return "double"
    parts = [*filter(None, map(as_decimal, distinct))]
    whole = max(digits - scale for digits, scale in parts)
    scale = min(max(scale for _, scale in parts), MOST_DIGITS - whole)
    return f"decimal({whole + scale},{scale})"
