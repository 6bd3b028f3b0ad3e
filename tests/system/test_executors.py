"""What executors are given, what they give each other, and what they show of themselves."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import sys
import urllib.error
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import faults, run, submit, wait_for, write_program
from support.application import CLUSTER, OVER_THE_WIRE
from vonk import SparkFiles, TaskContext

everywhere = pytest.mark.parametrize(
    "master, settings", [("local[2]", {}), (CLUSTER, OVER_THE_WIRE)], ids=["local", "fetched"]
)
WITH_UI = {"spark.ui.enabled": "true", "spark.ui.port": 0}


def on_each(app, count, function):
    """Runs `function` in `count` tasks that start it together."""
    cues, name = app.cues, f"together-{len(os.listdir(app.cues))}"

    def task(_):
        faults.note(cues, name)
        faults.await_notes(cues, name, count)
        return function()

    return app.sc.range(count, numSlices=count).map(task).collect()


# Broadcasts


def sources_logged(capfd):
    return re.findall(r"reads broadcast \d+ from (the driver|executor)", capfd.readouterr().err)


def test_executors_serve_a_large_broadcast_to_each_other(app, capfd):
    sc = app.start("local-cluster[6,1,512]", {**OVER_THE_WIRE, "spark.log.level": "DEBUG"})
    sc.setLogLevel("DEBUG")
    try:
        value = os.urandom(3 << 20)
        shared = sc.broadcast(value)
        for _ in range(2):
            digests = on_each(app, 6, lambda: hashlib.sha256(shared.value).digest())
            assert digests == [hashlib.sha256(value).digest()] * 6
            sources = sources_logged(capfd)
            assert len(sources) == 6 and "executor" in sources
            shared.unpersist()
            wait_for(lambda: len(app.files("broadcast_*")) == 1, "the executors' copies to go")
    finally:
        sc.setLogLevel("WARN")


@pytest.mark.parametrize("fault", ["deleted", "killed"])
def test_the_driver_stands_in_for_an_executor_that_cannot_serve_a_broadcast(app, fault):
    sc, cues = app.start(CLUSTER, OVER_THE_WIRE), app.cues
    shared = sc.broadcast(bytes(2 << 20))

    def in_turn():
        if faults.first_time(cues, "first"):
            size = len(shared.value)
            os.remove(f"{os.environ['SPARK_LOCAL_DIRS']}/broadcast_{shared.id}")
            faults.note(cues, "spoilt")
            return faults.kill_own_executor() if fault == "killed" else size
        faults.await_notes(cues, "spoilt")
        return len(shared.value)

    assert on_each(app, 2, in_turn) == [2 << 20] * 2


def test_the_engine_thread_reads_no_broadcast(app):
    def bytes_read_by_thread():
        found = {}
        for counters in Path("/proc/self/task").glob("*/io"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found[counters.parent.name] = int(counters.read_text().split()[1])
        return found

    sc = app.start(CLUSTER, OVER_THE_WIRE)
    shared = sc.broadcast(bytes(8 << 20))
    before = bytes_read_by_thread()
    if not before:
        pytest.skip("this kernel does not count each thread's reads")
    assert on_each(app, 2, lambda: len(shared.value)) == [8 << 20] * 2
    grown = {
        key for key, size in bytes_read_by_thread().items() if size - before.get(key, 0) >= 8 << 20
    }
    assert len(grown) == 1 and not grown & before.keys()


# Added files


def make_zip(folder):
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.writestr("inner.txt", "unpacked")
    return str(folder / "data.zip")


def read_inner():
    with open(SparkFiles.get("data.zip/inner.txt")) as file:
        return file.read()


@everywhere
@pytest.mark.parametrize("used_between", [False, True])
def test_an_added_file_can_then_be_added_as_an_archive(app, master, settings, used_between):
    sc, path = app.start(master, settings), make_zip(app.folder)
    sc.addFile(path)
    if used_between:
        assert on_each(app, 2, lambda: zipfile.is_zipfile(SparkFiles.get("data.zip"))) == [True] * 2
    sc.addArchive(path)
    sc.addArchive(path)
    assert [read_inner(), *on_each(app, 2, read_inner)] == ["unpacked"] * 3
    with pytest.raises(Exception, match="both packed and unpacked"):
        sc.addFile(path)


def test_a_later_executor_gets_a_file_that_became_an_archive(app):
    path = make_zip(app.folder)
    app.start(CLUSTER, {**OVER_THE_WIRE, "spark.files": path, "spark.archives": path})
    assert on_each(app, 2, read_inner) == ["unpacked"] * 2


# Interpreters


@pytest.mark.parametrize(
    "options",
    [
        ("--master", "local[1]"),
        ("--master", "local-cluster[1,1,512]", "-c", "spark.shuffle.readHostLocalDisk=false"),
    ],
    ids=["local", "fetched"],
)
def test_tasks_run_on_the_python_of_an_added_archive(tmp_path, options):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    write_program(packages, "answer = 42", "only_in_the_archive.py")
    run("tar", "-czf", tmp_path / "env.tar.gz", "-C", tmp_path / "env", ".")
    shutil.rmtree(tmp_path / "env")
    done = submit(
        tmp_path,
        """
        from pyspark import SparkContext
        print(SparkContext().range(1).map(lambda _: __import__("only_in_the_archive").answer).sum())
        """,
        *options,
        "--archives",
        "env.tar.gz#environment",
        env={"PYSPARK_PYTHON": "./environment/bin/python", "PYSPARK_DRIVER_PYTHON": sys.executable},
    )
    assert done.stdout == "42\n"


@pytest.mark.parametrize("master", ["local[1]", "local-cluster[1,1,512]"])
def test_a_mismatch_of_pythons_names_both_interpreters(tmp_path, master):
    other = tmp_path / "python"
    other.symlink_to(sys.executable)
    done = submit(
        tmp_path,
        """
        import pyspark, vonk._launch
        vonk._launch.IDENTITY = "Python 2.7"
        pyspark.SparkContext().range(1).count()
        """,
        "--master",
        master,
        env={"PYSPARK_PYTHON": other, "PYSPARK_DRIVER_PYTHON": sys.executable},
        check=False,
    )
    assert (
        f"the driver has Python 2.7: they run {other}, and it runs {sys.executable}" in done.stderr
    )


def test_free_threaded_python_is_refused():
    done = run(sys.executable, "-c", "import sys; sys.abiflags = 't'; import vonk", check=False)
    assert "ImportError: Vonk does not run on free-threaded Python" in done.stderr


# What executors show


def test_a_released_executor_ends_without_a_complaint(app, capfd):
    settings = {
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.executorIdleTimeout": "1s",
    }
    app.start("local-cluster[4,1,512]", {**settings, "spark.dynamicAllocation.initialExecutors": 4})
    for pid in app.executor_pids(4).values():
        wait_for(lambda pid=pid: not faults.is_running(pid), "an idle executor to be released")
    assert "lost the driver" not in capfd.readouterr().err


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read().decode()


@pytest.mark.parametrize("master", ["local[1]", "local-cluster[1,1,512]"])
def test_a_running_task_gives_its_stack_and_runs_on(app, master):
    sc, cues = app.start(master, WITH_UI), app.cues
    threads = f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/threads?executorId=0&taskId="

    def lingers_here(_):
        faults.note(cues, "running", TaskContext.get().taskAttemptId())
        faults.await_notes(cues, "go")
        return "finished"

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(sc.range(1, numSlices=1).map(lingers_here).collect)
        try:
            (task,) = wait_for(lambda: faults.notes(cues, "running"))

            def stack():
                return "\n".join(json.loads(get(threads + task))["stackTrace"]["elems"])

            wait_for(lambda: "in await_notes" in stack(), "the task to wait")
            assert re.search(r"(?s)in await_notes.*in lingers_here.*Backtrace.*_core", stack())
        finally:
            faults.note(cues, "go")
        assert job.result() == ["finished"]
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get(threads + task)


def test_a_stack_is_asked_for_again_after_a_task_swallowed_the_signal(app):
    sc, cues = app.start("local[1]", WITH_UI), app.cues
    threads = f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/threads?executorId=0&taskId=0"

    def swallows_a_signal(_):
        real_time = range(signal.SIGRTMIN, signal.SIGRTMAX)
        signal.pthread_sigmask(signal.SIG_BLOCK, real_time)
        faults.note(cues, "blocked")
        signal.sigwait(real_time)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, real_time)
        faults.note(cues, "swallowed")
        faults.await_notes(cues, "go")

    with ThreadPoolExecutor(2) as pool:
        job = pool.submit(sc.range(1, numSlices=1).foreach, swallows_a_signal)
        try:
            wait_for(lambda: faults.notes(cues, "blocked"))
            pool.submit(get, threads)
            wait_for(lambda: faults.notes(cues, "swallowed"))
            assert "in swallows_a_signal" in get(threads)
        finally:
            faults.note(cues, "go")
        job.result()


def test_an_executor_s_output_reaches_both_its_log_and_the_terminal(app, capfd):
    sc = app.start("local-cluster[1,1,512]", WITH_UI)
    sc.range(1, numSlices=1).foreach(lambda _: print("said by a task"))
    wait_for(lambda: "said by a task" in get(f"{sc.uiWebUrl}/log/?executorId=0&logType=stderr"))
    sc.range(1, numSlices=1).foreach(lambda _: print("x" * 200_000, "last words"))
    app.stop()
    assert "x" * 200_000 + " last words" in capfd.readouterr().err
