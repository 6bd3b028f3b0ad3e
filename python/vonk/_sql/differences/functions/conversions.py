"""Casts, and the conversions that Spark makes unasked."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable

from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    ALL,
    FIRST,
    Difference,
    Kinds,
    always,
    casts,
    for_each,
    has,
)
from vonk._sql.differences.functions.numbers import rounded

_FRACTIONAL = ("float", "double")
_NO_EXPONENT = "if(contains(lower({0}), 'e'), vonk_without_exponent({0}), {0})"
_DATE_PART = r"'^\\s*(\\d{4}-\\d\\d?-\\d\\d?)(?:[ T].*)?\\s*$', '$1'"


def _unify(call: Call, kinds: Kinds) -> Edit | None:
    """Sail's schema has the type of the first alone, and it prefers a decimal to a double."""
    goal = common_type.of(kinds)
    return casts(kinds, lambda kind: None if kind == "void" else goal, call.name == "if")


def _may_mix(call: Call) -> bool:
    values = call.values()[call.name == "if" :]
    return len(values) > 1 and (
        None in values or len({*map(type, values)}) > 1 or type(values[0]) is decimal.Decimal
    )


def _has_decimal(call: Call) -> bool:
    return {type(argument.value) is decimal.Decimal for argument in call.arguments} == {True, False}


def _has_fraction(call: Call) -> bool:
    values = call.values()
    return None in values and any(type(value) is decimal.Decimal for value in values)


def _compare_doubles(call: Call, kinds: Kinds) -> Edit | None:
    """Sail would round a string or a float to the digits of the decimal beside it."""
    goal = common_type.of(kinds)
    return casts(kinds, lambda kind: goal) if goal == "double" else None


def _has_no_plain_literal(call: Call) -> bool:
    return not any(type(value) in (int, str) for value in call.values())


def _keep_first_type(call: Call, kinds: Kinds) -> Edit | None:
    edit = _unify(call, kinds) if kinds[0] != "void" else None
    return edit and edit._replace(whole=f"cast({{call}} as {kinds[0]})")


def as_text(kind: str) -> str | None:
    """For a type that Sail spells otherwise when it converts unasked."""
    if kind in _FRACTIONAL or ("<" in kind and "interval" not in kind):
        return "vonk_text({0})"
    return "cast({0} as string)" if kind.startswith("timestamp") else None


def as_texts(kind: str) -> str | None:
    """The same for the elements of an array."""
    return "vonk_texts({0})" if re.fullmatch("array<(float|double|timestamp.*)>", kind) else None


def _text_wanted(call: Call, kinds: Kinds) -> Edit | None:
    def template(kind: str) -> str | None:
        if kind in ("string", "binary", "void") or "<" in kind:
            return None
        return as_text(kind) or "cast({0} as string)"

    return for_each(kinds, template)


def _join_texts(call: Call, kinds: Kinds) -> Edit | None:
    def template(kind: str) -> str | None:
        if "<" not in kind:
            return as_text(kind)
        is_list = call.name == "concat_ws" and re.fullmatch("array<(?!string).*", kind)
        return (as_texts(kind) or "cast({0} as array<string>)") if is_list else None

    return for_each(kinds, template)


def _to_decimal(call: Call, kinds: Kinds) -> Edit | None:
    parts = common_type.decimal_parts(call.target)
    template = _NO_EXPONENT if kinds[0] == "string" else parts and rounded(call, kinds[0], parts[1])
    return Edit(arguments={0: template}) if template else None


def _number_wanted(call: Call, kinds: Kinds) -> Edit | None:
    goal = common_type.of(kinds) if call.name in ("+", "-", "*", "%") else None
    goal = goal if goal and common_type.is_number(goal) else "double"
    is_numeric = all(kind == "string" or common_type.is_number(kind) for kind in kinds)
    return casts(kinds, lambda kind: goal if kind == "string" and is_numeric else None)


def _casts_to(target: str) -> Callable[[Call], bool]:
    return lambda call: call.target.replace(" ", "").startswith(target)


def _if_string(edit: Edit) -> Callable[[Call, Kinds], Edit | None]:
    return lambda call, kinds: edit if kinds[0] == "string" else None


_COMPARISONS = "= == != <> < <= > >= <=> between in"
DIFFERENCES = [
    Difference("ifnull nvl", "nvl(m, 0.125)", always(Edit(function="coalesce"))),
    Difference(
        "array coalesce greatest least when",
        "case when b then 1.0 else d end",
        _unify,
        ALL,
        _may_mix,
    ),
    Difference("nvl2", "nvl2(i, m, d)", always("if(isnotnull({0}), {1}, {2})"), concerns=has(3)),
    Difference("if", "if(b, i, d)", _unify, slice(1, None), _may_mix),
    Difference("values", "SELECT * FROM VALUES (0.5), (pi()) v(x)", _unify, ALL, _has_decimal),
    Difference("nullif", "nullif(i, 0.0)", _keep_first_type, ALL, _may_mix),
    Difference(_COMPARISONS, "f = -1.255", _compare_doubles, ALL, _has_fraction),
    Difference(
        "cast try_cast",
        "cast(d / 1e6 as string)",
        lambda call, kinds: None if kinds[0].startswith("timestamp") else as_text(kinds[0]),
        FIRST,
        _casts_to("string"),
    ),
    Difference(
        "cast try_cast",
        "cast(array(d, d * 1e9) as array<string>)",
        lambda call, kinds: as_texts(kinds[0]),
        FIRST,
        _casts_to("array<string>"),
    ),
    Difference(
        "cast try_cast", "cast(d as decimal(10,2))", _to_decimal, FIRST, _casts_to("decimal")
    ),
    Difference(
        "try_cast",
        "try_cast(concat('2024-01-0', id, 'T10:00:00Z') as date)",
        _if_string(Edit(arguments={0: f"regexp_replace({{0}}, {_DATE_PART})"})),
        FIRST,
        _casts_to("date"),
    ),
    Difference(
        "cast try_cast",
        "NY cast(t as timestamp_ntz)",
        lambda call, kinds: for_each(kinds, {"timestamp": "cast({0} as string)"}.get),
        FIRST,
        _casts_to("timestamp_ntz"),
    ),
    Difference("concat concat_ws ||", "concat_ws('-', t, d * 1e9)", _join_texts, ALL),
    Difference(
        """char_length contains endswith ilike instr left len length like lower lpad ltrim
        regexp_extract regexp_extract_all regexp_replace repeat replace reverse right rlike rpad
        rtrim split split_part startswith substr substring substring_index translate trim upper""",
        "substring(t, 1, 13)",
        _text_wanted,
        FIRST,
        lambda call: call.values()[:1] == [None],
    ),
]

# Comparisons are everywhere, so this is looked for only once a session has met a decimal.
DECIMAL_COMPARISONS = Difference(
    _COMPARISONS,
    "m + 98762.93 <= 98765.43d + (id - 1)",
    _compare_doubles,
    ALL,
    _has_no_plain_literal,
)

# As in Spark, these are casts in the names of columns too.
CASTS = Difference(
    "bigint double float int smallint string timestamp tinyint",
    "bigint(t)",
    lambda call, kinds: f"cast({{0}} as {call.name})",
    concerns=has(1),
)

# Sail refuses these calls on strings, so they are looked at only in a plan that it has refused.
FROM_TEXT = Difference(
    """+ - * / % abs avg ceil corr exp floor kurtosis ln log10 log2 mean median negative pow power
    round skewness sqrt std stddev stddev_pop stddev_samp sum var_pop var_samp variance""",
    "avg(n)",
    _number_wanted,
    slice(2),
)
