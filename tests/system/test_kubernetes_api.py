"""--master k8s:// against a double of the API server."""

import base64
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from support import VONK, environment, vonk, wait_for, write_program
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


def leave_unscheduled(api, message):
    def on_pod(pod):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        pod["status"]["conditions"] = [{**condition, "message": message}]
        api.announce("MODIFIED", pod)

    api.on_pod = on_pod


def outwait_the_time_limit(driver, reason):
    """For a driver with IMPATIENT, whose warnings come less often than that limit."""
    wait_for(lambda: driver.output().count(reason) >= 4 or driver.poll(), "warnings")
    assert driver.poll() is None


IMPATIENT = [
    "spark.executor.instances=1",
    "vonk.cluster.refusalTimeout=100ms",
    "spark.starvation.timeout=200ms",
]


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("volcano", "pod group is not ready, 1 Pending, 1 minAvailable; Pending: 1 Unschedulable"),
        ("yunikorn", "request is waiting for cluster resources become available"),
    ],
)
def test_a_batch_schedulers_queue_is_waited_in(api, start, scheduler, message):
    leave_unscheduled(api, message)
    driver = start(f"spark.kubernetes.scheduler.name={scheduler}", *IMPATIENT)
    outwait_the_time_limit(driver, message)
    api.made[0]["status"]["conditions"] = []
    api.run(api.made[0])
    driver.wait_for_output("sum 45")


def test_a_queued_pod_that_no_node_could_hold_ends_the_application(api, start):
    api.nodes = [{"status": {"allocatable": {"cpu": "500m", "memory": "64Gi"}}}]
    leave_unscheduled(api, "pod group is not ready")
    driver = start("spark.kubernetes.scheduler.name=volcano", *IMPATIENT)
    assert driver.wait(50) != 0
    assert "no executor could start" in driver.output()


def test_one_failed_pull_is_waited_out(api, start):
    waiting = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "vonk"'}
    api.on_pod = lambda pod: api.set_state(pod, waiting=waiting)
    driver = start("spark.executor.instances=1", "spark.starvation.timeout=200ms")
    outwait_the_time_limit(driver, "Back-off pulling")
    api.run(api.made[0])
    driver.wait_for_output("sum 45")


def use_up_quota(api, full):
    api.refusal = f"exceeded quota: q, requested: {full}=1, used: {full}=3, limited: {full}=3"
    api.refuse = lambda method, kind, name: 403 if (method, kind) == ("POST", full) else None


@pytest.mark.parametrize("full", ["pods", "secrets"])
def test_a_quota_that_others_use_is_waited_for(api, start, full):
    use_up_quota(api, full)
    driver = start(*IMPATIENT)
    outwait_the_time_limit(driver, "exceeded quota")
    api.refuse = lambda method, kind, name: None
    driver.wait_for_output("sum 45")


def test_a_quota_that_a_stuck_executor_uses_is_not_waited_for(api, start):
    def stick(pod):
        use_up_quota(api, "pods")
        api.set_state(pod, waiting={"reason": "ErrImageNeverPull"})

    api.on_pod = stick
    driver = start()
    assert driver.wait(50) != 0
    assert "ErrImageNeverPull" in driver.output()


def test_a_drivers_pod_waits_for_a_quota_too(api, start):
    use_up_quota(api, "pods")
    api.on_pod = lambda pod: None
    submitter = start(
        "spark.submit.deployMode=cluster", "spark.kubernetes.submission.waitAppCompletion=false"
    )
    submitter.wait_for_output("exceeded quota")
    api.refuse = lambda method, kind, name: None
    assert submitter.wait(60) == 0
    assert len(api.made) == 1


def use_plug_in(api, folder, script, cluster=(), **fields):
    """The plug-in is a shell script that sets `token`."""
    answer = """printf '{"status": {"token": "%s"}}' "$token" """
    plug_in = {"command": "sh", "args": ["-c", f"cd {folder}; {script}; {answer}"], **fields}
    cluster = {"server": api.master.removeprefix("k8s://"), **dict(cluster)}
    config = {"current-context": "x", "clusters": [{"name": "c", "cluster": cluster}]}
    config["contexts"] = [{"name": "x", "context": {"cluster": "c", "user": "u"}}]
    config["users"] = [{"name": "u", "user": {"exec": plug_in}}]
    with open(os.environ["KUBECONFIG"], "w") as file:
        json.dump(config, file)


def test_a_plug_in_is_heard_and_runs_once_for_each_token(api, start, tmp_path):
    script = 'echo "Open the page to log in" >&2; echo >>logins; token=$(wc -l <logins)'
    use_plug_in(api, tmp_path, script)
    api.token = "1"
    driver = start("spark.executor.instances=1")
    driver.wait_for_output("sum 45")
    assert driver.output().count("Open the page to log in") == 1

    with api.changed:
        api.token = "2"
        api.delete("pods", api.made[0]["metadata"]["name"])
        api.forget_history()
    wait_for(lambda: len(api.made) == 2, "a replacement")
    assert (tmp_path / "logins").read_text() == "\n\n"


@pytest.mark.parametrize("provided", [False, True])
def test_a_plug_in_is_told_of_the_cluster_if_it_asks(api, tmp_path, provided):
    (tmp_path / "ca.pem").write_text("PEM")
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "us"}}
    cluster = {"certificate-authority": "ca.pem", "extensions": [extension]}
    script = 'printf %s "$KUBERNETES_EXEC_INFO" >info; token=t'
    use_plug_in(api, tmp_path, script, cluster, provideClusterInfo=provided)
    assert "not found" in vonk("submit", "--master=k8s://", "--status=x", check=False).stderr
    expected = {
        "server": api.master.removeprefix("k8s://"),
        "certificate-authority-data": base64.b64encode(b"PEM").decode(),
        "config": {"audience": "us"},
    }
    spec = json.loads((tmp_path / "info").read_text())["spec"]
    assert spec == {"interactive": False} | ({"cluster": expected} if provided else {})


def test_a_plug_in_may_read_the_terminal(api, tmp_path):
    use_plug_in(api, tmp_path, "read token", interactiveMode="Always")
    api.token = "typed"
    command = [VONK, "submit", "--master=k8s://", "--status=x"]
    assert "there is no terminal" in vonk(*command[1:], check=False).stderr
    ours, theirs = pty.openpty()
    with open(ours, "wb", 0) as keyboard, open(theirs, "rb") as terminal:
        keyboard.write(b"typed\n")
        done = subprocess.run(
            ["setsid", "--ctty", *command],
            stdin=terminal,
            capture_output=True,
            text=True,
            env=environment({}),
        )
    assert 'pods "x" not found' in done.stderr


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
