"""The programs of `./dev bench simulate_cluster`: `spark-submit held_out.py NAME...`.

They are held out. Change neither them nor the simulator to improve their figures: write new ones.
Their tasks sleep, so that two cores can stand for many. Each job carries its program's name.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from pyspark import SparkContext, TaskContext


def slowed(rdd, seconds):
    """Each partition first sleeps for its item of `seconds`."""

    def run(index, records):
        time.sleep(seconds[index])
        return records

    return rdd.mapPartitionsWithIndex(run, preservesPartitioning=True)


def source(sc, seconds):
    numbers = sc.parallelize(range(len(seconds) * 200), len(seconds))
    return slowed(numbers.map(lambda n: (n % 101, n)), seconds)


def warm_up(sc):
    """Not measured. Every executor loads its classes and starts Python."""
    slowed(source(sc, [0.2] * 8).reduceByKey(max, 8), [0.2] * 8).count()


def etl(sc):
    """Uneven maps and a small table meet in a join, and the driver works before a last job."""
    draw = random.Random(7)
    facts = source(sc, [draw.uniform(0.6, 1.8) for _ in range(13)])
    table = source(sc, [2.0] * 2).reduceByKey(min, 2)
    slowed(facts.join(table, 9), [1.0] * 9).count()
    time.sleep(0.5)
    source(sc, [1.0] * 3).count()


def training(sc):
    """Passes over a cached input, whose tasks want the executors that hold it."""
    points = source(sc, [1.0] * 9).cache()
    points.count()
    for _ in range(2):
        slowed(points, [0.8] * 9).values().sum()
    points.unpersist()


def dashboards(sc):
    """Three threads whose chains of jobs compete, and which name no pool or group."""

    def refresh(delay, seconds, jobs):
        sc.setLocalProperty("spark.job.description", "dashboards")
        time.sleep(delay)
        for _ in range(jobs):
            source(sc, seconds).count()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(refresh, [0, 0.3, 0.6], [[1.0] * 5, [0.8] * 2, [1.3] * 9], [2, 3, 1]))


def burst(sc):
    """A wide job after a pause in which dynamic allocation gives executors back."""
    time.sleep(4)
    source(sc, [1.5] * 24).count()


def straggler(sc):
    """One task is slow, but only at its first attempt, as on a sick machine."""

    def stall(index, records):
        if index == 5 and TaskContext.get().attemptNumber() == 0:
            time.sleep(7)
        return records

    source(sc, [1.0] * 12).mapPartitionsWithIndex(stall).count()


if __name__ == "__main__":
    programs = {f.__name__: f for f in (warm_up, etl, training, dashboards, burst, straggler)}
    with SparkContext(appName="Held out") as context:
        for name in ["warm_up", *sys.argv[1:]]:
            context.setLocalProperty("spark.job.description", name)
            programs[name](context)
