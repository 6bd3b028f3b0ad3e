"""Listeners, and the preferred locations whose effect they show."""

import threading
from operator import add

import pytest

import vonk

CLUSTER = "local-cluster[2,1,1024]"


def kinds(events):
    return [event["Event"].removeprefix("SparkListener") for event in events]


def test_a_function_hears_a_job_in_order_and_nothing_else(context_with):
    sc, events = context_with(), []
    sc.range(3).count()
    sc.addSparkListener(events.append)
    sc.range(3, numSlices=1).count()
    sc.removeSparkListener(events.append)
    sc.range(3).count()
    sc.waitForListeners()
    story = "JobStart StageSubmitted TaskStart TaskEnd StageCompleted JobEnd"
    assert [kind for kind in kinds(events) if kind in story] == story.split()


def test_a_class_gets_events_by_method_and_the_last_by_the_stop(context_with):
    class Tally(vonk.SparkListener):
        def __init__(self):
            self.written, self.others = 0, []

        def onTaskEnd(self, event):
            metrics = event["Task Metrics"]["Shuffle Write Metrics"]
            self.written += metrics["Shuffle Records Written"]

        def onOtherEvent(self, event):
            self.others.append(event)

    sc, tally = context_with(), Tally()
    sc.addSparkListener(tally)
    sc.range(10, numSlices=2).map(lambda n: (n, 1)).reduceByKey(add).count()
    sc.stop()
    assert tally.written == 10
    assert kinds(tally.others)[-1] == "ApplicationEnd"
    assert "TaskEnd" not in kinds(tally.others)


def test_a_listener_that_raises_or_blocks_holds_up_no_job(context_with, capfd):
    sc, release, events = context_with(), threading.Event(), []
    sc.setLogLevel("WARN")
    sc.addSparkListener(lambda event: release.wait() and 1 / 0)
    sc.addSparkListener(events.append)
    assert sc.range(5).count() == 5
    release.set()
    sc.stop()
    assert "JobEnd" in kinds(events)
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_a_listener_may_use_and_stop_its_context(context_with):
    sc, stopped, seen = context_with(), threading.Event(), []

    class Stopper(vonk.SparkListener):
        def onJobEnd(self, event):
            seen.append(sc.statusTracker().getJobInfo(event["Job ID"]).status)
            sc.waitForListeners()
            counted.wait()
            sc.stop()
            stopped.set()

    counted = threading.Event()
    sc.addSparkListener(Stopper())
    sc.range(5).count()
    counted.set()
    assert stopped.wait(60)
    assert seen == ["SUCCEEDED"]
    with pytest.raises(vonk.VonkError, match="stopped"):
        sc.addSparkListener(print)


def test_tasks_run_where_their_partitions_prefer(context_with):
    sc, events = context_with({"spark.locality.wait": "1h"}, CLUSTER), []
    sc.addSparkListener(events.append)

    def launches(rdd):
        events.clear()
        assert rdd.count() == 8
        sc.waitForListeners()
        tasks = [e["Task Info"] for e in events if e["Event"] == "SparkListenerTaskEnd"]
        return sorted(tasks, key=lambda task: task["Index"])

    both = launches(sc.range(8, numSlices=2).barrier().mapPartitions(iter))
    wanted = [both[index] for index in (1, 1, 0, 1)]
    places = [f"executor_{task['Host']}_{task['Executor ID']}" for task in wanted]
    tasks = launches(sc.range(8, numSlices=4).withPreferredLocations(places).map(str))
    assert [task["Executor ID"] for task in tasks] == [task["Executor ID"] for task in wanted]
    assert {task["Locality"] for task in tasks} == {"PROCESS_LOCAL"}
    tasks = launches(sc.range(8, numSlices=1).withPreferredLocations([["absent", both[0]["Host"]]]))
    assert tasks[0]["Locality"] == "NODE_LOCAL"


def test_preferences_change_neither_records_nor_partitioner(sc):
    pairs = sc.parallelize([(1, "a"), (2, "b")]).partitionBy(2)
    located = pairs.withPreferredLocations(["a", None])
    assert located.glom().collect() == pairs.glom().collect()
    assert located.partitioner == pairs.partitioner
    assert located.barrier().mapPartitions(iter).count() == 2
    assert sc.emptyRDD().withPreferredLocations([]).collect() == []
    with pytest.raises(ValueError, match="1 locations for 2 partitions"):
        pairs.withPreferredLocations(["a"])
    for wrong in ("ab", [[1], [2]], [1, 2]):
        with pytest.raises(TypeError):
            pairs.withPreferredLocations(wrong)
