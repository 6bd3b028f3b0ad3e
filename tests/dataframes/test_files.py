"""What recorded cases cannot say: what is left unread, bad input, and where Vonk does better."""

import datetime
import gzip
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import submit
from vonk.errors import Unsupported, VonkError

SEEDED = settings(
    max_examples=25, deadline=None, derandomize=True, suppress_health_check=[*HealthCheck]
)


def tuples(frame):
    return [tuple(row) for row in frame.collect()]


def test_only_the_needed_columns_and_folders_are_read(spark, tmp_path):
    import pyarrow.parquet as pq

    rows = [(n, f"text {n}", "ab"[n % 2], n % 3) for n in range(600)]
    frame = spark.createDataFrame(rows, "n int, s string, k string, j int")
    frame.coalesce(1).write.partitionBy("k", "j").parquet(str(tmp_path / "t"))
    for path in tmp_path.rglob("*.parquet"):
        data, chunk = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(0).column(1)
        start = chunk.dictionary_page_offset if "k=a" in str(path) else 0
        data[start : start + 50] = bytes(50)
        path.write_bytes(data)
    table = spark.read.parquet(str(tmp_path / "t"))
    table.createOrReplaceTempView("damaged")

    wanted = [(sum(n for n, _, k, j in rows if k == "a" and j != 1),)]
    assert tuples(table.filter("k = 'a' and j != 1").groupBy().sum("n")) == wanted
    assert tuples(spark.sql("SELECT sum(n) FROM damaged WHERE k < 'b' AND j IN (0, 2)")) == wanted
    for query in (table.select("n"), table.filter("k = 'a'").select("s")):
        with pytest.raises(VonkError, match=r"cannot read file:.*/t/k=.*\.parquet as Parquet"):
            query.collect()


def test_quotes_in_a_condition_prune_no_needed_folder(spark, tmp_path):
    odd = 'x"), s0c1 = Utf8("y'
    frame = spark.createDataFrame([(1, odd), (2, "x")], "n int, k string")
    frame.write.partitionBy("k").json(str(tmp_path / "t"))
    table = spark.read.json(str(tmp_path / "t"))
    assert tuples(table.filter(table.k == odd)) == [(1, odd)]


def test_the_first_rows_need_only_the_first_partition(spark):
    rdd = spark.sparkContext.range(4, numSlices=2).map(lambda n: (1 // (n < 2),))
    assert tuples(spark.createDataFrame(rdd, "n long").limit(2)) == [(1,), (1,)]


def test_parquet_is_split_by_row_group(spark, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"n": range(4000)}), tmp_path / "t", row_group_size=500)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "6k")
    parts = spark.read.parquet(str(tmp_path / "t")).rdd.map(lambda row: row.n).glom().collect()
    assert sum(parts, []) == [*range(4000)]
    assert len([*filter(None, parts)]) > 2 and all(len(part) % 500 == 0 for part in parts)


@SEEDED
@given(
    st.lists(st.text("aé漢 ", max_size=6), max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(5, 20),
)
def test_each_line_is_read_once_wherever_a_file_is_cut(spark, tmp_path, lines, end, encoding, size):
    (tmp_path / "in").write_bytes("".join(line + end for line in ["x", *lines]).encode(encoding))
    spark.conf.set("spark.sql.files.maxPartitionBytes", size)
    frame = spark.read.format("text").load(str(tmp_path / "in"))
    assert frame.rdd.map(lambda row: row.value).collect() == ["x", *lines]


@SEEDED
@given(
    st.lists(st.tuples(*[st.text('a,"\\é #', min_size=1, max_size=5)] * 2), min_size=1, max_size=6),
    st.sampled_from(['"', "\\"]),
)
def test_csv_gives_back_what_was_written(spark, tmp_path, rows, escape):
    path, untrimmed = str(tmp_path / "t"), {"ignoreLeadingWhiteSpace": False}
    frame = spark.createDataFrame(rows, "a string, b string").coalesce(1)
    frame.write.csv(path, "overwrite", escape=escape, ignoreTrailingWhiteSpace=False, **untrimmed)
    assert tuples(spark.read.csv(path, frame.schema, escape=escape)) == rows


@SEEDED
@given(st.lists(st.text("1a,\"\\\n {}[]:'", max_size=12), max_size=6))
def test_any_text_can_be_read_as_csv_or_json(spark, tmp_path, pieces):
    (tmp_path / "in").write_text("1,2\n" + "".join(pieces))
    frame = spark.read.csv(str(tmp_path / "in"), "a int, b string, _corrupt_record string")
    assert tuple(frame.rdd.collect()[0]) == (1, "2", None)
    assert spark.read.json(str(tmp_path / "in")).select("_corrupt_record").first()[0] == "1,2"


@settings(SEEDED, max_examples=300)
@given(
    st.lists(
        st.sampled_from(["a", "é", ",", ",", '"', '""', "\\", "\n", "\n", " ", '"a"']), max_size=16
    ),
    st.sampled_from(['"', "\\"]),
    st.booleans(),
    st.integers(1, 9),
)
def test_csv_is_split_alike_by_arrow_and_in_any_blocks(
    monkeypatch, tmp_path, pieces, escape, spans, size
):
    from pyspark.sql.types import StructType

    from vonk._sql.files import csv, lines
    from vonk._sql.files.format import Split
    from vonk._sql.files.options import Options
    from vonk._sql.files.storage import Storage

    text = "".join(pieces) + "\n"
    (tmp_path / "in").write_text(text)
    reader = csv.Reader(Options({"escape": escape, "multiLine": str(spans)}, {}))
    schema, storage = StructType().add("a", "string").add("b", "string"), Storage({}, {})
    file = storage.stat(str(tmp_path / "in")).as_input()

    def read(blocks):
        return [row for batch in reader.parse(blocks, schema, [0, 1]) for row in batch.to_pylist()]

    by_python = read([lines.Block("", True, [text] if spans else text.split("\n"))])
    for each in (size, 1000):
        monkeypatch.setattr(lines, "_BLOCK_BYTES", each)
        monkeypatch.setattr(csv, "_LEAST_TO_HALVE", size)
        assert read(reader.blocks(storage, Split(*file, 0, file.size))) == by_python


def test_a_column_that_arrow_cannot_read_is_not_tried_for_each_value(monkeypatch):
    import pyarrow as pa
    from pyspark.sql.types import DoubleType, NullType

    from vonk._sql.files.options import Options
    from vonk._sql.files.parsing import Parser

    parser, tries = Parser(Options({}, {})), []
    monkeypatch.setattr(parser, "_at_once", lambda texts, kind: tries.append(kind))
    texts = pa.array([f"{n}.5" for n in range(9)])
    assert [parser.widened(NullType(), texts, True)] == tries == [DoubleType()]


def test_threads_may_share_a_new_dataframe(spark):
    frame = spark.createDataFrame(spark.sparkContext.parallelize([(1,), (2,)]), "n int")
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lambda n: frame.filter(frame.n > n).count(), range(4))] == [2, 1, 0, 0]


def test_excels_quotes_and_unicode_text_need_no_option(spark, tmp_path):
    (tmp_path / "a").write_bytes('\ufeffn,s\r\n1,"say ""hi"", é"\r\n'.encode())
    (tmp_path / "b").write_bytes('n\ts\r\n1\t"say ""hi"", é"\r\n'.encode("utf-16"))
    for name, separator in (("a", ","), ("b", "\t")):
        frame = spark.read.csv(str(tmp_path / name), sep=separator, header=True, inferSchema=True)
        assert (frame.columns, tuples(frame)) == (["n", "s"], [(1, 'say "hi", é')])


def test_every_json_value_of_a_record_is_read(spark, tmp_path):
    (tmp_path / "in").write_text('{\n "n": 1\n},\n{"n": 2}[{"n": 3}]')
    assert tuples(spark.read.json(str(tmp_path / "in"), multiLine=True)) == [(1,), (2,), (3,)]


@pytest.mark.parametrize("name, format", [("in.gz", "csv"), ("in", "parquet")])
def test_a_damaged_file_is_named(spark, tmp_path, name, format):
    (tmp_path / name).write_bytes(gzip.compress(b"1,2\n" * 99)[:-12])
    with pytest.raises(VonkError, match=f"FAILED_READ_FILE. cannot read file:{tmp_path}/{name} as"):
        spark.read.load(str(tmp_path / name), format).count()


def test_dates_of_the_julian_calendar_are_refused(spark, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    days = {"old": [datetime.date(1582, 10, 14)], "new": [datetime.date(1582, 10, 15)]}
    pq.write_table(pa.table(days, metadata={"org.apache.spark.version": "2.4.8"}), tmp_path / "t")
    frame = spark.read.parquet(str(tmp_path / "t"))
    assert [*frame.select("new").first()] == days["new"]
    with pytest.raises(VonkError, match="Julian calendar in its column old"):
        frame.collect()


def test_times_are_local_to_the_zone_in_tz(tmp_path):
    source = """
        import datetime
        from pyspark.sql import SparkSession

        noon = datetime.datetime(2020, 7, 1, 12)
        frame = SparkSession.builder.getOrCreate().createDataFrame([(noon,)], ["t"])
        print(frame.toJSON().first(), frame.rdd.first().t)
    """
    done = submit(tmp_path, source, env={"TZ": "Europe/Berlin"})
    assert done.stdout == '{"t":"2020-07-01T12:00:00.000+02:00"} 2020-07-01 12:00:00\n'


def test_distant_summers_have_daylight_saving_time(spark, tmp_path):
    (tmp_path / "in").write_text("2050-07-01 12:00:00,\n")
    reader = spark.read.option("timeZone", "America/New_York")
    frame = reader.csv(str(tmp_path / "in"), "t timestamp, none timestamp")
    assert tuples(frame) == [(datetime.datetime(2050, 7, 1, 16), None)]


def test_odd_names_pick_their_own_columns(spark):
    frame = spark.createDataFrame([(1, 2, 3)], ["growth", "growth%", "a.b"])
    assert tuple(frame.select("growth%", "`a.b`", "GROWTH").rdd.first()) == (2, 3, 1)


def test_a_missing_path_in_sql_is_an_error(spark):
    with pytest.raises(Exception, match="PATH_NOT_FOUND"):
        spark.sql("SELECT * FROM parquet.`nothing`")


def test_a_number_may_stand_for_nan(spark, tmp_path):
    (tmp_path / "in").write_text("-999,1\n")
    frame = spark.read.csv(str(tmp_path / "in"), "a double, b double", nanValue="-999")
    assert repr(tuples(frame)) == "[(nan, 1.0)]"


def test_a_folder_may_be_overwritten_from_itself(spark, tmp_path):
    path = str(tmp_path / "t")
    spark.range(5).write.parquet(path)
    spark.read.parquet(path).write.mode("overwrite").parquet(path)
    assert spark.read.parquet(path).count() == 5 and os.listdir(tmp_path) == ["t"]


def test_more_folders_than_a_task_keeps_open(spark, tmp_path):
    frame = spark.range(0, 300, 1, 1).selectExpr("id", "int(id % 150) k")
    frame.write.partitionBy("k").csv(str(tmp_path / "t"))
    assert len([*tmp_path.rglob("part-*")]) == 150
    assert sorted(tuples(spark.read.csv(str(tmp_path / "t"), frame.schema))) == tuples(frame)


def test_a_file_that_changed_since_it_was_listed_is_an_error(spark, tmp_path):
    spark.range(0, 9, 1, 1).write.parquet(str(tmp_path / "t"))
    frame, (path,) = spark.read.parquet(str(tmp_path / "t")), tmp_path.rglob("part-*")
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(VonkError, match="has changed since"):
        frame.count()


@pytest.mark.parametrize(
    "rows, schema, words",
    [
        ([(1,), ("x",)], "n int", "field n: IntegerType() can not accept object 'x'"),
        ([(1,), (2**40,)], "n int", "VALUE_OUT_OF_BOUNDS"),
        ([(1,), (None,)], "n int not null", "field n: This field is not nullable"),
        ([(1,), (1, 2)], "n int", "a row has 2 values for the 1 fields"),
        ([(1,), (2.5,)], ["n"], "the field n is of type bigint, and cannot hold the float 2.5"),
    ],
)
def test_a_row_that_does_not_fit_is_named_and_nothing_is_written(
    spark, tmp_path, rows, schema, words
):
    frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, 2), schema)
    with pytest.raises(VonkError, match=re.escape(words)):
        frame.write.parquet(str(tmp_path / "out"))
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "action, words",
    [
        (lambda s, p: s.read.option("inferShema", True).csv(p), "no option inferShema"),
        (lambda s, p: s.read.csv(p, locale="de-DE"), "locale can only be en-US"),
        (lambda s, p: s.range(1).write.option("pretty", True).json(p + "2"), "no option pretty"),
        (lambda s, p: s.range(1).write.bucketBy(2, "id").saveAsTable("t"), "no bucketBy"),
        (lambda s, p: s.read.orc(p), "format orc is not available"),
        (lambda s, p: s.read.jdbc("jdbc:x", "t"), "connectors that need a JVM"),
        (lambda s, p: s.sql(f"SELECT * FROM delta.`{p}`"), "format delta is not available"),
        (lambda s, p: s.sql(f"INSERT OVERWRITE DIRECTORY '{p}' USING csv SELECT 1"), "INSERT"),
        (lambda s, p: s.readStream, "no streaming"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(spark, tmp_path, action, words):
    (tmp_path / "in").write_text("1\n")
    with pytest.raises(Unsupported, match=words):
        action(spark, str(tmp_path / "in"))
