"""describe, summary and the methods of DataFrame.stat."""

from __future__ import annotations

import re

from pyspark.errors import IllegalArgumentException
from pyspark.sql import functions as F
from pyspark.sql import types
from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import plans, private
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.functions.aggregates import distinct_estimate, quantile
from vonk._sql.differences.steps.grouping import distinct_values
from vonk._sql.differences.templates import expression

_DESCRIBED = ("count", "mean", "stddev", "min", "max")
_SUMMARY = ("count", "mean", "stddev", "min", "25%", "50%", "75%", "max")


def crosstab(step: Relation, sail: Asking) -> Relation:
    fields = step.crosstab
    texts = [
        expression("coalesce(vonk_text({0}), 'null')", plans.column(name))
        for name in (fields.col1, fields.col2)
    ]
    counts = (
        plans.named(expression("count_if(({0} = {1}))", texts[1], plans.string(value)), value)
        for value in distinct_values(fields.input, texts[1], sail).to_pylist()
    )
    return plans.aggregate(
        fields.input, [plans.named(texts[0], f"{fields.col1}_{fields.col2}")], counts
    )


def _statistic(name: str, at: int, kind: types.DataType) -> Expression:
    column = plans.column(f"number{at}" if name.endswith(("mean", "stddev", "%")) else f"c{at}")
    if re.fullmatch(r"\d+(\.\d+)?%", name) and float(name[:-1]) <= 100:
        template = quantile(float(name[:-1]) / 100)
        if isinstance(kind, types.DecimalType):
            template = f"cast({template} as double)"
    elif name == "mean" and isinstance(kind, types.DecimalType) and kind.precision <= 30:
        wider = f"decimal({kind.precision + 4},{kind.scale + 4})"  # Sail would not round.
        template = f"cast(mean(cast({{0}} as {wider})) as {wider})"
    elif name in _DESCRIBED:
        template = f"{name}({{0}})"
    elif name == "approx_count_distinct":
        template = distinct_estimate()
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
            number = expression("try_cast({0} as double)", column)
        columns += plans.named(column, f"c{at}"), plans.named(number, f"number{at}")
    source = plans.select(source, columns)
    lines = (
        plans.call(
            "array",
            plans.string(name),
            *(_statistic(name.lower(), at, field.dataType) for at, field in enumerate(fields)),
        )
        for name in names
    )
    whole = [plans.named(plans.call("array", *lines), "all"), expression("count(1)")]
    line = plans.named(plans.call("explode", plans.column("all")), "line")
    exploded = plans.select(plans.aggregate(source, (), whole), [line])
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
    return plans.aggregate(fields.input, (), [plans.call("array", *lists)])


def of_pair(step: Relation, sail: Asking) -> Relation:
    """In a DataFrame's `corr` and `cov`, unlike in the functions, a null counts as zero."""
    fields = step.corr if step.HasField("corr") else step.cov
    function, otherwise = (
        ("corr", "cast('NaN' as double)") if step.HasField("corr") else ("covar_samp", "0.0d")
    )
    numbers = (f"coalesce(cast({{{at}}} as double), 0.0d)" for at in range(2))
    template = f"coalesce({function}({', '.join(numbers)}), {otherwise})"
    columns = (private.expression_of(F.col(name)) for name in (fields.col1, fields.col2))
    return plans.aggregate(fields.input, (), [expression(template, *columns)])


def freq_items(step: Relation, sail: Asking) -> Relation:
    """Exactly those of the support. Spark's answer may have others too."""
    fields, results = step.freq_items, []
    for name in fields.cols:
        count = plans.named(expression("count(1)"), "n")
        counts = plans.aggregate(fields.input, [plans.named(plans.column(name), "v")], [count])
        total = Expression(window={"window_function": plans.call("sum", plans.column("n"))})
        shares = plans.with_column(counts, "share", plans.call("/", plans.column("n"), total))
        frequent = (
            f"array_compact(collect_list(if(({{0}} >= {fields.support:.17f}d), {{1}}, null)))"
        )
        items = expression(frequent, plans.column("share"), plans.column("v"))
        results.append(plans.aggregate(shares, (), [plans.named(items, f"{name}_freqItems")]))
    joined = results.pop(0)
    for right in results:
        joined = plans.relation(
            join={"left": joined, "right": right, "join_type": "JOIN_TYPE_CROSS"}
        )
    return joined
