"""The pages of a running driver in headless Chromium."""

import json
import re
import signal

import pytest

from support import VONK, wait_for, write_program
from support.browser import TABS
from support.eventlogs import Api, serve_history
from support.standalone import fetch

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


@pytest.fixture
def start_stuck(browser, start_driver, tmp_path):
    """Three of four slots are held for good, and the browser shows their stage."""

    def start(*settings):
        driver = start_driver(STUCK, *settings, master="local[4,2]")
        api = Api(driver.url)
        driver.route = f"applications/{api.get('applications')[0]['id']}"
        wait_for(
            lambda: [j for j in api.get(f"{driver.route}/jobs") if j["numCompletedTasks"] == 9]
        )
        wait_for(
            lambda: len(list(tmp_path.glob("stuck*"))) == 3, "the tasks to reach their function"
        )
        browser.open(driver.url, "stages/stage?id=0")
        browser.wait_for_text("3 running, 1 failed")
        return driver

    return start


def test_running_tasks_count_and_can_be_cancelled(browser, start_stuck):
    driver = start_stuck("scheduler.mode=FAIR")
    wait_for(lambda: "still running" in browser.tiles()["Slowest task"][1], "a running task")
    browser.wait_for_text("is skewed")
    browser.open(driver.url, "stages/pool?filter=nightly")
    assert browser.text("td[data-key='Share of the slots now']") == "75%"

    browser.open(driver.url, "executors")
    [executor] = browser.rows("Executors")
    assert (executor["Tasks"], executor["Running"], executor["Failed"]) == ("13", "3", "1")

    browser.open(driver.url, "jobs")
    browser.press("Cancel job 0")
    driver.wait_for_output("Job 0 cancelled")
    browser.open(driver.url, "stages")
    browser.press("Cancel stage 1")
    driver.wait_for_output("Job 1 cancelled")
    browser.open(driver.url, "jobs/job?id=1")
    browser.wait_for_text("killed via Web UI")


def test_a_running_task_shows_its_stack(browser, start_stuck):
    start_stuck()
    assert "in ponder" in browser.follow("td[data-key=Status] a")


FAILS = """
with open("numbers", "w") as numbers:
    print(1, "x", sep="\\n", file=numbers)
try:
    sc.textFile("numbers", 1).map(int).count()
except Exception:
    ready()
time.sleep(600)
"""


def test_a_failed_job_says_why(browser, start_driver):
    url = start_driver(FAILS).url
    browser.open(url, "jobs")
    wait_for(lambda: browser.texts("td .badge") == ["failed"], "the job's end")
    assert re.fullmatch(r"count at run0.py:\d+", browser.text("td[data-key=Name] a"))
    browser.follow("td[data-key=Name] a")
    assert browser.text(".notice summary").startswith("ValueError: invalid literal")
    browser.click(".notice summary")
    assert re.search(r"line 2 of \S+/numbers", browser.text(".notice pre"))


def test_cancelling_can_be_turned_off(browser, start_stuck):
    driver = start_stuck("ui.killEnabled=false")
    assert browser.texts("button.kill") == []
    assert fetch(f"{driver.url}/jobs/job/kill/?id=0", "POST")[0] == 403


def test_another_sites_page_cannot_cancel(browser, start_stuck, processes, tmp_path):
    driver = start_stuck()
    (tmp_path / "empty").mkdir()
    browser.driver.get(f"{serve_history(processes, tmp_path / 'empty').url}/api/v1/version")
    post = "return fetch(arguments[0], {method: 'POST', mode: 'no-cors'}).then(() => 0, () => 0)"
    browser.script(post, f"{driver.url}/jobs/job/kill/?id=0")
    wait_for(lambda: "status of 403" in str(browser.driver.get_log("browser")), "the refusal")
    assert Api(driver.url).get(f"{driver.route}/jobs/0")["status"] == "RUNNING"


def test_a_refresh_keeps_what_is_open_selected_and_focused(browser, start_stuck):
    start_stuck()
    browser.wait_for_text("ValueError: not at first")
    assert browser.text("td summary").startswith("ValueError: not at first")
    browser.click("td summary")
    browser.script("""
        document.querySelector("td summary").focus();
        getSelection().selectAllChildren(document.querySelector("td pre"));""")
    state = "return [scrollY > 0, document.activeElement.tagName, String(getSelection())]"
    before, times = browser.script(state), browser.texts(".table td[data-key=Time]")
    browser.wait_for_refreshes(3)
    wait_for(lambda: browser.texts(".table td[data-key=Time]") != times, "later times")
    assert browser.script(state) == before and "Traceback" in before[2]
    assert browser.texts("td details[open]")


def test_a_page_says_when_it_is_stale_and_follows_a_rerun(browser, start_stuck, start_driver):
    driver = start_stuck()
    browser.open(driver.url, "jobs")
    driver.send_signal(signal.SIGSTOP)
    browser.wait_for_state("updating")
    driver.send_signal(signal.SIGCONT)
    browser.wait_for_state("live")

    driver.kill()
    driver.wait()
    browser.wait_for_text("This is how things stood at")
    wait_for(lambda: browser.texts(".badge") == ["no answer", "was running"], "the badges")
    port = f"ui.port={driver.url.rpartition(':')[2]}"
    start_driver("sc.range(1).count(); ready(); time.sleep(600)", port)
    wait_for(lambda: browser.texts(".badge") == ["live", "succeeded"], "the new run")
    assert "run1.py" in browser.text("#top")


def test_one_slow_reply_does_not_delay_the_next_refresh(browser, start_driver):
    """The page's clock jumps by an hour during one reply, and its pauses are noted, not taken."""
    driver = start_driver("ready(); time.sleep(600)")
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
