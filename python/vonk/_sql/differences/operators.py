"""Finding operators and their operands in SQL text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from vonk._sql import tokens

_TIGHT, _LOOSE = ("*", "/", "%", "div"), ("+", "-", "||")
_COMPARISON = re.compile("<=>|<=|>=|<>|!=|==|<|>|=")
# The words that may stand before or after an expression.
KEYWORDS = {
    *("all", "and", "as", "between", "by", "distinct", "div", "else", "for", "from", "having"),
    *("ilike", "in", "is", "like", "limit", "not", "offset", "on", "or", "return", "rlike"),
    *("select", "set", "then", "values", "when", "where"),
}
Operation = tuple[str, list[range]]  # An operator and the places of its operands.
_BEFORE_CONDITION = ("(", "having", "when", "where")
_AFTER_PREDICATE = {
    *(
        ")",
        "]",
        ",",
        ";",
        "and",
        "or",
        "as",
        "asc",
        "desc",
        "then",
        "else",
        "end",
        "select",
        "from",
    ),
    *("where", "group", "having", "window", "order", "sort", "cluster", "distribute", "limit"),
    *("offset", "union", "except", "minus", "intersect", "join", "on", "over", "values", "with"),
}
_UNIT = re.compile("(year|month|week|day|hour|minute|(milli|micro)?second)s?")
_CLAUSES = ("over", "filter", "ignore", "respect", "within")


class _Scanner:
    """Its places count only the tokens that are not blank."""

    def __init__(self, solid: list[str]) -> None:
        self._words = [*map(str.lower, solid), "", ""]
        self._taken: set[int] = set()
        self._found: list[Operation] = []
        self._closing: dict[int, int] = {}
        opened: list[int] = []
        for at, word in enumerate(self._words):
            if word in ("(", "[", "case"):
                opened.append(at)
            elif opened and word in (("end",) if self._words[opened[-1]] == "case" else (")", "]")):
                self._closing[opened.pop()] = at
                self._taken.add(at)

    def _after(self, at: int) -> int:
        """One token, or a bracket or a CASE with all that it holds."""
        self._taken.add(at)
        return min(self._closing.get(at, at) + 1, len(self._words) - 2)

    def _after_interval(self, at: int) -> int:
        words = self._words
        while True:
            value = at + (words[at] in _LOOSE)
            if not _UNIT.fullmatch(words[value + 1]):
                return self._after(at) if tokens.is_string(words[at]) else at
            self._taken.update(range(at, value + 2))
            at = value + 2

    def _after_operand(self, at: int) -> int | None:
        words = self._words
        while words[at] in ("+", "-", "~", ".", ":"):
            at = self._after(at)
        word = words[at]
        is_value = word == "?" or at in self._closing or tokens.is_string(word)
        if not (is_value or re.match(r"[\w`]", word)) or word in KEYWORDS:
            return None
        at = self._after_interval(at + 1) if word == "interval" else self._after(at)
        while True:
            is_cast = words[at] == ":" == words[at + 1]
            if is_cast or words[at] in ("(", "[") or tokens.is_string(words[at]):
                at = self._after(at)
            elif words[at] in (".", ":", *_CLAUSES):
                at = self._after(self._after(at))
            else:
                return at

    def _chain(self, start: int, signs: tuple[str, ...] = _LOOSE) -> int | None:
        def after(at: int) -> int | None:
            return self._chain(at, _TIGHT) if signs is _LOOSE else self._after_operand(at)

        end = after(start)
        while end and self._words[end] in signs and (further := after(self._after(end))):
            self._found.append((self._words[end], [range(start, end), range(end + 1, further)]))
            end = further
        return end

    def _comparison(self, left: range) -> None:
        """One that begins with that operand, if any does."""
        words, at = self._words, left.stop
        at += words[at] == "not"
        if sign := _COMPARISON.match("".join(words[at : at + 3])):
            if end := self._chain(at + len(sign[0])):
                self._found.append((sign[0], [left, range(at + len(sign[0]), end)]))
        elif words[at] in ("like", "ilike") and (end := self._chain(at + 1)):
            self._found.append((words[at], [left, range(at + 1, end)]))
        elif words[at : at + 2] == ["in", "("] and words[at + 2] not in ("select", "with"):
            self._found.append(("in", [left, *tokens.argument_spans(words, at + 1)[0]]))
        elif words[at] == "between":
            middle = self._chain(at + 1)
            if middle and words[middle] == "and" and (end := self._chain(middle + 1)):
                self._found.append(
                    ("between", [left, range(at + 1, middle), range(middle + 1, end)])
                )

    def operations(self) -> list[Operation]:
        for at in range(len(self._words) - 2):
            if at not in self._taken and (end := self._chain(at)):
                self._comparison(range(at, end))
        starts = (at + 1 for at, word in enumerate(self._words) if word in _BEFORE_CONDITION)
        for start in (0, *itertools.filterfalse(self._may_be_correlated, starts)):
            self._connectives(start, "or")
        return self._found

    def _may_be_correlated(self, at: int) -> bool:
        """Sail must recognise the conditions of a subquery that is no table."""
        words = self._words
        return any(
            start < at < end
            and words[start + 1] == "select"
            and words[start - 1] not in ("as", "from", "join")
            for start, end in self._closing.items()
        )

    def _after_predicate(self, at: int) -> int:
        words, is_in_range = self._words, False
        while words[at] and (is_in_range or not self._ends_predicate(at)):
            is_in_range = words[at] == "between" or (is_in_range and words[at] != "and")
            at = self._closing.get(at, at) + 1
        return at

    def _ends_predicate(self, at: int) -> bool:
        before, word, after = (self._words[at + step] for step in (-1, 0, 1))
        is_within = before == "." or after == "." or (before, word) == ("distinct", "from")
        return word + after == "->" or (word in _AFTER_PREDICATE and not is_within)

    def _connectives(self, start: int, sign: str) -> int:
        def after(at: int) -> int:
            return self._connectives(at, "and") if sign == "or" else self._after_predicate(at)

        end = after(start)
        while end > start and self._words[end] == sign and (further := after(end + 1)) > end + 1:
            self._found.append((sign, [range(start, end), range(end + 1, further)]))
            end = further
        return end


def operations(words: list[str]) -> Iterator[Operation]:
    places = [at for at, word in enumerate(words) if not tokens.is_blank(word)]
    for sign, operands in _Scanner([words[at] for at in places]).operations():
        yield sign, [range(places[span[0]], places[span[-1]] + 1) for span in operands]


def scopes(words: list[str]) -> list[int]:
    """For each token, the place of the SELECT that it belongs to."""
    found, nested = [], [0]
    for at, word in enumerate(words):
        if word == "(":
            nested.append(nested[-1])
        elif word == ")" and len(nested) > 1:
            nested.pop()
        elif word.lower() == "select":
            nested[-1] = at
        found.append(nested[-1])
    return found
