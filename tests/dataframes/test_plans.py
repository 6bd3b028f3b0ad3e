"""What a plan keeps and what it follows: tables, views, orders and seeds."""

import pytest


def tuples(frame):
    return [tuple(row) for row in frame.collect()]


def test_views_frames_and_caches_see_later_writes_to_a_table(spark, tmp_path):
    spark.sql(
        f"CREATE TABLE log (n int, k int) USING parquet PARTITIONED BY (k) LOCATION '{tmp_path}'"
    )
    spark.sql("CREATE OR REPLACE TEMP VIEW seen AS SELECT n FROM log")
    frames = spark.table("seen"), spark.table("log"), spark.table("log").filter("k > 0").cache()
    for count in range(3):
        assert [frame.count() for frame in frames] == [count] * 3
        spark.sql(f"INSERT INTO log VALUES (7, {count + 1})")
    spark.sql("DROP TABLE log")
    with pytest.raises(Exception, match="TABLE_OR_VIEW_NOT_FOUND"):
        frames[1].count()


def test_a_view_made_in_sql_follows_the_views_that_it_names(spark):
    spark.range(2).createOrReplaceTempView("base")
    spark.sql("CREATE OR REPLACE TEMP VIEW middle (top) AS SELECT id FROM base")
    spark.sql("CREATE OR REPLACE TEMP VIEW top AS SELECT top FROM middle")
    spark.sql("SELECT * FROM base").createOrReplaceTempView("frozen")
    spark.range(5).createOrReplaceTempView("base")
    assert [spark.table(name).count() for name in ("top", "middle", "frozen")] == [5, 5, 2]
    spark.catalog.cacheTable("middle")
    assert spark.catalog.isCached("middle")


def test_an_order_lasts_through_drop_duplicates_and_explode(spark):
    from pyspark.sql import functions as F

    rows = spark.createDataFrame([(1, "a"), (2, "b"), (3, "a")], "n int, k string")
    latest = rows.orderBy(F.desc("n")).filter("n > 0")
    assert sorted(tuples(latest.dropDuplicates(["k"]))) == [(2, "b"), (3, "a")]
    exploded = latest.select(F.explode_outer(F.array(rows.n)))
    assert tuples(exploded) == tuples(exploded.rdd) == [(3,), (2,), (1,)]


def test_random_numbers_are_the_same_at_every_action(spark):
    in_sql = spark.sql("SELECT rand() a, rand( ) b FROM range(5)")
    for frame in in_sql, spark.range(5).selectExpr("rand() a", "RAND() b"):
        rows = tuples(frame)
        assert rows == tuples(frame) and [a for a, _ in rows] != [b for _, b in rows]
    assert spark.sql("SELECT rand()").columns == ["rand()"]
    assert spark.range(1).selectExpr("rand()").columns == ["rand()"]


def test_a_null_within_a_struct_is_least(spark):
    from pyspark.sql import functions as F

    rows = spark.createDataFrame([(5, 2, 0), (None, 9, 0), (3, 1, 0)], "t int, v int, k int")
    pair = F.struct("t", "v")
    found = rows.groupBy("k").agg(F.min(pair), F.max(pair), F.max("t"))
    assert tuples(found) == [(0, (None, 9), (5, 2), 5)]
