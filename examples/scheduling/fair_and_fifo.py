"""FAIR against FIFO. Pass the mode: vonk submit fair_and_fifo.py FAIR

A job of one task arrives behind a job of eight, on two slots. Under FIFO it waits until all eight
have started. Under FAIR it gets the next free slot, because its pool has nothing running.

In the log: "Adding task set", and where "Starting task 0.0 in stage 1.0" comes.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark import SparkConf, SparkContext


def work(gate):
    while not gate.exists():  # Holds the first tasks until both jobs are there.
        time.sleep(0.01)
    time.sleep(0.2)


def run(sc, pool, tasks, gate):
    sc.setLocalProperty("spark.scheduler.pool", pool)
    began = time.monotonic()
    sc.range(tasks, numSlices=tasks).foreach(lambda _: work(gate))
    return f"the {pool} job took {time.monotonic() - began:.1f} s"


mode = sys.argv[1] if len(sys.argv) > 1 else "FAIR"
conf = SparkConf().set("spark.log.level", "INFO").set("spark.scheduler.mode", mode)
with (
    SparkContext("local[2]", conf=conf) as sc,
    tempfile.TemporaryDirectory() as folder,
    ThreadPoolExecutor() as threads,
):
    gate, jobs = Path(folder, "open"), []
    for pool, tasks in [("long", 8), ("short", 1)]:
        jobs.append(threads.submit(run, sc, pool, tasks, gate))
        while len(sc.statusTracker().getActiveStageIds()) < len(jobs):
            time.sleep(0.01)
    gate.touch()
    print(*(job.result() for job in jobs), sep="\n")
