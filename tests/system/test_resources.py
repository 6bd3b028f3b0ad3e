"""Jobs on machines that are short of memory, disk, descriptors or threads."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults, run, wait_for, write_program


def run_with_mount(folder, mount, source):
    """Runs a Python program in a mount namespace of its own, after the shell commands `mount`."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*unshare, mount], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces, to mount a small file system")
    program = write_program(folder, source)
    return run(*unshare, f"{mount} && exec {sys.executable} {program}").stdout.split()


def test_a_wide_worker_s_default_memory_is_its_share_of_the_machine(app):
    sc, cues = app.start("local-cluster[1,8,64]", {"spark.task.maxFailures": 1}), app.cues

    def hold(_):
        held = b"x" * (80 << 20)
        faults.note(cues, "holding")
        faults.await_notes(cues, "holding", 8)
        time.sleep(0.3)  # The watchdog looks three times.
        return len(held) >> 20

    assert sc.range(8, numSlices=8).map(hold).sum() == 640


def test_pages_that_runners_share_with_their_template_count_once(app):
    write_program(app.folder, "ballast = b'x' * (100 << 20)", "sitecustomize.py")
    settings = {
        "spark.executorEnv.PYTHONPATH": f"{app.folder}:{os.path.dirname(faults.__file__)}/..",
        "spark.executor.memoryOverhead": 0,
        "spark.task.maxFailures": 1,
    }
    sc, cues = app.start("local-cluster[1,4,200]", settings), app.cues

    def meet(_):
        faults.note(cues, "met")
        faults.await_notes(cues, "met", 4)
        time.sleep(0.3)
        return len(sys.modules["sitecustomize"].ballast) >> 20

    assert sc.range(4, numSlices=4).map(meet).sum() == 400

    def write_to_them(_):
        ballast = sys.modules["sitecustomize"].ballast
        ctypes.memset(ballast, 1, len(ballast))
        faults.hang()

    with pytest.raises(Exception, match="memory limit"):
        sc.range(4, numSlices=4).foreach(write_to_them)


def test_pyspark_memory_holds_under_a_local_master(app):
    sc = app.start("local[1]", {"spark.executor.pyspark.memory": "100m"})
    with pytest.raises(Exception, match="memory limit.*spark.executor.pyspark.memory"):
        sc.range(1).map(lambda _: (b"x" * (150 << 20), faults.hang())).count()
    assert sc.range(10).sum() == 45


@pytest.mark.parametrize("limit, spills", [(64 << 20, True), (4 << 30, False)])
def test_a_local_master_spills_within_its_control_group_s_memory(tmp_path, limit, spills):
    run_with_mount(
        tmp_path,
        "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory && "
        f"echo {limit} | tee memory.max >memory/memory.limit_in_bytes",
        f"""
        import vonk
        conf = vonk.SparkConf().set("spark.eventLog.enabled", "true")
        conf.set("spark.eventLog.dir", "{tmp_path}").set("spark.eventLog.compress", "false")
        with vonk.SparkContext("local[2]", conf=conf) as sc:
            sc.range(40_000).map(lambda n: (n, b"%1000d" % n)).groupByKey(1).count()
        """,
    )
    (log,) = tmp_path.rglob("events_*")
    assert bool(re.search(r'"Disk Bytes Spilled": ?[1-9]', log.read_text())) == spills


def test_a_partition_that_finds_no_room_goes_uncached(tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    answers = run_with_mount(
        tmp_path,
        f"mount -t tmpfs -o size=8m none {small}",
        f"""
        import random, vonk
        sc = vonk.SparkContext("local[2]", conf=vonk.SparkConf().set("spark.local.dir", "{small}"))
        expected = [random.Random(n).randbytes(10_000) for n in range(2000)]
        for level in (vonk.StorageLevel.MEMORY_ONLY, vonk.StorageLevel.MEMORY_AND_DISK):
            calls = sc.accumulator(0)
            rows = sc.range(2000, numSlices=8).map(lambda n: (calls.add(1), n)[1])
            rows = rows.map(lambda n: random.Random(n).randbytes(10_000)).persist(level)
            print(rows.collect() == expected, calls.value, rows.collect() == expected)
            if not level.useDisk:
                print(rows.map(lambda row: (len(row), 1)).reduceByKey(max).count())
            rows.unpersist(True)
        rows.localCheckpoint()
        try:
            rows.count()
        except Exception as error:
            print("no room" in str(error), rows.isCheckpointed())
        """,
    )
    assert answers == ["True", "2000", "True", "1", "True", "2000", "True", "True", "False"]


WIDE = """
    import os, resource, sys, time, vonk
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, int(sys.argv[1])))
    together = int(sys.argv[2])

    def meet(number):
        open(f"met/{number}", "w").close()
        while len(os.listdir("met")) < together:
            time.sleep(0.2)

    os.mkdir("met")
    print(vonk.SparkContext("local[96]").range(96, numSlices=96).map(meet).count())
"""


@pytest.mark.parametrize("hard_limit, together", [(1024, 96), (128, 32)])
def test_a_wide_local_master_does_not_run_out_of_descriptors(tmp_path, hard_limit, together):
    done = run(sys.executable, write_program(tmp_path, WIDE), hard_limit, together, cwd=tmp_path)
    assert done.stdout == "96\n"
    assert ("ulimit -Hn" in done.stderr) == (together < 96)


def test_the_engine_goes_on_while_the_template_takes_no_notes(app):
    sc, cues = app.start("local[400]", {"spark.executor.heartbeatInterval": "100s"}), app.cues
    template = sc.range(1, numSlices=1).map(lambda _: os.getppid()).first()
    os.kill(template, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        try:
            job = pool.submit(
                sc.range(400, numSlices=400).foreach, lambda _: faults.await_notes(cues, "go")
            )
            tracker = sc.statusTracker()

            def all_launched():
                stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
                return any(stage.numActiveTasks == 400 for stage in stages)

            wait_for(all_launched, timeout=50)
            sc.cancelAllJobs()
            with pytest.raises(Exception, match="cancelled"):
                job.result(50)
        finally:
            os.kill(template, signal.SIGKILL)
    assert sc.range(10, numSlices=2).sum() == 45


FEW_THREADS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

int pthread_create(void *thread, void *attributes, void *run, void *user)
{
    static _Atomic int started;
    if (started++ >= atoi(getenv("THREADS"))) return EAGAIN;
    int (*real)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "pthread_create");
    return real(thread, attributes, run, user);
}
"""


@pytest.mark.parametrize("master", ["local[1]", "local-cluster[1,1,512]", "mesos://{}:{}"])
def test_a_limit_on_threads_is_an_error_and_not_an_abort(tmp_path, master):
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "limit.so", input=FEW_THREADS)
    program = write_program(
        tmp_path,
        """
        import sys, vonk
        conf = vonk.SparkConf().set("spark.shuffle.readHostLocalDisk", "false")
        conf.set("spark.files", __file__).set("spark.ui.enabled", "false")
        print(vonk.SparkContext(sys.argv[1], conf=conf).range(10).sum())
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as silent_master:
        master = master.format(*silent_master.getsockname())
        for threads in range(3):
            env = {"LD_PRELOAD": tmp_path / "limit.so", "THREADS": threads}
            done = run(sys.executable, program, master, env=env, check=False)
            assert done.stdout == "45\n" or (done.returncode == 1 and "a thread" in done.stderr)
