"""SequenceFiles, pickle files and the Hadoop methods."""

import pickletools
from collections import namedtuple

import pytest

import vonk
from support import submit
from vonk._pickle_files import dump_batches

IO = "org.apache.hadoop.io."
OLD, NEW = "org.apache.hadoop.mapred.", "org.apache.hadoop.mapreduce.lib."


@pytest.mark.parametrize(
    "pairs",
    [
        [(1, "a"), (2, "é")],
        [("k", 1.5)],
        [(2**40, b"\0")],
        [(True, None)],
        [(1, {"a": 1.0})],
        [],
    ],
)
def test_sequence_files_round_trip(sc, tmp_path, pairs):
    sc.parallelize(pairs, 2).saveAsSequenceFile(tmp_path / "out", IO + "compress.DefaultCodec")
    assert sc.sequenceFile(tmp_path / "out").collect() == pairs


def test_text_formats_of_both_apis(sc, tmp_path):
    rdd = sc.parallelize([(1, "a"), (True, 1e10), (None, "v")], 1)
    rdd.saveAsHadoopFile(tmp_path / "old", OLD + "TextOutputFormat")
    rdd.saveAsNewAPIHadoopDataset(
        {"mapreduce.output.fileoutputformat.outputdir": f"{tmp_path}/new"}
    )
    text = "1\ta\ntrue\t1.0E10\nv\n"
    assert (tmp_path / "old/part-00000").read_text() == text
    assert (tmp_path / "new/part-r-00000").read_text() == text

    classes = (IO + "LongWritable", IO + "Text")
    lines = sc.newAPIHadoopFile(tmp_path / "new", NEW + "input.TextInputFormat", *classes)
    assert lines.collect() == [(0, "1\ta"), (4, "true\t1.0E10"), (16, "v")]
    conf = {"mapred.input.dir": f"{tmp_path}/old"}
    pairs = sc.hadoopRDD(OLD + "KeyValueTextInputFormat", *classes, conf=conf)
    assert pairs.collect() == [("1", "a"), ("true", "1.0E10"), ("v", "")]


def test_a_record_delimiter_applies_to_one_read(sc, tmp_path):
    (tmp_path / "in").write_text("a\nb|c")
    format, conf = NEW + "input.TextInputFormat", {"textinputformat.record.delimiter": "|"}
    cut = sc.newAPIHadoopFile(tmp_path / "in", format, IO + "LongWritable", IO + "Text", conf=conf)
    assert cut.values().collect() == ["a\nb", "c"]
    assert sc.textFile(tmp_path / "in").collect() == ["a", "b|c"]


def test_java_classes_are_refused_by_name(sc, tmp_path):
    rdd = sc.parallelize([(1, (2, 3))], 1)
    for action, words in [
        (lambda: sc.hadoopFile(tmp_path, "my.Format", "k", "v"), "my.Format"),
        (lambda: sc.sequenceFile(tmp_path, keyConverter="my.Converter"), "my.Converter"),
        (lambda: rdd.saveAsHadoopFile(tmp_path / "o", "my.Output"), "my.Output"),
        (lambda: rdd.saveAsSequenceFile(tmp_path / "o"), "tuple"),
    ]:
        with pytest.raises(NotImplementedError, match=f"(?s)(?=.*{words})(?=.*Java)"):
            action()


@pytest.mark.parametrize("batch", [0, 2, -1])
def test_pickle_files_hold_rows_and_local_classes(sc, tmp_path, batch):
    Point = namedtuple("Point", "x y")
    records = [vonk.Row(a=1), Point(1, 2), *range(5)]
    sc.parallelize(records, 2).saveAsPickleFile(tmp_path / "out", batch)
    back = sc.pickleFile(tmp_path / "out").collect()
    assert (back, back[0].a, back[1].y) == (records, 1, 2)


def test_pickle_files_name_only_modules_that_spark_has():
    (batch,) = dump_batches(iter([vonk.Row(a=1), lambda: 0]), 10)
    texts = [text for _, text, _ in pickletools.genops(batch) if isinstance(text, str)]
    assert "pyspark.sql.types:_create_row" in texts
    assert not [text for text in texts if text.startswith(("vonk", "cloudpickle"))]


def test_a_basename_cannot_leave_the_folder(sc, tmp_path):
    conf = {"mapreduce.output.basename": "../part"}
    with pytest.raises(Exception, match="basename must not have a slash"):
        sc.parallelize([(1, 2)]).saveAsNewAPIHadoopFile(
            tmp_path / "out", NEW + "output.TextOutputFormat", conf=conf
        )
    assert not list(tmp_path.iterdir())


def test_a_useless_key_that_is_set_late_gets_one_warning(tmp_path):
    source = """
        import pyspark
        sc = pyspark.SparkContext("local")
        sc._jsc.hadoopConfiguration().set("io.compression.codecs", "my.Codec")
        sc._jsc.hadoopConfiguration().set("mapred.max.split.size", "1000")
        sc.textFile("program.py").saveAsTextFile("out")
    """
    (warning,) = submit(tmp_path, source).stderr.splitlines()
    assert "compression.codecs has no effect" in warning
