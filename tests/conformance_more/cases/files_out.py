"""Writing odd records to odd places."""

import enum
import zlib
from collections import namedtuple


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def parts(rdd):
    return rdd.glom().collect()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def visible(folder, decode=bytes):
    return {p.name: decode(p.read_bytes()) for p in folder.iterdir() if not p.name.startswith(".")}


Point = namedtuple("Point", "x y")


class Colour(str, enum.Enum):
    RED = "r"


def case_text_of_other_types(sc, tmp):
    sc.parallelize(
        [
            bytearray(b"a"),
            Point(1, "b"),
            Colour.RED,
            1e22,
            True,
            {"k": None},
            "cr\r",
            "\ufeff",
            b"\xed\xa0\x80",
        ],
        1,
    ).saveAsTextFile(str(tmp / "out"))
    return visible(tmp / "out")


def case_text_of_shuffled_pairs(sc, tmp):
    sc.parallelize([(0, "a"), (1, None)], 1).partitionBy(2).saveAsTextFile(f"{tmp}/my out%20/")
    return visible(tmp / "my out%20")


def case_lone_surrogates_cannot_be_saved(sc, tmp):
    return raises(lambda: sc.parallelize(["\ud800"], 1).saveAsTextFile(str(tmp / "out"))), (
        tmp / "out" / "_SUCCESS"
    ).exists()


def case_bad_targets(sc, tmp):
    rdd, file = sc.parallelize([1], 1), put(tmp / "file", b"mine")
    actions = (
        lambda: rdd.saveAsTextFile(file),
        lambda: rdd.saveAsTextFile(f"{file}/below"),
        lambda: rdd.saveAsTextFile(""),
        lambda: rdd.saveAsPickleFile(str(tmp)),
        lambda: rdd.saveAsTextFile(str(tmp / "out"), "no.such.Codec"),
    )
    return [raises(action) for action in actions], visible(tmp)


def case_deflate_codec(sc, tmp):
    sc.parallelize("a", 2).saveAsTextFile(
        str(tmp / "out"), "org.apache.hadoop.io.compress.DefaultCodec"
    )
    return visible(tmp / "out", lambda data: data and zlib.decompress(data))


def case_pickle_files_of_user_classes_and_groups(sc, tmp):
    sc.parallelize([(1, Point(1, 2))], 1).groupByKey().saveAsPickleFile(str(tmp / "out"), 0)
    return [(k, list(vs)) for k, vs in sc.pickleFile(str(tmp / "out")).collect()]


def case_pickle_files_of_nothing(sc, tmp):
    sc.parallelize([], 2).saveAsPickleFile(str(tmp / "out"))
    return parts(sc.pickleFile(str(tmp / "out"), 1)), raises(
        sc.pickleFile(put(tmp / "text", b"not one\n")).collect
    )


def case_sequence_files(sc, tmp):
    def again(name, data):
        sc.parallelize(data, 1).saveAsSequenceFile(str(tmp / name))
        return sc.sequenceFile(str(tmp / name), minSplits=1).collect()

    files = {
        "text": [(1, "a"), (-2, "")],
        "real": [(1.5, True)],
        "bytes": [("k", bytearray(b"\0"))],
        "none": [("k", None)],
        "map": [(2**40, {"a": 1.0})],
        "single": [1],
    }
    return {name: outcome(lambda: again(name, data)) for name, data in files.items()}


def case_hadoop_text_output(sc, tmp):
    sc.parallelize([("a", 1.5), ("b", 1e10)], 1).saveAsNewAPIHadoopFile(
        str(tmp / "out"), "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"
    )
    return visible(tmp / "out")
