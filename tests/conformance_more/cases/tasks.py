"""What tasks see of their job, their process and the files shipped to them."""

import importlib
import io
import os
import random
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark import (
    BarrierTaskContext,
    SparkContext,
    SparkFiles,
    TaskContext,
    inheritable_thread_target,
)


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def in_task(sc, function):
    return sc.parallelize([0], 1).map(lambda _: function()).collect()[0]


def case_tasks_draw_different_random_numbers(sc, tmp):
    return len(set(sc.parallelize(range(4), 4).map(lambda _: random.random()).collect()))


def case_tasks_may_print_and_start_things(sc, tmp):
    def busy():
        print(end="", flush=True)
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(lambda: TaskContext.get().partitionId()).result()
        return (
            seen,
            subprocess.run(["sh", "-c", "exit 3"]).returncode,
            sys.stdin.read(),
            os.environ["PYTHONHASHSEED"],
        )

    return in_task(sc, busy)


def case_another_thread_may_read_the_partition(sc, tmp):
    def threaded(records):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(abs, pool.submit(list, records).result()))

    return sc.parallelize([1, 2], 1).map(lambda x: -x).mapPartitions(threaded).collect()


def case_no_context_in_a_task(sc, tmp):
    return raises(lambda: in_task(sc, lambda: SparkContext.getOrCreate().version)), outcome(
        BarrierTaskContext.get
    )


def case_properties_reach_every_stage(sc, tmp):
    read = lambda: TaskContext.get().getLocalProperty("shade")
    rdd = (
        sc.parallelize([1], 1)
        .map(lambda _: (read(), 0))
        .groupByKey()
        .map(lambda pair: (pair[0], read()))
    )
    sc.setLocalProperty("shade", "")
    first = rdd.collect()
    sc.setLocalProperty("shade", "a=b\n\U0001f525")
    return first, rdd.collect()


def case_thread_targets_inherit(sc, tmp):
    sc.setLocalProperty("owner", "parent")
    sc.addJobTag("kept")
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(
            inheritable_thread_target(lambda: (sc.getLocalProperty("owner"), set(sc.getJobTags())))
        ).result()


def case_cancelling_spares_other_jobs(sc, tmp):
    sc.setJobGroup("again", None)
    sc.cancelJobGroup("again")
    sc.cancelJobsWithTag("unused")
    sc.cancelAllJobs()
    sc.removeJobTag("never added")
    return sc.parallelize([1], 1).count(), sc.getLocalProperty("spark.job.description")


def case_status_of_failed_and_skipped_stages(sc, tmp):
    tracker = sc.statusTracker()
    rdd = sc.parallelize([(1, 0)], 1).partitionBy(1)
    sc.setJobGroup("mixed", "")
    rdd.count()
    raises(rdd.map(lambda pair: 1 // pair[1]).count)
    jobs = lambda: [tracker.getJobInfo(j) for j in sorted(tracker.getJobIdsForGroup("mixed"))]
    deadline = time.monotonic() + 30
    while [j.status for j in jobs()] != ["SUCCEEDED", "FAILED"] and time.monotonic() < deadline:
        time.sleep(0.02)
    return [
        (
            j.status,
            [
                (s.numTasks, s.numCompletedTasks, s.numActiveTasks)
                for s in map(tracker.getStageInfo, sorted(j.stageIds))
            ],
        )
        for j in jobs()
    ]


def case_barrier_rounds_and_later_steps(sc, tmp):
    def exchange(records):
        task = BarrierTaskContext.get()
        first = task.allGather(str(sum(records)))
        task.barrier()
        yield first, task.allGather(), isinstance(TaskContext.get(), BarrierTaskContext)

    staged = (
        sc.parallelize(range(4), 2)
        .repartition(2)
        .map(lambda _: 0)
        .barrier()
        .mapPartitions(exchange)
    )
    return staged.map(lambda x: (0, x)).groupByKey(1).values().map(list).first()


def case_adding_a_file_twice(sc, tmp):
    path = put(tmp / "twice.txt", b"first")
    sc.addFile(path)
    sc.addFile(path)
    return in_task(sc, lambda: Path(SparkFiles.get("twice.txt")).read_text()), os.path.exists(
        SparkFiles.get("never added")
    )


def case_added_scripts_can_be_piped(sc, tmp):
    sc.addFile(put(tmp / "shout.sh", b"#!/bin/sh\ntr a-z A-Z\n"))
    return in_task(
        sc,
        lambda: (
            subprocess.run([SparkFiles.get("shout.sh")], input=b"a", capture_output=True).stdout
        ),
    )


def case_classes_of_an_added_module(sc, tmp):
    sc.addPyFile(
        put(
            tmp / "added_shapes.py", b"class Box:\n    def __init__(self, n):\n        self.n = n\n"
        )
    )
    box = importlib.import_module("added_shapes").Box
    return [
        (type(b) is box, b.n)
        for b in sc.parallelize([box(1)], 1).map(lambda b: box(b.n + 1)).collect()
    ]


def case_tar_archive_with_a_new_name(sc, tmp):
    with tarfile.open(tmp / "pack.tar.gz", "w:gz") as archive:
        entry = tarfile.TarInfo("inner/a.txt")
        entry.size = 2
        archive.addfile(entry, io.BytesIO(b"hi"))
    sc.addArchive(f"{tmp}/pack.tar.gz#unpacked")
    read = lambda: Path(SparkFiles.get("unpacked"), "inner", "a.txt").read_text()
    return read(), in_task(sc, read)
