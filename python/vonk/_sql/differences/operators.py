"""Finding arithmetic and its operands in SQL text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from vonk._sql import tokens

_TIGHT, _LOOSE = ("*", "/", "%", "div"), ("+", "-")
# The words that may stand before or after an expression.
_KEYWORDS = re.compile(
    "all|and|as|between|by|distinct|div|else|for|from|having|ilike|in|is|like|limit|not|offset|on"
    "|or|return|rlike|select|set|then|values|when|where"
)
_UNIT = re.compile("(year|month|week|day|hour|minute|(milli|micro)?second)s?")
_CLAUSES = ("over", "filter", "ignore", "respect", "within")


class _Scanner:
    """Its places count only the tokens that are not blank."""

    def __init__(self, solid: list[str]) -> None:
        self._words = [*map(str.lower, solid), "", ""]
        self._taken: set[int] = set()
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
        if not (is_value or re.match(r"[\w`]", word)) or _KEYWORDS.fullmatch(word):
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

    def _chain(self, start: int, signs: tuple[str, ...], found: list[range]) -> int | None:
        def after(at: int) -> int | None:
            return self._chain(at, _TIGHT, found) if signs is _LOOSE else self._after_operand(at)

        end = after(start)
        while end and self._words[end] in signs and (further := after(self._after(end))):
            found += range(start, end), range(end + 1, further)
            end = further
        return end

    def operands(self) -> Iterator[tuple[range, range]]:
        found: list[range] = []
        for at in range(len(self._words) - 2):
            if at not in self._taken:
                self._chain(at, _LOOSE, found)
        return zip(found[::2], found[1::2])


def operations(words: list[str]) -> Iterator[tuple[range, str, range]]:
    """Each binary operator, between the places of its operands."""
    places = [at for at, word in enumerate(words) if not tokens.is_blank(word)]
    for operands in _Scanner([words[at] for at in places]).operands():
        left, right = (range(places[span[0]], places[span[-1]] + 1) for span in operands)
        yield left, words[places[operands[0].stop]], right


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
