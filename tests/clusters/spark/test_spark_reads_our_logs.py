"""Spark's own History Server opens Vonk's event logs, and says what `vonk history` says."""

import contextlib
import json
import sys

from support import ROOT, free_port, wait_for
from support.eventlogs import Api, check_recorded, record, serve_history

sys.path.append(str(ROOT / "bench"))
import harness

SINGLE = "spark.eventLog.rolling.enabled=false"
FORMS = [
    (),
    ("spark.eventLog.rolling.maxFileSize=4k",),
    (SINGLE, "spark.eventLog.compress=false"),
    *((SINGLE, f"spark.eventLog.compression.codec={c}") for c in ("zstd", "lz4", "snappy", "lzf")),
]


def with_zero_durations(reply):
    """Spark leaves out the duration of a task that took under a millisecond."""
    for row in reply if isinstance(reply, list) else []:
        for task in row.get("tasks", {}).values():
            task.setdefault("duration", 0)
    return reply


def test_every_form_of_log(processes, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    for settings in FORMS:
        record(tmp_path, logs, *settings)
    port = free_port()
    command, env = harness.spark_history_server(logs, port)
    processes.start(*command, env=env)
    spark, ours = Api(f"http://127.0.0.1:{port}"), serve_history(processes, logs)

    def all_listed():
        # It answers in HTML while it starts.
        with contextlib.suppress(OSError, AssertionError, json.JSONDecodeError):
            return len(spark.get("applications?status=completed")) == len(FORMS)

    wait_for(all_listed, "Spark to list the logs", timeout=240)
    for app in ours.get("applications"):
        check_recorded(spark, app["id"])
        for name in ("jobs", "stages?details=true", "allexecutors", "environment"):
            route = f"applications/{app['id']}/{name}"
            assert with_zero_durations(spark.get(route)) == ours.get(route)
