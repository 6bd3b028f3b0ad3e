"""Reading files with odd contents, names and splits."""

import bz2
import gzip
import os
import zlib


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


def bag(rdd):
    return sorted(rdd.collect(), key=repr)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def names(rdd):
    return [sorted(os.path.basename(name) for name, _ in part) for part in parts(rdd)]


def case_splits_around_every_kind_of_line_end(sc, tmp):
    path = put(tmp / "in", b"a\r\n\r\nb\r\rc\n\n")
    return parts(sc.textFile(path, 5)), parts(sc.textFile(path, 11))


def case_splits_inside_characters_and_the_mark(sc, tmp):
    return parts(sc.textFile(put(tmp / "in", "\ufeff\u4e16\n\U0001f525\n".encode()), 6))


def case_files_of_almost_nothing(sc, tmp):
    return [
        sc.textFile(put(tmp / f"f{i}", data), 1).collect()
        for i, data in enumerate((b"\n", b"\r", b"\xef\xbb\xbf", b"\xef\xbb\xbf\n", b"\xef\xbb"))
    ]


def case_byte_order_mark_in_bytes_and_gzip(sc, tmp):
    data = b"\xef\xbb\xbfa\n"
    return sc.textFile(put(tmp / "in", data), 1, False).collect(), sc.textFile(
        put(tmp / "in.gz", gzip.compress(data))
    ).collect()


def case_other_encodings(sc, tmp):
    return [
        sc.textFile(put(tmp / name, "h\xe9\nx\n".encode(name)), 1).collect()
        for name in ("utf-16", "latin-1")
    ]


def case_more_invalid_utf8(sc, tmp):
    data = b"\xf0\x9f\x94\n\xf4\x90\x80\x80\n\xe0\x80\x80\n\xed\xa0\xbd\xed\xb4\xa5\n\xf8\x88\x80\x80\x80\n\x80\x80\n\xed\xa0\n\xed\xa0x"
    path = put(tmp / "in", data)
    return (
        sc.textFile(path, 1).collect(),
        sc.textFile(path, 1, False).collect(),
        sc.wholeTextFiles(path).values().collect(),
    )


def case_split_size_comes_from_all_files(sc, tmp):
    paths = [
        put(tmp / "a", b"1\n" * 10),
        put(tmp / "b", b""),
        put(tmp / "c", b"2\n" * 3),
        put(tmp / "d.gz", gzip.compress(b"3\n")),
    ]
    return [sc.textFile(",".join(paths), n).getNumPartitions() for n in (0, 1, 2, 5, 9)]


def case_compressed_oddities(sc, tmp):
    files = {
        "empty.gz": gzip.compress(b""),
        "two.bz2": bz2.compress(b"a\nb") + bz2.compress(b"c\n"),
        "in.deflate": zlib.compress(b"d\n"),
        "loud.GZ": b"plain\n",
        "cut.gz": gzip.compress(b"abc\n" * 99)[:-12],
    }
    return {
        name: outcome(sc.textFile(put(tmp / name, data), 1).collect) for name, data in files.items()
    }


def case_globs_over_folders(sc, tmp):
    for name in ("y=1/a", "y=2/b", "y=2/_c", "_y=3/d", "z/e"):
        put(tmp / name, name.encode())
    return [
        outcome(lambda: bag(sc.textFile(f"{tmp}/{g}", 1)))
        for g in ("y=*", "*/*", "{z,y=1}/", "y=[!1]/*", "_y=3/d", "z/../y=1//./a")
    ]


def case_names_with_special_characters(sc, tmp):
    put(tmp / "a[1].txt", b"brackets")
    put(tmp / "q#r.txt", b"hash")
    return [
        outcome(lambda: sc.textFile(f"{tmp}/{g}", 1).collect())
        for g in ("a\\[1\\].txt", "q#r.txt", "a[1", "{q,none}*")
    ]


def case_one_missing_path_fails_a_list(sc, tmp):
    path = put(tmp / "a", b"x")
    return [
        raises(lambda: sc.textFile(p, 1).collect())
        for p in (
            f"{path},{tmp}/absent",
            f"{path},{tmp}/*.none",
            "",
            f"{path}, {path}",
            "nowhere://host/a",
        )
    ]


def case_links_are_followed(sc, tmp):
    (tmp / "d").mkdir()
    (tmp / "d" / "link").symlink_to(put(tmp / "real", b"x\n"))
    (tmp / "e").symlink_to(tmp / "d")
    return sc.textFile(f"{tmp}/e", 1).collect()


def case_files_are_listed_once(sc, tmp):
    rdd = sc.textFile(f"{tmp}/d", 1)
    put(tmp / "d" / "a", b"a\n")
    first = rdd.collect()
    put(tmp / "d" / "b", b"b\n")
    return first, rdd.map(str.upper).collect(), rdd.name() == f"{tmp}/d"


def case_whole_files_are_packed_into_partitions(sc, tmp):
    for name in "abcde":
        put(tmp / name, b"x" * 10)
    return [
        sorted(map(len, names(sc.wholeTextFiles(str(tmp), n)))) for n in (1, 2, 3, 9)
    ], sc.binaryFiles(str(tmp), 3).getNumPartitions()


def case_whole_files_in_odd_places(sc, tmp):
    put(tmp / "d" / "\xe9%41.txt", b"\xff")
    put(tmp / "n" / "sub" / "deep", b"deep")
    (tmp / "none").mkdir()
    shown = lambda rdd: [(name.replace(str(tmp), ""), data) for name, data in rdd.collect()]
    return [
        outcome(lambda: shown(read(f"{tmp}/{d}")))
        for read in (sc.wholeTextFiles, sc.binaryFiles)
        for d in ("d", "n", "none", "absent")
    ]


def case_whole_files_as_bytes(sc, tmp):
    ((name, data),) = sc.wholeTextFiles(put(tmp / "a", b"\xc3\xa9\xff"), 1, False).collect()
    return type(name).__name__, data


def case_binary_records_at_their_edges(sc, tmp):
    return (
        sc.binaryRecords(put(tmp / "empty", b""), 2).collect(),
        raises(sc.binaryRecords(put(tmp / "c", b"a"), 2).collect),
        raises(lambda: sc.binaryRecords(put(tmp / "b", b"ab"), 0).collect()),
    )


def case_hadoop_text_with_a_delimiter(sc, tmp):
    path, io = put(tmp / "in", b"a\nb||c|||d||"), "org.apache.hadoop.io."
    old = sc.hadoopFile(
        path, "org.apache.hadoop.mapred.TextInputFormat", io + "LongWritable", io + "Text"
    )
    new = sc.newAPIHadoopFile(
        path,
        "org.apache.hadoop.mapreduce.lib.input.TextInputFormat",
        io + "LongWritable",
        io + "Text",
        conf={"textinputformat.record.delimiter": "||"},
    )
    return old.collect(), parts(new)
