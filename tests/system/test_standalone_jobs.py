"""Applications on a standalone cluster on loopback."""

import json
import signal
import socket

import pytest

from support import free_port, wait_for
from support.standalone import Cluster, settings

# Shuffles once, holds on until the file "go" exists, and then reads that shuffle again. Each run
# of a map task leaves a line in the file "maps".
TWO_PHASES = """
    import os, time
    from pyspark import SparkContext

    folder = os.getcwd()

    def note(rows):
        with open(f"{folder}/maps", "a") as maps:
            maps.write("ran\\n")
        return rows

    sc = SparkContext()
    pairs = sc.parallelize(range(1000), 8).mapPartitions(note).map(lambda n: (n % 10, n))
    sums = pairs.reduceByKey(lambda a, b: a + b, 4).cache()
    print("first", sums.values().sum(), flush=True)
    while not os.path.exists("go"):
        time.sleep(0.01)
    print("second", sums.values().sum(), flush=True)
"""
EVERY_EXECUTOR = "--conf=spark.scheduler.minRegisteredResourcesRatio=1"


@pytest.fixture
def cluster(processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    yield cluster
    cluster.stop()


def start_two_phases(cluster, *options):
    app = cluster.start_app(cluster.program(TWO_PHASES), *options)
    app.wait_for_output("first 499500")
    return app


def finish(cluster, app):
    """Returns how many map tasks ran."""
    (cluster.folder / "go").touch()
    app.wait_for_output("second 499500")
    assert app.wait(60) == 0
    return len((cluster.folder / "maps").read_text().splitlines())


def executors(cluster, state="RUNNING"):
    return [e for a in cluster.state()["activeapps"] for e in a["executors"] if e["state"] == state]


def test_mst_7_mst_8_mst_10_applications_share_the_cluster(cluster, processes):
    cluster.start_master()
    workers = [cluster.start_worker(cores) for cores in (3, 2)]
    first = start_two_phases(cluster, "--total-executor-cores=3", "--name=<one>")
    wait_for(lambda: len(executors(cluster)) == 2)
    placed = {e["worker"]: e["cores"] for e in executors(cluster)}
    assert placed == {workers[0].id: 2, workers[1].id: 1}

    second = cluster.start_app(cluster.folder / "program.py", "--executor-cores=2")
    wait_for(lambda: "no worker has that much free" in cluster.vonk("status", cluster.url).stdout)
    app = cluster.state()["activeapps"][0]
    assert (app["name"], app["cores"], app["state"]) == ("<one>", 3, "RUNNING")
    route = f"/log/?appId={app['id']}&executorId=0&logType=stderr"
    assert cluster.call(cluster.master.page + route)[0] == 200

    finish(cluster, first)
    finish(cluster, second)
    wait_for(lambda: cluster.state()["coresused"] == 0)
    assert [app["state"] for app in cluster.state()["completedapps"]] == ["FINISHED"] * 2
    processes.assert_none_left("vonk executor")
    wait_for(lambda: not list(cluster.folder.glob("work*/vonk-scratch-*")))


def test_a_python_driver_needs_no_shared_files(cluster):
    cluster.start_master()
    sources = [
        cluster.program("def double(n): return 2 * n", "helper.py"),
        cluster.program("20", "number.txt"),
        cluster.program(
            """
            import helper
            from pyspark import SparkContext, SparkFiles

            sc = SparkContext()
            read = lambda n: helper.double(n + int(open(SparkFiles.get("number.txt")).read()))
            print(sc.parallelize([1]).map(read).collect(), sc.sparkUser())
            print(sc.getConf().get("spark.submit.deployMode"))
            """
        ),
    ]
    options = ["--py-files=helper.py", "--files=number.txt", "--proxy-user=carol"]
    driver = cluster.submit_driver("program.py", *options)
    for source in sources:
        source.unlink()
    cluster.start_worker()
    assert cluster.wait_for_end(driver)["state"] == "FINISHED", cluster.log(driver, "stderr")
    assert cluster.log(driver) == "[42] carol\ncluster\n"
    assert wait_for(lambda: cluster.state()["completedapps"])[0]["user"] == "carol"


def test_mst_4_a_lost_workers_share_is_computed_again(cluster):
    cluster.start_master()
    worker = cluster.start_worker()
    app = start_two_phases(cluster)
    worker.kill()
    worker.wait()
    cluster.start_worker()
    assert finish(cluster, app) == 16


@pytest.mark.parametrize("mode", ["FILESYSTEM", "NONE"])
def test_rec_2_a_job_outlives_its_master(cluster, mode):
    folder = cluster.folder / "state"
    cluster.start_master(
        {"spark.deploy.recoveryMode": mode, "spark.deploy.recoveryDirectory": folder}
    )
    cluster.start_worker()
    app = start_two_phases(cluster)
    app_id = cluster.state()["activeapps"][0]["id"]
    cluster.restart_master()
    wait_for(lambda: cluster.state()["status"] == "ALIVE" and executors(cluster))
    assert [app["id"] for app in cluster.state()["activeapps"]] == [app_id]
    assert finish(cluster, app) == (8 if mode == "FILESYSTEM" else 16)


def test_a_job_keeps_its_executors_while_the_master_is_frozen(cluster):
    master = cluster.start_master({"spark.worker.timeout": "2s"})
    worker = cluster.start_worker()
    app = start_two_phases(cluster)
    silent, registered = "does not answer heartbeats", "registered with the master"

    def freeze_until_silent(*peers):
        before = {peer: peer.output().count(silent) for peer in peers}
        master.send_signal(signal.SIGSTOP)
        wait_for(lambda: all(peer.output().count(silent) > before[peer] for peer in peers))
        registrations = worker.output().count(registered)
        master.send_signal(signal.SIGCONT)
        wait_for(lambda: worker.output().count(registered) > registrations)

    freeze_until_silent(app, worker)
    freeze_until_silent(worker)  # The application may be anywhere in its return.
    assert [executor["id"] for executor in executors(cluster)] == [0]
    assert finish(cluster, app) == 8


def test_dyn_4_the_shuffle_service_outlives_idle_executors(cluster):
    cluster.start_master()
    cluster.start_worker()
    conf = {
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.executorIdleTimeout": "200ms",
        "spark.dynamicAllocation.cachedExecutorIdleTimeout": "200ms",
        "spark.dynamicAllocation.schedulerBacklogTimeout": "50ms",
        "spark.shuffle.service.enabled": "true",
    }
    app = start_two_phases(cluster, *settings(conf))
    wait_for(lambda: cluster.state()["coresused"] == 0)
    cluster.call(f"{cluster.master.page}/workers/kill/?host=127.0.0.1", "POST")
    cluster.start_worker()
    assert finish(cluster, app) == 8


def test_dec_1_dec_2_blocks_leave_a_decommissioned_worker(cluster):
    conf = {"spark.decommission.enabled": "true", "spark.storage.decommission.enabled": "true"}
    cluster.start_master()
    leaving = cluster.start_worker(conf=conf)
    app = start_two_phases(cluster, *settings(conf))
    cluster.start_worker()
    wait_for(lambda: len(executors(cluster)) == 2)
    leaving.send_signal(signal.SIGPWR)
    wait_for(lambda: not cluster.children(leaving, "executors"))
    assert cluster.worker_state(leaving) == "DECOMMISSIONED"
    leaving.terminate()
    leaving.wait(60)
    assert finish(cluster, app) == 8


def test_res_3_executors_get_addresses_of_their_own(cluster):
    cluster.start_master()
    gpus = [
        {"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["7", "9"]}
    ]
    path = cluster.program(json.dumps(gpus), "gpus.json")
    conf = {"spark.worker.resource.gpu.amount": 2, "spark.worker.resourcesFile": path}
    cluster.start_worker(cores=4, conf=conf)
    program = cluster.program("""
        from pyspark import BarrierTaskContext, SparkContext

        mine = lambda _: BarrierTaskContext.get().resources()["gpu"].addresses
        print(sorted(SparkContext().parallelize([0, 1], 2).barrier().mapPartitions(mine).collect()))
    """)
    needs = {"spark.executor.resource.gpu.amount": 1, "spark.task.resource.gpu.amount": 1}
    options = ["--executor-cores=1", "--total-executor-cores=2", EVERY_EXECUTOR, *settings(needs)]
    cluster.start_app(program, *options).wait_for_output("['7', '9']")


def test_a_kill_for_memory_says_so(cluster):
    cluster.start_master()
    cluster.start_worker()
    program = cluster.program("""
        import time
        from pyspark import SparkContext

        hoard = lambda _: (b"x" * (300 << 20), time.sleep(60))
        SparkContext().parallelize([0], 1).map(hoard).count()
    """)
    app = cluster.start_app(
        program,
        "--executor-memory=128m",
        "--conf=spark.executor.memoryOverhead=1m",
        "--conf=spark.task.maxFailures=1",
    )
    assert app.wait(60) == 1 and "spark.executor.memory" in app.output()


def test_an_executor_that_can_never_fit_says_so_at_once(cluster):
    cluster.start_master()
    cluster.start_worker()
    app = cluster.start_app(cluster.program(TWO_PHASES), "--executor-memory=1t")
    app.wait_for_output("no worker can ever satisfy: the largest has 2 cores")
    app_id = cluster.state()["activeapps"][0]["id"]
    assert cluster.call(f"{cluster.master.page}/app/kill/?id={app_id}", "POST")[0] == 200
    assert app.wait(60) == 1 and "an operator killed it" in app.output()


def test_mst_9_an_unreachable_driver_is_reported_with_the_address(cluster):
    cluster.start_master()
    cluster.start_worker()
    port = free_port()
    conf = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.2",
        "spark.driver.port": port,
    }
    app = cluster.start_app(cluster.program(TWO_PHASES), *settings(conf))
    assert app.wait(60) == 1
    last_error = app.output().rpartition("Traceback")[2]
    assert f"127.0.0.2:{port}" in last_error and "maxExecutorRetries" in last_error


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6 loopback")
def test_an_ipv6_host_may_be_in_brackets(cluster):
    cluster.host = "[::1]"
    assert cluster.start_master().page.startswith("http://[::1]:")
    assert cluster.start_worker(host="[::1]").page.startswith("http://[::1]:")
    hosts = {"spark.driver.host": "[::1]", "vonk.ui.host": "[::1]", "spark.ui.port": 0}
    app = start_two_phases(cluster, *settings(hosts))
    assert cluster.state()["workers"][0]["host"] == "::1"
    assert "http://[::1]:" in json.dumps(cluster.state()["activeapps"])
    assert finish(cluster, app) == 8


@pytest.mark.parametrize("host", ["localhost:1", "spark://localhost", "[::1]:1", "[::1"])
def test_a_host_with_more_than_a_host_in_it_is_refused(cluster, host):
    url = cluster.start_master().url
    for command in (["master", "--port=0"], ["worker", url], ["history", "--port=0", "--dir=."]):
        refused = cluster.start(command[0], f"--host={host}", *command[1:])
        refused.wait_for_output(f"'{host}' is not a host")
        assert refused.wait(60) == 1
