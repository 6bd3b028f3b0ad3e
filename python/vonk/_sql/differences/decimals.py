"""Arithmetic on decimals. Sail gives results other digits than Spark, and does not round them."""

from __future__ import annotations

from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.common_type import MOST_DIGITS
from vonk._sql.differences.entries import Kinds

_Shape = tuple[int, int]  # Digits in all, and after the point.
_LEAST_SCALE = 6
_SAILS_EXTRA_SCALE = 4  # What its quotient has beyond its dividend.
_SAFE_SCALE = 24  # With more, Sail's 128 bits overflow on ordinary amounts.


def _shape(kind: str, literal: object) -> _Shape | None:
    if type(literal) is int:
        return len(str(abs(literal))), 0
    return common_type.as_decimal(kind)


def result(sign: str, left: _Shape, right: _Shape) -> _Shape:
    (p1, s1), (p2, s2) = left, right
    whole, scale = {
        "*": (p1 - s1 + p2 - s2 + 1, s1 + s2),
        "/": (p1 - s1 + s2, max(_LEAST_SCALE, s1 + p2 + 1)),
        "%": (min(p1 - s1, p2 - s2), max(s1, s2)),
    }.get(sign, (max(p1 - s1, p2 - s2) + 1, max(s1, s2)))
    if whole + scale <= MOST_DIGITS:
        return whole + scale, scale
    return MOST_DIGITS, max(MOST_DIGITS - whole, min(scale, _LEAST_SCALE))


def operands(call: Call, kinds: Kinds) -> tuple[_Shape, _Shape] | None:
    """None unless the result is a decimal."""
    left, right = map(_shape, kinds, call.values())
    return (left, right) if left and right and any(map(common_type.decimal_parts, kinds)) else None


def _cast(template: str, digits: int, scale: int) -> str:
    return f"cast({template} as decimal({min(digits, MOST_DIGITS)},{scale}))"


def operation(call: Call, kinds: Kinds) -> Edit | str | None:
    if not (shapes := operands(call, kinds)):
        return None
    left, right = shapes
    goal = result(call.name, left, right)
    scale = left[1]  # That of the left operand, which decides a quotient's.
    if call.name == "/":
        scale = max(scale, goal[1] + 1 - _SAILS_EXTRA_SCALE)
    needed = {"*": scale + right[1], "/": scale + _SAILS_EXTRA_SCALE + right[1]}.get(call.name, 0)
    if needed > _SAFE_SCALE:
        return _cast(f"vonk_decimal({{0}}, '{call.name}', {{1}}, {goal[1]})", *goal)
    widened = {0: _cast("{0}", left[0] - left[1] + scale, scale), 1: _cast("{0}", *right)}
    return Edit(_cast("{call}", *goal), widened if call.name == "/" else {})
