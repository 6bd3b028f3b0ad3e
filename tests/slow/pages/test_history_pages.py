"""The history server's pages in headless Chromium."""

import re

import pytest
from selenium.webdriver import ActionChains

from support import wait_for
from support.browser import TABS
from support.eventlogs import Log, repaired_log, serve_history, simple_log, stage

MARKUP = "<img src=x onerror=\"document.title='hit'\"></script>"
QUERY = "history/application_1751493828576_0001"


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


def test_failed_tasks_can_be_picked_out(browser, history):
    browser.open(history, "history/app-20161115172038-0000/stages/stage?id=0")
    browser.choose("Status", "Failed")
    wait_for(lambda: browser.texts("td .badge") == ["failed"] * 10, "the failed tasks")
    browser.driver.refresh()
    browser.loaded()
    assert len(browser.texts("td .badge")) == 10 and "bad exec" in browser.text("td .failure")


def test_sparks_addresses_work_and_wrong_ones_say_so(browser, history):
    assert "Stage 46" in browser.visit(f"{history}/{QUERY}/stages/stage/?id=46&attempt=0")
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
    log = Log(name=MARKUP, settings={"spark.note": MARKUP}).query(0, 0, 150, work, error=MARKUP)
    log.events[4] |= {"description": MARKUP}
    log.events[5] |= {"physicalPlanDescription": MARKUP}
    log.remove_executor("1", 180, MARKUP).end(200)
    log.events[3]["Executor Info"]["Log Urls"] = {"stderr": "javascript:document.title='hit'"}
    log.save(tmp_path / "app-1")
    (tmp_path / "<b>broken").write_text("no log")
    url = serve_history(processes, tmp_path).url
    assert "<b>broken" in browser.open(url)
    for route in [
        *TABS,
        "jobs/job?id=0",
        "stages/stage?id=0",
        "SQL",
        "SQL/execution?id=0",
        "whatif",
    ]:
        assert MARKUP in browser.open(url, f"history/app-1/{route}")
        assert browser.texts("img[src=x], a[href^=javascript]") == []
        assert browser.driver.title != "hit"


@pytest.mark.parametrize("width", [360, 800, 1100])
def test_every_tab_is_in_view_beside_a_long_name(browser, processes, tmp_path, width):
    Log(name="nightly " * 40).job(0, stage(0, 100, 30)).end(200).save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    with browser.window(width):
        browser.open(url, "history/app-1")
        in_view = """
            return [...document.querySelectorAll("nav a, .theme")].map((tab) => {
              const { right, top, height } = tab.getBoundingClientRect();
              return document.elementFromPoint(right - 4, top + height / 2) === tab;
            });"""
        assert browser.script(in_view) == [True] * (len(TABS) + 2)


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

    browser.colours(".timeline canvas")
    ActionChains(browser.driver).drag_and_drop_by_offset(canvas, 12, 0).perform()
    ActionChains(browser.driver).move_to_element_with_offset(canvas, 0, 3).perform()
    wait_for(browser.find("#tip").is_displayed, "the tip")
    task = int(re.match(r"Task (\d+) of stage 7", browser.text("#tip"))[1])
    assert 40_000 < task < 55_000
    ActionChains(browser.driver).click().perform()
    wait_for(lambda: "stage?id=7" in browser.driver.current_url, "the stage's address")
    browser.wait_for_text("Stage 7")
    assert "100,000 / 100,000" in browser.loaded()


def test_the_overview_and_the_stage_give_one_verdict_on_skew(browser, history):
    app = "history/application_1472176676028_407508/1"
    browser.open(history, f"{app}/stages/stage?id=0")
    verdict = browser.text(".card[data-key='Task times'] .card-head p")
    assert "is skewed" in verdict and verdict in browser.open(history, app)


def test_both_lost_executors_and_a_failed_jobs_reason_are_shown(browser, history):
    app = "history/application_1603128018386_7846"
    text = browser.open(history, app)
    assert text.count("was lost after") == 2 and "had 53 task attempts fail" in text
    browser.open(history, f"{app}/jobs/job?id=79")
    assert "SparkContext was shut down" in browser.text(".notice.bad")
    tiles = browser.tiles()
    assert (tiles["Tasks"], tiles["Stages"]) == (("212 / 213", "53 failed"), ("2", "1 not run"))
    assert "output lost" in browser.open(history, f"{app}/stages/stage?id=238&sort=ID")


def test_queries_lead_to_their_jobs_and_plans(browser, history):
    browser.visit(f"{history}/history/application_1707709865217_0493/SQL/")
    assert len(browser.texts("tbody tr")) == 5
    assert "SortMergeJoin" in browser.follow("tbody a") and browser.tiles()["Jobs"][0] == "4"
    assert "query 4" in browser.follow("tbody a")
    browser.follow("nav a[href$=jobs]")
    assert len({row["Query"] for row in browser.rows("Jobs")}) == 5


def test_a_filter_matches_what_is_shown_and_times_name_their_zone(browser, history):
    browser.open(history, f"{QUERY}/stages?filter=14")
    rows = browser.texts("tbody tr")
    assert rows and all("14" in row for row in rows)
    browser.open(history)
    started = browser.texts("td[data-key=Started]")[0]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d [\d:]{8} \S+", started)
    browser.find("input.search").send_keys(started[:10])
    assert {cell[:10] for cell in browser.texts("td[data-key=Started]")} == {started[:10]}


def test_back_and_reload_keep_the_filter_order_page_and_scrolling(browser, history):
    browser.open(history, f"{QUERY}/stages")
    browser.find("input.search").send_keys("e")
    browser.click("th[data-key=Time] button")
    browser.click(".pager button:last-child")
    rows = browser.texts("tbody tr")
    assert browser.driver.current_url.endswith("?filter=e&sort=-Time&page=2")
    browser.driver.refresh()
    browser.loaded()
    assert browser.texts("tbody tr") == rows

    browser.click(".pager button")
    rows = browser.texts("tbody tr")
    browser.script("scrollTo(0, 300)")
    wait_for(lambda: browser.script("return history.state?.scrollY") == 300, "the scrolling")
    browser.click("tbody a")
    browser.wait_for_text("Median task")
    browser.driver.back()
    wait_for(lambda: browser.texts("tbody tr") == rows, "the same rows")
    wait_for(lambda: browser.script("return scrollY") == 300, "the same place")


def test_a_log_that_finishes_loses_its_incomplete_badge(browser, processes, tmp_path):
    lines = simple_log().lines()
    (tmp_path / "app-1").write_text("".join(lines[:-1]))
    browser.open(serve_history(processes, tmp_path).url, "history/app-1")
    browser.wait_for_state("incomplete")
    with (tmp_path / "app-1").open("a") as log:
        log.write(lines[-1])
    browser.wait_for_state("complete")


def test_nothing_runs_in_an_application_that_has_ended(browser, processes, tmp_path):
    log = Log().job(0, stage(0, 100, 30, 900))
    del log.events[-3:]  # The ends of the slow task, the stage and the job.
    log.end(2000).events[-1]["ExitCode"] = 3
    log.save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    assert "failed, with exit code 3" in browser.open(url, "history/app-1")
    assert browser.tiles()["Jobs"] == ("1", "1 unfinished")
    for route in ("jobs", "stages", "jobs/job?id=0", "stages/stage?id=0", "executors"):
        text = browser.open(url, f"history/app-1/{route}").lower()
        assert "unfinished" in text and browser.texts(".badge.busy") == [] and "alive" not in text


def test_times_on_later_days_have_their_dates(browser, processes, tmp_path):
    day = 86_400_000
    log = Log().job(0, stage(0, 0, 10)).job(1, stage(1, 3 * day, 10)).end(4 * day)
    log.save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    browser.open(url, "history/app-1/jobs")
    assert [row["Started"].count("2023-11-") for row in browser.rows("Jobs")] == [1, 0]
    browser.open(url, "history/app-1/jobs?filter=2023-11")
    assert [row["Job"] for row in browser.rows("Jobs")] == ["1"]


def test_tables_with_every_column_fit(browser, processes, tmp_path):
    day, size = 86_400_000, 999 << 20
    work = stage(0, 2 * day, *[day // 7] * 30)
    failure = {"Reason": "ExceptionFailure", "Full Stack Trace": "x" * 300}
    work["tasks"].insert(0, {"start": 2 * day, "end": 2 * day + 5, "reason": failure})
    log = Log().add_executor("2", 64, at=day).query(0, day, 3 * day, work)
    for event in log.of("TaskEnd"):
        event["Task Metrics"] |= {
            "JVM GC Time": day // 70,
            "Disk Bytes Spilled": size,
            "Input Metrics": {"Bytes Read": size},
            "Output Metrics": {"Bytes Written": size},
            "Shuffle Read Metrics": {"Local Bytes Read": size},
            "Shuffle Write Metrics": {"Shuffle Bytes Written": size},
        }
    log.of("JobStart")[0]["Properties"]["spark.jobGroup.id"] = "nightly_" * 20
    log.of("StageSubmitted")[0]["Properties"] = {"spark.scheduler.pool": "nightly_" * 20}
    log.of("ExecutorAdded")[0]["Executor Info"]["Log Urls"] = {"stdout": "a", "stderr": "b"}
    log.events.remove(log.of("TaskEnd")[-1])
    log.remove_executor("2", 3 * day, "y" * 300).end(4 * day).save(tmp_path / "app-1")
    url = serve_history(processes, tmp_path).url
    with browser.window(1024):
        for route in ("jobs", "stages", "stages/stage?id=0", "stages/pool", "executors", "SQL"):
            browser.open(url, f"history/app-1/{route}")
            assert browser.hidden_columns() == []
