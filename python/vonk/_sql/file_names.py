"""`input_file_name`, as a column that is carried up from the files to the step that asks."""

from __future__ import annotations

from collections.abc import Container

from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import binding, plans, private
from vonk._sql.files.reading import FILE_NAME, Table

_FUNCTION = "input_file_name"
_CARRIERS = (
    *("drop", "fill_na", "filter", "hint", "project", "subquery_alias"),
    *("with_columns", "with_columns_renamed"),
)


def _calls(step: Relation) -> list[Expression]:
    parts = (part for part in plans.walk(step, False) if isinstance(part, Expression))
    return [part for part in parts if part.unresolved_function.function_name == _FUNCTION]


def _carry(step: Relation) -> None:
    columns = step.project.expressions
    for column in (*columns, *step.aggregate.grouping_expressions):
        if column.unresolved_function.function_name == _FUNCTION:
            column.CopyFrom(plans.named(plans.copy(column), f"{_FUNCTION}()"))
    for call in _calls(step):
        call.CopyFrom(plans.column(FILE_NAME.name))
    if plans.kind(step) == "project" and not any(c.HasField("unresolved_star") for c in columns):
        columns.append(plans.column(FILE_NAME.name))


def resolved(plan: Relation, cached: Container[int]) -> Relation:
    """A call above any other step, or above a cache, stays for Sail to refuse."""
    if _FUNCTION.encode() not in plan.SerializeToString():
        return plan
    plan = plans.copy(plan)
    for asking in filter(_calls, plans.relations(plan)):
        chain = [asking]
        if plans.kind(asking) == "aggregate":
            chain.append(asking.aggregate.input)
        while plans.kind(chain[-1]) in _CARRIERS and (below := plans.inputs(chain[-1])):
            chain += below
        table = binding.source_at(chain[-1])
        if isinstance(table, Table) and not any(s.common.plan_id in cached for s in chain[1:]):
            plans.replace(chain.pop(), binding.leaf(table.with_file_name))
            for step in chain:
                _carry(step)
            inner = plans.copy(asking)
            inner.common.plan_id = private.new_plan_id()
            dropped = {"input": inner, "column_names": [FILE_NAME.name]}
            plans.replace(asking, plans.relation(drop=dropped))
    return plan
