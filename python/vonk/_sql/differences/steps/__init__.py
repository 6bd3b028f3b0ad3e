"""The steps of a plan that Sail 0.7.2 lacks or answers otherwise, each made from simpler ones."""

from __future__ import annotations

from pyspark.sql.connect.proto import Relation

from vonk._sql import plans
from vonk._sql.differences import draws
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.entries import StepDifference as Step
from vonk._sql.differences.steps import columns, grouping, set_operations, statistics

_WITH_EXPRESSIONS = "aggregate filter project sort with_columns"
# These come before the step's calls are repaired, since they change calls or their types.
EARLY = [
    Step(
        _WITH_EXPRESSIONS,
        '> spark.range(3).select(F.call_function("rand", lit(1)))',
        columns.calls_by_name,
    ),
    Step(_WITH_EXPRESSIONS, '> t.select("p.a")', columns.nested_names),
    Step(
        "unresolved_table_valued_function",
        "> spark.tvf.explode(F.array(lit(1)))",
        columns.table_function,
    ),
    Step(
        f"{_WITH_EXPRESSIONS} join",
        '> e.alias("a").join(d, "dept").select("a.dept")',
        columns.keys_after_using,
    ),
    Step(
        _WITH_EXPRESSIONS,
        '> e.select(lit(Decimal("1.50")))',
        columns.decimal_literals,
    ),
]
# A repair gets a step whose inputs and expressions are amended already.
DIFFERENCES = [
    Step(
        "project with_columns",
        '> e.select(F.split("name", " ").alias("s")).schema',
        columns.no_null_pieces,
    ),
    Step("project", '> e.join(d, e.dept == d.dept).select(e["*"])', columns.stars_of_frames),
    Step(
        "project", '> e.alias("a").join(d, "dept").select("a.*").columns', columns.stars_after_using
    ),
    Step(
        "project with_columns",
        '> e.select(when(e.id > 1, 1).otherwise(0).alias("k")).schema',
        columns.no_null_choices,
    ),
    Step("show_string", '> t.select(t.day - t.day).toDF("d").show()', columns.shown_intervals),
    Step("project", '> d.select(F.hash("*"))', columns.stars_in_hashes),
    Step("project", '> e.select(e.colRegex("`(name)?+.+e`"))', columns.patterns),
    Step("with_columns_renamed", '> d.withColumnRenamed("CITY", "c").columns', columns.rename),
    Step("replace", '> e.replace(float("nan"), None).select("pay")', columns.replace),
    Step("aggregate", '> e.groupBy().pivot("sex").count()', grouping.pivot),
    Step("aggregate", "> e.groupBy(F.spark_partition_id()).count()", grouping.by_partition),
    Step("aggregate", '> e.agg(F.collect_list("id")).schema', grouping.collect_no_nulls),
    Step(
        "repartition_by_expression",
        '> e.repartitionById(2, "id").rdd.glom().map(len).collect()',
        grouping.repartition_by_id,
    ),
    Step(
        "filter repartition_by_expression sort",
        '> e.orderBy(F.rand(3)).select("id").collect()',
        draws.forget_place,
    ),
    Step("sample", "> spark.range(100).sample(0.1, 42)", draws.sample),
    Step("sample_by", '> e.sampleBy("sex", {"M": 0.5, "F": 1.0}, 3).select("id")', draws.sample_by),
    Step("set_op", '> e.select("dept").unionByName(d, True)', set_operations.of_frames),
    Step(
        "sql with_relations",
        "SELECT i FROM t UNION SELECT d FROM t ORDER BY 1",
        set_operations.in_text,
    ),
    Step("describe summary", "> d.summary()", statistics.summary),
    Step("approx_quantile", '> e.approxQuantile("age", [0.0, 0.3], 0)', statistics.approx_quantile),
    Step("corr cov", '> e.stat.cov("age", "id")', statistics.of_pair),
    Step("crosstab", '> e.crosstab("dept", "sex")', statistics.crosstab),
    Step("freq_items", '> d.limit(1).freqItems(["city"])', statistics.freq_items),
]


def repair(differences: list[Step], step: Relation, sail: Asking) -> None:
    for difference in differences:
        is_concerned = plans.kind(step) in difference.kinds.split()
        if is_concerned and (found := difference.repair(step, sail)):
            plans.replace(step, found)
