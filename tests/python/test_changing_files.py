"""A local input file that changes after it was listed: it may grow, and nothing else."""

import os
import shutil

import pytest

from support import wait_for

SIZE = 400_000
OLD = b"".join(b"%09d\n" % i for i in range(SIZE // 10))
EDITED = OLD.replace(b"000020000", b"an edit..")


def replace(path, content):
    path.with_name("new").write_bytes(content)
    path.with_name("new").rename(path)


CHANGES = {
    "cut": lambda path: os.truncate(path, SIZE - 10),
    "emptied": lambda path: os.truncate(path, 0),
    "written anew, longer": lambda path: path.write_bytes(OLD[::-1] * 2),
    "edited in the middle": lambda path: path.write_bytes(EDITED),
    "replaced by an edited copy": lambda path: replace(path, EDITED),
    "replaced by a longer one": lambda path: replace(path, EDITED + OLD),
}
READERS = {
    "lines": lambda sc, path: sc.textFile(path, 3),
    "whole text": lambda sc, path: sc.wholeTextFiles(path),
    "whole bytes": lambda sc, path: sc.binaryFiles(path),
    "records": lambda sc, path: sc.binaryRecords(path, 10),
}


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "in"
    file.write_bytes(OLD)
    os.utime(file, (1e9, 1e9))
    return file


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_fails_the_job(sc, path, reader, change):
    rdd = READERS[reader](sc, str(path))
    rdd.getNumPartitions()
    CHANGES[change](path)
    with pytest.raises(Exception, match="/in: the file was replaced"):
        rdd.count()


@pytest.mark.parametrize("content", [OLD[:200_000], OLD[::-1] * 2], ids=["cut", "written anew"])
def test_a_change_under_an_open_reader_fails_the_job(sc, path, content):
    path.write_bytes(OLD * 10)

    def change_once(lines):
        yield next(lines)
        path.write_bytes(content * 10)
        yield from lines

    with pytest.raises(Exception, match="/in: the file was replaced"):
        sc.textFile(str(path), 1).mapPartitions(change_once).count()


def test_each_of_many_files_is_watched(sc, tmp_path):
    for i in range(600):
        (tmp_path / str(i)).write_text("old")
    texts = sc.wholeTextFiles(str(tmp_path), 1)
    assert texts.count() == 600
    (tmp_path / "99").write_text("new and longer")
    with pytest.raises(Exception, match="/99: the file was replaced"):
        texts.count()


def test_a_replaced_pickle_file_fails_the_job(sc, tmp_path):
    for name in "ab":
        sc.parallelize(name * 10, 1).saveAsPickleFile(str(tmp_path / name))
    rdd = sc.pickleFile(str(tmp_path / "a"))
    rdd.getNumPartitions()
    (tmp_path / "b/part-00000").rename(tmp_path / "a/part-00000")
    with pytest.raises(Exception, match="part-00000: the file was replaced"):
        rdd.collect()


def test_a_file_may_grow_or_change_its_mode(sc, path):
    lines = sc.textFile(str(path), 3)
    lines.getNumPartitions()
    path.chmod(0o600)
    assert lines.count() == SIZE // 10
    with path.open("ab") as log:
        log.write(b"more\n" * 100)
    assert lines.collect()[: SIZE // 10] == OLD.decode().split()


def test_another_hosts_copy_is_the_same_file(sc, path, tmp_path):
    """A link that moves to the copy shows a task what it would see on that host."""
    copy = shutil.copy(path, tmp_path / "copy")
    wait_for(lambda: path.chmod(0o644) or path.stat().st_ctime_ns > copy.stat().st_ctime_ns + 10**8)
    link = tmp_path / "link"
    link.symlink_to(path)
    lines = sc.textFile(str(link), 3)
    lines.getNumPartitions()
    link.unlink()
    link.symlink_to(copy)
    assert lines.collect() == OLD.decode().split()
