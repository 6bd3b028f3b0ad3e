"""Right, or refused: Spark's recorded answers to queries.sql, and PySpark's own docstrings."""

import json
from pathlib import Path

import pytest

from support import vonk

pytestmark = pytest.mark.timeout(1200)  # Each test is hundreds of queries.
HERE = Path(__file__).parent
SPARKS = json.loads((HERE / "expected/queries.sql.json").read_text())

# What docs/dataframes.md lists as neither repaired nor refused.
STILL_DIFFER = {"approx_count_distinct(s)"}
# The docstrings that print something else, and why that is no other answer.
PRINT_OTHERWISE = {
    "the text of a plan": "DataFrame.cache DataFrame.explain DataFrame.hint DataFrame.persist",
    "another draw or estimate": """DataFrame.randomSplit DataFrame.sampleBy
        DataFrameStatFunctions.sampleBy approx_count_distinct histogram_numeric uuid""",
    "the name of a column": "arrow_udf pandas_udf try_make_timestamp udf",
    "the spelling of a type or an interval": "_parse_datatype_string try_add try_subtract",
    "whether a field may be null": "inline_outer window",
    "the name of a class": """SparkSession.Builder.appName SparkSession.Builder.config
        SparkSession.Builder.enableHiveSupport SparkSession.Builder.master""",
    "a table's files are never stale": """Catalog.recoverPartitions Catalog.refreshByPath
        Catalog.refreshTable""",
    "Sail has a catalog of its own": "Catalog.listCatalogs",
    "Arrow's chunks": "DataFrame.toArrow",
}


@pytest.fixture
def answer(spark):
    """The types and values that a line of queries.sql gives, or how it failed."""
    from dataframes.programs import queries

    queries.prepare(spark)
    return lambda line: essence(queries.answer(spark, line))


def essence(answer):
    return answer if isinstance(answer, str) else answer[1:]


def test_a_query_gives_sparks_answer_or_an_error(answer):
    found = {line: answer(line) for line in SPARKS}
    other = {line for line in found if found[line] != essence(SPARKS[line])}
    loud = {line for line in other if found[line] in ("refused", "raised")}
    assert other - loud == STILL_DIFFER
    assert len(loud) <= 17, loud


def test_sail_alone_still_differs_wherever_it_is_amended(answer, monkeypatch):
    from vonk._sql.differences import amender, arithmetic, functions

    monkeypatch.setattr(amender.Amender, "amended", lambda self, relation: relation)
    entries = [*functions.DIFFERENCES, functions.CASTS, functions.FROM_TEXT]
    entries += arithmetic.OVERFLOW, arithmetic.FLOATS, arithmetic.DATES, arithmetic.DAYS_AS_NUMBER
    examples = (entry.example for entry in entries)
    assert [line for line in examples if answer(line) == essence(SPARKS[line])] == []


@pytest.mark.parametrize("terms", [3, 12, 60])
def test_overflow_is_noticed_in_an_expression_of_any_length(spark, terms):
    from pyspark.errors import ArithmeticException

    fits = 2**31 // terms - 1
    query = f"SELECT {' + '.join(['n'] * terms)} FROM VALUES ({{}}) v(n)"
    assert spark.sql(query.format(fits)).first()[0] == fits * terms
    with pytest.raises(ArithmeticException, match="ARITHMETIC_OVERFLOW"):
        spark.sql(query.format(fits + 2)).collect()


def test_a_sort_may_repeat_what_an_aggregate_computed(spark):
    from pyspark.sql import functions as F

    key = F.col("id") % 2 + 1
    totals = spark.range(4).groupBy(key).agg(F.sum("id").alias("total"))
    for order in (key, F.sum("id"), F.expr("sum(id)")):
        assert totals.orderBy(order.desc()).collect() == [(2, 4), (1, 2)]


def test_unions_of_any_shape_keep_their_partitions(spark):
    a, b, c = (spark.range(0, count, 1, count).filter("id >= 0") for count in (5, 1, 3))
    partitions = a.union(b.union(c)).rdd.map(lambda row: row.id).glom().collect()
    assert partitions == [[n] for n in (*range(5), 0, *range(3))]


def test_the_docstrings_of_pyspark_sql(tmp_path):
    report = tmp_path / "report.json"
    vonk("submit", "--master=local[4]", HERE / "programs/docstrings.py", report, timeout=1100)
    outcomes = {name: found[0] for name, found in json.loads(report.read_text()).items()}
    explained = tuple(f".{name}" for names in PRINT_OTHERWISE.values() for name in names.split())
    differ = (name for name, outcome in outcomes.items() if outcome == "differs")
    assert [name for name in differ if not name.endswith(explained)] == []
    assert [*outcomes.values()].count("passes") >= 0.85 * len(outcomes) > 600
