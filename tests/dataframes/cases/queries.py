"""Order, partitions, caches and users' functions in queries."""

import contextlib
import io
import re
from datetime import date, datetime
from decimal import Decimal


def session():
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    return spark


def numbers(sc, count=12, partitions=4):
    return session().createDataFrame(
        sc.parallelize([(n, n % 3) for n in range(count)], partitions), "n int, k int"
    )


def seen(df):
    return df.schema.simpleString(), [repr(tuple(row)) for row in df.collect()]


def unordered(df):
    schema, rows = seen(df)
    return schema, sorted(rows)


def parts(df):
    return df.rdd.map(lambda row: row[0]).glom().collect()


def printed(action):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        action()
    return out.getvalue()


def case_unions_keep_their_order(sc, tmp):
    df = numbers(sc, 6, 2)
    both = df.filter("n > 3").union(df).union(df.groupBy().sum())
    df.createOrReplaceTempView("six")
    text = session().sql("SELECT n FROM six WHERE n > 3 UNION ALL SELECT n FROM six")
    session().catalog.dropTempView("six")
    return seen(both), seen(both.limit(3)), parts(both.limit(20)), seen(text), parts(df.union(df))


def case_aggregates_see_rows_in_order(sc, tmp):
    from pyspark.sql import functions as F

    df = numbers(sc, 30_000, 5)
    firsts = df.groupBy("k").agg(F.first("n"), F.last("n"), F.slice(F.collect_list("n"), 9000, 2))
    return unordered(firsts), unordered(df.dropDuplicates(["k"])), seen(df.offset(20_000).limit(1))


def case_functions_that_see_partitions(sc, tmp):
    from pyspark.sql import functions as F

    df = numbers(sc)
    tagged = df.withColumn("p", F.spark_partition_id()).withColumn(
        "id", F.monotonically_increasing_id()
    )
    return (
        seen(tagged),
        seen(tagged.filter(df.n > 9)),
        unordered(df.groupBy(F.spark_partition_id()).count()),
        parts(df.sortWithinPartitions(F.desc("n"))),
        seen(df.mapInPandas(lambda frames: (f.head(1) for f in frames), df.schema)),
    )


def case_repartitioning(sc, tmp):
    df = numbers(sc)
    return (
        parts(df.coalesce(2)),
        parts(df.select("n").coalesce(1)),
        [sorted(part) for part in parts(df.repartition(3, "n"))],
        [sorted(part) for part in parts(df.repartitionByRange(3, "k"))],
        sorted(sum(parts(df.repartition(5)), [])),
        [
            each.rdd.getNumPartitions()
            for each in (df.repartition(5).filter("n > 3"), df.groupBy("k").count())
        ],
        parts(session().range(10)),
        parts(session().range(0, 10, 3, 3)),
        parts(session().createDataFrame([(n,) for n in range(5)])),
    )


def case_a_cache_is_used_by_what_follows(sc, tmp):
    from pyspark.sql import functions as F

    computed = sc.accumulator(0)
    rdd = sc.parallelize(range(6), 3).map(lambda n: (computed.add(1) or n, n % 2))
    base = session().createDataFrame(rdd, "n int, k int")
    cached = base.filter("n > 0").cache()
    cached.createOrReplaceTempView("cached")
    joined = (
        cached.alias("a").join(cached.alias("b"), F.col("a.n") == F.col("b.k")).select("a.n", "b.n")
    )
    found = [cached.count(), seen(cached.select(base.n)), parts(cached), unordered(joined)]
    found += [seen(session().sql("SELECT max(n) FROM cached")), computed.value]
    cached.unpersist()
    session().catalog.dropTempView("cached")
    return found, cached.count(), computed.value


def case_a_view_may_replace_its_own_source(sc, tmp):
    spark = session()
    numbers(sc).createOrReplaceTempView("v")
    for _ in range(3):
        spark.sql("SELECT n + 1 n FROM v").createOrReplaceTempView("v")
    spark.table("v").filter("n > 12").createOrReplaceTempView("v")
    df = spark.sql("SELECT * FROM v WHERE n > :least", {"least": 13})
    spark.catalog.dropTempView("v")
    return seen(df), seen(spark.sql("SELECT count(*) FROM {x}", x=df))


def case_a_registered_function_keeps_its_broadcast(sc, tmp):
    import gc

    def register():
        names, calls = sc.broadcast({0: "zero"}), sc.accumulator(0)
        session().udf.register("named", lambda n: calls.add(1) or names.value.get(n))
        return calls

    calls = register()
    gc.collect()
    return seen(session().sql("SELECT named(int(id)) FROM range(2)")), calls.value


def case_results_of_functions_are_coerced(sc, tmp):
    from pyspark.sql import Row, functions as F

    columns = [
        F.udf(lambda n: n)("n"),
        F.udf(lambda n: n, "double")("n"),
        F.udf(lambda n: [n, None], "array<int>")("n"),
        F.udf(lambda n: Row(a=n, b="x"), "a int, b string")("n"),
        F.udf(lambda row: isinstance(row, Row) and row.k, "int")(F.struct("n", "k")),
        F.udf(lambda n: {"k": date(2024, 1, 1 + n)}, "map<string,date>")("n"),
    ]
    return seen(numbers(sc, 2).select(*columns).toDF(*"abcdef"))


def case_grouped_pandas_functions(sc, tmp):
    centred = lambda group: group.assign(n=group.n - group.n.min())
    return unordered(numbers(sc).groupBy("k").applyInPandas(centred, "n int, k int"))


def case_rows_of_many_kinds(sc, tmp):
    from collections import namedtuple

    from pyspark.sql import Row

    spark, Point = session(), namedtuple("Point", "x y")
    nested = [
        Row(
            p=Point(1, 2.5),
            m={"a": [Decimal("1.5")]},
            t=[datetime(2024, 1, 2, 3)],
            b=bytearray(b"a"),
        )
    ]
    return (
        seen(spark.createDataFrame(sc.parallelize(nested))),
        repr(spark.createDataFrame(nested).rdd.collect()),
        seen(spark.createDataFrame(sc.parallelize([{"b": 1, "a": "x"}, {"a": "y"}]))),
        seen(sc.parallelize([Row(b=1, a="x")]).toDF(["c"])),
        seen(spark.createDataFrame(sc.parallelize([1, None]), "int")),
        seen(spark.createDataFrame([(1, True, 2.5)], "a string, b string, c string")),
        seen(sc.parallelize([("a",), (1,)]).toDF()),
    )


def case_foreach_runs_in_tasks(sc, tmp):
    total, sizes = sc.accumulator(0), sc.accumulator(0)
    df = numbers(sc).filter("k = 0")
    df.foreach(lambda row: total.add(row.n))
    df.foreachPartition(lambda rows: sizes.add(1))
    return (
        total.value,
        sizes.value,
        [row.n for row in df.toLocalIterator()],
        df.isEmpty(),
        df.limit(0).isEmpty(),
    )


def case_statistics(sc, tmp):
    rows = [("a", 1, 1.5, True), ("b", 2, None, False), ("a", 4, 3.5, None), (None, 9, -1.0, True)]
    df = session().createDataFrame(rows, "s string, n int, x double, b boolean")
    return (
        re.sub(r"(\.\d{12})\d+", r"\1", repr([seen(df.describe()), seen(df.summary())])),
        seen(df.select("n").summary("max", "10%", "count_distinct")),
        unordered(df.crosstab("s", "b")),
        df.approxQuantile(["n", "x"], [0.0, 0.5, 1.0], 0.0),
        round(df.corr("n", "x"), 9),
        round(df.cov("n", "x"), 9),
        seen(df.fillna(0).fillna("?").replace("a", "z").dropna()),
    )


def case_pivots(sc, tmp):
    from pyspark.sql import functions as F

    rows = [("a", 2, 1.0), ("a", 10, 2.0), ("b", 2, 3.0), ("b", None, 4.0), ("b", 2, 5.0)]
    df = session().createDataFrame(sc.parallelize(rows, 2), "s string, k int, x double")
    return (
        unordered(df.groupBy("s").pivot("k").count()),
        unordered(df.groupBy("s").pivot("k", [10, 3]).agg(F.sum("x"), F.max("x").alias("top"))),
        unordered(df.groupBy().pivot("s").avg("x")),
    )


def case_shown_values(sc, tmp):
    df = session().sql(
        "SELECT 1e10 a, 1e-5 b, float(0.1) c, 1.50 d, array(1.0d, null) e, map('k', 1) f, struct(1, 'x') g, "
        "binary('ab') h, timestamp'2024-01-02 03:04:05.6' i, '漢字\\n' j, repeat('x', 30) k, double('nan') l"
    )
    return (
        printed(df.show),
        printed(lambda: df.show(vertical=True, truncate=False)),
        printed(lambda: numbers(sc).show(2)),
    )


def case_a_long_chain_of_steps(sc, tmp):
    df = numbers(sc, 2)
    for _ in range(120):
        df = df.withColumn("n", df.n + 1)
    return seen(df)


def case_integers_overflow_only_without_ansi(sc, tmp):
    from pyspark.errors import ArithmeticException
    from pyspark.sql import functions as F

    def outcome(column):
        df = session().createDataFrame([(2**31 - 1, 2**63 - 1), (1, 1)], "i int, l long")
        try:
            return seen(df.select(column))
        except ArithmeticException as error:
            return "ARITHMETIC_OVERFLOW" in str(error)

    i, long = F.col("i"), F.col("l")
    columns = [i + 1, -2 - i, long * i, F.sum(long), F.sum(i), i + 1 - 1, F.expr("l + 1")]
    checked = [*map(outcome, [*columns, -(-i - 1), F.abs(-long - 1)])]
    session().conf.set("spark.sql.ansi.enabled", "false")
    try:
        return checked, [*map(outcome, columns)]
    finally:
        session().conf.unset("spark.sql.ansi.enabled")


def case_arithmetic_that_fits(sc, tmp):
    from pyspark.sql import functions as F

    df = numbers(sc).withColumn("n", F.col("n").cast("long"))
    n, k = F.col("n"), F.col("k")
    mixed = (k.cast("float") + k).alias("(CAST(k AS FLOAT) + k)")  # Sail names it otherwise.
    days = df.select((F.date_add(F.lit(date(2020, 1, 1)), k) - F.lit(date(2019, 1, 1))).alias("d"))
    return (
        seen(df.select(n + 1, k * k - 2, mixed)),
        seen(df.select(sum([n, k] * 20).alias("long"))),
        seen(df.groupBy("k").agg(F.sum(n)).orderBy(F.sum(n).desc())),
        unordered(df.groupBy(k + 1).agg((k + 1) * 2, F.sum(n * 2))),
        unordered(df.groupBy((n % 2).alias("odd")).pivot("k").sum("n")),
        unordered(df.rollup("k").sum("n")),
        seen(df.select(F.transform(F.array(n, k), lambda x: x + 1).alias("a"))),
        seen(days.select("d", F.col("d").cast("int").alias("n")).limit(3)),
        seen(df.select(F.max_by(n, F.struct(F.nullif(k, F.lit(2)), n)).alias("n"))),
    )


def case_uuids_are_drawn_once(sc, tmp):
    from pyspark.sql import functions as F

    df = numbers(sc).withColumn("u", F.expr("uuid()"))
    text = session().sql("SELECT uuid() FROM range(3)")
    drawn = [row.u for row in df.collect()]
    again = df.select("u").rdd.map(lambda row: row.u).collect()
    return len({*drawn}), drawn == again, text.collect() == text.collect(), parts(df)
