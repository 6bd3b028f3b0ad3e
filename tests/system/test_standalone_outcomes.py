"""What a master says of how applications and drivers ended, and killing them."""

import pytest

from support import wait_for
from support.standalone import Cluster, fetch

START = "import os, sys, time\nfrom pyspark import SparkContext\n"
IDLES = START + "sc = SparkContext()\nprint('is ready', flush=True)\ntime.sleep(600)"


@pytest.fixture
def cluster(processes, tmp_path):
    return Cluster(processes, tmp_path)


def ended_app(cluster):
    [app] = wait_for(lambda: cluster.state()["completedapps"], "the application's end")
    return app


def start_idle_app(cluster):
    program = cluster.start_app(cluster.program(IDLES))
    program.wait_for_output("is ready")
    return program, cluster.state()["activeapps"][0]["id"]


@pytest.mark.parametrize(
    ("program", "state", "reason"),
    [
        ("SparkContext()", "FINISHED", "its driver stopped it"),
        ("with SparkContext(): sys.exit(0)", "FINISHED", "its driver stopped it"),
        ("SparkContext(); 1 / 0", "FAILED", "its program exited with status 1"),
        ("SparkContext(); sys.exit(1)", "FAILED", "its program exited with status 1"),
        ("SparkContext().stop(); sys.exit(3)", "FAILED", "its program exited with status 3"),
        ("SparkContext(); os.kill(os.getpid(), 9)", "LOST", "its driver went without stopping it"),
    ],
)
def test_an_application_ends_as_its_program_did(cluster, program, state, reason):
    cluster.start_master()
    cluster.start_app(cluster.program(START + program)).wait(60)
    app = ended_app(cluster)
    assert (app["state"], app["reason"]) == (state, reason)
    assert (reason in cluster.vonk("status", cluster.url).stdout) == (state != "FINISHED")


def test_one_that_dies_with_its_worker_is_lost_and_names_its_driver(cluster):
    cluster.start_master()
    worker = cluster.start_worker()
    driver = cluster.submit_driver(cluster.program(IDLES))
    [app] = wait_for(lambda: cluster.state()["activeapps"], "the application")
    assert app["driverid"] == driver
    worker.kill()
    assert ended_app(cluster)["state"] == "LOST"


def test_one_that_misses_a_masters_restart_is_lost(cluster):
    recovery = {"recoveryMode": "FILESYSTEM", "recoveryDirectory": "state", "recoveryTimeout": "1s"}
    cluster.start_master({f"spark.deploy.{key}": value for key, value in recovery.items()})
    program, _ = start_idle_app(cluster)
    for process in (cluster.master, program):
        process.kill()
        process.wait()
    cluster.restart_master()
    app = ended_app(cluster)
    assert (app["state"], app["reason"]) == ("LOST", "it did not answer the new master")


def test_a_crash_loop_shows_its_restarts_and_their_reason(cluster):
    cluster.start_master()
    cluster.start_worker()
    driver = cluster.submit_driver(cluster.program("raise SystemExit('no input')"), "--supervise")
    wait_for(lambda: cluster.driver(driver)["restarts"] >= 2, "two restarts")
    assert "no input" in cluster.driver(driver)["error"]
    assert "no input" in cluster.children(cluster.workers[0], "drivers")[0]["reason"]
    assert "restarted" in cluster.vonk("status", cluster.url).stdout


@pytest.mark.parametrize("how", ["command", "form"])
def test_an_application_can_be_killed(cluster, how):
    page = cluster.start_master().page
    _, app = start_idle_app(cluster)
    if how == "command":
        cluster.vonk("submit", f"--master={cluster.url}", "--kill", app)
    else:
        form = f"id={app}&terminate=true".encode()
        assert fetch(f"{page}/app/kill/", "POST", form, {"Origin": "http://example.org"})[0] == 403
        assert fetch(f"{page}/app/kill/?id={app}")[0] == 404
        assert fetch(f"{page}/app/kill/", "POST", form.replace(b"true", b"false"))[0] == 400
        assert fetch(f"{page}/app/kill/", "POST", form)[0] == 200
    assert ended_app(cluster)["state"] == "KILLED"


def test_killing_from_the_page_can_be_turned_off(cluster):
    page = cluster.start_master({"spark.ui.killEnabled": "false"}).page
    _, app = start_idle_app(cluster)
    status, text = cluster.call(f"{page}/app/kill/?id={app}", "POST")
    assert status == 403 and "spark.ui.killEnabled" in text and cluster.state()["activeapps"]
