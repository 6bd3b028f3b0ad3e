"""A browser on the master's machine, and a worker and a driver on another."""

import re

from support import wait_for
from support.browser import chromium

TALKS = """
import sys, time
from pyspark import SparkContext

with SparkContext(appName="Talks") as sc:
    sc.parallelize([1], 1).foreach(lambda _: print("hello", file=sys.stderr, flush=True))
    print("is ready", flush=True)
    time.sleep(600)
"""


def start_talking(cluster, *settings):
    """Returns the application's id."""
    options = [f"--conf={setting}" for setting in ("spark.cores.max=1", *settings)]
    driver = cluster.submit_driver(cluster.program(TALKS), *options)
    page = f"{cluster.workers[0].page}/log/?driverId={driver}&logType=stdout"
    wait_for(lambda: "is ready" in cluster.call(page)[1], "the job")
    return next(app["id"] for app in cluster.state()["activeapps"] if app["driverid"] == driver)


def log_in(browser, address, password):
    """The address is refused, and then opens with the password that its prompt asks for."""
    browser.driver.get(address)
    assert browser.texts(".page") == []
    browser.driver.get("about:blank")
    browser.driver.get(re.sub("//", f"//ann:{password}@", address, count=1))
    wait_for(lambda: browser.texts(".page[data-state=ready]"), "the page")
    return browser.text()


def test_the_token_opens_a_workers_logs_and_a_drivers_pages(cluster):
    page = cluster.start_master().page
    worker = cluster.start_worker(cores=4, memory="8g")
    private = start_talking(cluster)
    public = start_talking(cluster, "vonk.ui.host=0.0.0.0", "vonk.ui.token=sesame")
    with chromium("10.77.0.*") as browser:
        assert "on its driver's machine only" in browser.open(page, f"app?appId={private}")
        browser.open(page, f"app?appId={public}")
        jobs = browser.address_of(".facts a")
        log = browser.address_of("a[href*=executorId][href$=stderr]")
        assert worker.machine.address in jobs and worker.machine.address in log
        assert "hello" in log_in(browser, log, cluster.token)
        assert "succeeded" in log_in(browser, jobs, "sesame")
