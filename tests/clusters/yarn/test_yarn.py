import os
import signal
from pathlib import Path

import pytest
from scenarios import *  # noqa: F403
from scenarios import PATIENCE, PROGRAMS, await_executors, executors, host_of, run_from_an_archive

from support import run, wait_for, write_program
from support.hadoop import HOME, USER, names_in, webhdfs


def test_the_application_is_in_its_queue_and_its_key_in_no_log(cluster, processes):
    options = [
        "--queue=night",
        "--name=Nightly",
        "--conf=spark.yarn.tags=a, b",
        "--num-executors=1",
    ]
    driver = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    entries = Path(f"/proc/{executors()['1']}/environ").read_text().split("\0")
    variables = dict(entry.split("=", 1) for entry in entries if "=" in entry)
    key = Path(variables["HADOOP_TOKEN_FILE_LOCATION"]).read_bytes()[-64:]
    assert len(bytes.fromhex(key.decode())) == 32
    logs = {path.name: path.read_bytes() for path in Path(variables["LOG_DIRS"]).iterdir()}
    assert "launch_container.sh" in logs
    assert not any(key in text for text in logs.values())

    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    cluster.assert_clean()
    application = cluster.applications()[-1]
    assert (application["name"], application["queue"]) == ("Nightly", "root.night")
    assert (application["applicationTags"], application["finalStatus"]) == ("a,b", "SUCCEEDED")


def test_cluster_mode_takes_files_along_and_uses_hdfs(cluster):
    webhdfs("PUT", f"{HOME}/words", "CREATE", b"a\nb\n")
    (cluster.folder / "it's $HOME.txt").write_text("!")
    (cluster.folder / "helper.py").write_text("def shout(word, mark): return word.upper() + mark")
    source = """
        import os, helper, pyspark
        def shout(word):
            return helper.shout(word, open(pyspark.SparkFiles.get("it's $HOME.txt")).read())
        for _ in range(2):
            with pyspark.SparkContext() as sc:
                sc.textFile("words", 1).map(shout).saveAsTextFile(os.environ["OUT"])
            os.environ["OUT"] += "-again"
    """
    program = write_program(cluster.folder, source, "my `job`.py")
    options = ["--files=it's $HOME.txt", "--py-files=helper.py", "--num-executors=1"]
    cluster.submit(
        "--deploy-mode=cluster", "--conf=spark.yarn.appMasterEnv.OUT=out", *options, program
    )
    assert webhdfs("GET", f"{HOME}/out-again/part-00000", "OPEN") == b"A!\nB!\n"
    cluster.assert_clean()


def test_requests_name_the_hosts_of_the_waiting_tasks_blocks(cluster, processes):
    webhdfs("PUT", "/lines", "CREATE", b"a\nb\n")
    program = write_program(
        cluster.folder, "import pyspark; pyspark.SparkContext().textFile('/lines').count()"
    )
    # With both nodes excluded, the requests stay for us to see.
    settings = ["spark.dynamicAllocation.enabled=true", "spark.yarn.exclude.nodes=node1, localhost"]
    cluster.start(processes, *(f"--conf={each}" for each in settings), program)

    def requested():
        requests = [
            r for app in cluster.applications("RUNNING") for r in app.get("resourceRequests", [])
        ]
        return {request["resourceName"] for request in requests}

    assert wait_for(requested, "a request", PATIENCE) == {"localhost", "/default-rack", "*"}
    assert not executors()


def test_an_excluded_node_gets_no_executor(cluster, processes):
    options = ["--conf=spark.yarn.exclude.nodes=node1", "--num-executors=4"]
    cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    wait_for(lambda: len(executors()) == 4, "the executors", PATIENCE)
    assert {host_of(pid) for pid in executors().values()} == {"localhost"}


def test_files_go_through_the_chosen_staging_folder(cluster):
    options = ["--deploy-mode=cluster", "--conf=spark.yarn.stagingDir=/staging"]
    cluster.submit(*options, write_program(cluster.folder, "pass"))
    assert names_in(f"/staging/{USER}/.vonkStaging") == []


def test_a_driver_learns_that_its_application_was_killed(cluster, processes):
    driver = cluster.start(processes, "--num-executors=1", PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    cluster.kill_application(cluster.applications()[-1])
    wait_for(lambda: driver.poll() is not None, "the driver to give up")
    assert driver.returncode != 0
    assert "is KILLED" in driver.output()
    cluster.assert_clean()


def test_a_supervised_application_outlives_its_application_master(cluster, processes):
    options = ["--deploy-mode=cluster", "--supervise", "--num-executors=1"]
    submitter = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", submitter)
    master = run("pgrep", "--full", "^[^ ]*java .*vonk[.]yarn[.]ApplicationMaster").stdout
    first = await_executors("1")["1"]
    os.kill(int(master), signal.SIGKILL)
    wait_for(lambda: first not in executors().values(), "the first executor to go", PATIENCE)
    cluster.open_gates("reduce")
    assert submitter.wait(PATIENCE) == 0
    attempts = cluster.ask(f"apps/{cluster.applications()[-1]['id']}/appattempts")
    assert len(attempts["appAttempts"]["appAttempt"]) == 2
    cluster.assert_clean()


def test_executors_go_to_the_nodes_of_their_label(cluster, processes):
    [node] = [n["id"] for n in cluster.ask("nodes")["nodes"]["node"] if "node1" in n["id"]]
    cluster.ask("add-node-labels", {"nodeLabelInfo": [{"name": "big"}]}, "POST")
    cluster.ask(f"nodes/{node}/replace-labels?labels=big", {}, "POST")
    try:
        options = ["--conf=spark.yarn.executor.nodeLabelExpression=big", "--num-executors=3"]
        cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
        assert {host_of(pid) for pid in await_executors("1", "2", "3").values()} == {"node1"}
    finally:
        cluster.ask(f"nodes/{node}/replace-labels", {}, "POST")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--queue=nowhere"], "unknown queue: nowhere"),
        (["--deploy-mode=cluster", "--queue=nowhere"], "unknown queue: nowhere"),
        (["--executor-memory=1t"], "YARN's largest container is <memory:8192"),
        (["--queue=tiny"], "the queue's maximum capacity leaves 327 MiB"),
        (["--deploy-mode=cluster", "--queue=tiny"], "the queue's maximum capacity is 327 MiB"),
        (["--deploy-mode=cluster", "--conf=spark.yarn.executor.nodeLabelExpression=x"], "label"),
        (["--conf=vonk.cluster.command=/no/vonk"], "/no/vonk: not found"),
        (["--conf=vonk.yarn.classpath=/no/jars"], "org/apache/hadoop"),
        (["--conf=vonk.yarn.jar=/no/vonk.jar"], "YARN needs /no/vonk.jar"),
    ],
)
def test_what_cannot_run_ends_with_yarns_reason(cluster, options, reason):
    assert reason in cluster.refusal(*options)
    cluster.assert_clean()


def test_a_resource_manager_that_does_not_answer_is_given_up(cluster):
    settings = ["address=127.0.0.1:1", "connect.max-wait.ms=1000", "connect.retry-interval.ms=500"]
    options = [f"--conf=spark.hadoop.yarn.resourcemanager.{each}" for each in settings]
    assert "Connection refused" in cluster.refusal(*options)
    assert "HADOOP_CONF_DIR" in cluster.refusal(env={"HADOOP_CONF_DIR": None})


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_an_archived_environment_carries_vonk(cluster, mode):
    run_from_an_archive(cluster, mode)
