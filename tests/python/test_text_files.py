"""Text files as people save and name them, and output that must be whole or absent."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile

import pytest

from support import submit

LINES = ["name;city", "Zo\u00eb;K\u00f8benhavn", "", " padded \t", "last"]
TEXT = "\n".join(LINES) + "\n"

FORMS = {
    "crlf.txt": TEXT.replace("\n", "\r\n").encode(),
    "cr.txt": TEXT.replace("\n", "\r").encode(),
    "bom.csv": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "notepad.txt": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "big end.txt": f"\ufeff{TEXT}".encode("utf-16-be"),
    "wide.txt.gz": gzip.compress(TEXT.encode("utf-32")),
    "wide.txt.bz2": bz2.compress(f"\ufeff{TEXT}".encode("utf-32-be")),
    "no final newline": TEXT[:-1].encode(),
    "UPPER.TXT.GZ": gzip.compress(TEXT.encode("utf-8-sig")),
    "padded.gz": gzip.compress(TEXT.encode()) + bytes(512),
    "two streams.bz2": bz2.compress(TEXT[:9].encode()) + bz2.compress(TEXT[9:].encode()),
    "Report (1), final [2]/100% {new} #3?.txt": TEXT.encode(),
    "10:30 \u65e5\u672c/a+b%20c.txt": TEXT.encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_one(sc, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(FORMS[name])
    for partitions in (1, 7):
        assert sc.textFile(str(path), partitions).collect() == LINES
        assert sc.textFile(str(path.parent), partitions).collect() == LINES


def test_a_long_utf16_file_reads_whole_in_every_way(sc, tmp_path):
    lines = [f"{i}\u010a\U0001f525\u0a0d" for i in range(30_000)]
    path = tmp_path / "wide"
    path.write_text("\n".join(lines), encoding="utf-16")
    assert sc.textFile(str(path), 5).collect() == lines
    assert sc.textFile(str(path), 5, use_unicode=False).collect() == list(map(str.encode, lines))
    assert sc.wholeTextFiles(str(path)).values().collect() == ["\n".join(lines)]
    assert sc.binaryFiles(str(path)).values().collect() == [path.read_bytes()]


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.txt"), data)
    return packed.getvalue()


def tarred(data):
    entry = tarfile.TarInfo("a.txt")
    entry.size = len(data)
    return entry.tobuf() + data


@pytest.mark.parametrize(
    ("kind", "pack"),
    [("zip", zipped), ("xz", lzma.compress), ("gzip", gzip.compress), ("tar", tarred)],
)
def test_a_file_that_is_not_text_is_an_error(sc, tmp_path, kind, pack):
    (tmp_path / "data").write_bytes(pack(TEXT.encode() * 100))
    for read in (sc.textFile, sc.wholeTextFiles):
        with pytest.raises(Exception, match=f"/data: it is {kind} data, not text"):
            read(str(tmp_path), 3).count()
    line = sc.textFile(str(tmp_path), 1, use_unicode=False).first()
    assert sc.wholeTextFiles(str(tmp_path), 1, use_unicode=False).first()[1].startswith(line)


@pytest.mark.parametrize("line", [b"ORCH\xc9STRE", b"ORCL\x011", b"PK", b"x" * 257 + b"ustar"])
def test_text_that_begins_like_another_format_reads(sc, tmp_path, line):
    (tmp_path / "text").write_bytes((line + b"\n") * 100)
    assert sc.textFile(str(tmp_path)).collect() == [line.decode(errors="replace")] * 100


def test_text_in_another_encoding_gets_one_warning(tmp_path):
    (tmp_path / "export.txt").write_bytes("Zoë\nKöln\n".encode("latin-1"))
    done = submit(
        tmp_path, "import pyspark; pyspark.SparkContext().textFile('export.txt', 1).count()"
    )
    assert done.stderr.count("export.txt has bytes that are not UTF-8") == 1


def test_a_truncated_archive_names_its_file_and_saves_nothing(sc, tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(os.urandom(300_000).hex("\n", 40).encode())[:-9])
    with pytest.raises(Exception, match=r"in\.gz: the gzip data is cut short"):
        sc.textFile(str(tmp_path / "in.gz")).saveAsTextFile(str(tmp_path / "out"))
    assert os.listdir(tmp_path) == ["in.gz"]


def test_a_write_that_fails_saves_nothing(tmp_path):
    source = """
        import resource, pyspark
        def lines(_):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
            return ["x" * 999] * 2000
        pyspark.SparkContext("local").parallelize([1], 1).flatMap(lines).saveAsTextFile("out")
    """
    done = submit(tmp_path, source, check=False)
    assert "out/part-00000" in done.stderr and "File too large" in done.stderr
    assert os.listdir(tmp_path) == ["program.py"]


def test_counting_finds_as_many_lines_as_reading(sc, tmp_path):
    chance = random.Random(1)
    for pieces in (["a", "\n"], ["a", "b", "\n", "\r"], ["word " * 9, "\r\n"] * 99 + ["é"]):
        text = "".join(chance.choices(pieces, k=chance.randrange(20_000, 40_000)))
        (tmp_path / "text").write_bytes(text.encode())
        for partitions in (1, 2, 37):
            assert sc.textFile(str(tmp_path / "text"), partitions).count() == len(text.splitlines())
