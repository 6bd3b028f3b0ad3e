"""Programs that mix RDDs and DataFrames. They need pandas and pyarrow."""

import contextlib
import io
import os
from datetime import date, datetime, timezone
from decimal import Decimal

PEOPLE = [
    ("ann", "eng", 31, 10.5),
    ("bob", "eng", 45, 20.0),
    ("cy", "ops", 27, 7.25),
    ("di", "ops", 52, None),
]
COLUMNS = ["name", "dept", "age", "pay"]


def session():
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    with contextlib.suppress(Exception):
        spark.conf.set("spark.sql.shuffle.partitions", "2")
    return spark


def people(sc):
    return session().createDataFrame(sc.parallelize(PEOPLE, 2), COLUMNS)


def plain(value):
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return repr(value) if isinstance(value, (date, Decimal)) else value


def ordered(df):
    return [plain(row) for row in df.collect()]


def rows(df):
    return sorted(ordered(df), key=repr)


def types(df):
    return [(field.name, field.dataType.simpleString()) for field in df.schema.fields]


def printed(action):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        action()
    return out.getvalue()


def case_todf_infers_tuples(sc, tmp):
    session()
    df = sc.parallelize(PEOPLE, 2).toDF()
    return types(df), ordered(df)


def case_word_count_to_dataframe(sc, tmp):
    session()
    counts = sc.parallelize(["a b a", "c b a"], 2).flatMap(str.split).map(lambda w: (w, 1))
    df = counts.reduceByKey(lambda a, b: a + b).toDF(["word", "n"])
    return ordered(df.orderBy(df.n.desc()))


def case_row_rdd(sc, tmp):
    from pyspark.sql import Row

    df = session().createDataFrame(
        sc.parallelize(PEOPLE, 2).map(lambda p: Row(name=p[0], age=p[2]))
    )
    return types(df), [repr(row) for row in df.collect()]


def case_inference_passes_leading_none(sc, tmp):
    df = session().createDataFrame(sc.parallelize([(1, None), (2, "x")], 2), ["a", "b"])
    return types(df), ordered(df)


def case_explicit_schema(sc, tmp):
    from pyspark.sql import types as T

    schema = T.StructType(
        [T.StructField("k", T.StringType(), False), T.StructField("v", T.IntegerType())]
    )
    df = session().createDataFrame(sc.parallelize([("a", 1), ("b", None)], 2), schema)
    return types(df), [f.nullable for f in df.schema.fields], ordered(df)


def case_ddl_schema_with_dates_and_decimals(sc, tmp):
    data = [(date(2024, 2, 29), datetime(2024, 2, 29, 23, 30), Decimal("1.25"), b"\x00a")]
    df = session().createDataFrame(
        sc.parallelize(data), "d date, t timestamp, m decimal(6,2), b binary"
    )
    return types(df), ordered(df), df.rdd.map(plain).collect()


def case_schema_mismatch_raises(sc, tmp):
    spark = session()
    good = ordered(spark.createDataFrame(sc.parallelize([(1,)]), "a int"))
    try:
        return good, ordered(spark.createDataFrame(sc.parallelize([(1.5,)]), "a int"))
    except Exception:
        return good, "raised"


def case_empty_rdd_with_schema(sc, tmp):
    df = session().createDataFrame(sc.emptyRDD(), "a int, b string")
    return types(df), df.count(), df.rdd.isEmpty()


def case_csv_infer_schema(sc, tmp):
    (tmp / "p.csv").write_text(
        "name,age,pay,ok,day\nann,31,1.5,true,2024-01-02\nbob,,2,false,2024-03-04\n"
    )
    df = session().read.csv(str(tmp / "p.csv"), header=True, inferSchema=True)
    return types(df), df.rdd.map(plain).collect()


def case_csv_permissive(sc, tmp):
    (tmp / "p.csv").write_text("1,a\nx,b\n3\n")
    return ordered(session().read.schema("n int, s string").csv(str(tmp / "p.csv")))


def case_csv_written_then_read_as_text(sc, tmp):
    people(sc).coalesce(1).write.csv(str(tmp / "out"), header=True)
    return sorted(sc.textFile(str(tmp / "out")).collect())


def case_json_file(sc, tmp):
    (tmp / "p.json").write_text('{"z": 1, "a": {"y": [1, 2], "b": "x"}}\n{"z": 2, "m": 1.5}\n')
    df = session().read.json(str(tmp / "p.json"))
    return types(df), ordered(df)


def case_json_from_rdd(sc, tmp):
    df = session().read.json(sc.parallelize(['{"a": 1, "b": "x"}', '{"a": 2}'], 2))
    return types(df), ordered(df)


def case_parquet_partition_by(sc, tmp):
    people(sc).write.partitionBy("dept").mode("overwrite").parquet(str(tmp / "out"))
    df = session().read.parquet(str(tmp / "out"))
    return sorted(n for n in os.listdir(tmp / "out") if "=" in n), types(df), rows(df)


def case_success_marker(sc, tmp):
    people(sc).write.parquet(str(tmp / "out"))
    return (tmp / "out" / "_SUCCESS").exists()


def case_read_text(sc, tmp):
    (tmp / "t.txt").write_text("a b\n\nc\n")
    return session().read.text(str(tmp / "t.txt")).rdd.map(lambda r: r[0]).collect()


def case_group_by_agg(sc, tmp):
    from pyspark.sql import functions as F

    df = people(sc).groupBy("dept").agg(F.count("*"), F.avg("age"), F.sum("pay").alias("pay"))
    return types(df), rows(df)


def case_joins(sc, tmp):
    df = people(sc)
    floors = sc.parallelize([("eng", 3), ("hr", 1)]).toDF(["dept", "floor"])
    return [rows(df.join(floors, "dept", how)) for how in ("inner", "left", "full", "left_anti")]


def case_explode(sc, tmp):
    from pyspark.sql import functions as F

    session()
    df = sc.parallelize([("a b  a",), ("c",)]).toDF(["line"])
    return rows(df.select(F.explode(F.split("line", r"\s+")).alias("w")).groupBy("w").count())


def case_pivot(sc, tmp):
    df = people(sc).groupBy().pivot("dept").sum("age")
    return df.columns, rows(df)


def case_describe(sc, tmp):
    return ordered(people(sc).describe("age"))


def case_sql_on_temp_view(sc, tmp):
    people(sc).createOrReplaceTempView("people")
    df = session().sql(
        "SELECT dept, max(age) AS oldest FROM people WHERE age BETWEEN 20 AND 50 GROUP BY dept ORDER BY 1"
    )
    return df.rdd.map(lambda r: f"{r.dept}: {r['oldest']}").collect()


def case_python_udf(sc, tmp):
    from pyspark.sql import functions as F

    twice = F.udf(lambda n: n * 2, "long")
    return rows(people(sc).select(twice("age")))


def case_pandas_udf(sc, tmp):
    from pyspark.sql import functions as F

    return rows(people(sc).select(F.pandas_udf(lambda s: s + 1, "long")("age")))


def case_udf_uses_broadcast(sc, tmp):
    from pyspark.sql import functions as F

    floors = sc.broadcast({"eng": 3})
    return rows(people(sc).select("name", F.udf(lambda d: floors.value.get(d), "int")("dept")))


def case_udf_uses_accumulator(sc, tmp):
    from pyspark.sql import functions as F

    seen = sc.accumulator(0)

    def note(age):
        seen.add(age)
        return age

    people(sc).select(F.udf(note, "long")("age")).collect()
    return seen.value


def case_rdd_rows_are_rows(sc, tmp):
    from pyspark.sql import Row

    rdd = people(sc).rdd
    first = rdd.first()
    return (
        isinstance(first, Row),
        repr(first),
        rdd.map(lambda r: (isinstance(r, Row), r.asDict())).collect(),
    )


def case_partitions_are_kept(sc, tmp):
    session()
    df = sc.parallelize([(n,) for n in range(20)], 5).toDF(["n"])
    return df.rdd.getNumPartitions(), df.filter("n % 2 = 0").rdd.map(lambda r: r.n).glom().collect()


def case_sorted_then_zip_with_index(sc, tmp):
    df = session().range(50000).selectExpr("id * 7919 % 50000 AS n").orderBy("n")
    return df.rdd.zipWithIndex().filter(lambda p: p[0].n != p[1]).count()


def case_cache_computes_once(sc, tmp):
    from pyspark.sql import functions as F

    df = session().range(100).select("id", F.expr("uuid()").alias("u")).cache()
    same = rows(df) == rows(df)
    cached = df.is_cached
    df.unpersist()
    return same, cached


def case_todf_is_lazy(sc, tmp):
    seen = sc.accumulator(0)
    df = session().createDataFrame(
        sc.parallelize(range(10), 2).map(lambda n: (seen.add(1) or n,)), "n long"
    )
    before = seen.value
    return before, df.count(), seen.value


def case_show(sc, tmp):
    return printed(people(sc).show)


def case_print_schema(sc, tmp):
    from pyspark.sql import functions as F

    return printed(
        people(sc)
        .groupBy("dept")
        .agg(F.collect_list("name").alias("names"), F.count("age").alias("n"))
        .printSchema
    )


def case_pandas_both_ways(sc, tmp):
    pdf = people(sc).select("name", "age").toPandas()
    return pdf.to_dict("list"), str(pdf.age.dtype), rows(session().createDataFrame(pdf))


def case_save_as_table(sc, tmp):
    spark = session()
    people(sc).write.option("path", str(tmp / "t")).saveAsTable("staff")
    try:
        return spark.catalog.tableExists("staff"), rows(spark.table("staff"))
    finally:
        spark.sql("DROP TABLE staff")


def case_analysis_exception(sc, tmp):
    from pyspark.errors import AnalysisException

    spark, df, caught = session(), people(sc), []
    for action in (
        lambda: df.select("nope"),
        lambda: spark.table("nope"),
        lambda: spark.read.parquet(str(tmp / "no")),
    ):
        try:
            action().collect()
        except AnalysisException:
            caught.append(True)
        except Exception:
            caught.append(False)
    return caught


def case_analysis_is_eager(sc, tmp):
    spark = session()
    try:
        spark.read.parquet(str(tmp / "no"))
    except Exception:
        return "raised"
    return "deferred"


def case_assert_data_frame_equal(sc, tmp):
    from pyspark.testing import assertDataFrameEqual

    assertDataFrameEqual(people(sc), session().createDataFrame(PEOPLE[::-1], COLUMNS))
    try:
        assertDataFrameEqual(people(sc), people(sc).limit(1))
    except AssertionError:
        return "differ"


def case_isinstance(sc, tmp):
    import pyspark.sql

    df = people(sc)
    return (
        isinstance(df, pyspark.sql.DataFrame),
        isinstance(df.age, pyspark.sql.Column),
        isinstance(df.sparkSession, pyspark.sql.SparkSession),
        isinstance(df.rdd, pyspark.RDD),
        session().sparkContext is sc,
    )


def case_session_time_zone(sc, tmp):
    from pyspark.sql import functions as F

    spark = session()
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        instant = datetime(2024, 7, 1, 20, 0, tzinfo=timezone.utc)
        df = sc.parallelize([(instant,)]).toDF(["t"])
        return ordered(df.select(F.hour("t"), F.col("t").cast("string"))), df.rdd.map(
            lambda r: r.t.timestamp()
        ).collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


def case_ml_vectors(sc, tmp):
    from pyspark.ml.linalg import Vectors

    session()
    df = sc.parallelize([(1.0, Vectors.dense(1, 2)), (0.0, Vectors.sparse(2, {1: 3}))]).toDF(
        ["y", "x"]
    )
    return types(df), df.rdd.map(lambda r: float(r.x.dot([1, 1]))).collect()


def case_mllib_vectors_in_rdds(sc, tmp):
    from pyspark.mllib.linalg import Vectors
    from pyspark.mllib.regression import LabeledPoint

    points = sc.parallelize([1, 2], 2).map(lambda n: LabeledPoint(n, Vectors.dense(n, 1)))
    return [(p.label, p.features.toArray().tolist()) for p in points.collect()]
