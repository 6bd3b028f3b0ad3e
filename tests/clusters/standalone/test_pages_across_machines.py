"""A browser on the master's machine, and a worker and a driver on another."""

from support import run, wait_for
from support.browser import chromium

TALKS = """
import sys, time
from pyspark import SparkContext

with SparkContext(appName="Talks") as sc:
    sc.parallelize([1], 1).foreach(lambda _: print("hello", file=sys.stderr, flush=True))
    print("is ready", flush=True)
    try:
        sc.parallelize([1], 1).foreach(lambda _: time.sleep(600))
    except Exception:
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
    """The address asks for a password, takes only the right one, and then opens without it."""
    refusal = run("curl", "-q", "-si", "--noproxy", "*", address).stdout
    assert "401" in refusal.split("\n")[0] and "WWW-Authenticate: Basic" in refusal
    for credentials in ("", "ann:wrong@"):
        browser.leave()
        browser.driver.get(address.replace("//", f"//{credentials}", 1))
        assert browser.texts("#page") == []
    browser.leave()
    browser.driver.get(address.replace("//", f"//ann:{password}@", 1))
    wait_for(lambda: browser.texts(".page[data-state=ready]"), "the page")
    return browser.visit(address)


def network_has_settled():
    """Chromium drops its requests whenever a link or an address changes."""
    links = run("ip", "-brief", "link", "show", "master", "d0").stdout.splitlines()
    are_up = all(link.split()[1] == "UP" for link in links)
    return are_up and not run("ip", "address", "show", "tentative").stdout


def test_the_token_opens_a_workers_logs_and_a_drivers_pages(cluster):
    page = cluster.start_master().page
    worker = cluster.start_worker(cores=4, memory="8g")
    private = start_talking(cluster)
    public = start_talking(cluster, "vonk.ui.host=0.0.0.0", "vonk.ui.token=sesame")
    wait_for(network_has_settled, "the network")
    with chromium("10.77.0.*") as browser:
        assert "on its driver's machine only" in browser.open(page, f"app?appId={private}")
        browser.open(page, f"app?appId={public}")
        jobs = browser.address_of(".facts a")
        log = browser.address_of("a[href*=executorId][href$=stderr]")
        assert worker.machine.address in jobs and worker.machine.address in log
        assert "hello" in log_in(browser, log, cluster.token)
        assert "succeeded" in log_in(browser, jobs, "sesame")
        browser.press("Cancel job 1")
        browser.wait_for_text("Job 1 cancelled")
