"""The steps of a plan that Sail 0.7.2 lacks or answers otherwise, each made from simpler ones.

A repair gets a step whose inputs are amended already. It returns None if Sail is right this time.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa
from pyspark.errors import IllegalArgumentException
from pyspark.sql import functions as F
from pyspark.sql import types
from pyspark.sql.connect.proto import Aggregate, Expression, Relation, SetOperation
from pyspark.sql.types import StructType

from vonk._sql import partitioning, plans, private, tokens
from vonk._sql.differences import common_type, regexes
from vonk._sql.differences.calls import expression
from vonk._sql.differences.functions import quantile
from vonk._sql.errors import refusal
from vonk.errors import Unsupported

_MOST_PIVOT_VALUES = 10_000
_COLLECTORS = {"array_agg", "collect_list", "collect_set"}
_SEEDABLE = ("rand", "randn", "random")
_WITH_LAMBDAS = (
    *("aggregate", "map_zip_with", "reduce", "transform", "transform_keys", "transform_values"),
    "zip_with",
)
_UUID = (
    "regexp_replace(md5(concat('%d ', cast(monotonically_increasing_id() as string))), "
    "'(.{8})(.{4}).(.{3}).(.{3})(.{12})', '$1-$2-4$3-a$4-$5')"
)
_COMPUTED = ("cast", "expression_string", "unresolved_function")
_DESCRIBED = ("count", "mean", "stddev", "min", "max")
_SUMMARY = ("count", "mean", "stddev", "min", "25%", "50%", "75%", "max")
_CLAUSES = (
    "select",
    "from",
    "group",
    "having",
    "order",
    "sort",
    "limit",
    "window",
    "union",
    "except",
    "intersect",
)
_COERCED = {"Int16": "smallint", "Int32": "int", "Int64": "bigint", "Float64": "double"}


class Asking(Protocol):
    """What can be found out about a plan. Each answer is remembered for the step being amended."""

    def schema(self, relation: Relation) -> StructType: ...
    def names(self, relation: Relation) -> list[str] | None: ...
    def table(self, relation: Relation) -> pa.Table: ...
    def explain(self, relation: Relation) -> str: ...


def _aggregate(
    source: Relation, keys: Iterable[Expression], values: Iterable[Expression]
) -> Relation:
    fields = {"grouping_expressions": keys, "aggregate_expressions": values}
    return plans.relation(aggregate={"input": source, "group_type": "GROUP_TYPE_GROUPBY", **fields})


def _distinct(source: Relation, column: Expression, sail: Asking) -> pa.ChunkedArray:
    """Sorted, with any null first."""
    values = _aggregate(source, [plans.named(column, "v")], [expression("count(1)")])
    order = {"child": plans.column("v"), "direction": 1, "null_ordering": 1}
    ordered = plans.relation(sort={"input": values, "order": [order], "is_global": True})
    found = sail.table(plans.relation(limit={"input": ordered, "limit": _MOST_PIVOT_VALUES + 1}))[0]
    if len(found) > _MOST_PIVOT_VALUES:
        raise refusal(
            "PIVOT_TOO_MANY_VALUES", f"There are over {_MOST_PIVOT_VALUES} values to pivot."
        )
    return found


def _pivot(step: Relation, sail: Asking) -> Relation:
    """Sail would look for the values while it plans, when its inputs have no rows yet."""
    step = plans.copy(step)
    fields = step.aggregate
    if not fields.pivot.values:
        found = _distinct(fields.input, fields.pivot.col, sail).to_pylist()
        if not found:
            return plans.select(fields.input, fields.grouping_expressions)  # It has no rows.
        fields.pivot.values.extend(private.expression_of(F.lit(value)).literal for value in found)
    if fields.grouping_expressions:
        return step
    fields.grouping_expressions.append(plans.named(plans.string(""), "vonk_all"))
    return plans.relation(drop={"input": step, "column_names": ["vonk_all"]})


def aggregate(step: Relation, sail: Asking) -> Relation | None:
    if step.aggregate.group_type == Aggregate.GROUP_TYPE_PIVOT:
        return _pivot(step, sail)
    _group_by_partition(step.aggregate)
    _collect_no_nulls(step, sail)
    return None


def _group_by_partition(fields: Aggregate) -> None:
    """Sail finds a row's partition only in a projection."""
    for key in fields.grouping_expressions:
        call = key.alias.expr if key.HasField("alias") else key
        if call.unresolved_function.function_name == "spark_partition_id":
            name = key.alias.name[0] if key.HasField("alias") else "SPARK_PARTITION_ID()"
            fields.input.CopyFrom(plans.with_column(fields.input, "vonk_key", call))
            key.CopyFrom(plans.named(plans.column("vonk_key"), name))


def _collect_no_nulls(step: Relation, sail: Asking) -> None:
    """So Spark's schema says."""
    given = step.aggregate.aggregate_expressions
    called = [(each.alias.expr if each.HasField("alias") else each) for each in given]
    names = [call.unresolved_function.function_name for call in called]
    if not {*names} & _COLLECTORS or any(call.HasField("unresolved_star") for call in called):
        return
    for each, name, call, field in zip(
        given, names, called, sail.schema(step).fields[-len(given) :]
    ):
        if name in _COLLECTORS and isinstance(field.dataType.elementType, types.AtomicType):
            strict = plans.cast(call, types.ArrayType(field.dataType.elementType, False))
            each.CopyFrom(plans.named(strict, field.name))


def refer_by_name(step: Relation, original: Relation, sail: Asking) -> bool:
    """A sort or filter may repeat an expression of the aggregate below it, which was rewritten.

    `original` is the step with its inputs as they were. Returns whether the step has changed.
    """
    below = original
    while plans.kind(below) in ("sort", "filter"):
        (below,) = plans.inputs(below)
    fields = below.aggregate
    given = [*fields.grouping_expressions, *fields.aggregate_expressions]
    if below is original or not given or fields.HasField("pivot"):
        return False
    outputs = [_essence(each.alias.expr if each.HasField("alias") else each) for each in given]
    names = sail.names(plans.inputs(step)[0]) or []

    def spelling(each: Expression) -> list[str] | None:
        return sail.names(plans.select(fields.input, [each]))

    def is_same(part: Expression, output: Expression) -> bool:
        if part.HasField("expression_string") or output.HasField("expression_string"):
            return (spelt := spelling(part)) is not None and spelt == spelling(output)
        return bool(_essence(part) == output)

    changed = False
    for part in plans.walk(step, within_inputs=False) if len(names) == len(outputs) else ():
        if isinstance(part, Expression) and part.WhichOneof("expr_type") in _COMPUTED:
            name = next((n for n, output in zip(names, outputs) if is_same(part, output)), None)
            if name and names.count(name) == 1:
                part.CopyFrom(plans.column(name))
                changed = True
    return changed


def _essence(given: Expression) -> Expression:
    """Without the places in the program at which its parts were made."""
    bare: Expression = plans.copy(given)
    for part in plans.walk(bare):
        if isinstance(part, Expression):
            part.ClearField("common")
    return bare


def crosstab(step: Relation, sail: Asking) -> Relation:
    fields = step.crosstab
    texts = [
        expression("coalesce(vonk_text({0}), 'null')", plans.column(name))
        for name in (fields.col1, fields.col2)
    ]
    counts = (
        plans.named(expression("count_if(({0} = {1}))", texts[1], plans.string(value)), value)
        for value in _distinct(fields.input, texts[1], sail).to_pylist()
    )
    return _aggregate(fields.input, [plans.named(texts[0], f"{fields.col1}_{fields.col2}")], counts)


def _statistic(name: str, at: int) -> Expression:
    column = plans.column(f"number{at}" if name.endswith(("mean", "stddev", "%")) else f"c{at}")
    if re.fullmatch(r"\d+(\.\d+)?%", name) and float(name[:-1]) <= 100:
        template = quantile(float(name[:-1]) / 100)
    elif name in (*_DESCRIBED, "approx_count_distinct"):
        template = f"{name}({{0}})"
    elif name == "count_distinct":
        template = "size(array_compact(collect_set({0})))"
    else:
        raise IllegalArgumentException(f"{name} is not a recognised statistic")
    return expression(f"vonk_text({template})", column)


def summary(step: Relation, sail: Asking) -> Relation:
    """Sail orders the rows at random, and interpolates the quantiles."""
    (source,) = plans.inputs(step)
    if step.describe.cols:
        source = plans.select(source, map(private.expression_of, map(F.col, step.describe.cols)))
    names = _DESCRIBED if step.HasField("describe") else [*step.summary.statistics] or _SUMMARY
    fields = [
        field
        for field in sail.schema(source)
        if isinstance(field.dataType, types.NumericType | types.StringType)
    ]
    columns: list[Expression] = []
    for at, field in enumerate(fields):
        number = column = plans.column(field.name)
        if isinstance(field.dataType, types.StringType):
            number = Expression(
                cast={"expr": column, "type_str": "double", "eval_mode": "EVAL_MODE_TRY"}
            )
        columns += plans.named(column, f"c{at}"), plans.named(number, f"number{at}")
    source = plans.select(source, columns)
    lines = (
        plans.call(
            "array",
            plans.string(name),
            *(_statistic(name.lower(), at) for at in range(len(fields))),
        )
        for name in names
    )
    whole = [plans.named(plans.call("array", *lines), "all"), expression("count(1)")]
    line = plans.named(plans.call("explode", plans.column("all")), "line")
    exploded = plans.select(_aggregate(source, (), whole), [line])
    cells = (
        plans.named(expression(f"get({{0}}, {at})", plans.column("line")), name)
        for at, name in enumerate(["summary", *(field.name for field in fields)])
    )
    return plans.select(exploded, cells)


def approx_quantile(step: Relation, sail: Asking) -> Relation:
    fields = step.approx_quantile
    each = ", ".join(map(quantile, fields.probabilities))
    numbers = (
        expression(
            "nanvl(cast({0} as double), cast(null as double))", private.expression_of(F.col(name))
        )
        for name in fields.cols
    )
    lists = (expression(f"array_compact(array({each}))", number) for number in numbers)
    return _aggregate(fields.input, (), [plans.call("array", *lists)])


def pair_statistic(step: Relation, sail: Asking) -> Relation:
    """In a DataFrame's `corr` and `cov`, unlike in the functions, a null counts as zero."""
    fields = step.corr if step.HasField("corr") else step.cov
    function, otherwise = (
        ("corr", "cast('NaN' as double)") if step.HasField("corr") else ("covar_samp", "0.0d")
    )
    numbers = (f"coalesce(cast({{{at}}} as double), 0.0d)" for at in range(2))
    template = f"coalesce({function}({', '.join(numbers)}), {otherwise})"
    columns = (private.expression_of(F.col(name)) for name in (fields.col1, fields.col2))
    return _aggregate(fields.input, (), [expression(template, *columns)])


def freq_items(step: Relation, sail: Asking) -> Relation:
    """Exactly those of the support. Spark's answer may have others too."""
    fields, results = step.freq_items, []
    for name in fields.cols:
        count = plans.named(expression("count(1)"), "n")
        counts = _aggregate(fields.input, [plans.named(plans.column(name), "v")], [count])
        total = Expression(window={"window_function": plans.call("sum", plans.column("n"))})
        shares = plans.with_column(counts, "share", plans.call("/", plans.column("n"), total))
        frequent = (
            f"array_compact(collect_list(if(({{0}} >= {fields.support:.17f}d), {{1}}, null)))"
        )
        items = expression(frequent, plans.column("share"), plans.column("v"))
        results.append(_aggregate(shares, (), [plans.named(items, f"{name}_freqItems")]))
    joined = results.pop(0)
    for right in results:
        joined = plans.relation(
            join={"left": joined, "right": right, "join_type": "JOIN_TYPE_CROSS"}
        )
    return joined


def _with_types(source: Relation, schema: StructType, goals: list[str | None]) -> Relation:
    kinds = [field.dataType.simpleString() for field in schema]
    if all(goal in (None, kind) for goal, kind in zip(goals, kinds)):
        return source
    places = [f"c{at}" for at in range(len(schema))]
    columns = (
        expression("{0}" if goal in (None, kind) else f"cast({{0}} as {goal})", plans.column(place))
        for place, kind, goal in zip(places, kinds, goals)
    )
    return plans.select(plans.renamed(source, places), map(plans.named, columns, schema.names))


def set_operation(step: Relation, sail: Asking) -> Relation:
    """Sail's schema has the left side's types, and its INTERSECT ALL keeps too many copies."""
    step = plans.copy(step)
    fields = step.set_op
    sides = fields.left_input, fields.right_input
    schemas = [*map(sail.schema, sides)]
    keys = [[f.name.lower() if fields.by_name else at for at, f in enumerate(s)] for s in schemas]
    kinds: dict[object, list[str]] = {}
    for key, field in zip(keys[0] + keys[1], [*schemas[0], *schemas[1]]):
        kinds.setdefault(key, []).append(field.dataType.simpleString())
    for side, schema, own in zip(sides, schemas, keys):
        goals = [common_type.of(kinds[key]) for key in own]
        side.CopyFrom(plans.copy(_with_types(side, schema, goals)))
    if plans.is_union(fields.right_input):  # Sail fails to merge it into this one.
        fields.right_input.CopyFrom(plans.aliased(fields.right_input, "right"))
    if fields.set_op_type == SetOperation.SET_OP_TYPE_INTERSECT and fields.is_all:
        fields.set_op_type = SetOperation.SET_OP_TYPE_EXCEPT
        fields.right_input.CopyFrom(plans.relation(set_op=fields))
    return step


def union_in_text(step: Relation, sail: Asking) -> Relation | None:
    """The true types of its columns show only in the analysed plan."""
    query = step.sql.query or step.with_relations.root.sql.query
    if not re.search(r"(?i)\bunion\b", query):
        return None
    schema = sail.schema(step)
    header = sail.explain(step).partition("== Analyzed Logical Plan ==\n")[2].partition("\n")[0]
    found = [
        _COERCED.get(name, f"decimal({sizes.replace(' ', '')})" if name == "Decimal128" else None)
        for name, sizes in re.findall(r"#\d+: (\w+)(?:\((\d+, \d+)\))?", header)
    ]
    return _with_types(step, schema, found) if len(found) == len(schema) else None


def _solid(words: Iterable[str]) -> list[str]:
    solid = (word for word in words if not tokens.is_blank(word))
    return [word if tokens.is_string(word) else word.lower() for word in solid]


def _clauses(words: list[str], select: int) -> dict[str, list[range]]:
    """The items of each clause of the SELECT that is at that place."""
    found: dict[str, list[range]] = {}
    clause, start = "select", select + 1
    for at in [*tokens.outermost(words, start), len(words)]:
        word = words[at].lower() if at < len(words) else ")"
        if word in (",", ")", *_CLAUSES):
            found.setdefault(clause, []).append(range(start, at))
            clause, start = clause if word == "," else word, at + 1
        if word in ("by", "distinct") and tokens.next_solid(words, start) == at:
            start = at + 1
        if word in (")", "select"):
            break
    return found


def by_position(query: str, clause: str) -> str:
    """Sail cannot always tell that a call in "group" or "order" is the one that is selected.

    That is so for a Python function's, and after HAVING for one that is around an aggregate.
    """
    words = tokens.split(query)
    for at in [at for at, word in enumerate(words) if word.lower() == "select"]:
        clauses = _clauses(words, at)
        selected = [_solid(words[span.start : span.stop]) for span in clauses["select"]]
        if any(item[-1:] == ["*"] for item in selected):
            continue
        for span in clauses.get(clause, ()):
            outer = tokens.outermost(words[: span.stop], span.start)
            ends = (at for at in outer if words[at].lower() in ("asc", "desc", "nulls"))
            span = range(span.start, next(ends, span.stop))
            key = _solid(words[span.start : span.stop])
            for number, item in enumerate(selected, 1):
                rest = [word for word in item[len(key) :] if word != "as"]
                if "(" in key and item[: len(key)] == key and len(rest) <= 1:
                    words[span.start : span.stop] = f" {number} ", *[""] * (len(span) - 1)
                    break
    return "".join(words)


def shown_table(shown: str, is_vertical: bool) -> str:
    """Spark has no line end after its note of further rows."""
    shown = re.sub(r"(\nonly showing top \d+ rows?)\n\Z", r"\1", shown)
    return _vertical_table(shown) if is_vertical else shown


def _vertical_table(shown: str) -> str:
    """Spark gives the names three places at least, and its rules are as long as the lines."""
    lines = [re.sub(r"^ (.{1,2}) \|", lambda m: f" {m[1]:3} |", line) for line in shown.split("\n")]
    width = len(lines[1]) if len(lines) > 1 else 0
    ruled = (x.rstrip("-").ljust(width, "-") if x.startswith("-RECORD") else x for x in lines)
    return "\n".join(ruled)


def _bare_calls(words: list[str], names: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """Where each call without arguments has its name and its closing bracket."""
    solid = [at for at, word in enumerate(words) if not tokens.is_blank(word)]
    for name, opening, closing in zip(solid, solid[1:], solid[2:]):
        if words[name].lower() in names and (words[opening], words[closing]) == ("(", ")"):
            yield name, closing


def seeded(text: str, seeds: Iterator[int]) -> str:
    """Spark chooses a missing seed once, so that every action sees the same numbers."""
    words = tokens.split(text)
    for _, closing in _bare_calls(words, _SEEDABLE):
        words[closing] = f"{next(seeds)})"
    return "".join(words)


def fixed_uuids(step: Relation, seeds: Iterator[int]) -> None:
    """Sail's take no seed. As in Spark, these depend on one and on the row's place."""
    parts = [*plans.walk(step, within_inputs=False)]
    for part in parts:
        if isinstance(part, Expression.ExpressionString):
            part.expression = _with_fixed_uuids(part.expression, seeds)
        elif isinstance(part, Expression) and part.unresolved_function.function_name == "uuid":
            given = [each.literal for each in part.unresolved_function.arguments]
            seed = given[0].long or given[0].integer if given else next(seeds)
            part.CopyFrom(expression(_UUID % seed))
    if step.HasField("sql"):
        step.sql.query = _with_fixed_uuids(step.sql.query, seeds)


def _with_fixed_uuids(text: str, seeds: Iterator[int]) -> str:
    words = tokens.split(text)
    for name, closing in _bare_calls(words, ("uuid",)):
        words[name : closing + 1] = _UUID % next(seeds), *[""] * (closing - name)
    return "".join(words)


def may_fix_uuids(words: set[str]) -> bool:
    """Not where one row needs several: in a lambda, or beside a generator."""
    bare = {word.removesuffix("_outer") for word in words}
    return "uuid" in words and bare.isdisjoint((*partitioning.GENERATORS, *_WITH_LAMBDAS))


def stars_and_patterns(step: Relation, sail: Asking) -> Relation | None:
    """Sail's colRegex has another syntax, and its hash takes no star."""
    given = step.project.expressions
    hashes = [
        part
        for part in plans.walk(step, within_inputs=False)
        if isinstance(part, Expression.UnresolvedFunction)
        and part.function_name in ("hash", "xxhash64")
        and [argument.WhichOneof("expr_type") for argument in part.arguments] == ["unresolved_star"]
        and not part.arguments[0].unresolved_star.unparsed_target
    ]
    if not hashes and not any(each.HasField("unresolved_regex") for each in given):
        return None
    names = sail.schema(step.project.input).names
    for function in hashes:
        del function.arguments[:]
        function.arguments.extend(map(plans.column, names))
    chosen: list[Expression] = []
    for each in given:
        if pattern := re.fullmatch("`(.+)`", each.unresolved_regex.col_name):
            matches = regexes.for_python(f"(?i){pattern[1]}").fullmatch
            chosen += map(plans.column, filter(matches, names))
        else:
            chosen.append(each)
    return plans.select(step.project.input, chosen)


def repartition_by_id(step: Relation, sail: Asking) -> Relation | None:
    """Sail cannot even analyse it, so it is marked for `partitioning.placement` by a name."""
    key = step.repartition_by_expression.partition_exprs[0]
    if not key.HasField("direct_shuffle_partition_id"):
        return None
    key.CopyFrom(plans.named(key.direct_shuffle_partition_id.child, partitioning.GIVEN_PARTITION))
    return step


def table_function(step: Relation, sail: Asking) -> Relation:
    fields = step.unresolved_table_valued_function
    if fields.function_name.removesuffix("_outer") not in partitioning.GENERATORS:
        raise Unsupported(f"Sail has no table function {fields.function_name}")
    one_row = plans.relation(range={"end": 1, "step": 1})
    return plans.select(one_row, [plans.call(fields.function_name, *fields.arguments)])


# By the kind of step.
REPAIRS: dict[str, Callable[[Relation, Asking], Relation | None]] = {
    "aggregate": aggregate,
    "approx_quantile": approx_quantile,
    "corr": pair_statistic,
    "cov": pair_statistic,
    "crosstab": crosstab,
    "describe": summary,
    "freq_items": freq_items,
    "project": stars_and_patterns,
    "repartition_by_expression": repartition_by_id,
    "set_op": set_operation,
    "sql": union_in_text,
    "summary": summary,
    "unresolved_table_valued_function": table_function,
    "with_relations": union_in_text,
}
