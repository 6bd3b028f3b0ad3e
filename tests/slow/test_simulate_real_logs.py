"""`vonk simulate` on the real Spark logs in ../shared/eventlogs."""

import json
import statistics

import pytest

from support import vonk
from support.docs import PAGES, Reader
from support.eventlogs import real_logs

LOGS = real_logs()
FACTS = json.loads((LOGS / "expected.json").read_text())["logs"]
UNTIMED = "local-1422981780767"


def simulate(name, *options):
    return json.loads(vonk("simulate", LOGS / name, "--json", *options).stdout)


def test_the_manual_shows_what_is_printed(processes):
    for block in PAGES["simulate.md"].blocks:
        Reader(LOGS, processes).follow(block)


def test_complete_logs_replay_closely():
    errors = {}
    for name, facts in FACTS.items():
        if not facts.get("completed") or name == UNTIMED:
            continue
        got = simulate(name)
        assert {str(job["id"]): job["recorded_ms"] for job in got["jobs"]} == facts[
            "job_duration_ms"
        ]
        errors[name] = abs(got["predicted_ms"] / got["recorded_ms"] - 1)
    assert len(errors) >= 12
    assert statistics.median(errors.values()) < 0.03 and max(errors.values()) < 0.10, errors


@pytest.mark.parametrize("log", sorted((LOGS.parent / "repro/replays").glob("*.zstd")))
def test_logs_with_cancelled_jobs_or_locality_waits_replay_closely(log):
    assert abs(simulate(log)["replay_error"]) < 0.10


def test_damaged_logs_are_flagged():
    assert "no job times" in vonk("simulate", LOGS / UNTIMED, check=False).stderr
    assert "unfinished" in simulate("local-1622043423018.inprogress")["warnings"][0]
    assert "job ids are missing" in simulate("application_1603128018386_7846.zstd")["warnings"][0]


@pytest.mark.parametrize("name", [name for name in FACTS if name != UNTIMED and "/" not in name])
def test_every_log_runs_under_every_kind_of_setting(name):
    got = simulate(name, "--sweep=executors=1..65:32")
    one, *_, many = got["sweep"]
    assert many["predicted_ms"] <= one["predicted_ms"] * 1.5
    changes = ("scheduler.mode=FAIR", "speculation=true", "dynamicAllocation.enabled=true")
    options = [f"--conf=spark.{change}" for change in changes]
    changed = simulate(name, *options, f"--lose-executor-at={got['recorded_ms'] // 2}ms")
    assert changed["predicted_ms"] > 0 and len(changed["jobs"]) == len(got["jobs"])
