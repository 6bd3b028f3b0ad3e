"""Every page's totals are those of Spark's routes of the API, and its tables fit 1,024 px."""

import json
import re
from collections import Counter

import pytest

from support import SHARED, wait_for
from support.eventlogs import Api, serve_history

EXPECTED = SHARED / "eventlogs" / "expected.json"
LOGS = json.loads(EXPECTED.read_text())["logs"].values() if EXPECTED.exists() else []
UNITS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000}
UNITS |= {unit: 1024**power for power, unit in enumerate(["B", "KiB", "MiB", "GiB", "TiB"])}
PAGE_ROWS = 50

FORGETS = """
for number in range(30):
    try:
        sc.parallelize([number], 1).foreach(lambda n: (time.sleep(0.01), 1 / (n // 2)))
    except Exception:
        pass
kept = sc.parallelize(range(1000), 20).persist(StorageLevel.DISK_ONLY)
kept.map(lambda n: (n % 3, n)).groupByKey(20).count()
ready()
time.sleep(600)
"""


def shows(text, amount):
    """Whether `text` is that time or size, to the last digit that it has."""
    parts = re.findall(r"([\d.,]+) (\w+)", text)
    shown = sum(float(number.replace(",", "")) * UNITS[unit] for number, unit in parts)
    return abs(shown - amount) <= UNITS[parts[-1][1]] * (0.051 if "." in text else 0.51)


def number(text, word=""):
    """The first count in `text`, or the one before `word`. A blank is 0."""
    found = re.search(rf"(\d[\d,]*) ?{word}", text)
    return int(found[1].replace(",", "")) if found else 0


def tasks_of(stages, kinds=("Active", "Complete", "Failed", "Killed")):
    return sum(stage[f"num{kind}Tasks"] for stage in stages for kind in kinds)


def task_ms(stages):
    ended = sum(part["taskTime"] for stage in stages for part in stage["executorSummary"].values())
    return ended + sum(task["duration"] for stage in stages for task in stage["tasks"].values())


class Answers:
    """What a server says of an application at Spark's routes."""

    def __init__(self, url, app):
        def get(route):
            return Api(url).get(f"applications/{app}/{route}")

        self.jobs = {job["jobId"]: job for job in get("jobs")}
        stages = get("stages?details=true&taskStatus=running")
        self.attempts = {(stage["stageId"], stage["attemptId"]): stage for stage in stages}
        self.stages = stages
        self.executors = {executor["id"]: executor for executor in get("allexecutors")}
        self.queries = {query["id"]: query for query in get("sql?length=100000")}
        self.rdds = get("storage/rdd")


class Pages:
    """An application's pages, what its server has `kept`, and the `whole` of what happened."""

    def __init__(self, browser, url, home, kept, whole):
        self.browser, self.url, self.home, self.kept, self.whole = browser, url, home, kept, whole

    def open(self, route):
        """Returns the page's tiles."""
        self.browser.open(self.url, self.home + route)
        assert self.browser.hidden_columns() == []
        return self.browser.tiles()

    def listed(self, card, kept, whole):
        """The first rows of a table, which must account for all the others."""
        rows = self.browser.rows(card)
        assert len(rows) == min(len(kept), PAGE_ROWS)
        assert len(kept) <= PAGE_ROWS or f"of {len(kept):,}" in self.browser.text(".pager")
        assert number(self.browser.text(".notice"), "older") == len(whole) - len(kept)
        return rows


@pytest.fixture
def pages(request, browser, start_driver, processes, tmp_path):
    if request.param != "live":
        url = request.getfixturevalue("history")
        answers = Answers(url, request.param)
        return Pages(browser, url, f"history/{request.param}/", answers, answers)
    limits = ["ui.retainedJobs=5", "ui.retainedStages=3", "ui.retainedTasks=8"]
    log = ["eventLog.enabled=true", "eventLog.dir=events", "eventLog.logBlockUpdates.enabled=true"]
    (tmp_path / "events").mkdir()
    url = start_driver(FORGETS, *limits, *log).url
    history = serve_history(processes, tmp_path / "events")
    app = wait_for(lambda: history.get("applications"))[0]["id"]
    wait_for(lambda: len(history.get(f"applications/{app}/jobs?status=succeeded")) == 29)
    kept, whole = Answers(url, app), Answers(history.url, app)
    assert (len(kept.jobs), len(whole.jobs), len(kept.stages)) == (5, 31, 3) and whole.rdds
    return Pages(browser, url, "", kept, whole)


def check_progress(text, row):
    assert number(text, "/") == row["numCompletedIndices"]
    assert number(text, "failed") == row["numFailedTasks"]


def check_overview(pages):
    tiles, whole = pages.open(""), pages.whole
    jobs = Counter(job["status"] for job in whole.jobs.values())
    assert number(tiles["Jobs"][0]) == jobs.total()
    assert number(tiles["Jobs"][1], "failed") == jobs["FAILED"]
    assert number(tiles["Tasks"][0]) == tasks_of(whole.stages)
    for kind in ("Failed", "Killed"):
        assert number(tiles["Tasks"][1], kind.lower()) == tasks_of(whole.stages, [kind])
    assert shows(tiles["Task time"][0], task_ms(whole.stages))
    assert number(tiles.get("SQL queries", [""])[0]) == len(whole.queries)
    workers = [row["isActive"] for row in whole.executors.values() if row["totalCores"]]
    if workers:  # Spark 1.2 records none.
        assert number(tiles["Executors"][0]) == workers.count(True)
        assert number(tiles["Executors"][1], "removed") == workers.count(False)


def check_jobs(pages):
    kept, whole = pages.kept, pages.whole
    pages.open("jobs")
    for row in pages.listed("Jobs", kept.jobs, whole.jobs):
        check_progress(row["Tasks"], whole.jobs[int(row["Job"])])

    # Of equals the oldest, whose stage a driver has forgotten.
    job = max(kept.jobs.values(), key=lambda job: (job["numFailedTasks"], -job["jobId"]))
    tiles = pages.open(f"jobs/job?id={job['jobId']}")
    check_progress(" ".join(tiles["Tasks"]), job)
    stages = [stage for stage in whole.stages if stage["stageId"] in job["stageIds"]]
    assert shows(tiles["Task time"][0], task_ms(stages))
    assert shows(tiles["Shuffled"][0], sum(stage["shuffleWriteBytes"] for stage in stages))


def check_stages(pages):
    kept, whole = pages.kept, pages.whole
    pages.open("stages")
    for row in pages.listed("Stages", kept.stages, whole.stages):
        attempt = int(re.search(r"attempt (\d+)|$", row["Stage"])[1] or 1) - 1
        stage = whole.attempts[number(row["Stage"]), attempt]
        check_progress(row["Tasks"], stage)
        assert shows(row.get("Shuffle read") or "0 B", stage["shuffleReadBytes"])

    stage = max(kept.stages, key=lambda row: (row["numFailedTasks"], row["numCompleteTasks"]))
    tiles = pages.open(f"stages/stage?id={stage['stageId']}&attempt={stage['attemptId']}")
    check_progress(" ".join(tiles["Tasks"]), stage)
    assert shows(tiles.get("Input", ["0 B"])[0], stage["inputBytes"])
    assert sum(number(row["Tasks"]) for row in pages.browser.rows("Executors")) == tasks_of([stage])
    if kept is not whole:
        assert "older tasks (spark.ui.retainedTasks)" in pages.browser.text()


def check_pools(pages):
    pages.open("stages/pool")
    rows = {row["Pool"]: row for row in pages.browser.rows("Pools")}
    begun = [stage for stage in pages.whole.stages if "submissionTime" in stage]
    for pool in {stage["schedulingPool"] for stage in begun}:
        stages = [stage for stage in begun if stage["schedulingPool"] == pool]
        assert number(rows[pool]["Stages"]) == len(stages)
        assert shows(rows[pool]["Task time"], task_ms(stages))


def check_executors(pages):
    tiles, whole = pages.open("executors"), pages.whole
    present = [executor for executor in whole.executors.values() if executor["isActive"]]
    assert number(tiles["Cores"][0]) == sum(executor["totalCores"] for executor in present)
    assert shows(tiles["Task time"][0], task_ms(whole.stages))
    assert shows(tiles["Shuffled"][0], sum(stage["shuffleWriteBytes"] for stage in whole.stages))
    cached = sum(rdd["memoryUsed"] + rdd["diskUsed"] for rdd in whole.rdds)
    assert shows(tiles.get("Cached", ["0 B"])[0], cached)
    for row in pages.listed("Executors", pages.kept.executors, whole.executors):
        executor = whole.executors[row["Executor"]]
        assert number(row.get("Failed", "")) == executor["failedTasks"]
        if executor["id"] != "driver" and not executor["activeTasks"]:
            assert shows(row["Task time"], executor["totalDuration"])


def check_storage(pages):
    pages.open("storage")
    rdds = {rdd["id"]: rdd for rdd in pages.whole.rdds}
    for row in pages.listed("Storage", rdds, rdds):
        assert shows(row["On disk"], rdds[int(row["RDD"])]["diskUsed"])


def check_queries(pages):
    queries = pages.whole.queries
    pages.open("SQL")
    for row in pages.listed("SQL queries", queries, queries):
        query = queries[int(row["Query"])]
        jobs = [*query["runningJobIds"], *query["successJobIds"], *query["failedJobIds"]]
        assert shows(row["Time"], query["duration"]) and number(row["Jobs"]) == len(jobs)


@pytest.mark.parametrize(
    "pages", ["live", *(log["app_id"] for log in LOGS if log["opens"])], indirect=True
)
def test_every_pages_totals_are_the_apis(pages):
    with pages.browser.window(1024):
        check_overview(pages)
        check_jobs(pages)
        check_stages(pages)
        check_pools(pages)
        check_executors(pages)
        check_storage(pages)
        check_queries(pages)
