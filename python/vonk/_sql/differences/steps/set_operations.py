"""Unions, intersections and differences."""

from __future__ import annotations

import re

from pyspark.sql.connect.proto import Expression, Relation, SetOperation
from pyspark.sql.types import StructType

from vonk._sql import plans
from vonk._sql.differences import common_type
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.steps.columns import with_types

_COERCED = {"Int16": "smallint", "Int32": "int", "Int64": "bigint", "Float64": "double"}


def _with_missing(side: Relation, own: StructType, other: StructType) -> StructType:
    """Gives it the other's columns as nulls, and returns its new schema."""
    known = {name.lower() for name in own.names}
    if missing := [field for field in other if field.name.lower() not in known]:
        nulls = (plans.null(field.dataType, field.name) for field in missing)
        side.CopyFrom(plans.copy(plans.select(side, [Expression(unresolved_star={}), *nulls])))
    return StructType([*own, *missing])


def of_frames(step: Relation, sail: Asking) -> None:
    """Sail's schema has the left side's types, and its INTERSECT ALL keeps too many copies."""
    fields = step.set_op
    sides = fields.left_input, fields.right_input
    schemas = [*map(sail.schema, sides)]
    if fields.allow_missing_columns:
        schemas = [*map(_with_missing, sides, schemas, schemas[::-1])]
    keys = [[f.name.lower() if fields.by_name else at for at, f in enumerate(s)] for s in schemas]
    kinds: dict[object, list[str]] = {}
    for key, field in zip(keys[0] + keys[1], [*schemas[0], *schemas[1]]):
        kinds.setdefault(key, []).append(field.dataType.simpleString())
    for side, schema, own in zip(sides, schemas, keys):
        goals = [common_type.of(kinds[key]) for key in own]
        side.CopyFrom(plans.copy(with_types(side, schema, goals)))
    if plans.is_union(fields.right_input):  # Sail fails to merge it into this one.
        fields.right_input.CopyFrom(plans.aliased(fields.right_input, "right"))
    if fields.set_op_type == SetOperation.SET_OP_TYPE_INTERSECT and fields.is_all:
        fields.set_op_type = SetOperation.SET_OP_TYPE_EXCEPT
        fields.right_input.CopyFrom(plans.relation(set_op=fields))


def in_text(step: Relation, sail: Asking) -> Relation | None:
    """The true types of its columns show only in the analysed plan."""
    query = plans.own_step(step).sql.query
    if not re.search(r"(?i)\bunion\b", query):
        return None
    schema = sail.schema(step)
    header = sail.explain(step).partition("== Analyzed Logical Plan ==\n")[2].partition("\n")[0]
    found = [
        _COERCED.get(name, f"decimal({sizes.replace(' ', '')})" if name == "Decimal128" else None)
        for name, sizes in re.findall(r"#\d+: (\w+)(?:\((\d+, \d+)\))?", header)
    ]
    return with_types(step, schema, found) if len(found) == len(schema) else None
