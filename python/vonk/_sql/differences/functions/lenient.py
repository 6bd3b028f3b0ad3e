"""With spark.sql.ansi.enabled off, Spark gives null for bad input, and mixes types otherwise."""

from __future__ import annotations

from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    ALL,
    Difference,
    Kinds,
    always,
    casts,
    for_each,
)


def _unify(call: Call, kinds: Kinds) -> Edit | None:
    goal = "string" if "string" in kinds else "float"
    holds = goal == "string" or (
        "float" in kinds
        and {*kinds}.isdisjoint(("double", *filter(common_type.decimal_parts, kinds)))
    )
    return casts(kinds, lambda kind: goal, call.name == "if") if holds else None


def _numbers(call: Call, kinds: Kinds) -> Edit | None:
    is_numeric = all(kind == "string" or common_type.is_number(kind) for kind in kinds)
    return for_each(kinds, {"string": "try_cast({0} as double)"}.get) if is_numeric else None


DIFFERENCES = [
    Difference("array coalesce greatest least when", "LAX coalesce(i, s)", _unify, ALL),
    Difference("if", "LAX if(b, i, s)", _unify, slice(1, None)),
    Difference("+ - * / %", "LAX s + 1", _numbers, ALL),
    Difference(
        "cast",
        "LAX cast(s as double)",
        lambda call, kinds: f"try_cast({{0}} as {call.target})",
        concerns=lambda call: call.target.startswith(
            ("bool", "date", "decimal", "double", "float")
        ),
    ),
    Difference("element_at", "LAX element_at(a, 9)", always(Edit(function="try_element_at"))),
]
