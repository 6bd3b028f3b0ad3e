"""`vonk report`: each kind of finding on a log built to have it, and the reader's limits."""

import gzip
import json
import lzma

import pytest

from support import vonk
from support.eventlogs import Log, simple_log, stage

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
        (lambda: b"PK\3\4", "a=b", "is zip data; if it holds an event log, unpack it"),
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
