"""A context with scratch files and an event log that a test can look into."""

import json

import vonk
from support import faults

CLUSTER = "local-cluster[2,1,1024]"
OVER_THE_WIRE = {"spark.shuffle.readHostLocalDisk": "false"}


class Application:
    def __init__(self, folder):
        self.folder = folder
        self.cues = str(folder / "cues")  # For support.faults.
        self.scratch = folder / "scratch"
        self.logs = folder / "events"
        self.sc = None
        for name in ("cues", "scratch", "events"):
            (folder / name).mkdir()

    def start(self, master=CLUSTER, settings=()):
        if vonk.SparkContext._active_spark_context:
            vonk.SparkContext._active_spark_context.stop()
        conf = {
            "spark.local.dir": self.scratch,
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": self.logs,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.eventLog.logBlockUpdates.enabled": "true",
            "spark.ui.enabled": "false",
            **dict(settings),
        }
        pairs = [(key, str(value)) for key, value in conf.items()]
        self.sc = vonk.SparkContext(master, "test", conf=vonk.SparkConf().setAll(pairs))
        return self.sc

    def stop(self):
        if self.sc:
            self.sc.stop()

    def files(self, pattern):
        while True:
            try:
                return sorted(self.scratch.rglob(pattern))
            except FileNotFoundError:
                pass  # A folder went while it was being listed.

    def executor_pids(self, count=2):
        """By executor id. It waits for a task on each at the same time."""
        cues, name = self.cues, f"met-{len(list((self.folder / 'cues').iterdir()))}"

        def meet(_):
            faults.note(cues, name)
            faults.await_notes(cues, name, count)
            return faults.executor_option("--executor-id"), faults.executor_pid()

        return dict(self.sc.parallelize(range(count), count).map(meet).collect())

    def events(self, kind):
        """Stops the context, and gives its events whose name ends in `kind`."""
        self.stop()
        (log,) = (path for path in self.logs.iterdir() if not path.name.startswith("."))
        events = map(json.loads, log.read_text().splitlines())
        return [event for event in events if event["Event"].endswith(kind)]

    def endings(self):
        return [event["Task End Reason"]["Reason"] for event in self.events("TaskEnd")]
