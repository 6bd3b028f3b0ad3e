"""Every page of the web UI in headless Chromium: live, from Vonk's log and from Spark's."""

import json
import re
import shutil
import statistics

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains

from support import VONK, wait_for, write_program
from support.eventlogs import Log, real_logs, repaired_log, serve_history, stage
from support.processes import Processes
from support.standalone import Cluster

MARKUP = "<img src=x onerror=\"document.title='hit'\"></script>"
TABS = ["", "jobs", "stages", "timeline", "stages/pool", "executors", "storage", "environment"]
GO_TO = "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('hashchange'))"
QUERY = "history/application_1751493828576_0001"


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.script = driver.execute_script

    def open(self, url, route="", state="ready"):
        """Returns the page's text. It must load without a word in the console."""
        if self.driver.current_url.startswith(f"{url}/#"):
            self.driver.get_log("browser")
            self.script(GO_TO, f"#/{route}")
        else:
            self.driver.get("about:blank")
            self.driver.get_log("browser")
            self.driver.get(f"{url}/#/{route}")
        return self.loaded(state)

    def loaded(self, state="ready"):
        now = "return document.querySelector('.page')?.dataset.state"
        wait_for(lambda: self.script(now) in ("ready", "failed"), "the page")
        text = self.text()
        assert self.script(now) == state, text
        assert state == "failed" or self.driver.get_log("browser") == []
        assert not re.search(r"\bNaN\b|\bundefined\b|\[object |Infinity", text), text
        return text

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def texts(self, selector):
        code = """
            const elements = [...document.querySelectorAll(arguments[0])];
            return elements.map((element) => element.innerText ?? element.textContent);"""
        return self.script(code, selector)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        """In one step, since a live page may replace the element at any moment."""
        self.script("document.querySelector(arguments[0]).click()", selector)

    def address_of(self, selector):
        return self.script("return document.querySelector(arguments[0]).href", selector)

    def wait_for_text(self, text):
        wait_for(lambda: text in self.text(), repr(text))

    def colours(self, selector):
        """How many colours a canvas shows, once it shows any."""
        code = """
            const canvas = document.querySelector(arguments[0]);
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return new Set(new Uint32Array(image.data.buffer)).size - 1;"""
        return wait_for(lambda: self.script(code, selector), selector)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless=new",
        "--no-sandbox",  # Chromium's own sandbox does not start as root or in a container.
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1000",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Browser(driver)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("history")) as processes:
        api = serve_history(processes, real_logs())
        wait_for(lambda: len(api.get("applications")) >= 15, "the logs to be listed")
        yield api.url


def test_the_list_filters_sorts_and_leads_to_an_attempt(browser, history):
    browser.open(history)
    assert len(browser.texts("tbody tr")) >= 15 and "incomplete" in browser.text("tbody")
    browser.click("th:last-child button")
    assert "application_1640227485896_0002" in browser.texts("tbody tr")[0]
    browser.find("input.search").send_keys("407508")
    browser.click("tbody a")
    browser.wait_for_text("attempt 1")


def test_every_page_of_a_spark_log(browser, history):
    wanted = [
        "13,504",
        "query72",
        "Shuffle write",
        "Drag across",
        "FAIR",
        "node-3",
        "cached",
        "spark.master",
    ]
    for tab, text in zip(TABS, wanted):
        assert text in browser.open(history, f"{QUERY}/{tab}")
    browser.open(history, f"{QUERY}/jobs/job?id=47")
    assert len(browser.texts(".node")) == 5 and len(browser.texts(".node.skipped")) == 4
    text = browser.open(history, f"{QUERY}/stages/stage?id=37")
    assert "1 / 9" not in text and "9 / 9" in text and len(browser.texts(".node.rdd")) > 1
    assert "Exchange" in browser.text(".node.rdd") and "{" not in browser.text(".node.rdd")
    assert browser.colours(".plot canvas") > 2 and browser.colours(".timeline canvas") > 2
    fetched = browser.script("return performance.getEntriesByType('resource').map(r => r.name)")
    assert fetched and all(address.startswith(history) for address in fetched)


@pytest.mark.parametrize(
    ("app", "text"),
    [
        ("local-1422981780767", "1 failed"),  # Spark 1.2: no job times and no executors.
        ("local-1622043423018", "incomplete"),
        ("application_1603128018386_7846", "2 removed"),
        ("application_1640227485896_0002", "879"),
    ],
)
def test_odd_logs_show_what_they_have(browser, history, app, text):
    assert text in browser.open(history, f"history/{app}")
    browser.open(history, f"history/{app}/stages/stage?id=0")
    browser.open(history, f"history/{app}/executors")


def test_failed_tasks_can_be_picked_out(browser, history):
    browser.open(history, "history/app-20161115172038-0000/stages/stage?id=0")
    browser.find("select[aria-label=Status]").send_keys("Failed")
    wait_for(lambda: "success" not in browser.texts("td .badge"))
    assert browser.texts("td .badge") == ["failed"] * 10 and "bad exec" in browser.text(
        "td .failure"
    )


def test_sparks_addresses_work_and_wrong_ones_say_so(browser, history):
    browser.driver.get(f"{history}/{QUERY}/stages/stage/?id=46&attempt=0")
    assert "Stage 46" in browser.loaded()
    assert "999" in browser.open(history, f"{QUERY}/jobs/job?id=999", "failed")
    assert "no such page" in browser.open(history, f"{QUERY}/jobs/nothing", "failed")


def test_the_theme_switches_and_is_remembered(browser, history):
    background = "return getComputedStyle(document.body).backgroundColor"
    browser.open(history)
    light = browser.script(background)
    browser.click(".theme")
    browser.driver.refresh()
    browser.loaded()
    assert browser.script(background) != light
    browser.click(".theme")
    assert browser.script(background) == light


def test_what_if_predicts_sweeps_and_refuses(browser, history):
    text = browser.open(history, f"{QUERY}/whatif?executors=2&sweep=1..10&deadline=3m")
    assert "with 2 executors of 16 cores" in text and "The knee is at" in text
    assert "The cheapest size that meets" in text and browser.colours(".plot canvas") > 2
    assert len(browser.texts(".timeline canvas")) == 2

    browser.find("[name='spark.task.cpus']").send_keys("17\n")
    browser.wait_for_text("an executor has only 16 cores")
    assert "Predicted" not in browser.text()
    setting = "conf=spark.scheduler.allocation.file%3D/etc/hostname"
    browser.driver.get(f"{history}/#/{QUERY}/whatif?{setting}")
    browser.wait_for_text("paste the file's content")


def test_names_from_a_log_stay_text(browser, processes, tmp_path):
    failure = {"Reason": "ExceptionFailure", "Description": MARKUP, "Full Stack Trace": MARKUP}
    work = stage(0, 100, 30, 10, name=MARKUP, details=MARKUP)
    work["tasks"].insert(0, {"start": 100, "end": 105, "reason": failure})
    log = Log(name=MARKUP, settings={"spark.note": MARKUP}).job(0, work).end(200)
    log.events[3]["Executor Info"]["Log Urls"] = {"stderr": "javascript:document.title='hit'"}
    log.save(tmp_path / "app-1")
    (tmp_path / "<b>broken").write_text("no log")
    url = serve_history(processes, tmp_path).url
    assert "<b>broken" in browser.open(url)
    for route in [*TABS, "jobs/job?id=0", "stages/stage?id=0", "whatif"]:
        assert MARKUP in browser.open(url, f"history/app-1/{route}")
        assert browser.texts("img[src=x], a[href^=javascript]") == []
        assert browser.driver.title != "hit"


@pytest.mark.parametrize("width", [360, 800, 1100])
def test_every_tab_is_in_view_beside_a_long_name(browser, processes, tmp_path, width):
    Log(name="nightly " * 40).job(0, stage(0, 100, 30)).end(200).save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        browser.open(url, "history/app-1")
        in_view = """
            return [...document.querySelectorAll("nav a, .theme")].map((tab) => {
              const { right, top, height } = tab.getBoundingClientRect();
              return document.elementFromPoint(right - 4, top + height / 2) === tab;
            });"""
        assert browser.script(in_view) == [True] * (len(TABS) + 2)
    finally:
        browser.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_repaired_job_adds_up_and_attempts_lead_to_each_other(browser, processes, tmp_path):
    log = repaired_log()
    for event in log.events:
        if event.get("Task End Reason") == {"Reason": "FetchFailed"}:
            del event["Task Metrics"]  # Spark records none.
    log.save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    text = browser.open(url, "history/app-1/jobs/job?id=1")
    assert "2 / 2" in browser.text(".tiles") and "pending" not in text
    assert "unfinished tasks" in browser.open(url, "history/app-1/stages/stage?id=3")
    assert browser.texts("td .badge") == ["failed", "success"]  # The slowest first.
    assert "see attempt 1" in browser.open(url, "history/app-1/stages/stage?id=2")
    assert browser.address_of(".facts a").endswith("id=2&attempt=0")


def test_a_large_graph_opens_at_its_first_stage(browser, processes, tmp_path):
    chain = [stage(n, n * 10, 5, parents=[n - 1, n - 2, n - 7]) for n in range(100)]
    Log().job(0, *chain).end(1000).save(tmp_path / "app-1")
    browser.open(serve_history(processes, tmp_path).url, "history/app-1/jobs/job?id=0")
    in_view = """
        const [frame, first] = [".graph", ".node"].map((name) =>
          document.querySelector(name).getBoundingClientRect());
        return frame.top <= first.top && first.bottom <= frame.bottom;"""
    assert browser.script(in_view)


def test_the_timeline_zooms_and_picks_among_100000_tasks(browser, processes, tmp_path):
    log = Log(cores=8)
    for executor in range(2, 26):
        log.add_executor(str(executor), 8)
    tasks = [
        {"start": n // 200 * 100, "end": n // 200 * 100 + 95, "executor": str(n % 25 + 1)}
        for n in range(100_000)
    ]
    log.job(0, {"id": 7, "start": 0, "tasks": tasks}).end(50_000).save(tmp_path / "app-1")
    browser.open(serve_history(processes, tmp_path).url, "history/app-1/timeline")
    canvas = browser.find(".timeline canvas")
    assert canvas.get_attribute("aria-label").startswith("100,000 tasks")

    frames = browser.driver.execute_async_script(
        """
        const [canvas, done] = arguments;
        const times = [];
        for (const key of "+-".repeat(10)) {
          canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
          await new Promise(requestAnimationFrame);
          times.push(Number(canvas.dataset.drawMs));
        }
        done(times);""",
        canvas,
    )
    print(f"Drawing a frame took {statistics.median(frames)} ms at the median.")

    ActionChains(browser.driver).drag_and_drop_by_offset(canvas, 12, 0).perform()
    ActionChains(browser.driver).move_to_element_with_offset(canvas, 0, 3).perform()
    wait_for(browser.find("#tip").is_displayed, "the tip")
    task = int(re.match(r"Task (\d+) of stage 7", browser.text("#tip"))[1])
    assert 40_000 < task < 55_000
    ActionChains(browser.driver).click().perform()
    wait_for(lambda: "stage?id=7" in browser.driver.current_url, "the stage's address")
    browser.wait_for_text("Stage 7")
    assert "100,000 / 100,000" in browser.loaded()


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
    assert "parent" in browser.texts(".reasons .badge.warn") and "live" in browser.text("#top")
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


TALKS = """
import sys, time
from pyspark import SparkContext

with SparkContext(appName="Talks") as sc:
    greet = lambda _: print("hello from a task", file=sys.stderr, flush=True)
    sc.parallelize([1], 1).foreach(greet)
    print(sc.uiWebUrl, "is ready", flush=True)
    time.sleep(600)
"""


def test_the_masters_pages_lead_to_jobs_and_executor_logs(browser, processes, tmp_path):
    cluster = Cluster(processes, tmp_path)
    page = cluster.start_master().page
    assert "No worker has registered" in browser.open(page)
    worker = cluster.start_worker()
    driver = cluster.start_app(cluster.program(TALKS), "--conf=spark.ui.port=0")
    url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
    browser.wait_for_text("2 / 2")
    assert worker.id in browser.text()

    browser.click("td a")
    browser.wait_for_text("Open its jobs")
    assert browser.address_of(".facts a").rstrip("/") == url
    for _ in ("the master's link", "the driver's"):
        browser.driver.get(browser.address_of("td a"))
        assert "hello from a task" in browser.text()
        browser.open(url, "executors")
    assert "knows no application" in browser.open(page, "app?appId=none", "failed")
