"""Where Sail's arithmetic is not Spark's: it wraps around, and some results have other types.

Arithmetic is in most queries, so Sail is asked for the types of all a step's operands at once.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Set
from typing import NamedTuple

from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import plans
from vonk._sql.differences import common_type, decimals, message_calls, text_calls
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.calls import Call, Edit, Site
from vonk._sql.differences.entries import ALL, Difference, Kinds, has
from vonk.errors import Unsupported

NAMES = {"+", "-", "*", "/", "%", "sum"}
# In the analysed plan, its null is cast to the operand's type.
_PROBE = "if(('vonk_operand_%d_%d' = ''), null, {0})"
_PROBED = re.compile(r'vonk_operand_(\d+)_(\d)"\) = Utf8\(""\) THEN CAST\(NULL AS (\w+)')
_INTEGERS = {"Int8": "tinyint", "Int16": "smallint", "Int32": "int", "Int64": "bigint"}
_KINDS = _INTEGERS | {"Float32": "float", "Date32": "date", "Decimal128": "decimal"}
_UNITS = {"week", "day", "hour", "minute", "second"}
_CALENDAR_DAYS = "make_interval(0, 0, 0, cast((cast({0} as bigint) / 86400) as int))"
_DEEP = 2  # Sail's time to plan doubles with each probe that is within another.
_LONG = 8  # And it grows with the cube of the number of checks within one another.
_SMALL = 2**15  # Two such literals cannot overflow, and may stand where only a constant can.


def _is_column(operand: Expression) -> bool:
    text = operand.expression_string.expression.strip()
    return bool(operand.HasField("unresolved_attribute") or text.isidentifier())


def _checked(call: Call, kinds: Kinds) -> Edit | None:
    """It is computed in a wider type, and the cast back fails if the result does not fit."""
    if not {*kinds} <= {*_INTEGERS.values()}:
        return None
    kind = common_type.of(kinds)
    if call.name == "sum" and kind != "bigint":  # It is a bigint, so this takes 2**32 rows.
        return None
    wider = "decimal(19,0)" if kind == "bigint" else "bigint"
    # Without `round`, which changes nothing, Sail drops a cast that is compared with a literal, and
    # its time to plan doubles with each cast within another.
    whole = f"round(cast({{call}} as {kind}), 0)"
    # Nor does Sail merge a chain of steps into one deep expression if each names a column twice.
    operands = [
        "({0} + ({0} - {0}))" if call.name != "sum" and _is_column(each) else "{0}"
        for each in call.expressions()
    ]
    operands[-1] = f"cast({operands[-1]} as {wider})"
    return Edit(whole, {at: each for at, each in enumerate(operands) if each != "{0}"})


def _with_float(call: Call, kinds: Kinds) -> Edit | None:
    if "float" in kinds and {*kinds} & {*_INTEGERS.values(), "decimal"}:
        return Edit(arguments=dict.fromkeys((0, 1), "cast({0} as double)"))
    return None


def _days_between(call: Call, kinds: Kinds) -> str | None:
    is_of_dates = [*kinds] == ["date", "date"]
    return "cast(make_dt_interval({call}) as interval day)" if is_of_dates else None


def _days_as_number(call: Call, kinds: Kinds) -> Edit | None:
    if kinds[0] == "interval":
        raise Unsupported("cast of an interval to a number is not available here: use datediff")
    is_days = kinds[0] == "interval day"
    return Edit(arguments={0: "(cast({0} as bigint) / 86400)"}) if is_days else None


def _units(call: Call) -> set[str]:
    words = call.arguments[1].words if len(call.values()) == 2 else set()
    return {word.removesuffix("s") for word in words} & _UNITS if "interval" in words else set()


def _with_interval(call: Call, kinds: Kinds) -> Edit | None:
    """A date gains a time of day, and a timestamp keeps its own when the clocks change."""
    is_whole_days = _units(call) <= {"week", "day"}
    if kinds[0] == "date" and not is_whole_days:
        return Edit(arguments={0: "cast({0} as timestamp)"})
    if kinds[0] == "timestamp" and kinds[1].startswith("interval day") and is_whole_days:
        return Edit(arguments={1: _CALENDAR_DAYS})
    return None


# The first two hold only with spark.sql.ansi.enabled.
OVERFLOW = Difference("+ - * sum", "2147483647 * i", _checked)
FLOATS = Difference("+ - * %", "f + 1", _with_float)
DATES = Difference("-", "day - day", _days_between)

# These are applied together with the functions that have `typed`.
DECIMALS = Difference("+ - * / %", "m / 7.123", decimals.operation, ALL, has(2))
INTERVALS = Difference(
    "+ -", "day + interval 1 hour", _with_interval, ALL, lambda call: bool(_units(call))
)

# Sail counts seconds. This is looked for once a session has subtracted dates.
DAYS_AS_NUMBER = Difference(
    "cast",
    "day - date '2020-01-01', cast(day - date '2020-01-01' as int), "
    "string(day - date '2020-01-01')",
    _days_as_number,
    slice(1),
    lambda call: bool(
        re.match("tinyint|byte|smallint|short|int(eger)?$|bigint|long|dec", call.target)
    ),
)


class _Operation(NamedTuple):
    site: Site
    below: list[int | None]  # For each operand that is an operation too, its number.
    height: int


def _operations(whole: Relation) -> list[_Operation]:
    """Inner ones first."""
    found: list[_Operation] = []
    numbers: dict[Hashable, int] = {}
    step = plans.own_step(whole)
    for site in (*text_calls.sites(step), *message_calls.sites(step)):
        call = site.call
        values = call.values() if call.name in NAMES else []
        is_small = all(type(value) is int and abs(value) < _SMALL for value in values)
        if len(values) != (1 if call.name == "sum" else 2) or (is_small and call.name != "sum"):
            continue
        below = [None if call.name == "sum" else numbers.get(at) for at in call.argument_places()]
        height = max((found[at].height + 1 for at in below if at is not None), default=0)
        if call.name not in ("/", "sum"):
            numbers |= {each.place(): len(found) for each in site.same}
        found.append(_Operation(site, below, height))
    return found


def _operand_kinds(operations: list[_Operation], whole: Relation, sail: Asking) -> list[Kinds]:
    """For each operation. A type that does not matter here, or is not known, is "other"."""
    count = len(operations)
    if all(float in map(type, each.site.call.values()) for each in operations):
        return []
    text = sail.coerced(_probed(whole, range(count)))
    if not text and count > 1 and sail.coerced(whole):  # One of them stands where no probe may.
        text = "".join(sail.coerced(_probed(whole, [number])) for number in range(count))
    seen: dict[tuple[int, int], str] = {}
    for number, at, name in _PROBED.findall(text):
        place, kind = (int(number), int(at)), _KINDS.get(name, "other")
        seen[place] = kind if seen.get(place, kind) == kind else "other"
    found: list[Kinds] = []
    for number, operation in enumerate(operations):
        results = (
            common_type.of(found[at]) if at is not None and operation.height > _DEEP else None
            for at in operation.below
        )
        found.append([seen.get((number, at), r or "other") for at, r in enumerate(results)])
    return found


class Arithmetic:
    """That of one step, which has these words. Types are asked for again only after `forget`."""

    def __init__(self, whole: Relation, sail: Asking, words: Set[str]) -> None:
        self._whole, self._sail, self._has_any = whole, sail, not words.isdisjoint(NAMES)
        self._operations: list[_Operation] = []
        self._known: list[Kinds] | None = None

    def forget(self) -> None:
        self._known = None

    def _kinds(self) -> list[Kinds]:
        if self._known is None:
            found = self._operations = _operations(self._whole) if self._has_any else []
            self._known = _operand_kinds(found, self._whole, self._sail)
        return self._known

    def has_decimals(self) -> bool:
        return any("decimal" in kinds for kinds in self._kinds())

    def repair(self, difference: Difference) -> bool:
        """Returns whether it changed any."""
        operands, names = self._kinds(), difference.names.split()
        edits = [
            difference.repair(each.site.call, kinds) if each.site.call.name in names else None
            for each, kinds in zip(self._operations, operands)
        ]
        if difference is OVERFLOW:
            edits = [*self._with_fewer_checks(edits)]
        for operation, edit in zip(self._operations, edits):
            if edit:
                operation.site.apply(Edit(edit) if isinstance(edit, str) else edit)
                self.forget()
        return any(edits)

    def _with_fewer_checks(self, edits: list[Edit | str | None]) -> Iterator[Edit | str | None]:
        """A long expression stays a decimal, which cannot wrap, up to its last operation."""
        uses = Counter[int | None]()
        for operation, edit in zip(self._operations, edits):
            uses.update(operation.below * len(operation.site.same) if edit else ())
        for number, (operation, edit) in enumerate(zip(self._operations, edits)):
            if isinstance(edit, Edit) and operation.height > _LONG:
                is_last = uses[number] < len(operation.site.same)
                yield Edit(edit.whole if is_last else "{call}", {1: "cast({0} as decimal(19,0))"})
            else:
                yield edit


def _probed(whole: Relation, chosen: Container[int]) -> Relation:
    trial: Relation = plans.copy(whole)
    for number, (site, below, height) in enumerate(_operations(trial)):
        places = (at for at, inner in enumerate(below) if inner is None or height <= _DEEP)
        if number in chosen:
            site.apply(Edit(arguments={at: _PROBE % (number, at) for at in places}))
    return trial
