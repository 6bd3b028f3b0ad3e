"""What the steps of a plan have to do with partitions.

Sail normally sees a table as one stream, which keeps every order that Spark keeps. Partitions are
kept apart only for whatever can tell: an RDD, a write, and the steps that are named here.
"""

from __future__ import annotations

from google.protobuf.message import Message
from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import plans, tokens

GIVEN_PARTITION = "vonk_given_partition"
REPARTITIONS = ("repartition", "repartition_by_expression")
# These have the partitions of their inputs, unless an expression in them aggregates.
_NARROW = (
    *("collect_metrics", "drop", "drop_na", "fill_na", "filter", "hint", "map_partitions"),
    *("project", "replace", "subquery_alias", "to_df", "to_schema", "unpivot"),
    *("with_columns", "with_columns_renamed"),
)
_SEE_PARTITIONS = {"monotonically_increasing_id", "spark_partition_id"}
GENERATORS = ("explode", "inline", "json_tuple", "posexplode", "stack")


def words_in(message: Message, within_inputs: bool) -> set[str]:
    """The names of its functions, and every token of its SQL text, in lower case."""
    found: set[str] = set()
    for part in plans.walk(message, within_inputs):
        if isinstance(part, Relation):
            found |= tokens.words(part.sql.query or part.with_relations.root.sql.query)
        elif isinstance(part, Expression):
            found.add(part.unresolved_function.function_name.lower())
            found |= tokens.words(part.expression_string.expression)
            if part.literal.string:
                found.add(f"'{part.literal.string.lower()}'")
    return found


def _sorts_partitions(relation: Relation) -> bool:
    return plans.kind(relation) == "sort" and not relation.sort.is_global


def sees_partitions(relation: Relation) -> bool:
    return (
        plans.kind(relation) == "map_partitions"
        or _sorts_partitions(relation)
        or not words_in(relation, within_inputs=False).isdisjoint(_SEE_PARTITIONS)
    )


def is_narrow(relation: Relation) -> bool:
    return (
        plans.kind(relation) in _NARROW
        or sees_partitions(relation)
        or (plans.is_union(relation) and relation.set_op.is_all)
    )


def interleaves(relation: Relation) -> bool:
    """Whether Sail gives the step's rows as several streams, which it would mix."""
    return plans.is_union(relation) or "union" in words_in(relation, within_inputs=False)


def fragile_sorts(plan: Relation) -> set[int]:
    """The ids of the sorts that Sail would leave out, though a later step shows their order."""
    found = set()
    for step in plans.relations(plan):
        words = {word.removesuffix("_outer") for word in words_in(step, within_inputs=False)}
        shows_order = plans.kind(step) in ("deduplicate", "set_op") or not words.isdisjoint(
            GENERATORS
        )
        below = plans.inputs(step) if shows_order else []
        for each in below:
            if each.sort.is_global:
                found.add(each.common.plan_id)
            elif is_narrow(each):
                below += plans.inputs(each)
    return found


def make_single(relation: Relation) -> None:
    """Turns a step that would make several partitions into one that keeps the single stream."""
    if plans.kind(relation) == "range":
        relation.range.num_partitions = 1
    elif plans.kind(relation) in REPARTITIONS:
        (source,) = plans.inputs(relation)
        plans.replace(relation, plans.relation(hint={"input": source, "name": "single"}))


def placement(keys: list[Expression], count: int) -> Expression:
    """Each row's partition after `repartition`, `repartitionByRange` or `repartitionById`."""
    if keys[0].alias.name == [GIVEN_PARTITION]:
        number = plans.call("coalesce", keys[0].alias.expr, plans.integer(0))
    elif keys[0].HasField("sort_order"):
        order = [key.sort_order for key in keys]
        rank = Expression(window={"window_function": plans.call("rank"), "order_spec": order})
        total = Expression(window={"window_function": plans.call("count", plans.integer(1))})
        before = Expression(
            cast={"expr": plans.call("-", rank, plans.integer(1)), "type_str": "long"}
        )
        number = plans.call("div", plans.call("*", before, plans.integer(count)), total)
    else:
        number = plans.call("hash", *keys)
    return plans.call("pmod", number, plans.integer(count))
