"""Writing event logs as Spark does, and asking a server about them."""

import json
import re
import urllib.error
import urllib.request

import pytest

from support import SHARED, VONK, submit, wait_for

EPOCH = 1_700_000_000_000
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Api:
    """The REST API of a driver or a history server."""

    def __init__(self, url):
        self.url = url

    def fetch(self, path):
        """The status and the text of a reply."""
        try:
            with DIRECT.open(self.url + path, timeout=120) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def get(self, route, status=200):
        got, text = self.fetch(f"/api/v1/{route}")
        assert got == status, text
        return json.loads(text)


def real_logs():
    """The folder of Spark's own logs. Skips the test, or the module, where it is absent."""
    folder = SHARED / "eventlogs"
    if not folder.exists():
        pytest.skip(f"needs {folder}", allow_module_level=True)
    return folder


def serve_history(processes, folder, *options, env=None):
    server = processes.start(VONK, "history", "--dir", folder, "--port", 0, *options, env=env)
    api = Api(re.search(r"http://\S+", server.wait_for_output("Serving")).group())
    api.server = server
    wait_for(lambda: '"pending"} 0' in api.fetch("/metrics")[1], "the logs to be listed")
    return api


class Log:
    """Builds a log. Times are milliseconds since the application's start."""

    def __init__(self, app="app-1", name="Test", attempt=None, settings=None, cores=2, start=0):
        self.events = []
        self.tasks = 0
        self.add("LogStart", {"Spark Version": "3.5.1"})
        self.add("EnvironmentUpdate", {"Spark Properties": settings or {}})
        about = {"App Name": name, "App ID": app, "User": "ann", "App Attempt ID": attempt}
        self.add("ApplicationStart", {**about, "Timestamp": EPOCH + start})
        self.add_executor("1", cores)

    def add(self, kind, fields):
        self.events.append({"Event": f"SparkListener{kind}", **fields})
        return self

    def add_executor(self, name, cores, at=0):
        info = {"Host": f"node{name}", "Total Cores": cores}
        fields = {"Timestamp": EPOCH + at, "Executor ID": name, "Executor Info": info}
        return self.add("ExecutorAdded", fields)

    def remove_executor(self, name, at, reason):
        fields = {"Timestamp": EPOCH + at, "Executor ID": name, "Removed Reason": reason}
        return self.add("ExecutorRemoved", fields)

    def job(self, number, *stages, end=None):
        """Each stage is a dict: id, start, tasks (see `task`), and perhaps parents and name."""
        infos = [self.stage_info(stage) for stage in stages]
        start = EPOCH + min(stage["start"] for stage in stages)
        self.add("JobStart", {"Job ID": number, "Submission Time": start, "Stage Infos": infos})
        ends = [self.run_stage(stage, info) for stage, info in zip(stages, infos)]
        fields = {"Job ID": number, "Completion Time": EPOCH + (end or max(ends))}
        return self.add("JobEnd", {**fields, "Job Result": {"Result": "JobSucceeded"}})

    @staticmethod
    def stage_info(stage):
        rdd = {"RDD ID": stage["id"], "Name": 'a "quoted" }name', "Memory Size": 0, "Disk Size": 0}
        return {
            "Stage ID": stage["id"],
            "Stage Name": stage.get("name", "count"),
            "Number of Tasks": sum("reason" not in task for task in stage["tasks"]),
            "RDD Info": [rdd],
            "Parent IDs": stage.get("parents", []),
            "Details": stage.get("details", 'line "1"\nline 2'),
            "Accumulables": [],
        }

    def run_stage(self, stage, info):
        info = {**info, "Submission Time": EPOCH + stage["start"]}
        self.add("StageSubmitted", {"Stage Info": info})
        index = 0
        for task in stage["tasks"]:
            self.task(stage["id"], index, **task)
            index += "reason" not in task
        end = max(task["end"] for task in stage["tasks"])
        self.add("StageCompleted", {"Stage Info": {**info, "Completion Time": EPOCH + end}})
        return end

    def task(self, stage, index, start, end, reason=None, executor="1", read=0, spill=0):
        info = {"Task ID": self.tasks, "Index": index, "Launch Time": EPOCH + start}
        info |= {"Executor ID": executor, "Host": f"node{executor}", "Locality": "ANY"}
        self.tasks += 1
        self.add("TaskStart", {"Stage ID": stage, "Task Info": info})
        accumulators = [
            {"ID": 1, "Name": "internal.x", "Internal": True, "Count Failed Values": True},
            {"ID": 2, "Name": "rows}", "Update": "1", "Value": "1", "Internal": False},
            {"ID": 3, "Name": "time", "Metadata": "sql"},
        ]
        metrics = {"Executor Run Time": end - start, "Disk Bytes Spilled": spill}
        fields = {
            "Stage ID": stage,
            "Task End Reason": reason or {"Reason": "Success"},
            "Task Info": {**info, "Finish Time": EPOCH + end, "Accumulables": accumulators},
            "Task Executor Metrics": {"JVMHeapMemory": 0, "MinorGCCount": 3},
            "Task Metrics": {**metrics, "Input Metrics": {"Bytes Read": read}},
        }
        self.add("TaskEnd", fields)

    def of(self, kind):
        return [event for event in self.events if event["Event"] == f"SparkListener{kind}"]

    def query(self, number, start, end, *stages, error=None):
        """A query of Spark SQL's, with one job of the same number that runs `stages`."""

        def add(kind, **fields):
            name = f"org.apache.spark.sql.execution.ui.SparkListenerSQL{kind}"
            self.events.append({"Event": name, "executionId": number, **fields})

        tree = {"nodeName": 'Scan },"time":', "children": [{"metrics": []}]}
        first = {"physicalPlanDescription": "first plan", "sparkPlanInfo": tree}
        add("ExecutionStart", description=f"select {number}", **first, time=EPOCH + start)
        last = "Scan postgres://ann:hunter2@db"
        add("AdaptiveExecutionUpdate", physicalPlanDescription=last, sparkPlanInfo=tree)
        self.job(number, *stages)
        self.of("JobStart")[-1]["Properties"] = {"spark.sql.execution.id": str(number)}
        add("ExecutionEnd", time=EPOCH + end, errorMessage=error or "")
        return self

    def end(self, at):
        return self.add("ApplicationEnd", {"Timestamp": EPOCH + at})

    def lines(self):
        return [json.dumps(event, separators=(",", ":")) + "\n" for event in self.events]

    def save(self, path):
        path.write_text("".join(self.lines()))
        return path


def stage(number, start, *durations, **more):
    """A stage whose tasks all start with it."""
    tasks = [{"start": start, "end": start + duration} for duration in durations]
    return {"id": number, "start": start, "tasks": tasks, **more}


def simple_log(**options):
    """One job of three tasks, of 30, 10 and 20 ms."""
    return Log(**options).job(0, stage(0, 100, 30, 10, 20)).end(options.get("start", 0) + 200)


def repaired_log():
    """A second job skips the maps of the first, loses one of their outputs, and computes it again.
    As in Spark 4, that run is attempt 1 of a stage whose attempt 0 never starts."""
    log = Log(cores=6).add_executor("2", 1)
    maps = stage(0, 0, *[1000] * 7)
    maps["tasks"][6]["executor"] = "2"
    log.job(0, maps, stage(1, 1000, 100, parents=[0]))
    reader = stage(3, 3200, 100, parents=[2])
    reader["tasks"].insert(0, {"start": 2000, "end": 2200, "reason": {"Reason": "FetchFailed"}})
    first = len(log.events)
    log.remove_executor("2", 2050, "it died").job(
        1, stage(2, 2200, 1000), {**reader, "start": 2000}
    )
    for event in log.events:
        for info in event.get("Stage Infos", [event.get("Stage Info", {})]):
            if info.get("Stage ID") in (0, 2):
                info["RDD Info"] = [{"RDD ID": 0, "Name": "maps", "Number of Partitions": 7}]
    for event in log.events[first:]:
        about = event.get("Stage Info", event)
        if about.get("Stage ID") == 2:
            about["Stage Attempt ID"] = 1
    log.events[first + 1]["Stage Infos"][0]["Number of Tasks"] = 7
    return log.end(4000)


RETRY_THEN_SKIP = """
from pyspark import SparkContext, TaskContext

def fail_once(number):
    task = TaskContext.get()
    if task.partitionId() == 1 and task.attemptNumber() == 0:
        raise ValueError("only the first time")
    return number % 5, number

with SparkContext(appName="Retry, then skip") as sc:
    sums = sc.parallelize(range(100), 4).map(fail_once).reduceByKey(lambda a, b: a + b, 2)
    assert sums.count() == 5 and len(sums.collect()) == 5
"""


def record(scratch, folder, *settings, master="local[2,2]"):
    """Has Vonk log two jobs: one retries a task, and the other skips a stage."""
    settings = ("spark.eventLog.enabled=true", f"spark.eventLog.dir={folder}", *settings)
    submit(scratch, RETRY_THEN_SKIP, "--master", master, *(f"--conf={s}" for s in settings))


def check_recorded(api, app):
    """Checks what a server says of the application that `record` ran."""
    base = f"applications/{app}"
    counts = ("status", "numCompletedTasks", "numFailedTasks", "numSkippedStages")
    jobs = [[job[key] for key in counts] for job in api.get(f"{base}/jobs")]
    assert jobs == [["SUCCEEDED", 2, 0, 1], ["SUCCEEDED", 6, 1, 0]]
    stages = api.get(f"{base}/stages")
    assert [row["status"] for row in stages] == ["COMPLETE", "SKIPPED", "COMPLETE", "COMPLETE"]
    written = stages[3]["shuffleWriteBytes"], stages[3]["shuffleWriteRecords"]
    assert min(written) > 0 and stages[3]["executorCpuTime"] > 0
    assert stages[0]["shuffleReadBytes"] > 0 and stages[0]["shuffleReadRecords"] == written[1]
    [failed] = api.get(f"{base}/stages/0/0/taskList?status=failed")
    assert (failed["index"], failed["attempt"]) == (1, 0)
    assert "only the first time" in failed["errorMessage"]
