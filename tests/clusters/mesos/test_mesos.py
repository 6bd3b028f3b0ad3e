"""Mesos is retired and no master is packaged, so these tests run against mesos_double.py."""

import pytest
from mesos_double import Master
from scenarios import *  # noqa: F403
from scenarios import (
    ANSWER,
    FULL,
    PATIENCE,
    PROGRAMS,
    Cluster,
    await_executors,
    executors,
    start_in_a_full_cluster,
)

from support import wait_for, write_program

IMPATIENT = "--conf=vonk.cluster.refusalTimeout=100ms"


class Mesos(Cluster):
    wait_setting = "vonk.mesos.waitAppCompletion"
    loss_reason = "TASK_FAILED: Command terminated with signal Killed"

    def __init__(self, folder):
        self.folder = folder
        self.master = Master(folder)
        self.options = [f"--master=mesos://{self.master.address}"]
        # So long that a framework only goes if it is torn down.
        self.options.append("--conf=spark.mesos.driver.failoverTimeout=3600")

    def evict(self):
        self.master.remove_frameworks()

    def leftovers(self):
        return list(self.master.frameworks)


@pytest.fixture
def cluster(tmp_path):
    mesos = Mesos(tmp_path)
    yield mesos
    mesos.clear()
    mesos.master.close()
    assert mesos.master.violations == []


def test_it_finds_the_leader_signs_in_and_sits_out_throttling(cluster):
    follower = Master(cluster.folder, leader=cluster.master.address)
    cluster.master.credentials, cluster.master.throttled_calls = "ann:pass word", 2
    cluster.open_gates("reduce")
    options = [f"--master=mesos://10.77.0.1:1,{follower.address}"]
    options += ["--conf=spark.mesos.principal=ann", "--conf=spark.mesos.secret=pass word"]
    assert ANSWER in cluster.submit(*options, PROGRAMS / "shuffle.py", cluster.folder).stdout
    follower.close()
    cluster.assert_clean()


def test_executors_outlive_a_dropped_subscription(cluster, processes):
    options = ["--conf=spark.mesos.constraints=zone:b,c"]
    driver = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    before = await_executors("1", "2")
    with cluster.master.lock:
        (framework,) = cluster.master.frameworks.values()
        assert {task.agent for task in framework.tasks.values()} == {"agent-b"}
        framework.disconnect()
    wait_for(lambda: framework.events, "a new subscription")
    assert executors() == before
    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--conf=spark.mesos.role=unknown"], "not present in the master's --roles"),
        (["--num-executors=0"], "spark.executor.instances is 0 without dynamic allocation"),
        (
            ["--conf=spark.task.cpus=2"],
            "a task needs 2 cores (spark.task.cpus), but an executor has 1",
        ),
        (["--deploy-mode=cluster", "--name=caf\udce9"], "spark.app.name is not UTF-8"),
        (["--conf=vonk.cluster.command=/no/vonk"], "No such file"),
        (["--master=mesos://10.77.0.1:1"], "cannot reach Mesos"),
        (["--master=mesos://10.77.0.2"], "in the clear; write mesos://https://10.77.0.2:5050"),
        (["--master=mesos://http://10.77.0.1:1,10.77.0.1:2"], "cannot reach Mesos"),
        (["--master=mesos://zk://node1:2181/mesos"], "not their ZooKeeper"),
    ],
)
def test_what_cannot_run_ends_with_the_reason(cluster, options, reason):
    assert reason in cluster.refusal(*options)
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--executor-cores=64"], "Mesos offers 4 cpus on node1, but 64 are needed"),
        (["--conf=spark.mesos.constraints=zone:z"], "lacks the attribute zone:z"),
        (["--deploy-mode=cluster", "--driver-memory=1t"], "Mesos offers 8192 mem"),
    ],
)
def test_what_no_agent_could_hold_ends_with_the_reason(cluster, options, reason):
    said = cluster.refusal(*options, IMPATIENT)
    assert reason in said and FULL not in said
    cluster.assert_clean()


def fill_the_agents(cluster, processes):
    (own := cluster.folder / "other").mkdir()
    other = cluster.start(processes, "--executor-cores=4", PROGRAMS / "shuffle.py", own)
    await_executors("1", "2")
    return other


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_a_full_cluster_is_waited_for(cluster, processes, mode):
    other = fill_the_agents(cluster, processes)
    job = start_in_a_full_cluster(cluster, processes, mode)
    assert "that could hold the task is busy (2 of 2)" in job.output()
    other.kill()
    assert job.wait(PATIENCE) == 0
    cluster.assert_clean()


def test_a_full_cluster_is_a_refusal_to_one_who_may_not_list_agents(cluster, processes):
    fill_the_agents(cluster, processes)
    cluster.master.lists_agents = False
    assert "Mesos has made no offer" in cluster.refusal(IMPATIENT)


def test_free_room_that_is_never_offered_is_not_waited_for(cluster):
    cluster.master.makes_offers = False
    assert "Mesos has made no offer" in cluster.refusal(IMPATIENT)


def test_a_stages_tasks_must_fit_an_executor_of_the_default_size(cluster):
    source = """
        from pyspark import SparkContext
        from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests
        sc = SparkContext()
        wide = ResourceProfileBuilder().require(TaskResourceRequests().cpus(2)).build
        sc.range(1).withResources(wide).collect()
    """
    done = cluster.submit(write_program(cluster.folder, source), check=False)
    assert "a task needs 2 cores" in done.stderr


def test_wrong_credentials_are_refused(cluster):
    cluster.master.credentials = "ann:right"
    said = cluster.refusal("--conf=spark.mesos.principal=ann", "--conf=spark.mesos.secret=hunter2")
    assert "401" in said
    assert "hunter2" not in said


def test_an_unknown_submission_is_an_error(cluster):
    done = cluster.submit("--status=driver-nothing", check=False)
    assert "knows no driver driver-nothing" in done.stderr


def test_asking_after_an_applications_own_framework_is_refused(cluster):
    assert "id begins with driver-" in cluster.submit("--status=0001", check=False).stderr
    cluster.assert_clean()


def test_a_task_that_was_taken_for_lost_is_killed_when_it_turns_up(cluster, processes):
    driver = cluster.start(processes, "--num-executors=1", PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    with cluster.master.lock:
        (framework,) = cluster.master.frameworks.values()
        task = framework.tasks["1"]
        for state in ("TASK_LOST", "TASK_RUNNING"):
            framework.send("UPDATE", {"status": {**task.latest, "state": state}})
    wait_for(lambda: "1" in cluster.master.kills and executors().keys() == {"2"}, "the kill")


def test_a_driver_that_nobody_asks_about_is_kept_for_years(cluster):
    cluster.submit("--deploy-mode=cluster", PROGRAMS / "shuffle.py", cluster.folder)
    frameworks = [each.info for each in list(cluster.master.frameworks.values())]
    (driver,) = [info for info in frameworks if info["name"] == "vonk driver"]
    assert driver["failover_timeout"] > 10 * 365 * 24 * 3600
