"""`vonk history` and /api/v1, on logs that are sound and on logs that are not."""

import gzip
import json
import signal
import zipfile

import pytest

from support import ROOT, vonk, wait_for
from support.eventlogs import Log, repaired_log, serve_history, simple_log, stage

APP = "applications/app-1"


@pytest.fixture
def serve(processes, tmp_path):
    return lambda *options: serve_history(processes, tmp_path, *options)


def ids(rows, key="id"):
    return [row[key] for row in rows]


def warnings(api):
    return " ".join(api.get(f"{APP}/vonk/summary")["warnings"])


def test_a_log_that_was_renamed_since_the_last_listing_is_found(serve, tmp_path):
    for number in range(300):  # The longer a listing takes, the longer it is kept.
        simple_log(app=f"app-{number}").save(tmp_path / f"app-{number}.inprogress")
    api = serve()
    for number in range(20):
        (tmp_path / f"app-{number}.inprogress").rename(tmp_path / f"app-{number}")
        assert ids(api.get(f"applications/app-{number}/jobs"), "jobId") == [0]


def test_jobs_stages_and_executors(serve, tmp_path):
    simple_log().save(tmp_path / "app-1")
    api = serve()
    [job] = api.get(f"{APP}/jobs")
    assert (job["status"], job["numCompletedTasks"]) == ("SUCCEEDED", 3)
    assert job["submissionTime"] == "2023-11-14T22:13:20.100GMT"
    assert api.get(f"{APP}/jobs?status=failed&status=running") == []
    whole = api.get(f"{APP}/stages/0/0")
    assert (whole["executorRunTime"], whole["details"]) == (60, 'line "1"\nline 2')
    assert whole["peakExecutorMetrics"]["MinorGCCount"] == 3
    assert ids(whole["tasks"]["0"]["accumulatorUpdates"], "name") == ["rows}"]
    [executor] = api.get(f"{APP}/executors")
    assert (executor["completedTasks"], executor["totalDuration"]) == (3, 60)
    assert warnings(api) == ""
    assert 'executor_id="1"} 0.060\n' in api.fetch(f"/api/v1/{APP}/vonk/prometheus")[1]
    api.server.send_signal(signal.SIGTERM)
    assert api.server.wait(60) == 0


def test_tasks_are_paged_sorted_and_summarised(serve, tmp_path):
    simple_log().save(tmp_path / "app-1")
    api = serve()
    for query, expected in {
        "": [0, 1, 2],
        "offset=1&length=1": [1],
        "offset=9": [],
        "sortBy=runtime": [1, 2, 0],
        "sortBy=DECREASING_RUNTIME&length=2": [0, 2],
        "sortBy=-duration&offset=1": [2, 1],
        "status=failed": [],
    }.items():
        assert ids(api.get(f"{APP}/stages/0/0/taskList?{query}"), "taskId") == expected
    summary = api.get(f"{APP}/stages/0/0/taskSummary?quantiles=0,0.5,1")
    assert summary["executorRunTime"] == [10, 20, 30]


def test_bad_requests_are_explained(serve, tmp_path):
    simple_log().save(tmp_path / "app-1")
    api = serve()
    for route, status, words in [
        ("applications/other/jobs", 404, "no such app: other"),
        ("applications?minDate=soon", 400, "minDate"),
        (f"{APP}/jobs/7", 404, "unknown job: 7"),
        (f"{APP}/jobs?status=late", 400, "RUNNING|SUCCEEDED"),
        (f"{APP}/stages/0/1", 404, "unknown attempt"),
        (f"{APP}/stages/99999999999", 404, "route"),
        (f"{APP}/stages/0/0/taskList?length=-1", 400, "length"),
        (f"{APP}/stages/0/0/taskSummary?quantiles=2", 400, "quantiles"),
    ]:
        assert words in api.get(route, status)["message"]


def test_attempts_and_filters(serve, tmp_path):
    Log(attempt="1").save(tmp_path / "app-1_1.inprogress")
    simple_log(attempt="2", start=50).save(tmp_path / "app-1_2")
    simple_log(app="app-2", start=86_400_000).save(tmp_path / "app-2")
    Log(app="app-3").save(tmp_path / "app-3.inprogress")
    api = serve()
    assert ids(api.get("applications")) == ["app-2", "app-1", "app-3"]
    assert ids(api.get(APP)["attempts"], "attemptId") == ["2", "1"]
    assert [len(api.get(f"{APP}/{path}jobs")) for path in ("1/", "2/", "")] == [0, 1, 1]
    assert ids(api.get("applications?status=running")) == ["app-3"]
    assert ids(api.get("applications?minDate=2023-11-15")) == ["app-2"]
    assert ids(api.get("applications?maxEndDate=2023-11-14T23:13:21.000%2B0100")) == ["app-1"]
    assert ids(api.get("applications?limit=1")) == ["app-2"]


def test_a_log_is_followed_while_it_is_written(serve, tmp_path):
    lines = simple_log().lines()
    api = serve()
    path = tmp_path / "app-1.inprogress"

    def grow_to(text):
        with path.open("a") as log:
            log.write(text[log.tell() :])

    grow_to("".join(lines[:8]) + lines[8][:50])
    wait_for(lambda: api.get("applications?status=running"))
    assert api.get(f"{APP}/jobs/0")["status"] == "RUNNING"
    assert "cut off in line 9" in warnings(api)
    grow_to("".join(lines[:-1]))
    wait_for(lambda: api.get(f"{APP}/jobs/0")["status"] == "SUCCEEDED")
    assert "incomplete" in warnings(api)
    grow_to("".join(lines))
    path.rename(tmp_path / "app-1")
    wait_for(lambda: api.get("applications?status=completed"))
    assert warnings(api) == ""
    (tmp_path / "app-1").unlink()
    wait_for(lambda: api.get("applications") == [])


def test_only_what_a_growing_log_has_gained_is_read(serve, tmp_path):
    lines = Log().job(0, stage(0, 1, *[5] * 1000)).job(1, stage(1, 9, 5)).lines()
    path = tmp_path / "app-1.inprogress"
    path.write_text("".join(lines[:-1]))
    api = serve()
    assert api.get(f"{APP}/jobs/1")["status"] == "RUNNING"
    draft = tmp_path / ".draft"  # Only a reader that starts again would see the other cores.
    draft.write_text("".join(lines).replace('"Total Cores":2', '"Total Cores":7'))
    draft.rename(path)
    wait_for(lambda: api.get(f"{APP}/jobs/1")["status"] == "SUCCEEDED")
    assert ids(api.get(f"{APP}/executors"), "totalCores") == [2]


def test_one_bad_log_hides_no_other(serve, tmp_path):
    lines = simple_log().lines()
    (tmp_path / "app-1").write_text("".join([*lines[:7], lines[7][:-9] + "_\n", *lines[8:]]))
    (tmp_path / "opening").write_text("".join(["{oops\n", *simple_log(app="app-2").lines()]))
    (tmp_path / "noise.zstd").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(range(256)) * 9)
    (tmp_path / "notes.txt").write_text("hello\n")
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    api = serve()
    assert ids(api.get("applications")) == ["app-1"]
    assert api.get(f"{APP}/jobs/0")["numCompletedTasks"] == 2
    assert "Line 8 of app-1" in warnings(api)
    assert "1 task of a completed stage has no successful end" in warnings(api)
    problems = {row["log"]: row["message"] for row in api.get("vonk/problems")}
    assert set(problems) == {"app-1", "opening", "noise.zstd", "notes.txt"}
    assert "Line 1 of opening" in problems["opening"]
    assert "Line 1 of opening" in api.server.output()


def test_every_way_of_saving_a_log_reads_alike(serve, tmp_path):
    def lines(app):
        log = Log(app=app).job(0, stage(0, 1, 5, details="ends in \\"), stage(1, 6, 5, name="\x01"))
        return log.add("Novelty", {"Deep": [[{}]]}).end(20).lines()

    (tmp_path / "plain").write_text("".join(lines("plain")))
    spaced = [json.dumps(json.loads(line), sort_keys=True) for line in lines("spaced")]
    (tmp_path / "spaced").write_text("\n\n".join(spaced))
    windows = "\ufeff" + "".join(lines("windows")).replace("\n", "\r\n")
    (tmp_path / "windows").write_bytes(windows.encode())
    (tmp_path / "misnamed.lz4").write_bytes(gzip.compress("".join(lines("gzip")).encode()))
    rolling = tmp_path / "eventlog_v2_rolling"
    rolling.mkdir()
    for number, line in enumerate(lines("rolling"), 1):
        (rolling / f"events_{number}_rolling").write_text(line)
    compacted = tmp_path / "eventlog_v2_compacted"
    compacted.mkdir()
    (compacted / "events_2_compacted").write_text("superseded\n")
    (compacted / "events_2_compacted.compact").write_text("".join(lines("compacted")[:5]))
    (compacted / "events_3_compacted").write_text("".join(lines("compacted")[5:]))
    (tmp_path / "spark-1.0").mkdir()
    (tmp_path / "spark-1.0" / "EVENT_LOG_1").write_text("".join(lines(None)))

    api = serve()
    apps = ids(api.get("applications?status=completed"))
    assert set(apps) == {"plain", "spaced", "windows", "gzip", "rolling", "compacted", "spark-1.0"}
    for app in apps:
        notes = api.get(f"applications/{app}/vonk/summary")["warnings"]
        assert ["was compacted" in note for note in notes] == [True] * (app == "compacted")
        for route in ("stages?details=true", "vonk/dag"):
            expected = api.get(f"applications/spaced/{route}")
            assert api.get(f"applications/{app}/{route}") == expected


def test_the_end_of_a_large_plain_log_is_found(serve, tmp_path):
    Log().job(0, stage(0, 1, *[5] * 5000)).end(9).save(tmp_path / "app-1")
    api = serve("--conf", "spark.ui.retainedTasks=100")
    assert api.get(APP)["attempts"][0]["duration"] == 9
    whole = api.get(f"{APP}/stages/0/0")
    assert whole["numCompleteTasks"] == 5000 and len(whole["tasks"]) <= 100


def test_secrets_in_a_log_are_redacted(serve, tmp_path):
    settings = {"spark.my.Password": "a", "spark.url": "db?token=b", "spark.master": "yarn"}
    simple_log(settings=settings).save(tmp_path / "app-1")
    hidden = "*********(redacted)"
    shown = dict(serve().get(f"{APP}/environment")["sparkProperties"])
    assert shown == {"spark.my.Password": hidden, "spark.url": hidden, "spark.master": "yarn"}


def test_the_first_format_of_vonks_logs_still_opens(processes):
    api = serve_history(processes, ROOT / "tests/fixtures/formats/event-log")
    [app] = api.get("applications?status=completed")
    jobs = api.get(f"applications/{app['id']}/jobs")
    assert [(job["numFailedTasks"], job["numSkippedStages"]) for job in jobs] == [(0, 1), (1, 0)]


def test_a_missing_folder_is_refused(tmp_path):
    done = vonk("history", "--dir", tmp_path / "nowhere", "--port", 0, check=False)
    assert done.returncode == 1 and "nowhere" in done.stderr


def test_vonks_own_routes_refuse_a_parameter_that_they_would_ignore(serve, tmp_path):
    simple_log().save(tmp_path / "app-1")
    api = serve()
    for route, complaint in {
        "whatif?executor=4": "expected one of executors, size, executorCores",
        "whatif?executors=4&executorcores=2": "executorcores",
        "timeline?stageId=0": "expected one of job, query, stage, attempt",
        "dag?attempt=0": "give either",
        "dag?job=0&stage=0": "give either",
    }.items():
        status, text = api.fetch(f"/api/v1/{APP}/vonk/{route}")[:2]
        assert (status, complaint in text) == (400, True), text
    assert api.get(f"{APP}/vonk/whatif?executors=4&&_=123")["executors"] == 4
    assert len(api.get(f"{APP}/jobs?colour=red")) == 1


def test_an_attempt_that_never_started_is_skipped_though_a_later_one_ran(serve, tmp_path):
    repaired_log().save(tmp_path / "app-1")
    api = serve()
    states = {row["attemptId"]: row["status"] for row in api.get(f"{APP}/stages/2")}
    assert states == {0: "SKIPPED", 1: "COMPLETE"}
    job = api.get(f"{APP}/jobs/1")
    assert (job["numSkippedStages"], job["numSkippedTasks"]) == (1, 7)


def test_sql_queries_are_served_with_sparks_fields(serve, tmp_path):
    log = Log().query(0, 0, 900, stage(0, 100, 500)).query(1, 1000, 1800, stage(1, 1100, 500))
    log.end(2000).save(tmp_path / "app-1")
    api = serve()
    [second] = api.get(f"{APP}/sql?offset=1&planDescription=false")
    assert (second["id"], second["duration"], second["planDescription"]) == (1, 800, "")
    assert (second["successJobIds"], second["stageIds"]) == ([1], [1])
    assert api.get(f"{APP}/sql/0")["planDescription"].startswith("Scan")
    assert api.get(f"{APP}/vonk/jobs/1")["queryId"] == 1
    api.get(f"{APP}/sql/2", 404)


def test_a_downloaded_zip_is_listed(serve, tmp_path):
    with zipfile.ZipFile(tmp_path / "eventLogs-app-1.zip", "w") as archive:
        archive.writestr("app-1", "".join(simple_log().lines()))
    assert serve().get(f"{APP}/jobs/0")["numCompletedTasks"] == 3


def test_a_running_task_counts_in_its_stage_and_its_pool(serve, tmp_path):
    log = Log(cores=4).job(0, stage(0, 0, *[500] * 11, 22_000))
    del log.events[-3:]  # The ends of the slow task, the stage and the job.
    log.add_executor("2", 0, at=22_000).save(tmp_path / "app-1")
    api = serve()
    figures = api.get(f"{APP}/vonk/stages/0/0")
    assert (figures["slowestMs"], figures["medianMs"], figures["skewed"]) == (22_000, 500, True)
    assert figures["verdict"] in [f["text"] for f in api.get(f"{APP}/vonk/report")["findings"]]
    [pool] = api.get(f"{APP}/vonk/scheduler")["pools"]
    assert (pool["taskMs"], pool["timeShare"], pool["slotShare"]) == (27_500, 1, 0.25)


def test_executors_share_the_stages_figures_past_its_retained_tasks(serve, tmp_path):
    work = stage(0, 0, *[100] * 20, 10, 900)
    for task in work["tasks"][-2:]:
        task["executor"] = "2"
    Log().add_executor("2", 2).job(0, work).end(900).save(tmp_path / "app-1")
    figures = serve("--conf=spark.ui.retainedTasks=8").get(f"{APP}/vonk/stages/0/0")
    keys = ("id", "tasks", "taskMs", "medianMs", "slowestMs")
    rows = sorted([executor[key] for key in keys] for executor in figures["executors"])
    assert rows == [["1", 20, 2000, 100, 100], ["2", 2, 910, 10, 900]]


def test_rows_measure_what_lacks_its_end_as_the_report_does(serve, tmp_path):
    log = Log().job(0, stage(0, 0, 100, 500)).job(1, stage(1, 5000, 100)).end(9000)
    for lost in (log.of("JobEnd")[0], log.of("TaskEnd")[0]):
        log.events.remove(lost)
    log.save(tmp_path / "app-1")
    api = serve()
    jobs = [(job["state"], job["durationMs"]) for job in api.get(f"{APP}/vonk/jobs")]
    assert jobs == [("UNKNOWN", 500), ("SUCCEEDED", 100)]
    assert api.get(f"{APP}/vonk/report")["workingMs"] == 600
    page = api.get(f"{APP}/vonk/stages/0/0/tasks?length=1")
    [task] = page["rows"]
    assert (page["total"], task["state"], task["durationMs"]) == (2, "UNFINISHED", 500)
    [executor] = api.get(f"{APP}/vonk/executors")
    assert executor["taskMs"] == api.get(f"{APP}/vonk/summary")["totals"]["taskMs"] == 1100


def test_rows_can_be_those_of_one_query(serve, tmp_path):
    log = Log().query(0, 0, 900, stage(0, 100, 500))
    log.query(1, 1000, 1800, stage(1, 1100, 200), stage(2, 1300, 200), error="no such\ncolumn")
    log.end(2000).save(tmp_path / "app-1")
    api = serve()
    assert ids(api.get(f"{APP}/vonk/jobs?query=1")) == [1]
    assert ids(api.get(f"{APP}/vonk/stages?query=1")) == [1, 2]
    query = api.get(f"{APP}/vonk/queries")[1]
    assert (query["jobs"], query["stages"], query["failure"]["summary"]) == (1, 2, "no such")
    api.get(f"{APP}/vonk/stages?query=2", 404)
