"""The scheduler's rules at work in real processes."""

import contextlib
import json
import os
import pty
import signal
from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest

import vonk
from support import VONK, faults, run, submit, wait_for, write_program
from support.application import CLUSTER, OVER_THE_WIRE
from vonk.resource import ExecutorResourceRequests, ResourceProfileBuilder, TaskResourceRequests


def in_background(function):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function)
    finally:
        pool.shutdown(wait=False)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("master", "settings", "parallelism"),
    [
        ("local", {}, 1),
        ("local[3, 2]", {}, 3),
        ("local[3]", {"spark.default.parallelism": 7}, 7),
        ("local-cluster[1,1,1024]", {}, 2),
        ("local-cluster[ 2 , 2 , 1024 ]", {"spark.cores.max": 3}, 3),
    ],
)
def test_tsk10_tsk11_masters_and_their_parallelism(app, master, settings, parallelism):
    sc = app.start(master, settings)
    assert sc.defaultParallelism == parallelism
    assert sc.applicationId.startswith("app-" if "cluster" in master else "local-")
    assert sc.range(10).sum() == 45


@pytest.mark.parametrize(
    ("master", "settings", "complaint"),
    [
        ("local[0]", {}, r"Master URL: 'local\[0\]'"),
        ("local[2", {}, "Master URL"),
        ("local[2,x]", {}, "Master URL"),
        ("locale", {}, r"Master URL: 'locale'.*local-cluster\[N"),
        ("local-cluster[2,1]", {}, r"local-cluster\[N,CORES,MB\]"),
        (CLUSTER, {"spark.executor.memory": "2g"}, "spark.executor.memory"),
        (CLUSTER, {"spark.executor.cores": 2}, "spark.executor.cores"),
        ("local[1]", {"spark.task.cpus": 2}, "spark.task.cpus"),
        ("local", {"spark.local.dir": "/dev/null/x"}, "spark.local.dir"),
        ("local", {"spark.files": "/no/such/file"}, "spark.files.*/no/such/file"),
        (CLUSTER, {"spark.executor.resource.gpu.amount": 1}, "gpu.discoveryScript"),
    ],
)
def test_res1_a_setting_that_cannot_work_fails_the_start(app, master, settings, complaint):
    with pytest.raises(Exception, match=complaint):
        app.start(master, settings)


def test_dag1_dag2_job_ids_and_a_stopped_context(app):
    sc = app.start("local")
    numbers = sc.range(4, numSlices=2)
    with pytest.raises(Exception, match="(?i)partition"):
        sc.runJob(numbers, list, [2])
    assert sc.runJob(numbers, list, [1, 0, 1]) == [2, 3, 0, 1, 2, 3]
    assert sc.emptyRDD().collect() == []
    assert [start["Job ID"] for start in app.events("JobStart")] == [0, 1]
    with pytest.raises(Exception, match="stopped"):
        numbers.count()


def test_bus1_events_come_in_order(app):
    app.start("local").range(1, numSlices=1).count()
    names = [event["Event"].removeprefix("SparkListener") for event in app.events("")]
    story = ["JobStart", "StageSubmitted", "TaskStart", "TaskEnd", "StageCompleted", "JobEnd"]
    assert [name for name in names if name in story] == story


def test_dag3_trap4_jobs_from_many_threads_pass_a_slow_one(app):
    sc, cues = app.start("local[2]"), app.cues
    slow = in_background(
        sc.range(1, numSlices=1).map(lambda _: faults.await_notes(cues, "go")).count
    )
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda n: sc.range(n, numSlices=3).repartition(2).sum(), range(40))
        assert list(totals) == [sum(range(n)) for n in range(40)]
    faults.note(cues, "go")
    assert slow.result() == 1


@pytest.mark.parametrize("interrupt", [True, False])
def test_can2_can3_cancelling_frees_the_slot(app, interrupt):
    timeout = "100s" if interrupt else "50ms"
    sc, cues = app.start("local[1]", {"spark.python.task.killTimeout": timeout}), app.cues

    def stubborn(_):
        try:
            faults.note(cues, "started")
            faults.hang()
        finally:
            faults.note(cues, "unwound")

    def job():
        sc.setJobGroup("doomed", "", interruptOnCancel=interrupt)
        sc.range(1, numSlices=1).foreach(stubborn)

    doomed = in_background(job)
    faults.await_notes(cues, "started")
    sc.cancelJobGroup("doomed")
    assert "cancelled" in str(doomed.exception())
    assert sc.range(10).sum() == 45
    assert bool(faults.notes(cues, "unwound")) == interrupt
    assert "TaskKilled" in app.endings()


def test_dag13_stopping_fails_active_jobs_and_removes_their_output(app):
    sc, cues, out = app.start("local[2]"), app.cues, app.folder / "saved" / "out"
    rows = sc.range(2, numSlices=2).map(
        lambda n: n and (faults.note(cues, "started"), faults.hang())
    )
    saving = in_background(lambda: rows.saveAsTextFile(str(out)))
    faults.await_notes(cues, "started")
    sc.stop()
    assert saving.exception()
    assert list(out.parent.rglob("*")) == []


def test_spec1_out2_a_straggler_is_copied_on_one_host_and_one_attempt_commits(app):
    sc = app.start(
        settings={
            "spark.speculation": "true",
            "spark.speculation.quantile": 0.5,
            "spark.speculation.interval": "20ms",
            "spark.python.task.killTimeout": "0",
        }
    )
    cues, out = app.cues, app.folder / "out"

    def straggle(n):
        if n == 3 and faults.first_time(cues, "slow"):
            os.kill(os.getpid(), signal.SIGSTOP)
        return n

    sc.range(4, numSlices=4).map(straggle).saveAsTextFile(str(out))
    assert [path.read_text() for path in sorted(out.glob("part-*"))] == ["0\n", "1\n", "2\n", "3\n"]
    assert any(start["Task Info"]["Speculative"] for start in app.events("TaskStart"))


def test_fair7_a_pool_with_a_minimum_share_overtakes_an_earlier_job(app):
    pools = app.folder / "pools.xml"
    pools.write_text('<allocations><pool name="urgent"><minShare>1</minShare></pool></allocations>')
    settings = {"spark.scheduler.mode": "FAIR", "spark.scheduler.allocation.file": pools}
    sc, cues = app.start("local[1]", settings), app.cues

    def bulk(n):
        faults.note(cues, "order", "bulk")
        faults.await_notes(cues, "go")

    def urgent():
        sc.setLocalProperty("spark.scheduler.pool", "urgent")
        sc.range(1, numSlices=1).foreach(lambda _: faults.note(cues, "order", "urgent"))

    jobs = [in_background(lambda: sc.range(3, numSlices=3).foreach(bulk))]
    faults.await_notes(cues, "order")
    jobs.append(in_background(urgent))
    wait_for(lambda: len(sc.statusTracker().getActiveStageIds()) == 2)
    faults.note(cues, "go")
    assert [job.result() for job in jobs] == [None, None]
    assert faults.notes(cues, "order") == ["bulk", "urgent", "bulk", "bulk"]


def test_fair7_a_malformed_pool_file_fails_the_start_and_names_the_line(app):
    pools = app.folder / "pools.xml"
    pools.write_text("<allocations>\n<pool name='a'>\n</allocations>")
    with pytest.raises(Exception, match=r"pools\.xml:3"):
        app.start(
            "local", {"spark.scheduler.mode": "FAIR", "spark.scheduler.allocation.file": pools}
        )


def test_fair7_what_a_pool_file_holds_in_vain_is_named(tmp_path):
    pools = tmp_path / "pools.xml"
    pools.write_text("<allocations>\n<pool name='a' weight='3'>\n<wieght/></pool></allocations>")
    options = [
        "--conf=spark.scheduler.mode=FAIR",
        f"--conf=spark.scheduler.allocation.file={pools}",
    ]
    program = "import pyspark; pyspark.SparkContext().stop()"
    warnings = submit(tmp_path, program, "--master=local", *options).stderr
    assert "pools.xml:2: the attribute weight of pool a is ignored" in warnings
    assert "pools.xml:3: <wieght> has no meaning" in warnings


@pytest.mark.parametrize("source", ["table", "script"])
def test_dly1_loc1_tasks_follow_their_cached_data_and_then_its_rack(app, source):
    if source == "table":
        path = app.folder / "racks"
        path.write_bytes(
            b"\xef\xbb\xbfA /left\r\n\r\n# The others.\r\nb\t/left\r\nc /right # x\r\n"
        )
    else:
        path = write_script(app.folder / "racks", '[ "$1" = c ] && echo /right || echo /left')
    sc = app.start(
        "local-cluster[3,1,1024]",
        {
            "vonk.localCluster.hosts": "a,b,c",
            f"spark.hadoop.net.topology.{source}.file.name": path,
            "spark.locality.wait": "100s",
            "spark.locality.wait.process": "0",
            "spark.locality.wait.node": "0",
            "spark.scheduler.revive.interval": "20ms",
        },
    )
    cues = app.cues

    def meet(_):
        faults.note(cues, "met")
        faults.await_notes(cues, "met", 3)
        return faults.executor_option("--host")

    hosts = sc.range(3, numSlices=3).map(meet).cache()
    on_a = hosts.collect().index("a")

    def work(rows):
        faults.note(cues, "ran", faults.executor_option("--host"))
        faults.await_notes(cues, "ran", 2)
        return rows

    thrice = sc.union([hosts] * 3)
    assert sc.runJob(thrice, work, [on_a, on_a + 3, on_a + 6]) == ["a"] * 3
    assert set(faults.notes(cues, "ran")) == {"a", "b"}
    assert "RACK_LOCAL" in [start["Task Info"]["Locality"] for start in app.events("TaskStart")]


def test_a_malformed_rack_table_names_its_line(app):
    (app.folder / "racks").write_text("a /left\nb\n")
    with pytest.raises(Exception, match="racks:2"):
        app.start("local", {"spark.hadoop.net.topology.table.file.name": app.folder / "racks"})


def test_exc1_exc4_a_bad_executor_is_excluded(app):
    sc = app.start(
        settings={
            "spark.excludeOnFailure.enabled": "true",
            "spark.task.maxFailures": 3,
            "vonk.scheduler.queueAhead.tasks": 0,
        }
    )
    app.executor_pids()
    cues = app.cues

    def work(n):
        if faults.executor_option("--executor-id") == "0":
            faults.note(cues, "failed")
            raise OSError("bad disk")
        faults.await_notes(cues, "failed", 2)
        return n

    assert sc.range(8, numSlices=8).map(work).sum() == 28
    assert sc.range(8, numSlices=8).map(work).sum() == 28
    assert len(faults.notes(cues, "failed")) == 2
    assert [event["executorId"] for event in app.events("ExecutorExcluded")] == ["0"]


@pytest.mark.parametrize("master", ["local[2]", CLUSTER])
def test_bar3_bar4_bar5_a_barrier_stage_meets_and_reruns_whole(app, master):
    sc, cues = app.start(master), app.cues

    def gang(_):
        task = vonk.BarrierTaskContext.get()
        faults.note(cues, "started")
        task.barrier()
        if task.partitionId() == 1 and faults.first_time(cues, "fault"):
            raise ValueError
        yield task.allGather(str(task.partitionId())), len(task.getTaskInfos())

    met = sc.range(2, numSlices=2).barrier().mapPartitions(gang).repartition(1)
    assert met.collect() == [(["0", "1"], 2)] * 2
    assert len(faults.notes(cues, "started")) == 4


def test_bar2_a_barrier_job_that_can_never_fit_fails(app):
    check = "spark.scheduler.barrier.maxConcurrentTasksCheck"
    sc = app.start("local[2]", {f"{check}.maxFailures": 1, f"{check}.interval": "1ms"})
    with pytest.raises(Exception, match="slots"):
        sc.range(3, numSlices=3).barrier().mapPartitions(iter).count()


def test_res2_res3_tasks_hold_discovered_addresses(app):
    printed = json.dumps({"name": "gpu", "addresses": ["7", "9"]})
    listed = app.folder / "resources.json"
    listed.write_text(json.dumps([{"id": {"resourceName": "fpga"}, "addresses": ["f"]}]))
    sc = app.start(
        "local-cluster[1,4,1024]",
        {
            "spark.worker.resource.gpu.discoveryScript": write_script(
                app.folder / "gpus", f"echo '{printed}'"
            ),
            "spark.executor.resource.gpu.amount": 2,
            "spark.task.resource.gpu.amount": 1,
            "spark.driver.resource.fpga.amount": 1,
            "spark.driver.resourcesFile": listed,
        },
    )
    cues = app.cues

    def use(_):
        (address,) = vonk.TaskContext.get().resources()["gpu"].addresses
        assert faults.first_time(cues, address), "two tasks hold one address"
        faults.note(cues, "met")
        faults.await_notes(cues, "met", 2)
        os.unlink(os.path.join(cues, address))
        return address

    assert set(sc.range(6, numSlices=6).map(use).collect()) == {"7", "9"}
    assert sc.resources["fpga"].addresses == ["f"]
    assert set(app.endings()) == {"Success"}


DYNAMIC = {
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.schedulerBacklogTimeout": "10ms",
    "spark.executor.cores": 1,
    "spark.executor.memory": "256m",
}


def test_dyn3_dyn4_executors_come_with_a_backlog_and_go_when_idle(app, processes):
    app.start(settings={**DYNAMIC, "spark.dynamicAllocation.executorIdleTimeout": "200ms"})
    assert processes.alive("vonk executor") == {}
    assert len(app.executor_pids()) == 2
    processes.assert_none_left("vonk executor")
    assert len(app.executor_pids()) == 2


def test_res4_res5_a_profile_gets_executors_of_its_own(app):
    sc = app.start("local-cluster[1,4,1024]", DYNAMIC)
    builder = ResourceProfileBuilder().require(ExecutorResourceRequests().cores(3))
    profile = builder.require(TaskResourceRequests().cpus(3)).build
    sizes = sc.range(1, numSlices=1).map(
        lambda _: (faults.executor_option("--cores"), vonk.TaskContext.get().cpus())
    )
    assert sizes.withResources(profile).collect() == [("3", 3)]


@pytest.mark.parametrize("route", [{}, OVER_THE_WIRE], ids=["in-place", "fetched"])
def test_dec1_dec2_dec3_a_decommissioned_executor_moves_its_blocks(app, route):
    settings = {"spark.decommission.enabled": "true", "spark.storage.decommission.enabled": "true"}
    sc, cues = app.start(settings={**settings, **route}), app.cues

    def counted(name):
        def compute(rows):
            faults.note(cues, name)
            faults.await_notes(cues, name, 2)  # So each executor gets some.
            return rows

        return sc.range(100, numSlices=4).mapPartitions(compute)

    cached = counted("cache").cache()
    shuffled = counted("map").keyBy(lambda n: n % 2).reduceByKey(add)
    assert (cached.sum(), shuffled.count()) == (4950, 2)
    leaving = app.executor_pids()["0"]
    os.kill(leaving, signal.SIGPWR)
    wait_for(lambda: not faults.is_running(leaving))
    assert (cached.sum(), shuffled.collectAsMap()) == (4950, {0: 2450, 1: 2500})
    assert (len(faults.notes(cues, "cache")), len(faults.notes(cues, "map"))) == (4, 4)
    assert set(app.endings()) == {"Success"}


def test_dec2_a_decommissioned_executor_is_killed_when_its_time_is_up(app):
    settings = {
        "spark.decommission.enabled": "true",
        "spark.executor.decommission.forceKillTimeout": "50ms",
        "spark.task.maxFailures": 1,
    }
    sc, cues = app.start(settings=settings), app.cues

    def work(n):
        if faults.first_time(cues, "fault"):
            os.kill(faults.executor_pid(), signal.SIGPWR)
            faults.hang()
        return n

    assert sc.range(4, numSlices=2).map(work).sum() == 6


def test_lim1_a_task_over_the_message_limit_aborts_with_both_sizes(app):
    sc = app.start(CLUSTER, {"spark.rpc.message.maxSize": 1})
    with pytest.raises(Exception, match="spark.rpc.message.maxSize"):
        sc.parallelize([os.urandom(2 << 20)], 1).count()


@pytest.mark.parametrize(
    ("master", "route"), [("local[2]", {}), (CLUSTER, OVER_THE_WIRE)], ids=["local", "fetched"]
)
def test_lim2_lim3_large_results_are_fetched_up_to_the_limit(app, master, route):
    sc = app.start(master, {"spark.driver.maxResultSize": "5m", **route})
    sizes = [10, 200 << 10, 2 << 20, 10]
    blobs = sc.parallelize(sizes, 4).map(lambda size: b"x" * size).collect()
    assert blobs == [b"x" * size for size in sizes]
    for too_much in ([6 << 20], [2 << 20] * 3):
        with pytest.raises(Exception, match="spark.driver.maxResultSize"):
            sc.parallelize(too_much, len(too_much)).map(bytes).collect()
    wait_for(lambda: not app.files("result_*"))
    first_job = [end["Task Info"] for end in app.events("TaskEnd") if end["Stage ID"] == 0]
    assert [task["Index"] for task in first_job if task["Getting Result Time"]] == [2]


def test_reg5_the_starvation_warning_says_why(app, capfd):
    sc = app.start(settings={"spark.executor.instances": 0, "spark.starvation.timeout": "20ms"})
    waiting = in_background(sc.range(1).count)
    seen = []
    wait_for(lambda: seen.append(capfd.readouterr().err) or "none is registered" in "".join(seen))
    sc.cancelAllJobs()
    assert "cancelled" in str(waiting.exception())


def test_dag14_the_progress_bar_shows_progress_and_why_a_stage_waits(app, processes):
    program = f"""
        import os, threading, time
        from pyspark import SparkContext
        sc = SparkContext("local[1]")

        def work(n):
            while n and not os.path.exists("{app.cues}/go"):
                time.sleep(0.01)

        for _ in range(2):
            threading.Thread(target=sc.range(3, numSlices=3).foreach, args=(work,)).start()
    """
    ours, terminal = pty.openpty()
    path = write_program(app.folder, program)
    command = ["sh", "-c", f"exec {VONK} submit {path} 2>{os.ttyname(terminal)}"]
    driver = processes.start(*command)
    drawn = b""
    while b"(1 + 1) / 3]" not in drawn or b"slot" not in drawn:
        drawn += os.read(ours, 4096)
    faults.note(app.cues, "go")
    assert driver.wait(60) == 0
    os.close(terminal)
    with contextlib.suppress(OSError):  # A terminal has no end of file.
        while True:
            drawn += os.read(ours, 4096)
    assert drawn.endswith(b"\r\x1b[K\r")
    os.close(ours)


def test_reg1_an_executor_that_is_refused_or_lost_says_why(app):
    app.start("local-cluster[1,1,1024]")
    (socket,) = app.files("driver.sock")
    twin = run(VONK, "executor", "--driver", socket, "--executor-id", "0", check=False)
    assert twin.returncode == 1 and "Duplicate executor ID: 0" in twin.stderr
    lost = run(VONK, "executor", "--driver", f"{socket}2", "--executor-id", "1", check=False)
    assert lost.returncode == 1 and f"cannot reach the driver at {socket}2" in lost.stderr


@pytest.mark.parametrize("master", ["local", CLUSTER])
def test_runners_that_cannot_start_give_an_error_and_no_hang(app, master):
    broken = write_script(app.folder / "python", "exit 7")
    with pytest.raises(Exception, match="cannot start runners.*python exited with code 7"):
        app.start(master, {"spark.pyspark.python": broken}).range(1).count()
