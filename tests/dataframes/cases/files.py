"""Reading and writing files, and above all where Sail's own readers and writers differ from Spark."""

import gzip
import os
import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import zip_longest

TYPES = "i int, d double, s string, b boolean, day date, t timestamp, m decimal(6,2), f float"
ROWS = [
    (
        1,
        1.0,
        "plain",
        True,
        date(2024, 2, 29),
        datetime(2024, 2, 29, 23, 30, 1, 123456),
        Decimal("1.50"),
        0.1,
    ),
    (
        -2,
        1e10,
        'a "quoted", one',
        False,
        date(1999, 1, 1),
        datetime(1999, 1, 1),
        Decimal("-0.05"),
        1e-5,
    ),
    (None, None, None, None, None, None, None, None),
    (4, float("nan"), "", True, None, None, Decimal("100"), 3.0),
    (5, 1.234e-4, " back\\slash é ", None, None, None, None, float("inf")),
]


def session():
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    return spark


def seen(df):
    return df.schema.simpleString(), [repr(tuple(row)) for row in df.collect()]


def unordered(df):
    schema, rows = seen(df)
    return schema, sorted(rows)


def file(tmp, content, name="in"):
    (tmp / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(tmp / name)


def names(folder):
    found = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    kept = (name for name in found if not os.path.basename(name).startswith("."))
    return sorted(re.sub(r"part-(\d+)-[-0-9a-f]{36}[-.]c\d+", r"part-\1", name) for name in kept)


def texts(folder):
    return [path.read_text() for path in sorted(folder.glob("part-*"))]


def outcome(action):
    from pyspark.errors import AnalysisException

    try:
        return action()
    except AnalysisException as error:
        return error.getCondition()
    except Exception:
        return "raised"


def case_missing_paths(sc, tmp):
    read, there = session().read, file(tmp, "a\n")
    (tmp / "empty").mkdir()
    paths = (str(tmp / "no"), str(tmp / "no*"), [there, str(tmp / "no")])
    return (
        [
            outcome(lambda: reader(path))
            for reader in (read.csv, read.json, read.text)
            for path in paths
        ],
        [
            outcome(lambda: seen(session().read.format(f).load(str(tmp / "empty"))))
            for f in ("parquet", "csv", "json", "text")
        ],
    )


def case_json_field_that_appears_late(sc, tmp):
    path = file(tmp, '{"a": 1}\n' * 600_000 + '{"a": 1.5, "late": {"x": [true]}}\n')
    df = session().read.json(path)
    return df.schema.simpleString(), df.count(), seen(df.filter("late is not null"))


def case_null_partition_value(sc, tmp):
    rows = [(1, None), (2, ""), (3, "a/b=c %"), (4, "x")]
    session().createDataFrame(rows, "n int, p string").coalesce(1).write.partitionBy("p").parquet(
        str(tmp / "out")
    )
    return names(tmp / "out"), unordered(session().read.parquet(str(tmp / "out")))


def case_large_csv_is_in_order(sc, tmp):
    path = file(tmp, "".join(f"{n},padding-padding\n" for n in range(400_000)))
    df = session().read.schema("n int, s string").csv(path)
    return (
        df.rdd.getNumPartitions(),
        [row.n for row in df.select("n").collect()] == list(range(400_000)),
        df.filter("n % 3 = 0").rdd.map(lambda row: row.n).collect() == list(range(0, 400_000, 3)),
        seen(df.limit(2)),
        [row.n for row in df.tail(2)],
    )


def case_csv_column_that_widens_late(sc, tmp):
    path = file(
        tmp, "a,b,c,d\n" + "1,1,1,2024-01-01\n" * 400_000 + "3000000000,1.5,x,2024-01-01 10:00:00\n"
    )
    df = session().read.csv(path, header=True, inferSchema=True)
    return seen(df.filter("a > 1")), seen(df.limit(1))


def case_csv_malformed_rows(sc, tmp):
    path = file(tmp, '1,a\nx,b\n3\n4,d,extra\n\n5,"open\n6,f\n')
    read = lambda schema, mode: seen(session().read.schema(schema).option("mode", mode).csv(path))
    return (
        read("n int, s string, _corrupt_record string", "PERMISSIVE"),
        read("n int, s string", "DROPMALFORMED"),
        outcome(lambda: read("n int, s string", "FAILFAST")),
    )


def case_csv_inferred_types(sc, tmp):
    columns = {
        "int": ["1", "+2", "007"],
        "long": ["1", "-3000000000", ""],
        "huge": ["1", "12345678901234567890123", ""],
        "double": ["1", "1e3", "-.5"],
        "special": ["NaN", "Inf", "-Inf"],
        "spaced": [" 1", "2 ", "3"],
        "hex": ["0x1F", "1", "2"],
        "flag": ["TRUE", "false", ""],
        "day": ["2024-01-02", "1999-12-31", ""],
        "moment": ["2024-01-02 03:04:05", "2024-01-02T03:04:05.678Z", "2024-01-02T03:04:05+02:00"],
        "mixed": ["1", "true", "2024-01-02"],
        "nothing": ["", "", ""],
    }
    lines = [columns, *zip(*columns.values())]
    path = file(tmp, "".join(",".join(line) + "\n" for line in lines))
    return seen(session().read.csv(path, header=True, inferSchema=True))


def case_csv_quotes_and_headers(sc, tmp):
    path = file(tmp, 'a,A,,b c\n"x,y","",,"say \\"hi\\""\nC:\\dir,a"b, "c" ,"d"\n')
    read = session().read
    return seen(read.csv(path, header=True)), seen(session().read.csv(path, quote=""))


def case_csv_with_stray_quotes(sc, tmp):
    path = file(tmp, '1,"a, "b" c",d\n2,5\'10","\n')
    lines = file(tmp, '1,"a\nb"c,d\n2,"e\n\n\\"f",g\n', "lines")
    schema = "n int, a string, b string"
    read = session().read
    return seen(read.csv(path, schema)), seen(read.csv(lines, schema, multiLine=True))


def case_csv_options(sc, tmp):
    path = file(tmp, "# note\nn;day;at;s\n 1 ;31/01/2024;01.02.2024 1:05 PM;NA\nNA;NA;NA; x \n")
    options = dict(
        sep=";",
        header=True,
        comment="#",
        nullValue="NA",
        dateFormat="dd/MM/yyyy",
        timestampFormat="dd.MM.yyyy h:mm a",
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
    )
    return (
        seen(session().read.csv(path, "n int, day date, at timestamp, s string", **options)),
        seen(session().read.csv(path, inferSchema=True, **options)),
        seen(session().read.csv(file(tmp, "a||b\n1||2\n", "wide"), sep="||", header=True)),
        seen(session().read.csv(file(tmp, "a\tb\n", "tabs"), sep="\\t")),
        seen(
            session().read.csv(file(tmp, "é,ü\n".encode("latin-1"), "latin"), encoding="ISO-8859-1")
        ),
        seen(session().read.csv(file(tmp, gzip.compress(b"1,2\n"), "packed.csv.gz"))),
    )


def case_csv_as_excel_saves_it(sc, tmp):
    path = file(tmp, '\ufeffid,note\r\n1,"two\r\nlines"\r\n2,"a ""quote"", too"\r\n\r\n3,é')
    plain = file(tmp, "\ufeffid,note\r\n1,a\r\n\r\n2,b", "plain")
    return (
        seen(session().read.csv(path, header=True, inferSchema=True, multiLine=True, escape='"')),
        seen(session().read.csv(plain, header=True, inferSchema=True)),
    )


def case_csv_from_rdd(sc, tmp):
    lines = sc.parallelize(["a,b", "1,x", "a,b", "2,y"], 6)
    return seen(session().read.csv(lines, header=True, inferSchema=True))


def case_json_inferred_types(sc, tmp):
    path = file(
        tmp,
        '{"z": 1, "big": 12345678901234567890123, "mix": 1, "none": null, "e": [], "o": {}, "t": "2024-01-02"}\n'
        '{"z": 2.5, "mix": {"k": [1, "a"]}, "arr": [{"b": 1}, {"a": true}], "s": \'single\'}\n'
        '[{"z": 3}, {"z": 4}]\n\n',
    )
    return seen(session().read.json(path)), seen(session().read.json(path, primitivesAsString=True))


def case_json_malformed_rows(sc, tmp):
    path = file(tmp, '{"n": 1, "s": "a"}\n{"n": "x", "s": "b"}\n{"n": 3,\n42\n{"n": 5, "s": 6}\n')
    read = lambda schema, mode: seen(session().read.schema(schema).option("mode", mode).json(path))
    return (
        seen(session().read.json(path)),
        read("n int, s string, _corrupt_record string", "PERMISSIVE"),
        read("n int, s string", "DROPMALFORMED"),
        outcome(lambda: read("n int, s string", "FAILFAST")),
    )


def case_json_with_a_schema(sc, tmp):
    path = file(
        tmp,
        '[\r\n {"d": "2024-01-02", "t": "2024-01-02T03:04:05Z", "m": {"k": 1}, "x": 1.255, "b": "AAE="},\r\n {"t": 86400}\r\n]',
    )
    schema = "d date, t timestamp, m map<string,int>, x decimal(4,2), b binary"
    return seen(session().read.json(path, schema, multiLine=True))


def case_byte_order_marks(sc, tmp):
    text, json = file(tmp, "\ufeffa\r\nb\r\n"), file(tmp, '\ufeff{"a": 1}\r\n{"a": 2}\r\n', "json")
    return seen(session().read.text(text).select("value")), seen(session().read.json(json))


def case_text_options(sc, tmp):
    path = file(tmp, "a|b\nc|")
    read = session().read
    return seen(read.text(path, lineSep="|").select("*")), seen(
        session().read.option("wholetext", True).text(path)
    )


def case_a_write_has_one_file_and_a_marker(sc, tmp):
    df = session().createDataFrame(sc.parallelize([(str(n),) for n in range(9)], 3), "s string")
    for name in ("parquet", "csv", "json", "text"):
        df.filter("s > '1'").coalesce(1).write.format(name).save(str(tmp / "one" / name))
    df.write.csv(str(tmp / "three"), compression="gzip")
    df.filter("s = 'x'").write.parquet(str(tmp / "none"))
    df.coalesce(1).write.option("maxRecordsPerFile", 4).text(str(tmp / "few"))
    return (
        [names(tmp / name) for name in ("one", "three", "none")],
        texts(tmp / "one" / "text"),
        texts(tmp / "few"),
        unordered(session().read.csv(str(tmp / "three"))),
        seen(session().read.parquet(str(tmp / "none"))),
    )


def case_written_text(sc, tmp):
    df = session().createDataFrame(ROWS, TYPES).coalesce(1)
    df.write.csv(str(tmp / "csv"), header=True)
    df.write.csv(
        str(tmp / "options"),
        sep="|",
        quoteAll=True,
        nullValue="NA",
        escape='"',
        dateFormat="d MMM yy",
    )
    df.write.json(str(tmp / "json"))
    nested = df.selectExpr("array(i, 1) a", "map('k', d) m", "struct(s, b) r", "binary(s) y")
    return [texts(tmp / name) for name in ("csv", "options", "json")], nested.toJSON().collect()


def case_round_trips(sc, tmp):
    df = session().createDataFrame(ROWS, TYPES).coalesce(1)
    found = []
    for name in ("parquet", "csv", "json"):
        df.write.format(name).save(str(tmp / name))
        found.append(seen(session().read.schema(TYPES).format(name).load(str(tmp / name))))
    nested = df.selectExpr("array(t) a", "map('k', day) m", "struct(s, array(m) x) r")
    nested.write.parquet(str(tmp / "nested"))
    return found, seen(session().read.parquet(str(tmp / "nested")))


def case_save_modes(sc, tmp):
    path, spark = str(tmp / "out"), session()
    steps = []
    for n, mode in enumerate(["error", "error", "ignore", "append", "overwrite"]):
        steps.append(outcome(lambda: spark.range(n, n + 1).write.mode(mode).parquet(path)))
        steps.append(sorted(row.id for row in spark.read.parquet(path).collect()))
    return steps, sorted(os.listdir(tmp))


def case_dynamic_overwrite(sc, tmp):
    path = str(tmp / "out")
    write = lambda rows: (
        session().createDataFrame(rows, "n int, p int").write.partitionBy("p").mode("overwrite")
    )
    write([(1, 1), (2, 2)]).parquet(path)
    write([(3, 2), (4, 3)]).option("partitionOverwriteMode", "dynamic").parquet(path)
    return unordered(session().read.parquet(path))


def case_partition_folders(sc, tmp):
    for n, folder in enumerate(
        ["y=2023/d=2023-01-05/k=a", "y=2024/d=2024-01-05/k=1.5", "y=2024/d=2024-02-05/k=a%20b"]
    ):
        file(tmp, f"{n}\n", f"t/{folder}/part.csv")
    file(tmp, "9\n", "t/_hidden/part.csv")
    path, read = str(tmp / "t"), lambda: session().read
    df = read().csv(path)
    conditions = [
        "y = 2024",
        "y > 2023 and k = 'a b'",
        "d >= '2024-01-05' or _c0 = '0'",
        "k in ('a', '1.5')",
        "y = 1",
    ]
    return (
        unordered(df),
        [unordered(df.filter(condition))[1] for condition in conditions],
        unordered(df.groupBy("y").count()),
        unordered(read().csv(f"{path}/y=2024")),
        unordered(read().option("basePath", path).csv(f"{path}/y=2024")),
        unordered(read().csv(f"{path}/y=*/d=*-01-05/*")),
        unordered(read().option("recursiveFileLookup", True).csv(path)),
        unordered(read().schema("y string, n int").csv(path)),
        unordered(read().text(path)),
    )


def case_parquet_of_other_writers(sc, tmp):
    import pyarrow as pa
    import pyarrow.parquet as pq

    (tmp / "t").mkdir()
    first = {
        "u": pa.array([1, 200], pa.uint8()),
        "cat": pa.array(["a", "b"]).dictionary_encode(),
        "ms": pa.array([1000, None], pa.timestamp("ms", "UTC")),
        "local": pa.array([1, 2], pa.timestamp("us")),
    }
    pq.write_table(pa.table(first), tmp / "t" / "a.parquet", row_group_size=1)
    pq.write_table(pa.table({"cat": ["c"], "more": [[1.5]]}), tmp / "t" / "b.parquet")
    pq.write_table(
        pa.table({"t": pa.array([1], pa.timestamp("us"))}),
        tmp / "old",
        use_deprecated_int96_timestamps=True,
    )
    read = lambda: session().read
    return (
        unordered(read().parquet(str(tmp / "t"), mergeSchema=True)),
        unordered(read().schema("CAT string, no int").parquet(str(tmp / "t"))),
        outcome(lambda: seen(read().schema("cat int").parquet(str(tmp / "t")))),
        seen(read().parquet(str(tmp / "old"))),
        outcome(lambda: seen(read().parquet(file(tmp, "not Parquet", "bad")))),
    )


def case_nested_parquet_by_another_schema(sc, tmp):
    rows = [((1, "a"), [(1, 2)], timedelta(1, 2, 3))]
    schema = "s struct<a:int,b:string>, l array<struct<x:int,y:int>>, span interval day to second"
    session().createDataFrame(rows, schema).write.parquet(str(tmp / "t"))
    other = "s struct<B:string,z:int>, l array<struct<Y:long>>, span interval day to second"
    return seen(session().read.schema(other).parquet(str(tmp / "t")))


def case_metadata_that_is_not_text(sc, tmp):
    from pyspark.sql.types import StructType

    schema = StructType().add("n", "long", True, {"scale": 0})
    session().createDataFrame([(1,), (2,)], schema).write.parquet(str(tmp / "t"))
    df = session().read.parquet(str(tmp / "t"))
    return df.schema[0].metadata, seen(df.filter("n > 1"))


def case_files_with_no_columns(sc, tmp):
    from pyspark.sql.types import StructType

    frames = (
        session().read.csv(file(tmp, "", "a"), header=True),
        session().read.json(file(tmp, "{}\n{}\n", "b")),
        session().createDataFrame([], StructType()),
        session().createDataFrame(sc.parallelize([()]), StructType()),
    )
    return [(df.columns, df.count()) for df in frames]


def case_a_column_in_both_files_and_folders(sc, tmp):
    file(tmp, "k,v\n5,6\n", "t/k=1/part.csv")
    both = seen(session().read.csv(str(tmp / "t"), header=True))
    file(tmp, "This file is beside the folders.\n", "t/README")
    return both, seen(session().read.text(str(tmp / "t")))


def case_names_of_files(sc, tmp):
    from pyspark.sql import functions as F

    file(tmp, "x,1\ny,2\n", "t/k=1/a b")
    file(tmp, "z,3\n", "t/k=2/c")
    df, name = session().read.csv(str(tmp / "t")), F.substring_index(F.input_file_name(), "/", -1)
    return (
        unordered(df.filter(df._c1 > 1).select(df._c0, "k").withColumn("f", name)),
        unordered(df.filter(name == "c")),
        unordered(df.groupBy(name.alias("f")).count()),
        df.select(F.input_file_name()).columns,
    )


def case_unreadable_files_may_be_ignored(sc, tmp):
    session().range(3).write.parquet(str(tmp / "t"))
    file(tmp, "not Parquet at all", "t/z.parquet")
    file(tmp, "1\n", "u/stays")
    goes = file(tmp, "2\n", "u/goes")
    lenient, strict = (
        session().read.option("ignoreMissingFiles", flag).csv(str(tmp / "u"))
        for flag in (True, False)
    )
    os.remove(goes)
    return (
        unordered(session().read.option("ignoreCorruptFiles", True).parquet(str(tmp / "t"))),
        seen(lenient),
        outcome(lambda: seen(strict)),
    )


def case_csv_that_was_joined_or_has_blank_rows(sc, tmp):
    read = lambda text, **options: seen(
        session().read.csv(file(tmp, text), header=True, inferSchema=True, **options)
    )
    return read("a,b\n1,2\na,b\n3,4\n"), read("a\tb\n1\t\n\t\n", sep="\t")


def case_short_and_loose_times(sc, tmp):
    spark = session()
    short = spark.read.csv(file(tmp, "2020-03,2020-01-05 10:11:12 PST,13:08\n"), inferSchema=True)
    found = seen(short.selectExpr("_c0", "_c1", "hour(_c2) h"))
    spark.conf.set("spark.sql.legacy.timeParserPolicy", "LEGACY")
    try:
        path = file(tmp, "1/2/2020 3:04\n", "loose")
        return found, seen(spark.read.csv(path, "d date", dateFormat="MM/dd/yyyy"))
    finally:
        spark.conf.unset("spark.sql.legacy.timeParserPolicy")


def case_json_values_of_another_type(sc, tmp):
    path = file(tmp, '{"s": 1e2, "a": [1, "x"], "d": "2024-01-02"}\n{"s": 0.0000001, "d": "no"}\n')
    return (
        seen(session().read.json(path, "s string, a array<int>")),
        seen(session().read.json(path, "d date")),
    )


def case_edges_of_written_numbers_and_times(sc, tmp):
    numbers = [-0.0, 0.001, 0.00099, 9999999.0, 1e7, 123456.7, 1e22, float("-inf"), None]
    moments = [
        datetime(1969, 12, 31, 23, 59, 59, 999999),
        datetime(2020, 3, 8, 6, 59, 59),
        datetime(2020, 3, 8, 7, 0, 0, 1500),
        datetime(9999, 7, 1, 0, 0, 0, 999999),
    ]
    rows = [(x, x, t, t, '\t"') for x, t in zip_longest(numbers, moments)]
    schema = "d double, f float, t timestamp, n timestamp_ntz, s string"
    df = session().createDataFrame(rows, schema).coalesce(1)
    df.select("*", "d").write.option("timeZone", "America/New_York").csv(str(tmp / "csv"))
    df.write.option("ignoreNullFields", False).json(str(tmp / "json"))
    return texts(tmp / "csv"), texts(tmp / "json"), [repr(row) for row in df.rdd.collect()]


def case_tables_of_pandas_and_groups(sc, tmp):
    import pandas

    table = pandas.DataFrame({"x": [1.5, None], "mixed": ["a", 1], "m": [{"k": 1}, None]})
    groups = sc.parallelize([("a", 1), ("a", 2)], 1).groupByKey()
    return (
        seen(session().createDataFrame(table)),
        seen(session().createDataFrame(table[["x"]], "x string")),
        seen(groups.toDF(["k", "v"]).select("k", "v.data")),
    )


def case_tables_and_views_in_sql(sc, tmp):
    spark = session()
    path = file(tmp, "n,s\n1,a\n2,b\n", "in.csv")
    spark.sql(f"CREATE TEMPORARY VIEW raw USING csv OPTIONS (path '{path}', header 'true')")
    spark.sql("CREATE OR REPLACE TEMP VIEW Typed AS SELECT int(n) n, s FROM raw -- a note")
    spark.sql(
        f"CREATE TABLE kept (n INT, s STRING) USING json PARTITIONED BY (s) LOCATION '{tmp}/kept'"
    )
    try:
        spark.sql("INSERT INTO kept SELECT * FROM typed")
        spark.sql("INSERT INTO default.kept VALUES (3, 'a');")
        return (
            unordered(
                spark.sql(
                    "SELECT kept.s, sum(n) FROM default.kept WHERE n IN (SELECT n + 1 FROM TYPED) GROUP BY 1"
                )
            ),
            unordered(spark.sql(f"SELECT * FROM json.`{tmp}/kept`")),
            sorted(
                table.name.lower() for table in spark.catalog.listTables() if table.name != "people"
            ),
        )
    finally:
        spark.sql("DROP TABLE kept")
        spark.sql("DROP VIEW raw")
        spark.catalog.dropTempView("typed")
