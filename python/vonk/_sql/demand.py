"""What a query needs of its sources, as told by Sail's optimised plan.

Sail sees column C of source S under the name sScC, so the plan's text shows which are scanned, up
to how many rows, and under which conditions. Whatever is not understood here is simply read.
"""

from __future__ import annotations

import dataclasses
import datetime
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_NAME = r"s(\d+)c(\d+)"
_SCAN = re.compile(r"^ *TableScan: (\S+)(?: projection=\[(.*?)\])?(.*)$", re.MULTILINE)
_NODE = re.compile(r"^ *(\w+)", re.MULTILINE)
_ROW_WISE = {
    *("Projection", "Filter", "TableScan", "SubqueryAlias", "Unnest", "Union"),
    *("MapPartitions", "MonotonicId", "SparkPartitionId", "SortWithinPartitions"),
}

_LITERAL = re.compile(r'Utf8\("([^"]*)"\)|Date32\("([\d-]{10})"\)|Int\d+\((-?\d+)\)')
_COLUMN = rf"(?:CAST\()?\S*?{_NAME}(?: AS Int64\))?"
_COMPARISON = re.compile(rf"{_COLUMN} (=|!=|<|<=|>|>=) @(\d+)")
_MEMBERSHIP = re.compile(rf"{_COLUMN} IN \(\[(@\d+(?:, @\d+)*)\]\)")
_NULL_TEST = re.compile(rf"{_COLUMN} IS (NOT )?NULL")
_OPERATORS = dict(
    zip("= != < <= > >=".split(), [getattr(operator, name) for name in "eq ne lt le gt ge".split()])  # noqa: SIM905
)

# Whether rows may be needed that have these values, by column, in some of their columns.
Admits = Callable[[Mapping[int, Any]], bool]


@dataclasses.dataclass(frozen=True)
class Demand:
    columns: Sequence[int]
    admits: Admits = lambda known: True
    most_rows: int | None = None


def name_of(source: int, column: int) -> str:
    return f"s{source}c{column}"


def _test(text: str, literals: list[Any]) -> Admits:
    holds: Callable[[Any], bool]
    if match := _COMPARISON.fullmatch(text):
        compare, other = _OPERATORS[match[3]], literals[int(match[4])]
        holds = lambda value: (
            value is not None and (type(value) is not type(other) or compare(value, other))
        )
    elif match := _MEMBERSHIP.fullmatch(text):
        others = [literals[int(number)] for number in re.findall(r"\d+", match[3])]
        holds = lambda value: (
            value is not None and (type(value) is not type(others[0]) or value in others)
        )
    elif match := _NULL_TEST.fullmatch(text):
        holds = lambda value, wanted=not match[3]: (value is None) == wanted  # type: ignore[misc]
    else:
        return lambda known: True
    column = int(match[2])
    return lambda known: column not in known or holds(known[column])


def _conditions(rest: str) -> Admits:
    """From "partial_filters=[a = 1 OR a = 2, b IS NULL]"."""
    literals: list[Any] = []

    def set_aside(match: re.Match[str]) -> str:
        text, day, number = match.groups()
        literals.append(
            datetime.date.fromisoformat(day) if day else int(number) if number else text
        )
        return f"@{len(literals) - 1}"

    found = re.search(r"partial_filters=\[(.*)\]", _LITERAL.sub(set_aside, rest))
    pieces, depth = [""], 0
    for token in re.split(r"(, | OR |[()\[\]]|\bCASE\b|\bEND\b)", found[1] if found else ""):
        depth += (token in ("(", "[", "CASE")) - (token in (")", "]", "END"))
        if depth == 0 and token == ", ":
            pieces.append("")
        else:
            pieces[-1] += "\0" if depth == 0 and token == " OR " else token
    clauses = [[_test(text, literals) for text in piece.split("\0")] for piece in pieces]
    return lambda known: all(any(test(known) for test in clause) for clause in clauses)


class Reading:
    """`explained` is Sail's extended explanation of a query."""

    def __init__(self, explained: str, has_odd_literals: bool) -> None:
        optimized = explained.partition("== Optimized Logical Plan ==")[2]
        self._text = optimized.rpartition("== Physical Plan ==")[0]
        # The plan does not escape the quotes and line ends in its strings.
        self._is_legible = not has_odd_literals and "TableScan" in self._text
        self._scans = _SCAN.findall(self._text)

    @property
    def is_row_wise(self) -> bool:
        """Whether each row of the result comes from one row of a source, in its order."""
        return set(_NODE.findall(self._text)) <= _ROW_WISE

    def demand(self, source: int, width: int) -> Demand | None:
        """None if the source is not read. It may name no column, for a query that only counts."""
        if not self._is_legible:
            return Demand(range(width))
        columns: set[int] = set()
        scans = []
        for _, projection, rest in self._scans:
            named = [(int(s), int(c)) for s, c in re.findall(_NAME, projection)]
            if not projection or (named and named[0][0] == source):
                columns.update(column for _, column in named)
                scans.append(rest)
        if not scans:
            return None
        conditions = [*map(_conditions, scans)]
        limits = [re.fullmatch(r", fetch=(\d+)", rest) for rest in scans]
        return Demand(
            sorted(columns),
            lambda known: any(admits(known) for admits in conditions),
            max(int(limit[1]) for limit in limits if limit) if all(limits) else None,
        )
