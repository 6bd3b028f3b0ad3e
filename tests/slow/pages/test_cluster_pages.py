"""The pages of masters and workers, and executors' logs, in headless Chromium."""

import re

from support import VONK, run, vonk, wait_for, write_program
from support.eventlogs import Api
from support.standalone import Cluster, fetch

TALKS = """
import sys, time
from pyspark import SparkContext

def talk(_):
    lines = ["hello from a task", *["é" * 50] * 1500, "goodbye"]
    print(*lines, sep="\\n", file=sys.stderr, flush=True)

with SparkContext(appName="Talks") as sc:
    sc.parallelize([1], 1).foreach(talk)
    print(sc.uiWebUrl, "is ready", flush=True)
    time.sleep(600)
"""


def check_talk(browser):
    """The log's page starts at its end, and goes back to its start."""
    browser.wait_for_text("goodbye")
    assert "hello from a task" not in browser.text()
    browser.click(".search button")
    browser.wait_for_text("hello from a task")
    assert browser.text("pre").count("é" * 50 + "\n") == 1500


def test_a_local_clusters_executor_has_a_log(browser, processes, tmp_path):
    options = ["--master=local-cluster[1,1,1024]", "--conf=spark.ui.port=0"]
    driver = processes.start(VONK, "submit", *options, write_program(tmp_path, TALKS))
    url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
    wait_for(lambda: "goodbye" in fetch(f"{url}/log/?executorId=0&logType=stderr")[1], "the copy")
    browser.open(url, "executors")
    browser.follow("td[data-key=Logs] a")
    check_talk(browser)

    api = Api(url)
    executors = api.get(f"applications/{api.get('applications')[0]['id']}/executors")
    logs = {executor["id"]: executor["executorLogs"] for executor in executors}
    assert logs["driver"] == {}
    assert "goodbye" in browser.visit(logs["0"]["stderr"])


def test_the_masters_pages_lead_to_jobs_workers_and_logs(browser, processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    page = cluster.start_master().page
    assert "No worker has registered" in browser.open(page)
    driver = cluster.start_app(cluster.program(TALKS), "--conf=spark.ui.port=0")
    wait_for(lambda: browser.tiles()["Running applications"] == ("0", "1 waiting"))
    worker = cluster.start_worker()
    url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
    browser.wait_for_text("2 / 2")
    [app] = cluster.state()["activeapps"]
    log = f"{worker.page}/log/?appId={app['id']}&executorId=0&logType=stderr"
    wait_for(lambda: "goodbye" in fetch(log)[1], "the whole log")

    assert worker.id in browser.follow("td[data-key=Worker] a")
    browser.follow("td[data-key=Logs] a")
    check_talk(browser)
    assert "It is empty" in browser.follow(".facts a")

    browser.open(page)
    browser.follow("td[data-key=Name] a")
    assert browser.address_of(".facts a").rstrip("/") == url
    for _ in ("the master's link", "the driver's"):
        assert "goodbye" in browser.follow("td[data-key=Logs] a[href$=stderr]")
        browser.open(url, "executors")
    assert "knows no application" in browser.open(page, "app?appId=none", "failed")
    missing = "logPage?driverId=none&logType=stdout"
    assert "No such file" in browser.open(worker.page, missing, "failed")

    driver.terminate()
    browser.open(worker.page)
    wait_for(lambda: not browser.texts(".badge.busy"), "the executor's end")
    assert "goodbye" in browser.follow("a[href*='executorId=0'][href$=stderr]")


def test_the_master_shows_outcomes_and_kills(browser, processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    page = cluster.start_master().page
    cluster.start_worker()
    crashes = cluster.program("import pyspark\npyspark.SparkContext()\n1 / 0", "crashes.py")
    driver = cluster.submit_driver(crashes, "--supervise", "--conf=spark.ui.enabled=false")
    with browser.window(1024):
        browser.open(page)
        for text in ("restarted", "ZeroDivisionError", "its program exited with status 1"):
            browser.wait_for_text(text)
        assert browser.hidden_columns() == []
    # A run has stopped its application a moment before its exit status is known.
    wait_for(lambda: "finished" not in browser.text(), "every run's status")
    assert driver in browser.follow("td[data-key=Program] a")
    browser.press(f"Kill {driver}")
    assert cluster.wait_for_end(driver)["state"] == "KILLED"

    wait_for(lambda: not cluster.state()["activeapps"], "its last application's end")
    cluster.start_app(cluster.program(TALKS), "--conf=spark.ui.port=0").wait_for_output("is ready")
    browser.open(page)
    browser.press(f"Kill {cluster.state()['activeapps'][0]['id']}")
    browser.wait_for_text("an operator killed it")


LINGERS = """
#include <stdio.h>
#include <unistd.h>
#include <vonk/vonk.h>

void lingers(vonk_call *call)
{
    fputs("is lingering\\n", stderr);
    while (call) pause();
}
VONK_REGISTER(partition, lingers);

int main(void)
{
    vonk_init();
    uint64_t count;
    return vonk_count(vonk_source(vonk_start(NULL), VONK_FN(lingers), 1, NULL), &count) != NULL;
}
"""


def test_a_c_task_shows_its_stack(browser, processes, tmp_path):
    flags = vonk("config", "--cflags", "--libs").stdout.split()
    run("cc", "-xc", "-", "-rdynamic", "-o", tmp_path / "lingers", *flags, input=LINGERS)
    cluster = Cluster(processes, tmp_path)
    cluster.start_master()
    worker = cluster.start_worker()
    cluster.start_app(tmp_path / "lingers", "--conf=spark.ui.port=0")
    app = wait_for(lambda: [app for app in cluster.state()["activeapps"] if app.get("uiurl")])[0]
    log = f"{worker.page}/log/?appId={app['id']}&executorId=0&logType=stderr"
    wait_for(lambda: "is lingering" in fetch(log)[1], "the task")
    browser.open(app["uiurl"], "stages/stage?id=0")
    assert "(lingers+" in browser.follow("td[data-key=Status] a")
