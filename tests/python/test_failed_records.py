"""A failed task says which record it had come to, and shows the line of code that failed."""

import gzip
import json
import linecache

import pytest

from vonk import JobError


def failure_of(rdd):
    with pytest.raises(JobError) as caught:
        rdd.count()
    return str(caught.value)


@pytest.mark.parametrize(
    "parse",
    [lambda rdd: rdd.map(json.loads), lambda rdd: rdd.mapPartitions(lambda r: map(json.loads, r))],
    ids=["map", "mapPartitions"],
)
def test_the_file_and_line_are_named(sc, tmp_path, parse):
    (tmp_path / "a.json").write_text("{}\n{}\n")
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(b"{}\r\n{}\r\n{\r\n{}\r\n"))
    last = failure_of(parse(sc.textFile(str(tmp_path), 1).coalesce(1))).splitlines()[-1]
    assert last.startswith("The task had last read line 3 of ")
    assert last.endswith(f"{tmp_path}/b.json.gz")


def test_a_later_split_names_the_byte(sc, tmp_path):
    (tmp_path / "numbers").write_text("1\n" * 9000 + "x\n" + "1\n" * 999)
    message = failure_of(sc.textFile(str(tmp_path), 4).map(lambda line: int(line)).cache())
    assert "last read the line at byte 18000 of " in message


def test_a_whole_file_is_named_alone(sc, tmp_path):
    (tmp_path / "text").write_text("x")
    message = failure_of(sc.wholeTextFiles(str(tmp_path)).mapValues(int))
    assert message.endswith(f"last read file:{tmp_path}/text")


def test_no_line_is_blamed_once_the_file_has_been_read(sc, tmp_path):
    (tmp_path / "numbers").write_text("1\nx\n1\n")
    lines = sc.textFile(str(tmp_path), 1)
    for rdd in (lines.glom().map(lambda whole: [*map(int, whole)]), lines.repartition(2).map(int)):
        assert failure_of(rdd).endswith("with base 10: 'x'")


def test_a_traceback_shows_the_line_of_a_notebooks_cell(sc, monkeypatch):
    name, lines = "/nowhere/ipykernel_1/2.py", ["def inverse(x):\n", "    return 1 / x\n"]
    monkeypatch.setitem(linecache.cache, name, (0, None, lines, name))  # As IPython does.
    cell = {"__name__": "__main__"}
    exec(compile("".join(lines), name, "exec"), cell)
    message = failure_of(sc.range(2).map(lambda x, inverse=cell["inverse"]: inverse(x)))
    assert "line 2, in inverse\n    return 1 / x\nZeroDivisionError" in message
    assert message.count(": inverse(x)))") == 1
