"""Conditions that protect an expression, as in `n != 0 AND total / n > 1`.

Spark evaluates from left to right, and stops when it knows the answer. Sail merges filters, and
evaluates every part of a condition for every row.
"""

from __future__ import annotations

from collections.abc import Set

from google.protobuf.message import Message
from pyspark.sql.connect.proto import Expression, PythonUDF, Relation

from vonk._sql import partitioning, plans, tokens
from vonk._sql.differences import draws
from vonk._sql.differences.calls import Call
from vonk._sql.differences.entries import Difference, Kinds

EXAMPLE = '> o.filter("qty > 0").filter("oid / qty > 1").select("oid")'
_DIVISIONS = {"/", "%", "div"}
_FALLIBLE = {"[", "cast", "element_at", "make_date", "to_date", "to_timestamp", "unix_timestamp"}
_LONGEST_GUARD = 2000  # In bytes. It is repeated, so a long chain would grow exponentially.
_FILTERS = ("drop_na", "filter")
_FENCE = "vonk_fence"


def _text_can_fail(text: str) -> bool:
    words = tokens.solid(tokens.split(text))
    divides = any(
        word in _DIVISIONS and not then[0].isdigit() for word, then in zip(words, words[1:])
    )
    return divides or not _FALLIBLE.isdisjoint(words)


def _fails_itself(part: Message) -> bool:
    if not isinstance(part, Expression):
        return isinstance(part, PythonUDF)
    call = part.unresolved_function
    if call.function_name in _DIVISIONS:
        return not call.arguments[-1].HasField("literal")
    return (
        call.function_name in _FALLIBLE
        or part.WhichOneof("expr_type") in ("cast", "unresolved_extract_value")
        or _text_can_fail(part.expression_string.expression)
    )


def _can_fail(message: Message) -> bool:
    return any(map(_fails_itself, plans.walk(message, within_inputs=False)))


def _is_guarded(call: Call) -> bool:
    """Sail must still recognise a subquery, and the equality by which it joins."""
    guard, rest = call.expressions()
    if guard.ByteSize() > _LONGEST_GUARD or not _can_fail(rest):
        return False
    return not (_has_subquery(guard) or _has_subquery(rest) or _equates(rest))


def _has_subquery(condition: Expression) -> bool:
    parts = (part for part in plans.walk(condition) if isinstance(part, Expression))
    is_referred_to = any(part.HasField("subquery_expression") for part in parts)
    return is_referred_to or "select" in partitioning.words_in(condition, within_inputs=False)


def _equates(condition: Expression) -> bool:
    """Two things, of which the second is no literal."""
    call = condition.unresolved_function
    if call.function_name in ("=", "==", "<=>"):
        return not call.arguments[-1].HasField("literal")
    words = tokens.solid(tokens.split(condition.expression_string.expression))
    signs = [word for word in words if word in ("<", ">", "!", "=")]
    return {*signs} == {"="} and not (words[-1][0].isdigit() or tokens.is_string(words[-1]))


def _short_circuit(call: Call, kinds: Kinds) -> str:
    """By way of a number, or Sail would simplify the `if` away."""
    settled = "false" if call.name == "and" else "true"
    return f"({{0}} {call.name} (if(({{0}} <=> {settled}), 0, cast({{1}} as int)) = 1))"


CONNECTIVES = Difference(
    "and or", "SELECT id FROM t WHERE i != 0 AND l / i > 4", _short_circuit, None, _is_guarded
)


def _depends_on_filter(step: Relation) -> bool:
    """Whether its condition, or a column that it may name, can fail on rows that were dropped."""
    can_fail, below = _can_fail(step.filter.condition), step.filter.input
    names = plans.names_in(step.filter.condition)
    while partitioning.is_narrow(below) and len(plans.inputs(below)) == 1:
        if can_fail and plans.kind(below) in _FILTERS:
            return True
        for alias in (*below.with_columns.aliases, *(e.alias for e in below.project.expressions)):
            if names.intersection(map(str.lower, alias.name)):
                can_fail |= _can_fail(alias.expr)
                names |= plans.names_in(alias.expr)
        (below,) = plans.inputs(below)
    return can_fail and "where" in partitioning.words_in(below, within_inputs=False)


def _fence(source: Relation) -> None:
    """Sail moves no condition past a step that numbers the rows."""
    # In this form `partitioning` overlooks it, rightly, since the numbers are not used.
    number = Expression(call_function={"function_name": "monotonically_increasing_id"})
    source.CopyFrom(
        plans.copy(plans.without(plans.with_column_in_place(source, _FENCE, number), [_FENCE]))
    )


def _has_filter(view: Relation) -> bool:
    kinds = {*map(plans.kind, plans.relations(view))}
    return bool(kinds & {*_FILTERS}) or "where" in partitioning.words_in(view, within_inputs=True)


def repair(whole: Relation, original: Relation, users_functions: Set[str]) -> None:
    """`original` is its own step as it was before it, or its inputs, were amended."""
    if (
        plans.kind(whole) == "filter"
        and not draws.has_place(whole)
        and _depends_on_filter(original)
    ):
        _fence(whole.filter.input)
    words = tokens.solid(tokens.split(original.sql.query))
    condition = words[words.index("where") :] if "where" in words else []
    if _text_can_fail(" ".join(condition)) or not users_functions.isdisjoint(condition):
        for view in filter(_has_filter, whole.with_relations.references):
            _fence(view.subquery_alias.input)
