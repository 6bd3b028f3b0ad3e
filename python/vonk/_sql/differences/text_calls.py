"""Calls in SQL text: a whole query, or an expression given to the DataFrame API."""

from __future__ import annotations

import decimal
import functools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import plans, tokens
from vonk._sql.differences import operators, templates
from vonk._sql.differences.calls import Argument, Call, Edit, Site

_Spelling = tuple[str, ...]  # Tokens, without blanks, backticks or capitals.
_NUMBER = re.compile(r"(-?\d+)|(-?\d*\.\d+)|(-?[\d.]+(?:e-?\d+)?)d?", re.IGNORECASE)
_SLIDING = re.compile(r"\b(rows|range)\s+(between\s+)?(?!between|unbounded|\s)", re.IGNORECASE)


def _value_in(text: str) -> Any:
    words = tokens.solid(tokens.split(text))
    if len(words) == 1 and tokens.is_string(words[0]):
        return tokens.string_in(words[0])
    if words[:2] == ["array", "("] and words[-1] == ")":
        return [*map(_value_in, tokens.arguments(words, 1)[0])]
    if not (match := _NUMBER.fullmatch("".join(words))):
        return None
    whole, fraction, double = match.groups()
    return int(whole) if whole else decimal.Decimal(fraction) if fraction else float(double)


class TextCall(Call):
    """Its spans are places in `words`, which `tokens.put` changes without moving any."""

    def __init__(self, words: list[str], name: str, span: range, spans: Sequence[range]) -> None:
        self.words, self.name, self._call, self._whole, self._spans = words, name, span, span, spans

    @property
    def start(self) -> int:
        return self._call.start

    def text(self, span: range | None = None) -> str:
        return "".join(self.words[at] for at in span or self._whole)

    @property
    def arguments(self) -> list[Argument]:
        return [
            Argument(_value_in(text), tokens.words(text)) for text in map(self.text, self._spans)
        ]

    def values(self) -> list[Any]:
        return [_value_in(self.text(span)) for span in self._spans]

    def _place_of(self, span: range) -> Hashable:
        inner = [at for at in span if self.words[at].strip() not in ("", "(", ")")] or span
        return id(self.words), inner[0], inner[-1]

    def place(self) -> Hashable:
        return self._place_of(self._whole)

    def argument_places(self) -> list[Hashable]:
        return [*map(self._place_of, self._spans)]

    def apply(self, edit: Edit) -> None:
        if edit.function:
            self.words[self.start] = edit.function
        for at, template in edit.arguments.items():
            span = self._spans[at]
            tokens.put(self.words, span, f" {templates.text(template, {'0': self.text(span)})} ")
        if edit.whole != "{call}":
            values = {str(at): self.text(span) for at, span in enumerate(self._spans)}
            text = templates.text(edit.whole, values | {"call": self.text()})
            tokens.put(
                self.words, self._whole if "{call}" in edit.whole else self._call, f" {text}"
            )

    def saved(self) -> Callable[[], None]:
        place = slice(self._whole.start, self._whole.stop)
        return functools.partial(self.words.__setitem__, place, self.words[place])

    def expressions(self) -> list[Expression]:
        return [Expression(expression_string={"expression": self.text(s)}) for s in self._spans]

    def take_clauses(self) -> None:
        words, end = self.words, self._call.stop
        while (at := tokens.next_solid(words, end)) < len(words):
            if words[at].lower() not in ("over", "filter", "ignore", "respect"):
                break
            after = tokens.next_solid(words, at + 1)
            is_bracket = words[after : after + 1] == ["("]
            end = tokens.arguments(words, after)[1] if is_bracket else after + 1
            self.has_clauses = True
            if words[at].lower() == "over":  # A window that has a name is defined further on.
                frame = words[after : end if is_bracket else None]
                self.slides = bool(_SLIDING.search("".join(frame)))
        self._whole = range(self._call.start, min(end, len(words)))


def _function(words: list[str], at: int, opening: int) -> TextCall:
    spans, end = tokens.argument_spans(words, opening)
    call = TextCall(words, words[at].lower(), range(at, end), spans)
    if spans and words[first := tokens.next_solid(words, opening + 1)].lower() in (
        "distinct",
        "all",
    ):
        spans[0] = range(first + 1, spans[0].stop)
        call.has_clauses = call.is_distinct = words[first].lower() == "distinct"
    inner = {words[place].lower(): place for place in tokens.outermost(words, opening + 1)}
    if call.name in ("cast", "try_cast") and "as" in inner:
        call.target = "".join(words[inner["as"] + 1 : end - 1]).strip().lower()
        spans[:] = [range(opening + 1, inner["as"])]
    elif call.name == "extract" and "from" in inner:
        spans[:] = range(opening + 1, inner["from"]), range(inner["from"] + 1, end - 1)
    elif call.name in ("cast", "try_cast") or "from" in inner:  # As in trim(BOTH 'x' FROM s).
        call.name = ""
    call.take_clauses()
    return call


def _case(words: list[str], start: int) -> TextCall:
    spans: list[range] = []
    depth, result = 0, None
    for at in tokens.outermost(words, start):
        word = words[at].lower()
        if depth == 1 and word in ("when", "else", "end") and result:
            spans.append(range(result, at))
            result = None
        if depth == 1 and word in ("then", "else"):
            result = at + 1
        depth += (word == "case") - (word == "end")
        if depth == 0:
            return TextCall(words, "when", range(start, at + 1), spans)
    return TextCall(words, "", range(start, start + 1), [])


def _inline_table(words: list[str], start: int) -> Iterator[TextCall]:
    """A call named "values" for each column."""
    rows, at, end = [], tokens.next_solid(words, start + 1), start + 1
    while words[at : at + 1] == ["("]:
        cells, end = tokens.argument_spans(words, at)
        rows.append(cells)
        at = tokens.next_solid(words, end)
        at = tokens.next_solid(words, at + 1) if words[at : at + 1] == [","] else len(words)
    for number, column in enumerate(zip(*rows)):
        call = TextCall(words, "values", range(start, end), column)
        call.target = str(number)
        yield call


def _calls(words: list[str]) -> Iterator[TextCall]:
    for at, word in enumerate(map(str.lower, words)):
        if not word.isidentifier() or words[at - 1 : at] == ["."]:
            continue
        after = tokens.next_solid(words, at + 1)
        following = "".join(words[after : after + 1])
        if word == "case":
            yield _case(words, at)
        elif word == "values":
            yield from _inline_table(words, at)
        elif word in ("rlike", "regexp") and tokens.is_string(following):
            yield TextCall(words, "rlike_operator", range(at, after + 1), [range(after, after + 1)])
        elif following == "(" and word not in operators.KEYWORDS - {"like", "ilike", "rlike"}:
            yield _function(words, at, after)


def _sites_in(holder: plans.Text) -> Iterator[Site]:
    words = tokens.split(holder.text)
    found, scopes = [*_calls(words)], operators.scopes(words)
    for sign, spans in operators.operations(words):
        found.append(TextCall(words, sign, range(spans[0].start, spans[-1].stop), spans))
    spellings = [tuple(w.strip("`") for w in tokens.solid(tokens.split(c.text()))) for c in found]
    if "group" in map(str.lower, words):
        spellings = _without_tables(spellings)
    same: dict[tuple[str, str, int], list[TextCall]] = {}
    for call, spelling in zip(found, spellings):
        same.setdefault(("".join(spelling), call.target, scopes[call.start]), []).append(call)
    for key in sorted(same, key=lambda key: len(key[0])):
        yield Site(same[key], lambda: holder.set("".join(words)))


def _without_tables(spellings: list[_Spelling]) -> list[_Spelling]:
    """GROUP BY takes t.n + 1 for n + 1, but not if there is a u.n + 1 too."""
    tables: dict[_Spelling, set[str]] = {}
    bare = []
    for words in spellings:
        pairs = [*zip(words, (*words[1:], ""))]
        bare.append(tuple(word for word, then in pairs if "." not in (word, then)))
        tables.setdefault(bare[-1], set()).update(word for word, then in pairs if then == ".")
    return [short if len(tables[short]) == 1 else whole for short, whole in zip(bare, spellings)]


def sites(step: Relation) -> Iterator[Site]:
    """Inner ones first."""
    for holder in plans.texts(step):
        yield from _sites_in(holder)
