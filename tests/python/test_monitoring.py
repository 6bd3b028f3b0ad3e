"""A running application's REST API and event log."""

import threading
import time

import pytest

from support import wait_for
from support.eventlogs import Api, check_recorded, record, serve_history


@pytest.fixture
def context(context_with):
    def start(**settings):
        pairs = {f"spark.{key.replace('_', '.')}": str(value) for key, value in settings.items()}
        return context_with(pairs, appName='a "name"')

    return start


@pytest.mark.parametrize("master", ["local[2,2]", "local-cluster[2,1,1024]"])
def test_the_log_of_a_retry_and_a_skipped_stage(processes, tmp_path, master):
    logs = tmp_path / "logs"
    logs.mkdir()
    record(tmp_path, logs, master=master)
    api = serve_history(processes, logs)
    [app] = api.get("applications?status=completed")
    check_recorded(api, app["id"])
    assert api.get(f"applications/{app['id']}/vonk/summary")["warnings"] == []


def test_no_event_is_dropped_from_a_tiny_queue(context, processes, tmp_path):
    log = {"eventLog_enabled": True, "eventLog_dir": tmp_path}
    with context(**log, scheduler_listenerbus_eventqueue_capacity=4, ui_retainedTasks=50) as sc:
        assert sc.parallelize(range(3000), 3000).count() == 3000
        route = f"applications/{sc.applicationId}/stages/0/0"
        live = Api(sc.uiWebUrl).get(route)
    assert live["numCompleteTasks"] == 3000 and len(live["tasks"]) <= 50
    assert len(serve_history(processes, tmp_path).get(route)["tasks"]) == 3000


def test_a_running_job_is_visible_live_and_in_its_log(context, processes, tmp_path):
    gate = tmp_path / ".gate"

    def wait_at_gate(number):
        while not gate.exists():
            time.sleep(0.01)
        return number, number

    with context(eventLog_enabled=True, eventLog_dir=tmp_path, ui_port=0) as sc:
        live, base = Api(sc.uiWebUrl), f"applications/{sc.applicationId}"
        job = threading.Thread(target=sc.range(5, numSlices=5).map(wait_at_gate).groupByKey().count)
        job.start()
        try:
            wait_for(lambda: [j for j in live.get(f"{base}/jobs") if j["numActiveTasks"] == 2])
            assert [row["status"] for row in live.get(f"{base}/stages")] == ["PENDING", "ACTIVE"]
            waits = live.get(f"{base}/vonk/scheduler")["waits"]
            assert {wait["stageId"] for wait in waits if wait["reason"]} == {0, 1}
            metrics = live.fetch("/metrics/executors/prometheus")[1]
            assert 'application_name="a \\"name\\"", status="running"} 1\n' in metrics
            history = serve_history(processes, tmp_path)
            wait_for(lambda: history.get("applications?status=running"))
            wait_for(lambda: history.get(f"{base}/jobs?status=running"))
        finally:
            gate.touch()
            job.join()
        assert live.get(f"{base}/jobs/0")["status"] == "SUCCEEDED"


def test_storage_and_settings(context):
    with context(ui_port=0, my_secret="hunter2") as sc:
        live, base = Api(sc.uiWebUrl), f"applications/{sc.applicationId}"
        numbers = sc.parallelize(range(1000), 3).map(str).setName("numbers").cache()
        numbers.count()
        [rdd] = live.get(f"{base}/storage/rdd")
        assert (rdd["name"], rdd["numCachedPartitions"]) == ("numbers", 3)
        assert rdd["memoryUsed"] == live.get(f"{base}/executors")[0]["memoryUsed"] > 0
        numbers.unpersist(blocking=True)
        assert live.get(f"{base}/storage/rdd") == []
        shown = dict(live.get(f"{base}/environment")["sparkProperties"])
        assert (shown["spark.master"], shown["spark.my.secret"]) == (
            "local[2]",
            "*********(redacted)",
        )
