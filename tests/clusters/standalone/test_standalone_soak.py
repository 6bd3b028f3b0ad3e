"""./dev test-clusters standalone --soak=20 -k soak -s: jobs without a pause, under random kills."""

import contextlib
import os
import random
import signal
import time

import pytest
from network import resident_kib

from support import wait_for
from support.standalone import settings

# It checks its own answers, and leaves a line in `progress` for each.
JOBS = """
    import os, sys
    from pyspark import SparkContext

    progress, stop, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
    sc = SparkContext()
    for turn in range(rounds):
        if os.path.exists(stop):
            break
        size, keys = 20_000 + turn % 1000, 7 + turn % 50
        pairs = sc.range(size, numSlices=6).map(lambda n: (n % keys, n)).cache()
        joined = pairs.reduceByKey(lambda a, b: a + b, 4).join(pairs.groupByKey(3).mapValues(len))
        expected = [(k, (sum(r := range(k, size, keys)), len(r))) for k in range(keys)]
        if joined.sortByKey().collect() != expected:
            open(progress + ".wrong", "w").close()
        pairs.unpersist()
        with open(progress, "a") as lines:
            lines.write("exact\\n")
"""
PATIENT = settings({"spark.task.maxFailures": 100, "spark.stage.maxConsecutiveAttempts": 100})
GROWTH_LIMIT_KIB = 4096


@pytest.mark.timeout(0)  # Each wait has a deadline of its own.
def test_soak(cluster, processes, request):
    minutes = request.config.getoption("--soak")
    if not minutes:
        pytest.skip("give --soak=MINUTES")
    rng = random.Random(1)
    conf = {"spark.worker.timeout": "8s", "spark.deploy.maxExecutorRetries": -1}
    cluster.start_master({**cluster.recovery_on_disk(), **conf})
    steady = cluster.start_worker()  # Never killed, so that its memory can be followed.
    victims = [cluster.start_worker() for _ in range(2)]
    program, progress, stop = (
        cluster.program(JOBS),
        cluster.folder / "done",
        cluster.folder / "stop",
    )
    progress.touch()
    options = [
        "--total-executor-cores=3",
        "--conf=spark.ui.retainedJobs=20",
        "--conf=spark.ui.retainedStages=50",
    ]
    client = cluster.start_app(program, *PATIENT, *options, arguments=[progress, stop, 10**9])
    drivers = []

    def kill_worker():
        worker = victims.pop(rng.randrange(len(victims)))
        worker.kill()
        worker.wait()
        victims.append(cluster.start_worker(worker.machine))

    def kill_process():
        pids = processes.alive("vonk executor") | processes.alive("/driver-")
        with contextlib.suppress(IndexError, ProcessLookupError):
            os.kill(rng.choice(sorted(pids)), signal.SIGKILL)

    def cut_link():
        machine = rng.choice(victims).machine
        machine.cut_off()
        time.sleep(rng.uniform(1, 12))
        machine.heal()

    def submit():
        wait_for(lambda: cluster.state()["status"] == "ALIVE", "a master")
        if len(cluster.state()["activedrivers"]) < 2:
            more = ["--supervise", "--total-executor-cores=1", *PATIENT]
            drivers.append(
                cluster.submit_driver(program, *more, arguments=[f"{progress}-d", stop, 3])
            )

    # The master is spared in the second half, so that its memory can be followed too.
    began, faults, memory = time.monotonic(), 0, []
    while (share := (time.monotonic() - began) / 60 / minutes) < 1:
        choices = [kill_worker, kill_process, kill_process, cut_link, submit, submit]
        fault = rng.choice(choices + [cluster.restart_master] * (share < 0.5))
        fault()
        faults += fault is not submit
        before = progress.stat().st_size
        wait_for(lambda: progress.stat().st_size > before or client.poll(), "a job", 300)  # noqa: B023
        assert client.poll() is None, client.output()[-5000:]
        if share > 0.6:
            memory.append([resident_kib(p) for p in (cluster.master, steady, client)])
        time.sleep(rng.uniform(0, 2))

    stop.touch()
    assert client.wait(300) == 0
    wait_for(lambda: not cluster.state()["activedrivers"], "the drivers' ends", 300)
    ends = {driver["id"]: driver for driver in cluster.state()["completeddrivers"]}
    assert {driver["state"] for driver in ends.values()} <= {"FINISHED", "RELAUNCHING"}
    assert set(drivers[-50:]) <= ends.keys()
    jobs = len(progress.read_text().splitlines())
    print(f"\n{jobs} jobs, {len(drivers)} drivers, {faults} faults")
    print(f"KiB of master, worker and driver: {memory[0]} then {memory[-1]}")
    assert not list(cluster.folder.glob("*.wrong"))
    assert all(last - first < GROWTH_LIMIT_KIB for first, last in zip(memory[0], memory[-1]))
