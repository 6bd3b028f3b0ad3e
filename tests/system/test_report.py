"""`vonk report`: each kind of finding on a log built to have it, and the reader's limits."""

import gzip
import json
import lzma
import shutil

import pytest

from support import vonk
from support.eventlogs import EPOCH, Log, simple_log, stage

FAILURE = {
    "Reason": "ExceptionFailure",
    "Full Stack Trace": "Traceback (most recent call last):\n  File x\nKeyError: 7\n\tat Runner",
}


@pytest.fixture
def report(tmp_path):
    return lambda log: json.loads(vonk("report", log.save(tmp_path / "log"), "--json").stdout)


def findings(report):
    return {finding["kind"]: finding for finding in report["findings"]}


def test_time_is_divided_and_the_critical_path_follows_the_slower_parent(report):
    log = Log(cores=4)
    log.job(0, stage(0, 1000, 500), stage(1, 1000, 2000), stage(2, 3100, 900, parents=[0, 1]))
    log.job(1, stage(3, 7000, 1000, 1000, 1000, 1000)).end(8500)
    got = report(log)
    assert (got["durationMs"], got["complete"]) == (8500, True)
    assert (got["driverOnlyMs"], got["waitingMs"], got["workingMs"]) == (4500, 100, 3900)
    assert (got["slotMs"], got["idleSlotMs"]) == (16000, 16000 - 7400)
    assert [step["stageId"] for step in got["criticalPath"]] == [1, 2, 3]
    assert "3.0 s, came before job 1" in findings(got)["driver_only"]["text"]
    assert [(f["kind"], f["costMs"]) for f in got["findings"]] == [
        ("driver_only", 4500),
        ("idle_slots", 2150),
        ("few_tasks", 1500),
        ("few_tasks", 675),
    ]


def test_an_even_busy_run_has_no_findings(report):
    assert report(Log().job(0, stage(0, 0, 1000, 1000)).end(1000))["findings"] == []


def test_skew_and_spill(report):
    uneven = stage(0, 0, 1000, 1000, 1000, 9000)
    for task in uneven["tasks"]:
        task["read"] = task["end"] * 1024
    uneven["tasks"][3]["spill"] = 3 << 20
    found = findings(report(Log(cores=4).job(0, uneven).end(9000)))
    assert found["skew"]["costMs"] == 7500
    assert "(partition 3) took 9.0 s against a median of 1.0 s" in found["skew"]["text"]
    assert "the data is uneven" in found["skew"]["text"]
    assert "spilled 3.0 MiB" in found["spill"]["text"]


def test_retries_and_lost_executors(report):
    lost = {"Reason": "ExecutorLostFailure"}
    tasks = [
        {"start": 0, "end": 400, "reason": FAILURE},
        {"start": 0, "end": 600, "reason": lost, "executor": "2"},
        {"start": 600, "end": 1000},
    ]
    log = Log().add_executor("2", 1).add_executor("3", 1)
    log.job(0, {"id": 0, "start": 0, "tasks": tasks})
    log.remove_executor("2", 600, "out of memory").remove_executor("3", 700, "Killed by driver.")
    got = report(log.end(1000))
    retries = findings(got)["retries"]["text"]
    assert "2 task attempts" in retries and "1.0 s" in retries and retries.endswith("KeyError: 7")
    [loss] = [f["text"] for f in got["findings"] if f["kind"] == "lost_executor"]
    assert "Executor 2" in loss and "1 task (600 ms" in loss and "out of memory" in loss


def test_waiting_for_executors(report):
    log = Log(cores=0).add_executor("2", 1, at=5000)
    log.job(0, {"id": 0, "start": 0, "tasks": [{"start": 5000, "end": 6000, "executor": "2"}]})
    assert findings(report(log.end(6000)))["no_executors"]["costMs"] == 5000


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("TaskEnd", "3 tasks of completed stages have no successful end"),
        ("TaskStart", "3 tasks end but never start"),
        ("ApplicationEnd", "incomplete"),
        ("ApplicationStart", "lacks the application's start"),
    ],
)
def test_missing_events_are_reported(report, kind, words):
    log = simple_log()
    log.events = [event for event in log.events if event["Event"] != f"SparkListener{kind}"]
    got = report(log)
    assert not got["complete"] and words in " ".join(got["warnings"])


def three_jobs():
    log = Log().add_executor("2", 1)
    for number in range(3):
        log.job(number, stage(number, number * 2000, 1000, 1000))
    return log.end(6000)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("JobEnd", "1 job has no end"),
        ("JobStart", "1 stage belongs to no job"),
        ("StageCompleted", "1 stage of a finished job has no end"),
        ("ExecutorAdded", "1 executor runs tasks but is never added"),
    ],
)
def test_one_dropped_event_is_noticed_and_shifts_no_time(report, kind, words):
    log = three_jobs()
    log.events.remove(log.of(kind)[0])
    got = report(log)
    [warning] = got["warnings"]
    assert words in warning and (got["driverOnlyMs"], got["waitingMs"]) == (3000, 0)


def test_what_compaction_removed_is_not_the_drivers_time(tmp_path):
    log = three_jobs()
    first, last = (log.events.index(log.of("JobStart")[n]) for n in (0, 2))
    (tmp_path / "events_2_app-1.compact").write_text("".join(log.lines()[:first]))
    (tmp_path / "events_3_app-1").write_text("".join(log.lines()[last:]))
    got = json.loads(vonk("report", tmp_path, "--json").stdout)
    assert "compacted" in got["warnings"][0] and not got["complete"]
    assert got["driverOnlyMs"] == 1000


def test_garbage_collection_is_a_share_of_the_whole_task(report):
    log = Log().job(0, stage(0, 0, 10_000, 10_000)).end(10_000)
    for event in log.of("TaskEnd"):
        times = {"Executor Deserialize Time": 9900, "Executor Run Time": 100, "JVM GC Time": 3000}
        event["Task Metrics"] |= times
    assert "spent 30% of" in findings(report(log))["gc"]["text"]


@pytest.mark.parametrize(
    ("locality", "wait", "cost"),
    [("NODE_LOCAL", "3s", 2010), ("NODE_LOCAL", "0", None), ("PROCESS_LOCAL", "3s", None)],
)
def test_tasks_that_queue_beside_idle_slots_wait_for_locality(report, locality, wait, cost):
    in_turn = [{"start": n * 1000, "end": n * 1000 + 1000} for n in range(4)]
    log = Log(cores=1, settings={"spark.locality.wait": wait}).add_executor("2", 2)
    log.job(0, {"id": 0, "start": 0, "tasks": in_turn}).end(4000)
    for event in log.of("TaskStart"):
        event["Task Info"]["Locality"] = locality
    assert findings(report(log)).get("locality", {}).get("costMs") == cost


def test_speculation_and_exclusion_are_named(report):
    slow = {"start": 0, "end": 3000, "reason": {"Reason": "TaskKilled"}, "executor": "2"}
    log = Log().add_executor("2", 2)
    log.job(0, {"id": 0, "start": 0, "tasks": [slow, {"start": 2000, "end": 3000}]})
    for kind in ("TaskStart", "TaskEnd"):
        log.of(kind)[1]["Task Info"]["Speculative"] = True
    for name, at in (("Excluded", 1000), ("Unexcluded", 3000)):
        event = f"org.apache.spark.scheduler.SparkListenerExecutor{name}"
        log.events.append({"Event": event, "time": EPOCH + at, "executorId": "2"})
    found = findings(report(log.end(3000)))
    assert "1 extra attempt through speculation, of which 1 succ" in found["speculation"]["text"]
    assert "Executor 2 on node2 was excluded for 2.0 s" in found["exclusion"]["text"]


TRACE = "Traceback (most recent call last):\n  File x\n{}\n"
ABORTED = (
    "Job aborted due to stage failure: Task 1 in stage 0.0 failed 4 times, most recent failure: "
    "Lost task 1.3 in stage 0.0 (TID 7) (node1 executor 1): {}"
)


@pytest.mark.parametrize(
    "error",
    [
        f"{TRACE.format('KeyError: 7')}\nDuring handling...\n\n{TRACE.format('OSError: full')}",
        TRACE.format("OSError: full").replace("\n", "\r\n"),
        "  + Exception Group Traceback (most recent call last):\n  |   File x\n  | OSError: full",
        ABORTED.format(f"PythonException: {TRACE.format('OSError: full')}\tat Runner"),
        ABORTED.format("OSError: full\n\tat Runner"),
        "\nOSError: full\n\tat Runner",
    ],
)
def test_an_errors_summary_is_its_exception(report, error):
    failed = {"start": 0, "end": 9, "reason": {**FAILURE, "Full Stack Trace": error}}
    log = Log().job(0, {"id": 0, "start": 0, "tasks": [failed, {"start": 9, "end": 10}]}).end(10)
    assert findings(report(log))["retries"]["text"].endswith("The first error: OSError: full")


def test_an_application_that_failed_says_so(report, tmp_path):
    log = simple_log()
    log.events[-1]["ExitCode"] = 3
    assert report(log)["exitCode"] == 3
    assert "It failed, with exit code 3." in vonk("report", tmp_path / "log").stdout


def test_sql_queries_come_with_their_jobs_stages_and_last_plans(report, tmp_path):
    log = Log().query(0, 0, 1500, stage(0, 100, 500), stage(1, 600, 500, parents=[0]))
    log.query(1, 2000, 6000, stage(2, 2100, 500), error="no such column").end(6000)
    first, second = report(log)["queries"]
    assert (first["durationMs"], first["jobIds"], first["stageIds"]) == (1500, [0], [0, 1])
    assert first["plan"] == "Scan postgres://ann:*********(redacted)@db"
    assert (first["status"], second["status"]) == ("COMPLETED", "FAILED")
    text = vonk("report", tmp_path / "log").stdout
    assert text.index("4.0 s  Query 1 (select 1), 1 job and 1 stage, failed") < text.index(
        "Query 0"
    )


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar"])
@pytest.mark.parametrize("rolling", [False, True])
def test_an_archived_log_reads_like_the_log(report, tmp_path, form, rolling):
    content, temporary = tmp_path / "content" / "deep", tmp_path / "temporary"
    content.mkdir(parents=True)
    temporary.mkdir()
    lines = three_jobs().lines()
    for number, part in enumerate(lines if rolling else ["".join(lines)], 1):
        (content / (f"events_{number}_app-1" if rolling else "app-1")).write_text(part)
    (content.parent / "README").write_text("Our slow run.")
    archive = shutil.make_archive(tmp_path / "logs", form, content.parent)
    got = vonk("report", archive, "--json", env={"TMPDIR": temporary}).stdout
    assert json.loads(got) == report(three_jobs()) and not list(temporary.iterdir())


def test_an_archive_of_no_log_of_several_or_of_too_much_says_so(tmp_path):
    content = tmp_path / "content"
    content.mkdir()
    (content / "README").write_text("Our slow run.")

    def read(*options):
        archive = shutil.make_archive(tmp_path / "logs", "zip", content)
        done = vonk("report", archive, *options, check=False)
        return done.stdout + done.stderr

    assert "holds no event log" in read()
    for attempt in ("9", "10"):
        simple_log(attempt=attempt).save(content / f"app-1_{attempt}")
    assert "holds 2 logs, and this is only app-1_10" in read()
    assert "vonk.history.maxLogSize" in read("--conf=vonk.history.maxLogSize=1k")


def test_a_databricks_folder_is_one_log_with_each_part_once(report, tmp_path):
    cluster, lines = tmp_path / "cluster", three_jobs().lines()
    folder = cluster / "eventlog" / "cluster_10_0_0_1" / "4711"
    for made in (folder, cluster / "driver"):
        made.mkdir(parents=True)
    names = ["eventlog-2023-11-14--23-00.gz", "eventlog-2023-11-15--00-00.gz", "eventlog"]
    for number, part in enumerate([lines[:9], lines[9:20], lines[20:]]):
        opening = {"Event": "DBCEventLoggingListenerMetadata", "Rollover Number": number}
        text = "".join([json.dumps(opening), "\n", *part]).encode()
        (folder / names[number]).write_bytes(gzip.compress(text) if number < 2 else text)
    for given in (folder, cluster):
        assert json.loads(vonk("report", given, "--json").stdout) == report(three_jobs())

    copy = shutil.copy(folder / names[1], folder / "eventlog-2023-11-15--00-01.gz")
    assert "00-01.gz repeats part 1" in vonk("report", folder, check=False).stderr
    copy.unlink()
    (folder / names[1]).unlink()
    assert "Part 1 is missing before eventlog," in vonk("report", folder).stdout
    shutil.copytree(folder, folder.with_name("4712"))
    assert "name one log in it" in vonk("report", cluster, check=False).stderr


def test_names_cannot_command_the_terminal(tmp_path):
    name = "\x1b[2J\x07\u009b\u202eé"
    log = Log(name=name).job(0, stage(0, 0, 10, 900, name=name)).end(900)
    text = vonk("report", log.save(tmp_path / "log")).stdout
    assert text.replace("\n", "").isprintable()
    assert "\\x1b[2J" in text and "é" in text


def test_a_cut_compressed_log_shows_what_it_has(tmp_path):
    text = "".join(Log().job(0, stage(0, 0, *range(1, 2000))).end(2000).lines())
    packed = gzip.compress(text.encode())
    (tmp_path / "log.gz").write_bytes(packed[: len(packed) // 2])
    got = json.loads(vonk("report", tmp_path / "log.gz", "--json").stdout)
    assert 0 < got["succeededTasks"] < 1999 and "cut off after line" in got["warnings"][0]


def test_a_missing_part_is_reported(tmp_path):
    for number, line in enumerate(simple_log().lines(), 1):
        if number != 2:
            (tmp_path / f"events_{number}_app-1").write_text(line)
    assert "Part 2 is missing" in vonk("report", tmp_path).stdout


def test_a_part_counts_once_beside_its_unpacked_copy(tmp_path):
    for number, line in enumerate(simple_log().lines(), 1):
        (tmp_path / f"events_{number}_app-1.gz").write_bytes(gzip.compress(line.encode()))
    alone = vonk("report", tmp_path, "--json").stdout
    for part in list(tmp_path.iterdir()):
        part.with_suffix("").write_bytes(gzip.decompress(part.read_bytes()))
    assert vonk("report", tmp_path, "--json").stdout == alone
    (tmp_path / "events_2_app-1").rename(tmp_path / "events_2_app-1.bak")
    refusal = vonk("report", tmp_path, check=False).stderr
    assert "events_2_app-1.bak and events_2_app-1.gz are the same part" in refusal


def test_long_and_deep_lines_are_skipped_by_number(tmp_path):
    lines = simple_log().lines()
    lines[4:4] = ["x" * 1_000_000 + "\n", "[" * 5000 + "\n", '{"Event":"SparkListenerJobEnd"}\n']
    (tmp_path / "log").write_text("".join(lines))
    limit = "vonk.history.maxLineLength=10k"
    got = json.loads(vonk("report", tmp_path / "log", "--json", "--conf", limit).stdout)
    long, deep, hollow = got["warnings"]
    assert "Line 5 " in long and "vonk.history.maxLineLength" in long
    assert "Line 6 " in deep and "nested more than 1000" in deep
    assert "Line 7 " in hollow and "Job ID" in hollow
    assert got["succeededTasks"] == 3


@pytest.mark.parametrize(
    ("content", "setting", "words"),
    [
        (lambda: b"", "a=b", "holds no events"),
        (lambda: b"\0\1\2\n" * 100, "a=b", "not an event log"),
        (lambda: b"PK\3\4", "a=b", "cannot unpack"),
        (lambda: lzma.compress(b"{}"), "a=b", "is xz data"),
        (lambda: "".join(simple_log().lines() * 2).encode(), "a=b", "a second application"),
        (lambda: b" " * 5000, "vonk.history.maxLogSize=1k", "vonk.history.maxLogSize"),
        (
            lambda: gzip.compress(b"x" * (1 << 20)) * 300,
            "vonk.history.maxCompressionRatio=10",
            "vonk.history.maxCompressionRatio",
        ),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, content, setting, words):
    (tmp_path / "log").write_bytes(content())
    done = vonk("report", tmp_path / "log", "--conf", setting, check=False)
    assert done.returncode == 1 and words in done.stderr


def test_the_critical_path_names_a_later_attempt_as_the_findings_do(tmp_path):
    log = Log().job(0, stage(4, 0, 1000)).end(1000)
    for event in log.events:
        event.get("Stage Info", event)["Stage Attempt ID"] = 1
    assert "Stage 4.1 (count), 1 task" in vonk("report", log.save(tmp_path / "log")).stdout
