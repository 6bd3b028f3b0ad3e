"""Calls of functions, in a plan's messages or in SQL text, and how to rewrite either.

A rewrite is given as *templates*: SQL in which {0} is an argument and {call} the whole call. So
that one can become a message too, it has only calls, casts, literals, fields of placeholders, and
operators in brackets.
"""

from __future__ import annotations

import contextlib
import decimal
import functools
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import Message
from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import partitioning, plans, tokens
from vonk._sql.differences import operators

_PLACEHOLDER = re.compile(r"('(?:[^'\\]|\\.)*')|\{(\w+)\}")
_NUMBER = re.compile(r"(-?\d+)|(-?\d*\.\d+)|(-?[\d.]+(?:e-?\d+)?)d?", re.IGNORECASE)
_NUMERIC_LITERALS = ("byte", "short", "integer", "long", "float", "double")
_BEFORE_ARGUMENT = ("distinct", "all")


class Argument(NamedTuple):
    value: Any  # Of a literal number or string, a list for an array of those, or else None.
    words: set[str]

    @property
    def is_repeatable(self) -> bool:
        """Whether a template may name it twice."""
        return self.words.isdisjoint({*partitioning.RANDOM, "uuid", "?"})


class Edit(NamedTuple):
    whole: str = "{call}"
    arguments: Mapping[int, str] = {}  # Each is a template of that argument, which it calls {0}.


class Call:
    """CASE has the name "when" and its results as arguments. A cast's type is its `target`."""

    name: str
    target = ""
    has_clauses = False  # OVER or FILTER.

    @property
    def arguments(self) -> list[Argument]:
        raise NotImplementedError

    def values(self) -> list[Any]:
        """Those of its arguments, found more quickly."""
        raise NotImplementedError

    def place(self) -> Hashable:
        """Where it stands. That is among the `argument_places` of the call directly around it."""
        raise NotImplementedError

    def argument_places(self) -> list[Hashable]:
        raise NotImplementedError

    def expressions(self) -> list[Expression]:
        """Its arguments."""
        raise NotImplementedError

    def apply(self, edit: Edit) -> None:
        raise NotImplementedError

    def saved(self) -> Callable[[], None]:
        """A function that puts its arguments back as they are now."""
        raise NotImplementedError


# In messages


def _parse(words: list[str], values: Mapping[str, Expression]) -> Expression:
    """Takes the words of one expression off the end of a reversed list."""
    word = words.pop()
    if word == "{":
        name, _ = words.pop(), words.pop()
        value = values[name]
        while words[-1:] == ["."]:
            _, field = words.pop(), plans.string(tokens.name_in(words.pop()) or "")
            value = Expression(unresolved_extract_value={"child": value, "extraction": field})
        return value
    if word == "(":
        left, operator = _parse(words, values), ""
        while not operator or words[-1] in "<>=":
            operator += words.pop()
        right, _ = _parse(words, values), words.pop()
        return plans.call(operator, left, right)
    if tokens.is_string(word):
        return plans.string(tokens.string_in(word))
    if word == "null":
        return Expression(literal={"null": {"null": {}}})
    if word in ("true", "false"):
        return Expression(literal={"boolean": word == "true"})
    if word[0].isdigit():
        return (
            plans.integer(int(word))
            if word.isdigit()
            else Expression(literal={"double": float(word.rstrip("d"))})
        )
    words.pop()
    if words[-1] == ")":
        words.pop()
        return plans.call(word)
    arguments = [_parse(words, values)]
    if word == "cast":
        *kind, _ = (words.pop() for _ in range(_up_to_closing(words)))
        return Expression(cast={"expr": arguments[0], "type_str": " ".join(kind[1:])})
    while words.pop() == ",":
        arguments.append(_parse(words, values))
    return plans.call(word, *arguments)


def _up_to_closing(reversed_words: list[str]) -> int:
    return [*tokens.outermost(reversed_words[::-1])][-1] + 1


def expression(template: str, *arguments: Expression, **named: Expression) -> Expression:
    words = [word for word in tokens.split(template) if not tokens.is_blank(word)]
    return _parse(words[::-1], {str(at): value for at, value in enumerate(arguments)} | named)


def _literal_value(literal: Expression.Literal) -> Any:
    kind = literal.WhichOneof("literal_type")
    if kind == "array":
        return [*map(_literal_value, literal.array.elements)]
    return getattr(literal, kind) if kind in (*_NUMERIC_LITERALS, "string") else None


def _value_of(message: Expression) -> Any:
    if message.unresolved_function.function_name == "array":
        return [*map(_value_of, message.unresolved_function.arguments)]
    return _literal_value(message.literal)


class MessageCall(Call):
    def __init__(self, whole: Expression) -> None:
        self.whole = whole
        self.has_clauses = whole.HasField("window")
        self._call = whole.window.window_function if self.has_clauses else whole
        self.name = self._call.unresolved_function.function_name.lower()
        if whole.HasField("cast"):
            kind = whole.cast.type_str or whole.cast.type.WhichOneof("kind")
            self.name, self.target = "cast", kind.lower()

    def expressions(self) -> list[Expression]:
        if self.name == "cast":
            return [self.whole.cast.expr]
        given = [*self._call.unresolved_function.arguments]
        return given[1::2] + given[len(given) // 2 * 2 :] if self.name == "when" else given

    @property
    def arguments(self) -> list[Argument]:
        return [Argument(_value_of(m), partitioning.words_in(m, False)) for m in self.expressions()]

    def values(self) -> list[Any]:
        return [*map(_value_of, self.expressions())]

    def place(self) -> Hashable:
        return id(self.whole)

    def argument_places(self) -> list[Hashable]:
        return [*map(id, self.expressions())]

    def saved(self) -> Callable[[], None]:
        before = [*map(plans.copy, self.expressions())]

        def restore() -> None:
            for message, old in zip(self.expressions(), before):
                message.CopyFrom(old)

        return restore

    def apply(self, edit: Edit) -> None:
        messages = self.expressions()
        for at, template in edit.arguments.items():
            messages[at].CopyFrom(plans.copy(expression(template, messages[at])))
        if edit.whole != "{call}":
            changed = self.whole if "{call}" in edit.whole else self._call
            changed.CopyFrom(plans.copy(expression(edit.whole, *messages, call=self.whole)))


def _in_messages(relation: Message) -> list[MessageCall]:
    """Those of one step, inner ones first."""
    found, windowed = [], set()
    parts = [*plans.walk(relation, within_inputs=False)]  # It keeps each id() in use.
    for part in parts:
        if isinstance(part, Expression) and id(part) not in windowed:
            if part.HasField("window"):
                windowed.add(id(part.window.window_function))
            if (call := MessageCall(part)).name:
                found.append(call)
    return found[::-1]


# In text


def _value_in(text: str) -> Any:
    words = [word for word in tokens.split(text) if not tokens.is_blank(word)]
    if len(words) == 1 and tokens.is_string(words[0]):
        return tokens.string_in(words[0])
    if [*map(str.lower, words[:2])] == ["array", "("] and words[-1] == ")":
        return [*map(_value_in, tokens.arguments(words, 1)[0])]
    if match := _NUMBER.fullmatch("".join(words)):
        return (
            int(match[1])
            if match[1]
            else decimal.Decimal(match[2])
            if match[2]
            else float(match[3])
        )
    return None


def _filled(template: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: match[1] or f"({values[match[2]]})", template)


class TextCall(Call):
    """A change puts its text in a span's first token and empties the rest, so no place moves."""

    def __init__(self, words: list[str], name: str, span: range, spans: Sequence[range]) -> None:
        self.words, self.name, self._call, self._whole, self._spans = words, name, span, span, spans

    @property
    def start(self) -> int:
        return self._call.start

    def text(self, span: range | None = None) -> str:
        return "".join(self.words[at] for at in span or self._whole)

    def _put(self, span: range, text: str) -> None:
        self.words[span.start : span.stop] = text, *[""] * (len(span) - 1)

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
        for at, template in edit.arguments.items():
            self._put(self._spans[at], f" {_filled(template, {'0': self.text(self._spans[at])})} ")
        if edit.whole != "{call}":
            values = {str(at): self.text(span) for at, span in enumerate(self._spans)}
            changed = self._whole if "{call}" in edit.whole else self._call
            self._put(changed, " " + _filled(edit.whole, values | {"call": self.text()}))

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
            end = (
                tokens.arguments(words, after)[1]
                if words[after : after + 1] == ["("]
                else after + 1
            )
            self.has_clauses = True
        self._whole = range(self._call.start, min(end, len(words)))


def _function(words: list[str], at: int, opening: int) -> TextCall:
    spans, end = tokens.argument_spans(words, opening)
    call = TextCall(words, words[at].lower(), range(at, end), spans)
    if (
        spans
        and words[first := tokens.next_solid(words, spans[0].start)].lower() in _BEFORE_ARGUMENT
    ):
        spans[0] = range(first + 1, spans[0].stop)
    if call.name in ("cast", "try_cast"):
        marks = [
            place for place in tokens.outermost(words, opening + 1) if words[place].lower() == "as"
        ]
        call.name = "cast" if marks else ""
        if marks:
            call.target = "".join(words[marks[-1] + 1 : end - 1]).strip().lower()
            spans[:] = [range(opening + 1, marks[-1])]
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


def _in_text(words: list[str]) -> Iterator[TextCall]:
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
        elif word == "intersect" and following.lower() == "all":
            yield TextCall(words, "intersect_all", range(at, after + 1), [])
        elif following == "(":
            yield _function(words, at, after)


# In either


class Site:
    """Calls that are rewritten together: one message, or all those of one text in a SELECT.

    GROUP BY matches expressions by their text, so equal ones must stay equal.
    """

    def __init__(self, same: Sequence[Call], publish: Callable[[], None] = lambda: None) -> None:
        self.call, self.same, self._publish = same[0], same, publish

    def apply(self, edit: Edit) -> None:
        for call in self.same:
            call.apply(edit)
        self._publish()

    @contextlib.contextmanager
    def trying(self, arguments: Mapping[int, str]) -> Iterator[None]:
        restorers = [call.saved() for call in self.same]
        self.apply(Edit(arguments=arguments))
        try:
            yield
        finally:
            for restore in restorers:
                restore()
            self._publish()


def _text_sites(holder: Message, field: str, with_operators: bool) -> Iterator[Site]:
    words = tokens.split(getattr(holder, field))
    found, scopes = [*_in_text(words)], operators.scopes(words)
    for left, sign, right in operators.operations(words) if with_operators else ():
        found.append(TextCall(words, sign, range(left.start, right.stop), [left, right]))
    same: dict[tuple[str, str, int], list[Call]] = {}
    for call in found:
        solid = (w if tokens.is_string(w) else w.lower().strip() for w in tokens.split(call.text()))
        same.setdefault(("".join(solid), call.target, scopes[call.start]), []).append(call)
    for key in sorted(same, key=lambda key: len(key[0])):
        yield Site(same[key], lambda: setattr(holder, field, "".join(words)))


def sites(step: Relation, with_operators: bool = False) -> Iterator[Site]:
    """Inner ones first. In a message, an operator is a call in any case."""
    for part in [*plans.walk(step, within_inputs=False)]:
        if isinstance(part, Expression.ExpressionString):
            yield from _text_sites(part, "expression", with_operators)
    if step.HasField("sql"):
        yield from _text_sites(step.sql, "query", with_operators)
    yield from (Site([call]) for call in _in_messages(step))
