"""A column that has no alias is named after its expression, as it was before it was amended."""

from __future__ import annotations

import re
from collections.abc import Sequence

from google.protobuf.message import Message
from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import partitioning, plans, tokens
from vonk._sql.differences.asking import Asking

_ONE = r"((?:[^(),]|\([^()]*\))*)"  # An argument.
_TIME = "yyyy-MM-dd HH:mm:ss"
# By a word of the expression: how Sail spells it in a name, and how Spark does.
_SPELLINGS = {
    "-": (r"\(- ([\d.]+)\)", r"-\1"),
    "div": (rf"\bdiv\({_ONE}, {_ONE}\)", r"(\1 div \2)"),
    "extract": (r"\bextract\((\w+), ", r"extract(\1 FROM "),
    "from_unixtime": (rf"\b(from_unixtime\({_ONE})\)", rf"\1, {_TIME})"),
    "json_tuple": (rf"^json_tuple\({_ONE}, {_ONE}\)$", "c0"),
    "like": (rf"\blike\({_ONE}, {_ONE}\)", r"\1 LIKE \2"),
    "percentile": (rf"\b(percentile\({_ONE}, {_ONE})\)", r"\1, 1)"),
    "percentile_approx": (rf"\b(percentile_approx\({_ONE}, {_ONE})\)", r"\1, 10000)"),
    "split": (rf"\b(split\({_ONE}, (?:,|{_ONE}))\)", r"\1, -1)"),
    "try_make_timestamp": (rf"\b(try_make_timestamp\((?:{_ONE}, ){{5}}{_ONE}), {_ONE}\)", r"\1)"),
    "unix_timestamp": (rf"\b(unix_timestamp\((?!\)){_ONE})\)", rf"\1, {_TIME})"),
}


def _respelt(name: str) -> str:
    for pattern, replacement in _SPELLINGS.values():
        name = re.sub(pattern, replacement, name)
    return name


def _may_be_misspelt(message: Message) -> bool:
    return not partitioning.words_in(message, within_inputs=False).isdisjoint(_SPELLINGS)


def _has_alias(text: Expression) -> bool:
    return not text.expression_string.expression.strip().endswith(")") or "as" in tokens.words(
        text.expression_string.expression
    )


def _has_keywords(call: Expression) -> bool:
    given = call.common_inline_user_defined_function.arguments
    return any(each.HasField("named_argument_expression") for each in given)


def _values(call: Expression) -> list[Expression]:
    given = call.common_inline_user_defined_function.arguments
    return [
        each.named_argument_expression.value if each.named_argument_expression.key else each
        for each in given
    ]


def _with_keywords(call: Expression, values: list[str]) -> str:
    """The name of a UDF's call, from those of its arguments."""
    fields = call.common_inline_user_defined_function
    keys = (each.named_argument_expression.key for each in fields.arguments)
    listed = (f"{key} => {value}" if key else value for key, value in zip(keys, values))
    return f"{fields.function_name}({', '.join(listed)})"


def _outputs(step: Relation) -> list[Expression]:
    """The expressions after which columns are named."""
    fields = step.aggregate
    return [*step.project.expressions, *fields.grouping_expressions, *fields.aggregate_expressions]


class Keeper:
    """It is made before a step's expressions are rewritten."""

    def __init__(self, whole: Relation, sail: Asking) -> None:
        self._whole, self._step, self._sail = whole, plans.own_step(whole), sail
        self._originals = [*map(plans.copy, _outputs(self._step))]
        self._query = self._step.sql.query
        self._query_names: list[str] | None = None

    @property
    def text_has_changed(self) -> bool:
        return bool(self._step.sql.query != self._query)

    def name_outputs(self) -> None:
        for original, now in zip(self._originals, _outputs(self._step)):
            is_suspect = now != original or _may_be_misspelt(original) or _has_keywords(original)
            if is_suspect and not now.HasField("alias"):
                self._name(original, now)
        if self.text_has_changed or (self._query and _may_be_misspelt(self._step)):
            unamended = plans.copy(self._whole)
            plans.own_step(unamended).sql.query = self._query
            found = self._sail.names(unamended) or []
            if (wanted := [*map(_respelt, found)]) != found or self.text_has_changed:
                self._query_names = wanted

    def _names_of(self, expressions: Sequence[Expression]) -> list[str] | None:
        source = next(iter(plans.inputs(self._step)), None)
        return self._sail.names(plans.select(source, expressions))

    def _spelling(self, original: Expression) -> list[str] | None:
        """It is put together from the arguments' if Sail refuses the whole."""
        if names := self._names_of([original]):
            return names
        if original.HasField("expression_string") and not _has_alias(original):
            return [original.expression_string.expression.strip()]
        call = original.unresolved_function
        function, given = call.function_name, [] if call.function_name == "uuid" else call.arguments
        parts = [name for each in given for name in self._spelling(each) or ()]
        if not function or len(parts) != len(given):
            return None
        is_operator = not function.isidentifier()
        return [
            f"({f' {function} '.join(parts)})" if is_operator else f"{function}({', '.join(parts)})"
        ]

    def _name(self, original: Expression, now: Expression) -> None:
        names = self._spelling(original)
        if not names or len(names) != 1:
            return
        name = _respelt(names[0])
        if _has_keywords(original) and (parts := self._names_of(_values(original))):
            name = _with_keywords(original, parts)
        if now == original and name == names[0]:
            return
        if now.HasField("expression_string") and [name] == self._names_of([now]):
            return  # It has an alias in its text.
        now.CopyFrom(plans.named(now, name))

    def name_query(self, hidden: Sequence[str]) -> None:
        """For SQL text, which may have been given `hidden` columns."""
        if hidden:
            plans.replace(self._whole, plans.without(self._whole, hidden))
        if self._query_names:
            plans.replace(self._whole, plans.renamed(self._whole, self._query_names))
