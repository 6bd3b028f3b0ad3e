"""Functions of numbers."""

from __future__ import annotations

from vonk._sql.differences import common_type, decimals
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

_NO_NEGATIVE = (
    "if((startswith({call}, '-') and ({2} > 0)), "
    "raise_error('conv of a negative number is not supported'), {call})"
)


def rounded(call: Call, kind: str, places: object) -> str | None:
    """Spark rounds a double's shortest decimal form. `half` is the double that has that form."""
    is_known = isinstance(places, int) and places in range(16)
    if kind != "double" or not is_known or not call.arguments[0].is_repeatable:
        return None
    scale = f"1.0e{places}d"
    below = f"cast(floor((abs({{0}}) * {scale})) as double)"
    half = f"(({below} + 0.5d) / {scale})"
    goes_up = f"(abs({{0}}) >= {half})"
    if call.name in ("bround", "format_number"):
        goes_up = f"if((abs({{0}}) = {half}), (({below} % 2.0d) = 1.0d), {goes_up})"
    size = f"(({below} + cast({goes_up} as int)) / {scale})"
    return f"if(((abs({{0}}) * {scale}) < 1.0e15d), ((signum({{0}}) * {size}) + 0.0d), {{0}})"


def _round(call: Call, kinds: Kinds) -> str | None:
    _, places, *_ = *call.values(), 0
    if (
        call.name == "round"
        and type(places) is int
        and (parts := common_type.decimal_parts(kinds[0]))
    ):
        scale = min(parts[1], max(places, 0))
        digits = min(max(parts[0] - parts[1] + scale, -places) + 1, common_type.MOST_DIGITS)
        return f"cast({{call}} as decimal({digits},{scale}))"
    return rounded(call, kinds[0], places)


def _format_decimal(call: Call, kinds: Kinds) -> Edit | None:
    """Sail formats the nearest double, which may lie on the other side of a half."""
    template = common_type.decimal_parts(kinds[0]) and rounded(call, "double", call.values()[1])
    return Edit(arguments={0: template.replace("{0}", "cast({0} as double)")}) if template else None


def _modulus(call: Call, kinds: Kinds) -> str | None:
    shapes = decimals.operands(call, kinds)
    shape = shapes and decimals.result("%", *shapes)
    return f"cast({{call}} as decimal({shape[0]},{shape[1]}))" if shape else None


def _hashable(kind: str) -> str | None:
    """Spark hashes a short decimal as the integer of its digits."""
    parts = common_type.decimal_parts(kind)
    if not parts or parts[0] > 18:
        return None
    return f"cast(({{0}} * cast('{10 ** parts[1]}' as decimal(19,0))) as bigint)"


DIFFERENCES = [
    Difference("log", "log(i)", always("ln({0})"), concerns=has(1)),
    Difference(
        "log",
        "log(i, 8)",
        always("if(isnull((ln({0}) + ln({1}))), null, {call})"),
        concerns=has(2),
    ),
    Difference("isnan", "isnan(n)", always("coalesce(isnan(cast({0} as double)), false)")),
    Difference("rint", "rint(d)", always("bround(cast({0} as double), 0)")),
    Difference("conv", "conv(n, 10, 2)", always(_NO_NEGATIVE)),
    Difference("bround round", "round(1.005d + i - i, 2)", _round, FIRST),
    Difference(
        "ceil ceiling floor",
        "floor(d + 0.067, 1)",
        lambda call, kinds: casts(kinds, {"double": "decimal(30,15)"}.get),
        FIRST,
        has(2),
    ),
    Difference("format_number", "format_number(m - 2.15, 1)", _format_decimal, FIRST, has(2)),
    Difference("pmod", "pmod(m, 2)", _modulus, ALL, has(2)),
    Difference(
        "hash xxhash64",
        "hash(d, f, b, day, t, m)",
        lambda call, kinds: for_each(kinds, _hashable),
        ALL,
    ),
]
