"""Right, or refused: Spark's recorded answers to queries.txt, and PySpark's own docstrings."""

import json
from pathlib import Path

import pytest

from support import vonk

pytestmark = pytest.mark.timeout(1200)  # Each test is hundreds of queries.
HERE = Path(__file__).parent
SPARKS = json.loads((HERE / "expected/queries.txt.json").read_text())

# The docstrings that print something else, and why that is no other answer.
PRINT_OTHERWISE = {
    "the text of a plan": "DataFrame.cache DataFrame.explain DataFrame.hint DataFrame.persist",
    "the spelling of a type or an interval": "_parse_datatype_string try_add try_subtract",
    "whether a field may be null": "inline_outer window",
    "the name of a class": """SparkSession.Builder.appName SparkSession.Builder.config
        SparkSession.Builder.enableHiveSupport SparkSession.Builder.master""",
    "a table's files are never stale": """Catalog.recoverPartitions Catalog.refreshByPath
        Catalog.refreshTable""",
    "Arrow's chunks": "DataFrame.toArrow",
}


@pytest.fixture
def answer(spark):
    """What a line of queries.txt gives, or how it failed."""
    from dataframes.programs import queries

    return queries.Tables(spark).answer


def test_a_query_gives_sparks_answer_or_is_known_to_be_refused(answer):
    text = (HERE / "queries.txt").read_text()
    not_run = text.partition("-- Spark answers these, and Vonk raises")[2].splitlines()[1:]
    found = {line: answer(line) for line in SPARKS}
    other = {line: found[line] for line in found if found[line] != SPARKS[line]}
    assert {line: other[line] for line in other.keys() - not_run} == {}
    assert [line for line in not_run if other.get(line) not in ("refused", "raised")] == []


def test_sail_alone_still_differs_wherever_it_is_amended(answer, monkeypatch):
    from vonk._sql.differences import amender, lists

    monkeypatch.setattr(amender.Amender, "amended", lambda self, relation: relation)
    assert [line for line in lists.examples() if answer(line) == SPARKS[line]] == []


@pytest.mark.parametrize(
    ("query", "exception", "condition"),
    [
        ("SELECT nope", "AnalysisException", "UNRESOLVED_COLUMN.WITH_SUGGESTION"),
        ("SELECT * FROM nope", "AnalysisException", "TABLE_OR_VIEW_NOT_FOUND"),
        ("SELECT 1 +", "ParseException", "PARSE_SYNTAX_ERROR"),
        ("SELECT 1 / id FROM range(1)", "ArithmeticException", "DIVIDE_BY_ZERO"),
        ("SELECT int(id || 'x') FROM range(1)", "NumberFormatException", "CAST_INVALID_INPUT"),
        ("SELECT to_date('x', 'yyyy')", "DateTimeException", "CANNOT_PARSE_TIMESTAMP"),
    ],
)
def test_an_error_has_sparks_class_and_condition(spark, query, exception, condition):
    from pyspark import errors

    with pytest.raises(getattr(errors, exception)) as raised:
        spark.sql(query).collect()
    assert raised.value.getCondition() == condition


def test_a_count_that_spark_would_correct_from_its_table_is_refused(spark):
    with pytest.raises(NotImplementedError, match="approx_count_distinct of about"):
        spark.sql("SELECT approx_count_distinct(id) FROM range(1000)").collect()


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
