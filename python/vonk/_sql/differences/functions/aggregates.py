"""Aggregate functions, in groups and in windows."""

from __future__ import annotations

import math

from vonk._sql import plans
from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    FIRST,
    SECOND,
    Difference,
    Kinds,
    always,
    for_each,
    has,
    refuse,
)

_SUM = "aggregate(array_compact({call}), 0.0d, (a, b) -> (a + b))"
_COUNT = "size(array_compact({call}))"
_NO_NAN = "if(isnan({0}), raise_error('NaN in a moving stddev or variance is not supported'), {0})"
_WITH_NAN = {
    "min": "coalesce(min(if(isnan({0}), null, {0})), {call})",
    "max": "coalesce(max(if(isnan({0}), {0}, null)), {call})",
}
_DEFAULT_BITS = 9  # For a relative error of 0.05.


def _average(call: Call, kinds: Kinds) -> Edit | str | None:
    """Sail cuts a decimal's further digits off."""
    if not (parts := common_type.decimal_parts(kinds[0])):
        return None
    if parts[0] > 30:  # It has no room for more.
        if call.has_clauses:
            refuse(call)
        scale = min(parts[1] + 4, common_type.MOST_DIGITS)
        kind = f"decimal({min(parts[0] + 4, common_type.MOST_DIGITS)},{scale})"
        return f"cast(vonk_decimal(sum({{0}}), '/', count({{0}}), {scale}) as {kind})"
    kind = f"decimal({parts[0] + 4},{parts[1] + 4})"
    return Edit(f"cast({{call}} as {kind})", {0: f"cast({{0}} as {kind})"})


def _sum_each_frame(call: Call, kinds: Kinds) -> Edit | None:
    """Sail subtracts what leaves the frame, so a NaN, or a large number's rounding, never does."""
    if kinds[0] not in ("double", "float"):
        return None
    result = _SUM if call.name == "sum" else f"({_SUM} / nullif({_COUNT}, 0))"
    return Edit(f"if(({_COUNT} > 0), {result}, null)", {0: "cast({0} as double)"}, "collect_list")


def quantile(fraction: float) -> str:
    """Exact, which is what Spark's estimate is for up to thousands of rows."""
    place = f"greatest(cast(ceil((count({{0}}) * {fraction:.17f}d)) as int), 1)"
    return f"try_element_at(sort_array(collect_list({{0}})), {place})"


def _quantiles(call: Call, kinds: Kinds) -> str:
    wanted = call.arguments[1].value
    listed = wanted if isinstance(wanted, list) else [wanted]
    if call.has_clauses or not listed or not all(p is not None and 0 <= p <= 1 for p in listed):
        refuse(call)
    each = ", ".join(quantile(float(fraction)) for fraction in listed)
    return f"if((count({{0}}) > 0), array({each}), null)" if listed is wanted else each


def _mark(bits: int) -> str:
    """A value's register and rank in HyperLogLog++, for `in_python.distinct_count`."""
    register = f"shiftrightunsigned(xxhash64({{0}}), {64 - bits})"
    rank = f"(65 - length(bin((shiftleft(xxhash64({{0}}), {bits}) | {1 << bits - 1}))))"
    return f"if(isnull({{0}}), null, (shiftleft({register}, 6) | {rank}))"


def distinct_estimate(bits: int = _DEFAULT_BITS) -> str:
    return f"vonk_distinct_count(collect_set({_mark(bits)}), {bits})"


def _count_distinct(call: Call, kinds: Kinds) -> Edit | str:
    if has(1)(call):
        whole = f"vonk_distinct_count({{call}}, {_DEFAULT_BITS})"
        return Edit(whole, {0: _mark(_DEFAULT_BITS)}, "collect_set")
    if call.has_clauses or not (error := call.values()[1]):
        refuse(call)
    return distinct_estimate(math.ceil(2 * math.log2(1.106 / float(error))))


def _nulls_first(name: str, value: str, kind: str) -> str:
    """A key that Sail orders as Spark orders the value. None is known for arrays with nulls."""
    if kind.startswith("array<"):
        test = f"(size(array_compact({value})) < size({value}))"
        if kind.count("<") > 1:
            test = f"contains(cast({value} as string), 'null')"
        refusal = f"raise_error('{name} of an array that holds a null is not supported')"
        return f"if(isnull(if({test}, {refusal}, 0)), null, {value})"
    parts = []
    for at, (field, inner) in enumerate(common_type.fields(kind)):
        part = f"{value}.{plans.quoted(field)}"
        parts.append(f"'has{at}', isnotnull({part}), 'key{at}', {_nulls_first(name, part, inner)}")
    return f"if(isnull({value}), null, named_struct({', '.join(parts)}))" if parts else value


def _extreme_by(call: Call, kinds: Kinds) -> Edit | None:
    key = _nulls_first(call.name, "{0}", kinds[0])
    return None if key == "{0}" else Edit(arguments={1: key})


def _extreme(call: Call, kinds: Kinds) -> Edit | str | None:
    """Spark puts a NaN last, and a null within an array or a struct first."""
    if kinds[0] in ("double", "float") and not call.has_clauses:
        return _WITH_NAN[call.name]
    if not kinds[0].startswith(("array<", "struct<")):
        return None
    if call.has_clauses:
        key = _nulls_first(call.name, "{0}", kinds[0])
        pair = f"if(isnull({{0}}), null, named_struct('key', {key}, 'value', {{0}}))"
        return Edit("{call}.value", {0: pair})
    place = "1" if call.name == "min" else "(0 - 1)"
    return f"try_element_at(sort_array(collect_list({{0}})), {place})"


DIFFERENCES = [
    Difference(
        "array_agg collect_list collect_set",
        "collect_list(i) over (order by id)",
        always("coalesce(array_compact({call}), array())"),
        concerns=lambda call: call.has_clauses,
    ),
    Difference("approx_percentile percentile_approx", "percentile_approx(i, 0.5)", _quantiles),
    Difference(
        "approx_count_distinct", "SELECT approx_count_distinct(id) FROM range(300)", _count_distinct
    ),
    Difference("histogram_numeric", "SELECT histogram_numeric(id, 5) FROM range(100)", refuse),
    Difference("regr_count", "regr_count(d, i)", always("cast({call} as bigint)")),
    Difference(
        "avg mean sum",
        "sum(if(id = 1, double('nan'), d)) over (order by id rows 1 preceding)",
        _sum_each_frame,
        FIRST,
        lambda call: call.slides,
    ),
    Difference(
        "std stddev stddev_pop stddev_samp var_pop var_samp variance",
        "stddev(if(id = 1, double('nan'), id)) over (order by id rows 1 preceding)",
        lambda call, kinds: for_each(kinds, dict.fromkeys(("double", "float"), _NO_NAN).get),
        FIRST,
        lambda call: call.slides,
    ),
    Difference(
        "count",
        "count(distinct d * 0)",
        lambda call, kinds: for_each(kinds, {"double": "({0} + 0.0d)"}.get),  # No -0.0 is left.
        FIRST,
        lambda call: call.is_distinct and has(1)(call),
    ),
    Difference("avg mean", "avg(m)", _average, FIRST),
    Difference(
        "try_avg",
        "try_avg(cast(repeat('1', 38) as decimal(38, 0)))",
        lambda call, kinds: refuse(call) if common_type.decimal_parts(kinds[0]) else None,
        FIRST,
    ),
    Difference("max min", "max(a)", _extreme, FIRST),
    Difference("max_by min_by", "SELECT min_by(id, struct(i, id)) FROM t", _extreme_by, SECOND),
]
