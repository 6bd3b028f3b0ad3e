"""--master k8s:// against a double of the API server."""

import json
import signal
import sys

import pytest

from support import VONK, vonk, wait_for, write_program
from support.exclusion import EXCLUDE_AT_ONCE, FAIL_ON_ONE_HOST
from support.kubernetes_double import ApiServer

JOB = """
    import pathlib, time, pyspark
    with pyspark.SparkContext() as sc:
        print("parallelism", sc.defaultParallelism, "sum", sc.range(10).sum(), flush=True)
        while not pathlib.Path("go").exists():
            time.sleep(0.01)
"""


@pytest.fixture
def api(processes, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    server = ApiServer()
    yield server
    server.close()


@pytest.fixture
def start(api, processes, tmp_path):
    def start_driver(*settings, source=JOB):
        settings = ["spark.kubernetes.container.image=vonk", *settings]
        words = [f"--master={api.master}", *(f"--conf={each}" for each in settings)]
        return processes.start(
            VONK, "submit", *words, write_program(tmp_path, source), cwd=tmp_path
        )

    return start_driver


def test_an_executor_out_of_memory_is_replaced_and_its_reason_shown(api, start, tmp_path):
    driver = start("spark.executor.instances=3", "spark.executor.cores=2")
    driver.wait_for_output("parallelism 6 sum 45")
    wait_for(lambda: len(api.processes) == 3)
    api.end_process(api.made[0]["metadata"]["name"], signal.SIGKILL)
    api.set_state(api.made[0], terminated={"exitCode": 137, "reason": "OOMKilled"})
    driver.wait_for_output("-exec-1 was killed by signal 9 (SIGKILL): OOMKilled")
    wait_for(lambda: len(api.made) == 4, "a replacement")
    (tmp_path / "go").touch()
    assert driver.wait(60) == 0
    assert api.left() == []


def test_the_reason_is_shown_for_an_executor_that_has_not_yet_registered(api, start, tmp_path):
    slow = tmp_path / "slow-python"
    slow.write_text('#!/bin/sh\ntouch "$0.started"; exec sleep 600\n')
    slow.chmod(0o755)
    settings = [f"spark.pyspark.python={slow}", f"spark.pyspark.driver.python={sys.executable}"]
    driver = start("spark.executor.instances=1", *settings)
    wait_for((tmp_path / "slow-python.started").exists)
    api.set_state(api.made[0], terminated={"exitCode": 137, "reason": "OOMKilled"})
    driver.wait_for_output("Executor 1 ended while starting: pod ")


def test_after_410_gone_a_paged_listing_finds_the_one_pod_that_went(api, start, tmp_path):
    api.on_pod = lambda pod: None
    driver = start("spark.executor.instances=3")
    wait_for(lambda: len(api.made) == 3)
    with api.changed:
        api.on_pod = api.run
        api.delete("pods", api.made[1]["metadata"]["name"])
        api.forget_history()
    driver.wait_for_output("sum 45")
    assert sorted(name[-6:] for name in api.objects["pods"]) == ["exec-1", "exec-3", "exec-4"]


def test_throttling_is_sat_out_and_pods_are_deleted_singly_if_need_be(api, start):
    throttled = [429, 503, 429]
    api.refuse = lambda method, kind, name: (
        throttled.pop() if throttled else 403 if method == "DELETE" and not name else None
    )
    driver = start()
    driver.wait_for_output("sum 45")
    driver.kill()
    wait_for(lambda: not api.left(), "the exit hook")


def test_the_node_of_an_excluded_host_is_avoided(api, start):
    driver = start("spark.executor.instances=2", *EXCLUDE_AT_ONCE, source=FAIL_ON_ONE_HOST)
    wait_for(lambda: len(api.made) == 3 or driver.poll(), "a replacement")
    (term,) = api.made[2]["spec"]["affinity"]["nodeAffinity"].popitem()[1]
    (rule,) = term["preference"]["matchFields"]
    (dismissed,) = [pod for pod in api.made if pod["metadata"]["name"] not in api.left()]
    assert (rule["operator"], rule["values"]) == ("NotIn", [dismissed["spec"]["nodeName"]])


@pytest.mark.parametrize(
    ("waiting", "events", "reason"),
    [
        ({"reason": "ErrImagePull", "message": "vonk: not found"}, [], "ErrImagePull: vonk: not"),
        (
            {"reason": "ContainerCreating"},
            [{"type": "Warning", "reason": "FailedMount", "message": 'no secret "s"'}],
            'FailedMount: no secret "s"',
        ),
    ],
)
def test_a_pod_that_cannot_start_ends_the_application(api, start, waiting, events, reason):
    api.events = events
    api.on_pod = lambda pod: api.set_state(pod, waiting=waiting)
    driver = start(*["vonk.cluster.refusalTimeout=100ms"] * len(events))
    assert driver.wait(50) != 0
    assert reason in driver.output()
    assert api.left() == []


def test_a_long_refusal_does_not_count_while_another_executor_runs(api, start):
    refusals = []

    def quota_of_one(method, kind, name):
        if (method, kind) == ("POST", "pods") and api.objects["pods"]:
            refusals.append(403)
            return 403

    api.refuse = quota_of_one
    driver = start("vonk.cluster.refusalTimeout=3s")
    wait_for(lambda: len(refusals) >= 3, "more refusals than fit into the time limit")
    with api.changed:
        api.delete("pods", api.made[0]["metadata"]["name"])
    wait_for(lambda: len(api.made) == 2, "a replacement", 30)
    assert "cannot go on" not in driver.output()


def test_pending_pods_are_limited(api, start):
    pending_at_creation = []

    def run_the_one_before(pod):
        waiting = [each for each in api.made if "containerStatuses" not in each["status"]]
        pending_at_creation.append(len(waiting))
        if len(waiting) == 2:
            api.set_state(waiting[0], running={})

    api.on_pod = run_the_one_before
    start("spark.executor.instances=5", "spark.kubernetes.allocation.maxPendingPods=2")
    wait_for(lambda: len(pending_at_creation) == 5)
    assert max(pending_at_creation) == 2


def test_a_kubeconfigs_proxy_is_used(api, tmp_path):
    cluster = {"server": "http://127.0.0.1:1", "proxy-url": api.master.removeprefix("k8s://")}
    config = {"current-context": "x", "clusters": [{"name": "c", "cluster": cluster}]}
    config["contexts"] = [{"name": "x", "context": {"cluster": "c"}}]
    (path := tmp_path / "kubeconfig").write_text(json.dumps(config))
    done = vonk("submit", "--master=k8s://", "--status=x", env={"KUBECONFIG": path}, check=False)
    assert 'pods "x" not found' in done.stderr


def test_status_and_kill_take_a_pattern(api, tmp_path):
    api.on_pod = lambda pod: None
    options = [f"--master={api.master}", "--conf=spark.kubernetes.container.image=vonk"]
    options += ["--conf=spark.kubernetes.submission.waitAppCompletion=false"]
    program = write_program(tmp_path, JOB)
    for name in ("night-a", "night-b", "day"):
        vonk(
            "submit", *options, "--deploy-mode=cluster", "--name", name, "--files", program, program
        )
    assert vonk("submit", *options, "--status=default:night*").stdout.count("is Pending") == 2
    vonk("submit", *options, "--kill=night*")
    assert [name[:3] for name in api.objects["pods"]] == ["day"]
    assert "matches night*" in vonk("submit", *options, "--kill=night*", check=False).stderr
