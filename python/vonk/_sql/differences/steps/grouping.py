"""Aggregates, pivots and repartitioning."""

from __future__ import annotations

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types
from pyspark.sql.connect.proto import Aggregate, Expression, Relation

from vonk._sql import partitioning, plans, private
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.templates import expression
from vonk._sql.errors import refusal

_MOST_PIVOT_VALUES = 10_000
_COLLECTORS = {"array_agg", "collect_list", "collect_set"}
_COMPUTED = ("cast", "expression_string", "unresolved_function")


def distinct_values(source: Relation, column: Expression, sail: Asking) -> pa.ChunkedArray:
    """Sorted, with any null first."""
    values = plans.aggregate(source, [plans.named(column, "v")], [expression("count(1)")])
    order = {"child": plans.column("v"), "direction": 1, "null_ordering": 1}
    ordered = plans.relation(sort={"input": values, "order": [order], "is_global": True})
    found = sail.table(plans.relation(limit={"input": ordered, "limit": _MOST_PIVOT_VALUES + 1}))[0]
    if len(found) > _MOST_PIVOT_VALUES:
        raise refusal(
            "PIVOT_TOO_MANY_VALUES", f"There are over {_MOST_PIVOT_VALUES} values to pivot."
        )
    return found


def pivot(step: Relation, sail: Asking) -> Relation | None:
    """Sail would look for the values while it plans, when its inputs have no rows yet."""
    fields = step.aggregate
    if fields.group_type != Aggregate.GROUP_TYPE_PIVOT:
        return None
    if not fields.pivot.values:
        found = distinct_values(fields.input, fields.pivot.col, sail).to_pylist()
        if not found:
            return plans.select(fields.input, fields.grouping_expressions)  # It has no rows.
        fields.pivot.values.extend(private.expression_of(F.lit(value)).literal for value in found)
    if fields.grouping_expressions:
        return None
    fields.grouping_expressions.append(plans.named(plans.string(""), "vonk_all"))
    return plans.without(step, ["vonk_all"])


def by_partition(step: Relation, sail: Asking) -> None:
    """Sail finds a row's partition only in a projection."""
    fields = step.aggregate
    for key in fields.grouping_expressions:
        call = plans.unaliased(key)
        if call.unresolved_function.function_name == "spark_partition_id":
            name = key.alias.name[0] if key.HasField("alias") else "SPARK_PARTITION_ID()"
            fields.input.CopyFrom(plans.with_column(fields.input, "vonk_key", call))
            key.CopyFrom(plans.named(plans.column("vonk_key"), name))
            return


def collect_no_nulls(step: Relation, sail: Asking) -> None:
    """So Spark's schema says."""
    given = step.aggregate.aggregate_expressions
    called = [*map(plans.unaliased, given)]
    names = [call.unresolved_function.function_name for call in called]
    has_star = any(call.HasField("unresolved_star") for call in called)
    if _COLLECTORS.isdisjoint(names) or has_star or step.aggregate.HasField("pivot"):
        return
    fields = sail.schema(step).fields[-len(given) :]
    for each, name, call, field in zip(given, names, called, fields):
        if name in _COLLECTORS and isinstance(field.dataType.elementType, types.AtomicType):
            strict = plans.cast(call, types.ArrayType(field.dataType.elementType, False))
            each.CopyFrom(plans.named(strict, field.name))


def refer_by_name(step: Relation, original: Relation, sail: Asking) -> None:
    """A sort or filter may repeat an expression of the aggregate below it, which was rewritten.

    `original` is the step with its inputs as they were.
    """
    below = original
    while plans.kind(below) in ("sort", "filter"):
        (below,) = plans.inputs(below)
    fields = below.aggregate
    given = [*fields.grouping_expressions, *fields.aggregate_expressions]
    if below is original or not given or fields.HasField("pivot"):
        return
    outputs = [_essence(plans.unaliased(each)) for each in given]
    names = sail.names(plans.inputs(step)[0]) or []

    def spelling(each: Expression) -> list[str] | None:
        return sail.names(plans.select(fields.input, [each]))

    def is_same(part: Expression, output: Expression) -> bool:
        if part.HasField("expression_string") or output.HasField("expression_string"):
            return (spelt := spelling(part)) is not None and spelt == spelling(output)
        return bool(_essence(part) == output)

    for part in plans.walk(step, within_inputs=False) if len(names) == len(outputs) else ():
        if isinstance(part, Expression) and part.WhichOneof("expr_type") in _COMPUTED:
            name = next((n for n, output in zip(names, outputs) if is_same(part, output)), None)
            if name and names.count(name) == 1:
                part.CopyFrom(plans.column(name))


def _essence(given: Expression) -> Expression:
    """Without the places in the program at which its parts were made."""
    bare: Expression = plans.copy(given)
    for part in plans.walk(bare):
        if isinstance(part, Expression):
            part.ClearField("common")
    return bare


def repartition_by_id(step: Relation, sail: Asking) -> None:
    """Sail cannot even analyse it, so it is marked for `partitioning.placement` by a name."""
    key = step.repartition_by_expression.partition_exprs[0]
    if not key.HasField("direct_shuffle_partition_id"):
        return
    key.CopyFrom(plans.named(key.direct_shuffle_partition_id.child, partitioning.GIVEN_PARTITION))
