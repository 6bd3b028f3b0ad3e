"""The programs of examples/scheduling show what they say, and decisions reach the log."""

import re

import pytest

from support import ROOT, run, vonk
from support.standalone import Cluster

EXAMPLES = ROOT / "examples" / "scheduling"


@pytest.fixture
def example(tmp_path):
    return lambda name, *arguments: vonk("submit", EXAMPLES / name, *arguments, cwd=tmp_path)


@pytest.fixture
def cluster(processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    cluster.start_master()
    cluster.start_worker()
    yield cluster
    cluster.stop()


def assert_in_order(log, *phrases):
    at = 0
    for phrase in phrases:
        at = log.find(phrase, at)
        assert at >= 0, f"{phrase!r} is missing or out of order in:\n{log}"


def executor_of(log, task):
    return re.search(rf"Starting task {task} .*?, executor (\w+),", log)[1]


def test_stages(example):
    done = example("stages.py")
    assert done.stdout == "words for each count: [(1, 2), (2, 2)]\ndifferent counts: 2\n"
    assert_in_order(
        done.stderr,
        "INFO DAGScheduler: Got job 0 (collect at ",
        "Missing parent of ResultStage 2: ShuffleMapStage 1",
        "Missing parent of ShuffleMapStage 1: ShuffleMapStage 0",
        "Job 0 finished",
        "Skipping ShuffleMapStage 4",
        "Job 1 finished",
    )
    assert "DEBUG" not in done.stderr


@pytest.mark.parametrize("mode, long_tasks_before", [("FIFO", 8), ("FAIR", 2)])
def test_fair_and_fifo(example, mode, long_tasks_before):
    stages = re.findall(
        r"Starting task \S+ in stage (\d)", example("fair_and_fifo.py", mode).stderr
    )
    assert stages.index("1") == long_tasks_before


def test_delay_scheduling(example):
    log = example("delay_scheduling.py").stderr
    assert_in_order(
        log,
        "Valid locality levels for TaskSet_0.0: PROCESS_LOCAL",
        "executor 0, partition 0, PROCESS_LOCAL): it prefers executor 0",
        "refuses executor 1",
        "after waiting for 1.0 s at PROCESS_LOCAL",
        "executor 1, partition 1, ",
    )


def test_speculation(example):
    done = example("speculation.py")
    assert done.stdout == "sum: 6\n"
    assert_in_order(done.stderr, "as speculatable because", ", speculative)", "Killing task 0.0")
    assert executor_of(done.stderr, "0.0") != executor_of(done.stderr, "0.1")


def test_exclusion(example):
    done = example("exclusion.py")
    assert done.stdout == "result: [42]\n"
    bad = executor_of(done.stderr, "0.0")
    assert_in_order(done.stderr, "Lost task 0.0", f"Excluding executor {bad} for stage 0")
    assert executor_of(done.stderr, "0.1") != bad


def test_lost_map_output(example):
    done = example("lost_map_output.py")
    assert done.stdout == "before: [(0, 2450), (1, 2500)]\nafter: [(0, 2450), (1, 2500)]\n"
    assert_in_order(
        done.stderr,
        "Skipping ShuffleMapStage 2",
        "Marking ResultStage 3 as failed due to a fetch failure",
        "the epoch is now",
        "Resubmitting failed stage ResultStage 3",
        "Submitting 2 missing tasks from ShuffleMapStage 2",
    )


def test_supervise(cluster):
    driver = cluster.submit_driver(EXAMPLES / "supervise.py", "--supervise")
    assert cluster.wait_for_end(driver)["state"] == "FINISHED"
    assert "crashing on the first run" in cluster.log(driver, "stderr")
    assert cluster.log(driver) == "sum on the second run: 45\n"


def test_reg_5_a_starved_c_program_is_told_who_holds_the_cores(cluster, tmp_path):
    flags = vonk("config", "--cflags", "--libs").stdout.split()
    run("cc", ROOT / "examples" / "c" / "pi.c", "-o", tmp_path / "pi", *flags)
    source = """
        import signal, pyspark
        print("holding", pyspark.SparkContext().range(1).count(), flush=True)
        signal.pause()
    """
    holder = cluster.start_app(cluster.program(source), "--name=greedy")
    holder.wait_for_output("holding 1")
    settings = ["--conf=spark.starvation.timeout=100ms", "--conf=spark.log.level=INFO"]
    starved = cluster.start_app(tmp_path / "pi", *settings, arguments=["2"])
    log = starved.wait_for_output("(greedy) holds 2 cores")
    assert "DAGScheduler: Got job 0" in log
    starved.wait_for_output("WARN TaskSchedulerImpl: Initial job has not accepted any resources")
    assert "the one with most free cores has 0 cores" in log
    holder.kill()
    assert starved.wait(120) == 0
