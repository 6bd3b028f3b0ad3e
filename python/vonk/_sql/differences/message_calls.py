"""Calls in a plan's messages, as the DataFrame API makes them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import partitioning, plans
from vonk._sql.differences.calls import Argument, Call, Edit, Site
from vonk._sql.differences.templates import expression

_NUMERIC_LITERALS = ("byte", "short", "integer", "long", "float", "double")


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
        frame = whole.window.frame_spec
        self.slides = frame.HasField("lower") and not frame.lower.unbounded
        self._call = whole.window.window_function if whole.HasField("window") else whole
        self.is_distinct = whole.unresolved_function.is_distinct
        self.has_clauses = self.is_distinct or whole.HasField("window")
        self.name = self._call.unresolved_function.function_name.lower()
        if whole.HasField("cast"):
            self.name = "try_cast" if whole.cast.eval_mode == whole.cast.EVAL_MODE_TRY else "cast"
            self.target = (whole.cast.type_str or plans.type_name(whole.cast.type)).lower()
        elif whole.HasField("unresolved_extract_value"):
            self.name = "[]"

    def expressions(self) -> list[Expression]:
        if self.target:
            return [self.whole.cast.expr]
        if self.name == "[]":
            fields = self.whole.unresolved_extract_value
            return [fields.child, fields.extraction]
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
        if edit.function:
            self._call.unresolved_function.function_name = edit.function
        for at, template in edit.arguments.items():
            messages[at].CopyFrom(plans.copy(expression(template, messages[at])))
        if edit.whole != "{call}":
            changed = self.whole if "{call}" in edit.whole else self._call
            changed.CopyFrom(plans.copy(expression(edit.whole, *messages, call=self.whole)))


def sites(step: Relation) -> list[Site]:
    """Inner ones first."""
    found, windowed = [], set()
    parts = [*plans.walk(step, within_inputs=False)]  # It keeps each id() in use.
    for part in parts:
        if isinstance(part, Expression) and id(part) not in windowed:
            if part.HasField("window"):
                windowed.add(id(part.window.window_function))
            if (call := MessageCall(part)).name:
                found.append(Site([call]))
    return found[::-1]
