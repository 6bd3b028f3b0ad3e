"""`vonk simulate --trace` tells the scheduler's story under the recording's own ids."""

import pytest

from support import vonk
from support.eventlogs import Log


def stage(number, start):
    tasks = [
        {"start": start + at, "end": start + at + 1000, "executor": "1"} for at in (0, 0, 1000)
    ]
    return {"id": number, "start": start, "tasks": tasks}


@pytest.fixture
def simulate(tmp_path):
    log = Log().job(4, stage(7, 1000)).job(5, stage(9, 4000))
    log.end(10**7)
    path = log.save(tmp_path / "log")
    return lambda *options, **more: vonk("simulate", path, *options, **more)


def test_the_trace_comes_before_the_usual_answer(simulate):
    traced = simulate("--trace").stdout
    assert traced.endswith(simulate().stdout)
    assert "0.000 INFO DAGScheduler: Got job 4 " in traced
    assert "1.000 INFO TaskSetManager: Starting task 2.0 in stage 7.0 (TID 2)" in traced
    assert traced.count("Starting task") == 6
    assert "DEBUG" not in traced


@pytest.mark.parametrize("option", ["--job=5", "--stage=9"])
def test_a_filter_leaves_out_the_other_job(simulate, option):
    traced = simulate("--trace", option).stdout
    assert traced.count("Starting task") == traced.count("Finished task") == 3
    assert "in stage 9.0" in traced
    assert "in stage 7.0" not in traced


def test_it_is_the_changed_run_that_is_traced(simulate):
    traced = simulate("--offers", "--executors=2", "--lose-executor-at=500ms").stdout
    assert "DEBUG TaskSchedulerImpl: Offering" in traced
    assert "0.500 INFO DAGScheduler: Executor lost: " in traced


@pytest.mark.parametrize(
    "options, message",
    [
        (["--job=0"], "the log has no finished job 0"),
        (["--stage=8"], "the log has no stage 8"),
        (["--stage=x"], '--stage is "x"'),
        (["--trace", "--json"], "cannot go with --json"),
    ],
)
def test_refusals(simulate, options, message):
    done = simulate(*options, check=False)
    assert done.returncode != 0
    assert message in done.stderr
