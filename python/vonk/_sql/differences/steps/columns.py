"""Choosing, making and renaming columns."""

from __future__ import annotations

import decimal
import functools
import math
import re

from pyspark.sql import types
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.types import StructType

from vonk._sql import partitioning, plans, tokens
from vonk._sql.differences import regexes
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.templates import expression
from vonk.errors import Unsupported


def with_types(source: Relation, schema: StructType, goals: list[str | None]) -> Relation:
    kinds = [field.dataType.simpleString() for field in schema]
    if all(goal in (None, kind) for goal, kind in zip(goals, kinds)):
        return source
    places = [f"c{at}" for at in range(len(schema))]
    columns = (
        expression("{0}" if goal in (None, kind) else f"cast({{0}} as {goal})", plans.column(place))
        for place, kind, goal in zip(places, kinds, goals)
    )
    return plans.select(plans.renamed(source, places), map(plans.named, columns, schema.names))


def decimal_literals(step: Relation, sail: Asking) -> None:
    """The client says that every one has ten digits."""
    parts = plans.walk(step, within_inputs=False)
    found = [part for part in parts if isinstance(part, Expression.Literal.Decimal)]
    for literal in found:
        _, digits, exponent = decimal.Decimal(literal.value).as_tuple()
        if isinstance(exponent, int) and exponent <= 0:
            literal.scale, literal.precision = -exponent, max(len(digits), -exponent)


def calls_by_name(step: Relation, sail: Asking) -> None:
    """In their other form, they would miss their repairs."""
    for part in plans.walk(step, within_inputs=False):
        if isinstance(part, Expression) and part.HasField("call_function"):
            call = part.call_function
            part.CopyFrom(plans.copy(plans.call(call.function_name, *call.arguments)))


def nested_names(step: Relation, sail: Asking) -> None:
    """Sail has map["key"] but no "map.key", and "array.field" but no array["field"]."""

    @functools.cache
    def kinds() -> dict[str, types.DataType]:
        return {field.name.lower(): field.dataType for field in sail.schema(plans.inputs(step)[0])}

    for part in [*plans.walk(step, within_inputs=False)] if plans.inputs(step) else ():
        if not isinstance(part, Expression):
            continue
        name, *keys = tokens.name_parts(part.unresolved_attribute.unparsed_identifier) or [""]
        whole, field = part.unresolved_extract_value.child, part.unresolved_extract_value.extraction
        outer = whole.unresolved_attribute.unparsed_identifier
        if len(keys) == 1 and isinstance(kinds().get(name.lower()), types.MapType):
            value = {"child": plans.column(name), "extraction": plans.string(keys[0])}
            part.CopyFrom(plans.named(Expression(unresolved_extract_value=value), keys[0]))
        elif (
            outer
            and field.literal.string
            and isinstance(kinds().get(outer.lower()), types.ArrayType)
        ):
            dotted = plans.column(outer, field.literal.string)
            part.CopyFrom(plans.named(dotted, f"{outer}.{field.literal.string}"))


def _named_calls(step: Relation, function: str) -> list[Expression]:
    aliases = (each.alias for each in step.project.expressions)
    made = (alias.expr for alias in (*aliases, *step.with_columns.aliases))
    return [call for call in made if call.unresolved_function.function_name == function]


def no_null_choices(step: Relation, sail: Asking) -> None:
    """So Spark's schema says of a `when` that has an `otherwise`, and only literals as results."""
    for call in _named_calls(step, "when"):
        given = [*call.unresolved_function.arguments]
        kinds = {each.literal.WhichOneof("literal_type") for each in (*given[1::2], given[-1])}
        if len(given) % 2 and kinds.isdisjoint((None, "null")):
            call.CopyFrom(plans.copy(plans.call("coalesce", call, given[-1])))


def no_null_pieces(step: Relation, sail: Asking) -> None:
    """So Spark's schema says of `split`."""
    for call in _named_calls(step, "split"):
        call.CopyFrom(plans.copy(plans.cast(call, types.ArrayType(types.StringType(), False))))


def stars_of_frames(step: Relation, sail: Asking) -> Relation | None:
    """Sail has no df["*"]."""
    given = step.project.expressions
    if not any(each.unresolved_star.HasField("plan_id") for each in given):
        return None
    frames = {each.common.plan_id: each for each in plans.relations(step)}

    def expanded(each: Expression) -> list[Expression]:
        star = each.unresolved_star
        if not star.HasField("plan_id") or star.plan_id not in frames:
            return [each]
        frame = frames[star.plan_id]
        return [_column_of(frame, name) for name in sail.schema(frame).names]

    return plans.select(step.project.input, [part for each in given for part in expanded(each)])


def _aliased_frames(step: Relation) -> tuple[dict[str, Relation], set[str]]:
    """By their aliases, if any join below is by names; and those names. All in lower case."""
    below = plans.relations(step)
    keys = {name.lower() for each in below for name in each.join.using_columns}
    aliased = (each for each in below[::-1] if keys and each.HasField("subquery_alias"))
    return {each.subquery_alias.alias.lower(): each for each in aliased}, keys


def _column_of(frame: Relation, name: str) -> Expression:
    column = plans.column(name)
    column.unresolved_attribute.plan_id = frame.common.plan_id
    return column


def keys_after_using(step: Relation, sail: Asking) -> None:
    """After a join by names, Sail does not know those columns as "a.key"."""
    parts = (part for part in plans.walk(step, within_inputs=False) if isinstance(part, Expression))
    named = [p for p in parts if "." in p.unresolved_attribute.unparsed_identifier]
    frames, keys = _aliased_frames(step) if named else ({}, set())
    for part in named:
        *alias, name = tokens.name_parts(part.unresolved_attribute.unparsed_identifier) or [""]
        frame = frames.get(".".join(alias).lower())
        if (
            frame
            and name.lower() in keys
            and not sail.names(plans.select(plans.inputs(step)[0], [part]))
        ):
            part.CopyFrom(_column_of(frame, name))


def stars_after_using(step: Relation, sail: Asking) -> Relation | None:
    """Nor does its "a.*" have them. In Spark they come first."""
    given = step.project.expressions
    if not any(each.unresolved_star.unparsed_target for each in given):
        return None
    frames, keys = _aliased_frames(step)

    def lacking(star: Expression) -> list[Expression]:
        frame = frames.get(star.unresolved_star.unparsed_target.lower().removesuffix(".*"))
        if frame is None:
            return []
        present = sail.names(plans.select(step.project.input, [star])) or []
        names = (name for name in sail.schema(frame).names if name.lower() in keys)
        return [_column_of(frame, name) for name in names if name not in present]

    chosen = [part for each in given for part in (*lacking(each), each)]
    return plans.select(step.project.input, chosen) if len(chosen) > len(given) else None


def shown_intervals(step: Relation, sail: Asking) -> None:
    """Sail shows an interval of one unit with the others too."""
    source = step.show_string.input
    schema = sail.schema(source)
    goals = [
        "string" if re.fullmatch(r"interval \w+", f.dataType.simpleString()) else None
        for f in schema
    ]
    source.CopyFrom(plans.copy(with_types(source, schema, goals)))


def stars_in_hashes(step: Relation, sail: Asking) -> None:
    hashes = [
        part
        for part in plans.walk(step, within_inputs=False)
        if isinstance(part, Expression.UnresolvedFunction)
        and part.function_name in ("hash", "xxhash64")
        and [argument.WhichOneof("expr_type") for argument in part.arguments] == ["unresolved_star"]
        and not part.arguments[0].unresolved_star.unparsed_target
    ]
    for function in hashes:
        del function.arguments[:]
        function.arguments.extend(map(plans.column, sail.schema(step.project.input).names))


def patterns(step: Relation, sail: Asking) -> Relation | None:
    """Sail's colRegex has another syntax."""
    given = step.project.expressions
    if not any(each.HasField("unresolved_regex") for each in given):
        return None
    names = sail.schema(step.project.input).names
    chosen: list[Expression] = []
    for each in given:
        if pattern := re.fullmatch("`(.+)`", each.unresolved_regex.col_name):
            matches = regexes.for_python(f"(?i){pattern[1]}").fullmatch
            chosen += map(plans.column, filter(matches, names))
        else:
            chosen.append(each)
    return plans.select(step.project.input, chosen)


def rename(step: Relation, sail: Asking) -> Relation | None:
    """Sail heeds the case of the old names."""
    fields = step.with_columns_renamed
    names = as_in_sail = sail.schema(fields.input).names
    for each in fields.renames:
        old, new = each.col_name, each.new_col_name
        names = [new if name.lower() == old.lower() else name for name in names]
        as_in_sail = [new if name == old else name for name in as_in_sail]
    return None if names == as_in_sail else plans.renamed(fields.input, names)


def replace(step: Relation, sail: Asking) -> Relation | None:
    """In a column of integers, Sail would make integers of the values to replace."""
    fields = step.replace
    olds = [each.old_value for each in fields.replacements]
    if not all(old.HasField("double") and not old.double.is_integer() for old in olds):
        return None
    chosen = {name.lower() for name in fields.cols}
    kinds = (
        types.FractionalType
        if all(math.isfinite(old.double) for old in olds)
        else types.FloatType | types.DoubleType
    )
    fields.cols[:] = [
        field.name
        for field in sail.schema(fields.input)
        if isinstance(field.dataType, kinds) and (not chosen or field.name.lower() in chosen)
    ]
    return None if fields.cols else fields.input


def table_function(step: Relation, sail: Asking) -> Relation:
    fields = step.unresolved_table_valued_function
    if fields.function_name.removesuffix("_outer") not in partitioning.GENERATORS:
        raise Unsupported(f"Sail has no table function {fields.function_name}")
    one_row = plans.relation(range={"end": 1, "step": 1})
    return plans.select(one_row, [plans.call(fields.function_name, *fields.arguments)])
