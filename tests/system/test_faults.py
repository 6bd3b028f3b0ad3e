"""Real processes die, freeze and lose their files in mid-job, and the answers stay exact."""

import ctypes
import gc
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest

from support import VONK, faults, submit, wait_for, write_program
from support.application import CLUSTER, OVER_THE_WIRE
from vonk import AccumulatorParam

SUMS = {key: sum(range(key, 4000, 10)) for key in range(10)}
both_routes = pytest.mark.parametrize("route", [{}, OVER_THE_WIRE], ids=["in-place", "fetched"])


def sums(sc):
    return sc.range(4000, numSlices=6).map(lambda n: (n % 10, n)).reduceByKey(add, 4)


def at_first_record(rdd, cues, action):
    def once(record):
        if faults.first_time(cues, "fault"):
            action()
        return record

    return rdd.map(once)


@both_routes
def test_reg2_fail10_an_executor_killed_in_mid_job_is_replaced(app, route):
    sc = app.start(settings=route)
    assert at_first_record(sums(sc), app.cues, faults.kill_own_executor).collectAsMap() == SUMS
    assert "2" in app.executor_pids()
    (removed,) = app.events("ExecutorRemoved")
    assert "SIGKILL" in removed["Removed Reason"]
    assert "ExecutorLostFailure" in app.endings()


def test_reg3_a_frozen_executor_is_removed_and_its_process_ended(app):
    sc = app.start(
        settings={
            "spark.executor.heartbeatInterval": "50ms",
            "spark.executor.heartbeat.maxFailures": 10_000,
            "spark.network.timeout": "2s",
            "spark.network.timeoutInterval": "100ms",
        }
    )
    cues = app.cues

    def freeze():
        faults.note(cues, "frozen", faults.executor_pid())
        os.kill(faults.executor_pid(), signal.SIGSTOP)

    assert at_first_record(sums(sc), cues, freeze).collectAsMap() == SUMS
    wait_for(lambda: not faults.is_running(faults.notes(cues, "frozen")[0]))
    assert "heartbeat" in app.events("ExecutorRemoved")[0]["Removed Reason"].lower()


def test_reg3_a_busy_task_cannot_starve_heartbeats(app):
    sc = app.start(
        "local-cluster[1,1,1024]",
        {"spark.executor.heartbeatInterval": "20ms", "spark.executor.heartbeat.maxFailures": 500},
    )
    assert sc.range(1, numSlices=1).map(lambda _: ctypes.PyDLL(None).usleep(200000)).count() == 1
    assert app.events("ExecutorRemoved") == []


@pytest.mark.parametrize("victim", [os.getpid, os.getppid], ids=["runner", "template"])
def test_a_frozen_runner_costs_one_attempt(app, victim):
    sc = app.start("local[1,2]", {"spark.executor.heartbeatInterval": "100ms"})

    def freeze():
        os.kill(victim(), signal.SIGSTOP)
        faults.hang()

    assert at_first_record(sums(sc), app.cues, freeze).collectAsMap() == SUMS
    assert app.endings().count("ExceptionFailure") == 1


def test_frozen_processes_do_not_outlive_the_application(app):
    sc = app.start()
    runner = sc.range(1, numSlices=1).map(lambda _: os.getpid()).first()
    for pid in (runner, *app.executor_pids().values()):
        os.kill(pid, signal.SIGSTOP)


@pytest.mark.parametrize("master", ["local[2,2]", CLUSTER])
def test_fail2_a_crash_costs_one_attempt_and_no_map_output(app, master):
    sc = app.start(master)
    assert at_first_record(sums(sc), app.cues, lambda: ctypes.string_at(0)).collectAsMap() == SUMS
    assert sorted(app.endings()) == ["ExceptionFailure"] + ["Success"] * 10
    assert "SIGSEGV" in str(app.events("TaskEnd"))


def test_tsk10_one_failure_aborts_a_local_job_and_names_the_signal(app):
    sc = app.start("local[2]")
    with pytest.raises(Exception, match=r"(?s)Task 2 in stage 0\.0 failed 1 times.*SIGABRT"):
        sc.range(4, numSlices=4).map(lambda n: n == 2 and os.abort()).count()
    assert sums(sc).collectAsMap() == SUMS


def test_a_crash_among_queued_tasks_blames_only_its_own(app):
    sc, cues = app.start("local[2,2]"), app.cues
    crashing = sc.range(3000, numSlices=3000).map(
        lambda n: os._exit(3) if n % 1000 == 700 and faults.first_time(cues, str(n)) else n
    )
    assert crashing.collect() == list(range(3000))
    ends = app.events("TaskEnd")
    failed = [end["Task Info"]["Index"] for end in ends if end["Task Info"]["Failed"]]
    assert (sorted(failed), len(ends)) == ([700, 1700, 2700], 3003)


def test_tasks_queued_behind_a_stuck_one_run_elsewhere(app):
    sc, cues = app.start("local[2]"), app.cues

    def work(n):
        if n == 500:
            faults.await_notes(cues, "done", 999)
        faults.note(cues, "done", n)

    sc.range(1000, numSlices=1000).foreach(work)
    assert sorted(map(int, faults.notes(cues, "done"))) == list(range(1000))


def test_idle_runners_and_templates_that_die_cost_nothing(app):
    sc = app.start("local[1]")
    for victim in (os.getpid, os.getppid):
        pid = sc.range(1, numSlices=1).map(lambda _, victim=victim: victim()).first()
        runner = sc.range(1, numSlices=1).map(lambda _: os.getpid()).first()
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda runner=runner: not faults.is_running(runner))
        assert sums(sc).collectAsMap() == SUMS


def flip_bytes(path):
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "deleted": os.unlink,
    "flipped": flip_bytes,
    "truncated": lambda path: os.truncate(path, 30),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("master", "route"), [("local[2]", {}), (CLUSTER, OVER_THE_WIRE)], ids=["local", "fetched"]
)
def test_fail5_damaged_shuffle_files_are_recomputed(app, master, route, damage):
    shuffled = sums(app.start(master, route))
    assert shuffled.take(1)
    for path in app.files("shuffle_*"):
        DAMAGE[damage](path)
    assert shuffled.collectAsMap() == SUMS
    assert "FetchFailed" in app.endings()


@both_routes
def test_many_tiny_map_outputs_arrive_in_map_order_among_large_ones(app, route):
    sc = app.start("local-cluster[2,1,1024]", route)
    rows = sc.range(1000, numSlices=200).map(lambda n: (n, "x" * (50_000 if n % 97 == 0 else 1)))
    shuffled = rows.partitionBy(3)
    assert shuffled.keys().glom().collect() == [list(range(start, 1000, 3)) for start in range(3)]


def test_a_job_survives_the_loss_of_all_scratch_folders(app):
    shuffled = sums(app.start("local[2,4]"))
    shuffled.count()
    app.scratch.rename(app.folder / "lost")  # In one step, for a spare runner may be tidying up.
    assert shuffled.collectAsMap() == SUMS


def test_user_code_cannot_swallow_a_fetch_failure(app):
    def careless(records):
        try:
            yield from records
        except Exception:
            return

    shuffled = app.start("local[2]").range(100, numSlices=4).repartition(2)
    shuffled.count()
    flip_bytes(app.files("shuffle_*")[-1])
    assert sorted(shuffled.mapPartitions(careless).collect()) == list(range(100))


def test_fail15_varying_row_order_and_a_lost_executor_lose_no_row(app):
    def in_any_order(rows):
        rows = list(rows)
        random.SystemRandom().shuffle(rows)
        return rows

    sc, cues = app.start(), app.cues

    def die_late(index, rows):
        if index == 5 and faults.first_time(cues, "fault"):
            faults.kill_own_executor()
        return rows

    mixed = sc.range(6000, numSlices=6).mapPartitions(in_any_order).repartition(6)
    rows = mixed.mapPartitionsWithIndex(die_late).repartition(2)
    assert sorted(rows.collect()) == list(range(6000))


def test_acc1_a_retried_task_counts_once(app):
    sc, cues = app.start("local[2,2]"), app.cues
    total = sc.accumulator(0)

    def count(n):
        total.add(1)
        if n == 9 and faults.first_time(cues, "fault"):
            raise ValueError

    sc.range(10, numSlices=2).foreach(count)
    assert total.value == 10


def test_trap7_map_outputs_outlive_their_executor_under_a_shuffle_service(app):
    sc = app.start(settings={"spark.shuffle.service.enabled": "true", **OVER_THE_WIRE})
    shuffled = sums(sc)
    assert shuffled.count() == 10
    for pid in app.executor_pids().values():
        os.kill(pid, signal.SIGKILL)
    assert shuffled.collectAsMap() == SUMS
    maps = [end for end in app.events("TaskEnd") if end["Task Type"] == "ShuffleMapTask"]
    assert len(maps) == 6


def test_a_shuffle_service_keeps_only_what_is_still_wanted_of_an_ended_executor(app):
    sc = app.start(settings={"spark.shuffle.service.enabled": "true", **OVER_THE_WIRE})
    shuffled = sums(sc).cache()
    assert shuffled.count() == 10
    pids = app.executor_pids().values()
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not any(map(faults.is_running, pids)), "the executors to end")
    wait_for(lambda: not app.files("rdd_*"), "the cached partitions to go")
    assert set(app.executor_pids()) == {"2", "3"}
    assert len(app.files("shuffle_*")) == 6
    del shuffled
    gc.collect()
    wait_for(lambda: not app.files("shuffle_*"), "the map outputs to go")


def test_executor_memory_is_enforced_and_the_failure_says_so(app):
    sc = app.start(
        "local-cluster[1,1,64]", {"spark.executor.memoryOverhead": 0, "spark.task.maxFailures": 1}
    )
    with pytest.raises(Exception, match="memory limit.*spark.executor.memory"):
        sc.range(1, numSlices=1).map(lambda _: (b"x" * (100 << 20), faults.hang())).count()
    assert sums(sc).collectAsMap() == SUMS


HANGING_PROGRAM = """
    import subprocess, sys, time
    from pyspark import SparkContext

    def hang(_):
        subprocess.Popen(["sleep", "600"])
        print("hanging", flush=True)
        time.sleep(600)

    SparkContext().range(8, numSlices=2).repartition(2).foreach(hang)
"""


@pytest.mark.parametrize("master", ["local[2]", CLUSTER])
def test_a_killed_driver_leaves_no_process_and_its_files_are_swept(app, processes, master):
    options = ("--master", master, "--conf", f"spark.local.dir={app.scratch}")
    driver = processes.start(VONK, "submit", *options, write_program(app.folder, HANGING_PROGRAM))
    driver.wait_for_output("hanging")
    left = app.files("shuffle_*")
    app.start("local").stop()
    assert left and app.files("shuffle_*") == left, "a live driver's files must stay"

    driver.kill()
    processes.assert_none_left()

    def swept():
        app.start("local").stop()
        return app.files("*") == []

    wait_for(swept)  # A dying process can be out of sight a moment before its locks are gone.


def test_ctrl_c_cancels_the_job_and_leaves_nothing(app, processes):
    options = ("--master", "local[2]", "--conf", f"spark.local.dir={app.scratch}")
    driver = processes.start(VONK, "submit", *options, write_program(app.folder, HANGING_PROGRAM))
    driver.wait_for_output("hanging")
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) != 0
    assert "KeyboardInterrupt" in driver.output()


def test_reg3_an_executor_exits_with_56_when_its_driver_is_silent(app, processes):
    settings = ("spark.executor.heartbeatInterval=200ms", "spark.executor.heartbeat.maxFailures=3")
    options = [word for setting in settings for word in ("--conf", setting)]
    program = write_program(app.folder, HANGING_PROGRAM)
    driver = processes.start(VONK, "submit", "--master", CLUSTER, *options, program)
    driver.wait_for_output("hanging")
    driver.send_signal(signal.SIGSTOP)
    processes.assert_none_left("vonk executor")
    driver.send_signal(signal.SIGCONT)
    wait_for(lambda: "exited with code 56" in driver.output())
    driver.terminate()


def test_a_full_disk_gives_one_clear_error_and_no_output(tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=256k none {small}"
    if subprocess.run([*unshare, mount], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces, to mount a small file system")
    program = write_program(
        tmp_path,
        f"""
        import os, vonk
        sc = vonk.SparkContext("local[2]", conf=vonk.SparkConf().set("spark.local.dir", "{small}"))
        rows = sc.range(2000, numSlices=2).map(lambda n: os.urandom(500).hex())
        for job in (rows.repartition(2).count, lambda: rows.saveAsTextFile("{small}/out")):
            try:
                job()
            except Exception as error:
                print("No space left on device" in str(error))
        # A failed job's other task holds its room until it ends, and a barrier waits for its slot.
        sc.range(2, numSlices=2).barrier().mapPartitions(iter).count()
        print(sc.range(10).repartition(2).sum())
        sc.stop()
        print(os.listdir("{small}"))
        """,
    )
    done = subprocess.run(
        [*unshare, f"{mount} && {sys.executable} {program}"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["True", "True", "45", "[]"], done.stderr


def test_a_forked_copy_of_the_driver_leaves_the_engine_alone(tmp_path):
    program = """
        import os, sys
        from pyspark import SparkContext
        sc = SparkContext("local[2]")
        shuffled = sc.range(10).repartition(2)
        shuffled.saveAsTextFile("out")
        if os.fork() == 0:
            try:
                shuffled.count()
            except Exception:
                print("refused")
            sys.exit()
        print(os.wait()[1], shuffled.sum())
    """
    assert submit(tmp_path, program).stdout.split() == ["refused", "0", "45"]


def test_a_fetch_from_a_live_executor_is_tried_again(app, capfd):
    patient = {"spark.shuffle.io.maxRetries": 100_000, "spark.shuffle.io.retryWait": "10ms"}
    sc = app.start(settings={**OVER_THE_WIRE, **patient})
    cues = app.cues

    def meet(n):
        faults.note(cues, "mapping")
        faults.await_notes(cues, "mapping", 2)
        return n, n

    app.executor_pids()
    sockets = app.files("blocks.sock")
    for path in sockets:
        path.rename(path.with_name("aside"))
    with ThreadPoolExecutor() as pool:
        job = pool.submit(sc.range(2, numSlices=2).map(meet).partitionBy(1).count)
        wait_for(lambda: job.done() or "Trying again" in capfd.readouterr().err)
        for path in sockets:
            path.with_name("aside").rename(path)
        assert job.result() == 2
    assert set(app.endings()) == {"Success"}


def test_nobody_waits_to_fetch_from_an_executor_that_is_lost(app):
    sc = app.start(settings={**OVER_THE_WIRE, "spark.shuffle.io.retryWait": "1h"})
    pids, cues = app.executor_pids(), app.cues

    def kill_the_other(_):
        if faults.first_time(cues, "fault"):
            (other,) = set(pids.values()) - {faults.executor_pid()}
            os.kill(other, signal.SIGKILL)
            while faults.is_running(other):
                time.sleep(0.005)
        return []

    def meet(n):
        faults.note(cues, "mapping")
        faults.await_notes(cues, "mapping", 2)
        return n

    shuffled = sc.range(2, numSlices=2).map(meet).repartition(1)
    killer = sc.range(1, numSlices=1).flatMap(kill_the_other)
    assert sorted(killer.union(shuffled).coalesce(1).collect()) == [0, 1]
    assert "FetchFailed" in app.endings()


def test_a_broadcast_may_be_unpersisted_while_tasks_fetch_it(app):
    sc = app.start("local-cluster[1,1,1024]", {**OVER_THE_WIRE, "spark.task.maxFailures": 1})
    shared = sc.broadcast(bytes(8 << 20))
    with ThreadPoolExecutor() as pool:
        job = pool.submit(sc.range(2, numSlices=2).map(lambda _: len(shared.value)).collect)
        while not job.done():
            shared.unpersist()
            time.sleep(0.001)
        assert job.result() == [8 << 20] * 2
    shared.unpersist()
    wait_for(lambda: len(app.files("broadcast_*")) == 1, "only the driver's copy")


def test_the_output_of_a_runner_that_dies_before_reporting_is_removed(app):
    sc, cues = app.start("local[1,2]"), app.cues

    class Fatal(int):
        def __reduce__(self):  # Updates are pickled after the output has been written.
            return os._exit(1) if faults.first_time(cues, "fault") else (int, ())

    class Latest(AccumulatorParam):
        def zero(self, value):
            return 0

        def addInPlace(self, old, new):
            return new

    latest = sc.accumulator(0, Latest())
    shuffled = sc.range(1, numSlices=1).map(lambda n: latest.add(Fatal())).repartition(2)
    assert shuffled.count() == 1
    assert not faults.first_time(cues, "fault")
    assert len(app.files("shuffle_*")) == 1


def test_an_executor_that_freezes_before_it_registers_is_replaced(app, monkeypatch):
    python = write_program(
        app.folder,
        f"""\
        #!/bin/sh
        if grep -q executor-id /proc/$PPID/cmdline && mkdir {app.cues}/frozen; then
            kill -STOP $PPID
        fi
        exec {sys.executable} "$@"
        """,
        "python",
    )
    python.chmod(0o755)
    monkeypatch.setenv("PYSPARK_PYTHON", str(python))
    quick = {"spark.executor.heartbeatInterval": "50ms", "spark.network.timeout": "1s"}
    assert sums(app.start("local-cluster[1,1,1024]", quick)).collectAsMap() == SUMS
    assert os.path.isdir(f"{app.cues}/frozen")


def test_an_interpreter_that_hangs_as_it_starts_fails_the_job(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\nexec sleep 600\n")
    python.chmod(0o755)
    source = f"""
        import os, pyspark
        os.environ["PYSPARK_PYTHON"] = {str(python)!r}
        pyspark.SparkContext().range(1).count()
    """
    conf = ["--conf=spark.network.timeout=1s", "--conf=spark.executor.heartbeatInterval=500ms"]
    done = submit(tmp_path, source, *conf, check=False)
    assert f"{python} was not ready within spark.network.timeout (1" in done.stderr
