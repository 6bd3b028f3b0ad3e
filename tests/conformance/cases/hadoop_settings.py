"""Hadoop's settings for input and output."""

import bz2
import os

IO = "org.apache.hadoop.io."


OLD, NEW = "org.apache.hadoop.mapred.", "org.apache.hadoop.mapreduce.lib."


LINE_LIMIT = "mapreduce.input.linerecordreader.line.maxlength"


def write(path, data):
    with open(path, "wb") as file:
        file.write(data)
    return path


def names_saved_with(sc, tmp, conf):
    pairs = sc.parallelize([("a", "b")], 1)
    pairs.saveAsHadoopFile(f"{tmp}/old", OLD + "TextOutputFormat", conf=conf)
    for kind in ("Text", "SequenceFile"):
        pairs.saveAsNewAPIHadoopFile(f"{tmp}/{kind}", f"{NEW}output.{kind}OutputFormat", conf=conf)
    return [
        sorted(name for name in os.listdir(f"{tmp}/{folder}") if not name.startswith("."))
        for folder in ("old", "Text", "SequenceFile")
    ]


def case_compressing_without_a_codec(sc, tmp):
    return names_saved_with(sc, tmp, {"mapreduce.output.fileoutputformat.compress": "true"})


def case_basename(sc, tmp):
    return names_saved_with(sc, tmp, {"mapreduce.output.basename": "day"})


def case_empty_basename(sc, tmp):
    return names_saved_with(sc, tmp, {"mapreduce.output.basename": ""})


def case_long_lines_are_skipped(sc, tmp):
    texts = [
        b"a\nbb\nccc\ndddd\n\nf\ngggg",
        b"a\r\nbb\r\nccc\r\nff\rggg\rhhh",
        b"\xef\xbb\xbfaa\nb\n",
        b"aaaaaaa\nb\n\xff\xff\n",
    ]
    paths = [write(f"{tmp}/{number}", text) for number, text in enumerate(texts)]
    sc._jsc.hadoopConfiguration().set(LINE_LIMIT, "4")
    try:
        lines = [sc.textFile(path, parts) for path in paths for parts in (1, 3)]
        return [(each.collect(), each.count()) for each in lines]
    finally:
        sc._jsc.hadoopConfiguration().unset(LINE_LIMIT)


def case_long_records_are_skipped(sc, tmp):
    def read(data, kind, conf):
        path, format = write(f"{tmp}/{kind}", data), f"{NEW}input.{kind}InputFormat"
        return sc.newAPIHadoopFile(path, format, IO + "Text", IO + "Text", conf=conf)

    delimited = {LINE_LIMIT: "4", "textinputformat.record.delimiter": "||"}
    old_name = {"mapred.linerecordreader.maxlength": "5"}
    return (
        read(b"a||bb||||ccc||ddd", "Text", delimited).values().collect(),
        read(b"a\tb\na\tbb\n", "KeyValueText", old_name).collect(),
    )


def case_bzip2_padded_with_zeros(sc, tmp):
    path = write(f"{tmp}/in.bz2", (bz2.compress(b"a\nb\n") + bytes(100)) * 2)
    lines = [sc.textFile(path, parts).collect() for parts in (1, 2, 5)]
    return lines, sc.wholeTextFiles(path).values().collect()
