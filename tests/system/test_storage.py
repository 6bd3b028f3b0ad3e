"""Caches, checkpoints, broadcasts and added files, and that what nobody refers to is freed."""

import gc
import http.server
import io
import json
import os
import signal
import subprocess
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import vonk
from support import faults, wait_for
from support.application import CLUSTER, OVER_THE_WIRE
from vonk import StorageLevel

everywhere = pytest.mark.parametrize(
    ("master", "route"), [("local[2]", {}), (CLUSTER, OVER_THE_WIRE)], ids=["local", "fetched"]
)


def counted(app, name, partitions=4, size=10):
    """One record of `size` bytes in each partition. Computing one leaves a note."""
    cues = app.cues
    return app.sc.range(partitions, numSlices=partitions).map(
        lambda n: (faults.note(cues, name, n), bytes([n]) * size)[1]
    )


def computed(app, name):
    return len(faults.notes(app.cues, name))


@everywhere
def test_a_cached_partition_is_computed_once_wherever_it_is_read(app, master, route):
    app.start(master, route)
    cached = counted(app, "a").cache()
    expected = cached.collect()
    assert cached.coalesce(1).collect() == expected
    assert computed(app, "a") == 4
    cached.unpersist()
    wait_for(lambda: not app.files("rdd_*"))
    assert (cached.collect(), computed(app, "a")) == (expected, 8)


def test_memory_levels_evict_the_oldest_and_disk_levels_keep_everything(app):
    app.start("local[1]", {"spark.driver.memory": "1m", "spark.memory.fraction": 1})
    kept = counted(app, "kept", size=200_000).persist(StorageLevel.MEMORY_AND_DISK)
    old = counted(app, "old", size=200_000).cache()
    large = counted(app, "large", 8, size=200_000).cache()
    for rdd in (kept, old, large, large, kept, old):
        rdd.count()
    assert (computed(app, "kept"), computed(app, "old")) == (4, 8)
    assert computed(app, "large") == 8 + 3, "five fit, and a dataset does not evict itself"


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"?" * 40)])
def test_a_damaged_cached_partition_is_computed_again(app, damage):
    app.start("local[2,2]")
    cached = counted(app, "a").cache()
    expected = cached.collect()
    damage(app.files("rdd_*")[0])
    assert (cached.collect(), cached.collect(), computed(app, "a")) == (expected, expected, 5)


def test_a_damaged_partition_on_another_executor_is_dropped_there(app):
    app.start(settings=OVER_THE_WIRE)
    cues = app.cues
    cached = counted(app, "a", 2).map(lambda x: faults.await_notes(cues, "a", 2) or x).cache()
    expected = cached.collect()
    for path in app.files("rdd_*"):
        path.write_bytes(b"?" * 40)
    assert cached.coalesce(1).collect() == expected


def test_a_replica_outlives_its_executor(app):
    app.start(settings=OVER_THE_WIRE)
    cached = counted(app, "a").persist(StorageLevel.MEMORY_ONLY_2)
    expected = cached.collect()
    wait_for(lambda: len(app.files("rdd_*")) == 8)
    os.kill(app.executor_pids()["0"], signal.SIGKILL)
    assert (cached.collect(), computed(app, "a")) == (expected, 4)


@everywhere
def test_dag14_a_checkpoint_computes_once_and_outlives_its_lineage(app, master, route):
    sc = app.start(master, route)
    sc.setCheckpointDir(str(app.folder / "checkpoints"))
    marked = counted(app, "a").repartition(3)
    child = marked.map(len)
    marked.checkpoint()
    assert child.take(1) == [10]
    assert marked.isCheckpointed()
    assert len(list((app.folder / "checkpoints").rglob("part-*"))) == 3
    wait_for(lambda: not app.files("rdd_*"))
    for path in app.files("shuffle_*"):
        path.unlink(missing_ok=True)
    assert (child.sum(), computed(app, "a")) == (40, 4)


def test_a_local_checkpoint_fills_in_partitions_and_says_when_they_are_lost(app):
    app.start("local[2]")
    marked = counted(app, "a")
    marked.localCheckpoint()
    marked.first()
    assert (marked.isLocallyCheckpointed(), computed(app, "a")) == (True, 4)
    assert (marked.count(), computed(app, "a")) == (4, 4)
    app.files("rdd_*")[0].unlink()
    with pytest.raises(Exception, match="(?i)checkpoint"):
        marked.count()


def test_a_checkpoint_that_cannot_be_written_fails_its_job_and_is_tried_again(app):
    sc, folder = app.start("local[2]"), app.folder / "checkpoints"
    sc.setCheckpointDir(str(folder))
    marked = counted(app, "a")
    marked.checkpoint()
    folder.rename(app.folder / "away")
    folder.write_text("in the way")
    with pytest.raises(Exception, match="cannot write a checkpoint"):
        marked.count()
    folder.unlink()
    assert (marked.count(), marked.isCheckpointed(), computed(app, "a")) == (4, True, 4)


@everywhere
def test_a_broadcast_reaches_tasks_until_it_is_destroyed(app, master, route):
    sc = app.start(master, route)
    table = sc.broadcast(list(range(300_000)))
    looked_up = sc.parallelize([5, 299_999, 7], 3).map(lambda index: table.value[index])
    assert looked_up.collect() == [5, 299_999, 7]
    table.unpersist()
    wait_for(lambda: len(app.files("broadcast_*")) == 1)
    assert looked_up.collect() == [5, 299_999, 7]
    table.destroy()
    wait_for(lambda: not app.files("broadcast_*"))
    with pytest.raises(Exception, match="destroyed"):
        looked_up.collect()


def make_tar(path, mode, members, **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size, info.mode = len(content), 0o755
            archive.addfile(info, io.BytesIO(content))
    return path


@everywhere
def test_tsk7_added_files_reach_every_later_task(app, master, route):
    given = app.folder / "given"
    (given / "tree" / "deep").mkdir(parents=True)
    (given / "tree" / "deep" / "leaf").write_text("leaf")
    (given / "tree" / "empty").write_text("")
    (given / "at start.txt").write_text("start")
    (given / "late_module.py").write_text("ANSWER = 42")
    tools = make_tar(given / "t.tgz", "w:gz", {"bin/hi": b"#!/bin/sh\necho hi", "run": "bin/hi"})
    settings = {"spark.files": given / "at start.txt", "spark.archives": f"{tools}#tools"}
    sc = app.start(master, {**settings, **route})
    sc.range(2).count()
    sc.addFile(str(given / "tree"), recursive=True)
    sc.addPyFile(str(given / "late_module.py"))
    (given / "tree" / "deep" / "leaf").write_text("changed after it was added")

    def look(_):
        root = Path(vonk.SparkFiles.getRootDirectory())
        texts = [
            (root / name).read_text() for name in ("at start.txt", "tree/deep/leaf", "tree/empty")
        ]
        return *texts, subprocess.check_output(root / "tools/run"), __import__("late_module").ANSWER

    assert set(sc.range(4, numSlices=4).map(look).collect()) == {("start", "leaf", "", b"hi\n", 42)}


def test_a_name_can_be_added_again_only_with_the_same_contents(app):
    sc = app.start("local")
    for folder, text in (("a", "same"), ("b", "same"), ("c", "other")):
        (app.folder / folder).mkdir()
        (app.folder / folder / "data").write_text(text)
    for folder in "aab":
        sc.addFile(str(app.folder / folder / "data"))
    with pytest.raises(Exception, match="already added under the name data"):
        sc.addFile(str(app.folder / "c" / "data"))
    with pytest.raises(Exception, match="is a directory"):
        sc.addFile(str(app.folder / "c"))
    assert len(sc.listFiles) == 1


def test_archives_of_every_kind_unpack_alike(app):
    members = {"top": b"x" * 300_000, "ü/" + "long/" * 60 + "name": b"deep", "./empty": b""}
    archives = [
        make_tar(app.folder / "gnu.tar", "w", members, format=tarfile.GNU_FORMAT),
        make_tar(app.folder / "pax.TAR.BZ2", "w:bz2", members),
        make_tar(app.folder / "pax.txz", "w:xz", members),
    ]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        archives.append(app.folder / f"{method}.zip")
        with zipfile.ZipFile(archives[-1], "w", method) as archive:
            archive.comment = b"a comment"
            for name, content in members.items():
                with archive.open(name, "w", force_zip64=True) as member:
                    member.write(content)
    sc = app.start("local")
    for path in archives:
        sc.addArchive(str(path))
        root = Path(vonk.SparkFiles.get(path.name))
        assert {name: (root / name).read_bytes() for name in members} == members


def test_a_damaged_archive_or_one_that_would_leave_its_folder_is_refused(app):
    sc, outside = app.start("local"), app.folder / "outside"
    outside.mkdir()
    escapes = [{"../out": b"x"}, {f"{outside}/out": b"x"}, {"way": str(outside), "way/out": b"x"}]
    for members in escapes:
        with pytest.raises(Exception, match="out: it would leave the folder"):
            sc.addArchive(str(make_tar(app.folder / "bad.tar", "w", members)))
    whole = make_tar(app.folder / "bad.tgz", "w:gz", {"a": os.urandom(5000)}).read_bytes()
    endless = make_tar(app.folder / "bad.tar", "w", {"a": b"x"}).read_bytes()[:1024]
    wrong_sum = whole[:-8] + bytes(4) + whole[-4:]
    for content in (
        whole[:3000],
        whole[:-4],
        endless,
        wrong_sum,
        b"",
        b"PK\3\4 and no more",
        b"plain text",
    ):
        (app.folder / "bad.tgz").write_bytes(content)
        with pytest.raises(Exception, match=r"bad\.tgz"):
            sc.addArchive(str(app.folder / "bad.tgz"))
    with pytest.raises(Exception, match="outside is a folder; expected a zip"):
        sc.addArchive(str(outside))
    assert list(outside.iterdir()) == app.files("out") == app.files("bad*") == []


@everywhere
def test_what_nobody_refers_to_is_freed(app, master, route):
    sc = app.start(master, route)

    def use_everything():
        offset = sc.broadcast(1)
        assert sc.range(10).repartition(2).map(lambda n: n + offset.value).cache().sum() == 55

    def all_is_freed():
        gc.collect()
        sc.range(1).count()
        return not any(
            app.files(f"*{kind}_*") for kind in ("shuffle", "rdd", "broadcast", "fetched")
        )

    for _ in range(20):
        use_everything()
    sc.range(100, numSlices=100).repartition(1).count()
    wait_for(all_is_freed)


def test_contexts_restart_without_leaking_descriptors_or_threads(app):
    def cycle(master):
        assert app.start(master).range(10).repartition(2).sum() == 45
        app.stop()
        app.sc = None
        gc.collect()

    def held(kind):
        return len(os.listdir(f"/proc/self/{kind}"))

    cycle("local[2]")
    descriptors, threads = held("fd"), held("task")
    for master in (CLUSTER, "local[2]") * 2:
        cycle(master)
    wait_for(lambda: held("fd") <= descriptors and held("task") <= threads)


def test_runners_get_their_environment_and_are_reused_unless_told_otherwise(app):
    settings = {"spark.executorEnv.COLOUR": "red", "spark.task.cpus": 2}
    for reuse, processes in (("true", {1, 2}), ("false", {3})):
        sc = app.start("local[2]", {**settings, "spark.python.worker.reuse": reuse})
        seen = sc.range(3, numSlices=3).map(lambda _: (os.environ["COLOUR"], os.getpid())).collect()
        assert {colour for colour, _ in seen} == {"red"}
        assert len({pid for _, pid in seen}) in processes


@pytest.mark.parametrize("cancel", ["cancelAllJobs", "cancelJobGroup", "cancelJobsWithTag"])
def test_a_cancel_is_heard_while_a_checkpoints_folder_is_being_made(app, cancel):
    asked, go_on = threading.Event(), threading.Event()

    class SlowNameNode(http.server.BaseHTTPRequestHandler):
        def answer(self):
            if "/rdd-" in self.path:
                asked.set()
                go_on.wait(60)
            missing = {"RemoteException": {"exception": "FileNotFoundException", "message": "no"}}
            self.send_response(404 if self.command == "GET" else 200)
            self.end_headers()
            self.wfile.write(
                json.dumps(missing if self.command == "GET" else {"boolean": True}).encode()
            )

        do_GET = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    def count(rdd):
        sc.setJobGroup("mine", "")
        sc.addJobTag("mine")
        return rdd.count()

    sc = app.start("local[1]")
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowNameNode) as server,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(server.serve_forever, 0.01)
        try:
            sc.setCheckpointDir(f"webhdfs://127.0.0.1:{server.server_port}/kept")
            marked = sc.range(4)
            marked.checkpoint()
            counting = pool.submit(count, marked)
            assert asked.wait(60)
            getattr(sc, cancel)(*[] if cancel == "cancelAllJobs" else ["mine"])
            assert not marked.isCheckpointed()  # The engine answers this after the cancel.
            go_on.set()
            assert "cancelled before its checkpoint" in str(counting.exception(60))
        finally:
            go_on.set()
            server.shutdown()
