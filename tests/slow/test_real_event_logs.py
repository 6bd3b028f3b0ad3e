"""Real Spark logs, against what Spark's own History Server said of them."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pytest

from support import vonk
from support.eventlogs import real_logs, serve_history
from support.processes import Processes

LOGS = real_logs()
EXPECTED = json.loads((LOGS / "expected.json").read_text())["logs"]
ROUTES = {"application": "", "stages-0-0": "/stages/0/0?details=true"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("server")) as processes:
        yield serve_history(processes, LOGS)


def duration_ms(job):
    if "submissionTime" not in job or "completionTime" not in job:
        return None
    start, end = (
        datetime.fromisoformat(job[f"{k}Time"][:-3]) for k in ("submission", "completion")
    )
    return (end - start) // timedelta(milliseconds=1)


def by_status(rows, names):
    counts = Counter(row["status"] for row in rows)
    return {name: counts[name] for name in names}


def summarise(api, expected):
    base = f"applications/{expected['app_id']}"
    [attempt] = api.get(base)["attempts"]
    base += f"/{attempt['attemptId']}" if "attemptId" in attempt else ""
    jobs, stages, executors = (api.get(f"{base}/{r}") for r in ("jobs", "stages", "allexecutors"))
    tasks = {
        "succeeded": "numCompleteTasks",
        "failed": "numFailedTasks",
        "killed": "numKilledTasks",
    }
    return {
        "opens": True,
        "app_id": expected["app_id"],
        "attempt_id": attempt.get("attemptId"),
        "spark_version": attempt["appSparkVersion"],
        "completed": attempt["completed"],
        "jobs": by_status(jobs, expected["jobs"]),
        "stage_attempts": by_status(stages, expected["stage_attempts"]),
        "tasks": {name: sum(stage[key] for stage in stages) for name, key in tasks.items()},
        "executors": {
            "total": len(executors),
            "excluding_driver": sum(row["id"] != "driver" for row in executors),
            "removed": sum(not row["isActive"] for row in executors),
        },
        "executor_run_time_ms": sum(stage["executorRunTime"] for stage in stages),
        "job_duration_ms": {str(job["jobId"]): duration_ms(job) for job in jobs},
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_the_expected_values(api, name):
    if EXPECTED[name]["opens"]:
        assert summarise(api, EXPECTED[name]) == EXPECTED[name]
    else:
        [message] = [row["message"] for row in api.get("vonk/problems") if row["log"] == name]
        assert "Line 4 " in message


def test_the_other_codecs(processes):
    api = serve_history(processes, LOGS / "other-codecs")
    for path in (LOGS / "other-codecs").iterdir():
        assert summarise(api, EXPECTED[path.stem]) == EXPECTED[path.stem]


def without_file_times(value):
    if isinstance(value, list):
        return [without_file_times(item) for item in value]
    if isinstance(value, dict):
        return {k: without_file_times(v) for k, v in value.items() if "lastUpdated" not in k}
    return value


@pytest.mark.parametrize(
    "saved", sorted(LOGS.glob("api-v1/**/*.json")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_the_saved_replies(api, saved):
    route = "applications"
    if saved.stem != "applications":
        route += f"/{saved.parent.name}{ROUTES.get(saved.stem, '/' + saved.stem)}"
    assert without_file_times(api.get(route)) == without_file_times(json.loads(saved.read_text()))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_report_accounts_for_the_whole_run(name):
    report = json.loads(vonk("report", LOGS / name, "--json").stdout)
    assert (
        report["driverOnlyMs"] + report["waitingMs"] + report["workingMs"] == report["durationMs"]
    )
    assert 0 < report["criticalPathMs"] <= report["durationMs"] - report["driverOnlyMs"]
    costs = [finding["costMs"] for finding in report["findings"]]
    assert costs == sorted(costs, reverse=True)
    if name == "application_1603128018386_7846.zstd":  # It has 80 job ends for 75 starts.
        assert report["warnings"] == ["Job events are missing: 5 stages belong to no job."]
    else:
        assert report["complete"] == EXPECTED[name].get("completed", False), report["warnings"]
