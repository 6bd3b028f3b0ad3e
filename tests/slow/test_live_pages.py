"""The pages of drivers, masters and workers in headless Chromium."""

import json
import re
import signal

import pytest

from support import VONK, wait_for, write_program
from support.browser import TABS, chromium
from support.eventlogs import Api, serve_history
from support.standalone import Cluster, fetch


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


HELD_UP = """
import os, sys, time
from pyspark import SparkContext

def hold(pair):
    while not os.path.exists(gate):
        time.sleep(0.02)
    return pair

def wait_for(name):
    while not os.path.exists(gate + name):
        time.sleep(0.02)

gate = os.path.abspath("gate")
with SparkContext(appName="Held up") as sc:
    pairs = sc.parallelize(range(600), 6).map(lambda n: (n % 7, n)).setName("pairs").cache()
    pairs.count()
    print(sc.uiWebUrl, pairs.id(), "is ready", flush=True)
    sc.setLocalProperty("spark.scheduler.pool", "nightly")
    pairs.map(hold).reduceByKey(max, 3).collect()
    wait_for("-end")
"""


def test_every_page_live_and_then_from_vonks_log(browser, processes, tmp_path):
    (tmp_path / "events").mkdir()
    settings = ["ui.port=0", "scheduler.mode=FAIR", "eventLog.enabled=true", "eventLog.dir=events"]
    driver = processes.start(
        *(VONK, "submit", "--master=local-cluster[2,1,1024]"),
        *(f"--conf=spark.{setting}" for setting in settings),
        write_program(tmp_path, HELD_UP),
        cwd=tmp_path,
    )
    url, rdd = re.search(
        r"(http://\S+) (\d+) is ready", driver.wait_for_output("is ready")
    ).groups()

    browser.open(url)
    browser.wait_for_text("4 tasks waiting for a slot")
    assert "parent" in browser.texts(".reasons .badge.warn")
    browser.wait_for_state("live")
    routes = [*TABS, "jobs/job?id=1", "stages/stage?id=0", f"storage/rdd?id={rdd}"]
    wanted = ["Held up", "running", "pending", "Drag", "nightly", "alive", "6 / 6", "FAIR"]
    for route, text in zip(routes, [*wanted, "Waiting now", "Median task", "pairs"]):
        assert text in browser.open(url, route)

    browser.open(url, "jobs/job?id=1")
    assert len(browser.texts(".node.active")) == len(browser.texts(".node.pending")) == 1
    (tmp_path / "gate").touch()
    wait_for(lambda: len(browser.texts(".node.complete")) == 2, "the page to follow the job")
    (tmp_path / "gate-end").touch()
    assert driver.wait(60) == 0
    browser.wait_for_text("The server does not answer")
    assert len(browser.texts(".node")) == 2

    api = serve_history(processes, tmp_path / "events")
    [app] = api.get("applications")
    for route in [*routes[:-1], "whatif"]:
        assert "Waiting now" not in browser.open(api.url, f"history/{app['id']}/{route}")
    assert json.loads(api.fetch("/ui/site.json")[1])["site"] == "history"


def start_driver(processes, folder, source, *settings, master="local[4]"):
    """The process gets `url`. The program has `sc`, and calls `ready()`."""
    opening = """
import os, sys, time
from pyspark import SparkContext, StorageLevel, TaskContext
sc = SparkContext(appName=sys.argv[0].rpartition("/")[2])
ready = lambda: print(sc.uiWebUrl, "is ready", flush=True)
"""
    program = write_program(folder, opening + source, f"run{len(processes.started)}.py")
    options = [f"--conf=spark.{setting}" for setting in ("ui.port=0", *settings)]
    driver = processes.start(VONK, "submit", f"--master={master}", *options, program, cwd=folder)
    driver.url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
    return driver


STUCK = """
def ponder(number):
    if number == 0 and TaskContext.get().attemptNumber() == 0:
        raise ValueError("not at first")
    if number >= 9:
        os.makedirs(f"{folder}/stuck{number}", exist_ok=True)
        time.sleep(600)

folder = os.getcwd()
ready()
sc.setLocalProperty("spark.scheduler.pool", "nightly")
for _ in range(3):
    try:
        sc.parallelize(range(12), 12).foreach(ponder)
    except Exception as error:
        print("ended:", error, flush=True)
"""


def start_stuck(browser, processes, folder, *settings):
    """Three of four slots are held for good, and the browser shows their stage."""
    driver = start_driver(processes, folder, STUCK, *settings, master="local[4,2]")
    api = Api(driver.url)
    driver.route = f"applications/{api.get('applications')[0]['id']}"
    wait_for(lambda: [j for j in api.get(f"{driver.route}/jobs") if j["numCompletedTasks"] == 9])
    wait_for(lambda: len(list(folder.glob("stuck*"))) == 3, "the tasks to reach their function")
    browser.open(driver.url, "stages/stage?id=0")
    browser.wait_for_text("3 running, 1 failed")
    return driver


def test_running_tasks_count_and_can_be_cancelled(browser, processes, tmp_path):
    driver = start_stuck(browser, processes, tmp_path, "scheduler.mode=FAIR")
    wait_for(lambda: "still running" in browser.tiles()["Slowest task"][1], "a running task")
    browser.wait_for_text("is skewed")
    browser.open(driver.url, "stages/pool?filter=nightly")
    assert browser.text("td[data-key='Share of the slots now']") == "75%"

    browser.open(driver.url, "jobs")
    browser.press("Cancel job 0")
    driver.wait_for_output("Job 0 cancelled")
    browser.open(driver.url, "stages")
    browser.press("Cancel stage 1")
    driver.wait_for_output("Job 1 cancelled")
    browser.open(driver.url, "jobs/job?id=1")
    browser.wait_for_text("killed via Web UI")


def test_a_running_task_shows_its_stack(browser, processes, tmp_path):
    start_stuck(browser, processes, tmp_path)
    assert "in ponder" in browser.follow("td[data-key=Status] a")


def test_cancelling_can_be_turned_off(browser, processes, tmp_path):
    driver = start_stuck(browser, processes, tmp_path, "ui.killEnabled=false")
    assert browser.texts("button.kill") == []
    assert fetch(f"{driver.url}/jobs/job/kill/?id=0", "POST")[0] == 403


def test_another_sites_page_cannot_cancel(browser, processes, tmp_path):
    driver = start_stuck(browser, processes, tmp_path)
    (tmp_path / "empty").mkdir()
    browser.driver.get(f"{serve_history(processes, tmp_path / 'empty').url}/api/v1/version")
    post = "return fetch(arguments[0], {method: 'POST', mode: 'no-cors'}).then(() => 0, () => 0)"
    browser.script(post, f"{driver.url}/jobs/job/kill/?id=0")
    wait_for(lambda: "status of 403" in str(browser.driver.get_log("browser")), "the refusal")
    assert Api(driver.url).get(f"{driver.route}/jobs/0")["status"] == "RUNNING"


def test_a_refresh_keeps_what_is_open_selected_and_focused(browser, processes, tmp_path):
    start_stuck(browser, processes, tmp_path)
    browser.wait_for_text("ValueError: not at first")
    assert browser.text("td summary").startswith("ValueError: not at first")
    browser.click("td summary")
    browser.script("""
        document.querySelector("td summary").focus();
        getSelection().selectAllChildren(document.querySelector("td pre"));""")
    state = "return [scrollY > 0, document.activeElement.tagName, String(getSelection())]"
    before, times = browser.script(state), browser.texts(".table td[data-key=Time]")
    browser.wait_for_refreshes(3)
    assert browser.texts(".table td[data-key=Time]") != times
    assert browser.script(state) == before and "Traceback" in before[2]
    assert browser.texts("td details[open]")


def test_a_page_says_when_it_is_stale_and_follows_a_rerun(browser, processes, tmp_path):
    driver = start_stuck(browser, processes, tmp_path)
    browser.open(driver.url, "jobs")
    driver.send_signal(signal.SIGSTOP)
    browser.wait_for_state("updating")
    driver.send_signal(signal.SIGCONT)
    browser.wait_for_state("live")
    browser.wait_for_refreshes()

    driver.kill()
    driver.wait()
    browser.wait_for_text("This is how things stood at")
    wait_for(lambda: browser.texts(".badge") == ["no answer", "was running"], "the badges")
    port = f"ui.port={driver.url.rpartition(':')[2]}"
    start_driver(processes, tmp_path, "sc.range(1).count(); ready(); time.sleep(600)", port)
    wait_for(lambda: browser.texts(".badge") == ["live", "succeeded"], "the new run")
    assert "run1.py" in browser.text("#top")


def test_one_slow_reply_does_not_delay_the_next_refresh(browser, processes, tmp_path):
    """The page's clock jumps by an hour during one reply, and its pauses are noted, not taken."""
    driver = start_driver(processes, tmp_path, "ready(); time.sleep(600)")
    browser.open(driver.url, "environment")
    browser.script("""
        const [realFetch, realTimeout] = [fetch, setTimeout];
        let [now, replies] = [0, 0];
        window.pauses = [];
        performance.now = () => now;
        window.fetch = (address, options) => {
          if (String(address).endsWith("summary") && ++replies === 3) now += 3_600_000;
          return realFetch(address, options);
        };
        window.setTimeout = (then, ms, ...rest) => {
          if (rest.length) return realTimeout(then, ms, ...rest); // The sign of a late refresh.
          pauses.push(ms);
          return realTimeout(then, 10);
        };""")
    wait_for(lambda: browser.script("return pauses.length") > 5, "refreshes")
    assert set(browser.script("return pauses")) == {1500}


FORGETS = """
for number in range(30):
    try:
        sc.parallelize([number], 1).foreach(lambda n: (time.sleep(0.05), 1 / (n // 2)))
    except Exception:
        pass
kept = sc.parallelize(range(1000), 2).persist(StorageLevel.DISK_ONLY)
kept.count()
ready()
time.sleep(600)
"""


def test_totals_outlast_the_retention_limits(browser, processes, tmp_path):
    limits = ["ui.retainedJobs=5", "ui.retainedStages=2"]
    log = ["eventLog.enabled=true", "eventLog.dir=events", "eventLog.logBlockUpdates.enabled=true"]
    (tmp_path / "events").mkdir()
    driver = start_driver(processes, tmp_path, FORGETS, *limits, *log)
    history = serve_history(processes, tmp_path / "events")
    app = wait_for(lambda: history.get("applications"))[0]["id"]
    wait_for(lambda: len(history.get(f"applications/{app}/jobs?status=succeeded")) == 29)
    assert len(Api(driver.url).get(f"applications/{app}/jobs")) == 5

    def totals(url, home):
        browser.open(url, home)
        tiles = browser.tiles()
        browser.open(url, f"{home}executors")
        cached = browser.tiles()["Cached"][0]
        browser.open(url, f"{home}stages/pool")
        pool = browser.text("td[data-key='Task time']")
        browser.open(url, f"{home}jobs/job?id=26")  # The driver has it, but not its stage.
        job = browser.tiles()
        return tiles["Jobs"], tiles["Tasks"], cached, tiles["Task time"][0], pool, job

    live = totals(driver.url, "")
    assert live == totals(history.url, f"history/{app}/")
    assert live[:2] == (("31", "2 failed"), ("32", "2 failed")) and live[3] == live[4]
    assert live[2] != "0 B"
    assert "26 older jobs" in browser.open(driver.url, "jobs")
    assert "29 older stages" in browser.open(driver.url, "stages")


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
    browser.driver.get(logs["0"]["stderr"])
    assert "goodbye" in browser.loaded()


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
